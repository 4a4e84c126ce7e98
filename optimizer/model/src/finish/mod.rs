//! Changes to the way that a model is stored, which come after the passes.

mod quantize;
mod strip;
mod weight_uses;
mod weights;

use grapline_ir::DeviceName;
use grapline_support::ConfigError;
use grapline_target::Target;

use crate::Model;

pub(crate) use self::strip::place;
pub use self::weights::WeightFormat;

/// Storage options that apply after the passes. By default there are none.
#[derive(Debug, Clone, Default)]
pub struct Finish {
    device: Option<String>,
    strips_default_attrs: bool,
    strips_debug_info: bool,
    weights: Option<WeightFormat>,
    target: Option<Target>,
}

/// The messages from [`Model::finish`], one line each.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Finished {
    pub notes: Vec<String>,
    /// What was requested but not done.
    pub warnings: Vec<String>,
}

impl Finish {
    /// Puts every node on a device, such as `/device:GPU:0`.
    pub fn set_device(self, device: &str) -> Result<Self, ConfigError> {
        match DeviceName::parse(device).filter(|name| *name != DeviceName::default()) {
            Some(_) => Ok(Self { device: Some(device.to_owned()), ..self }),
            None => {
                Err(ConfigError::new(format!("{device:?} is not a valid device name; write one such as /device:GPU:0")))
            }
        }
    }

    /// Removes each attr that has its default value, since an older TensorFlow may not know the attr.
    pub fn strip_default_attrs(self) -> Self {
        Self { strips_default_attrs: true, ..self }
    }

    /// Removes stack traces, original node names and the `debug_name` of variables.
    pub fn strip_debug_info(self) -> Self {
        Self { strips_debug_info: true, ..self }
    }

    /// Stores large constant weights in fewer bits, which changes results.
    pub fn store_weights(self, format: WeightFormat) -> Self {
        Self { weights: Some(format), ..self }
    }

    /// Stores weights, attrs and constants as `target` needs them, whatever else is asked for.
    pub fn for_target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }
}

pub(crate) fn apply(model: &mut Model, finish: &Finish) -> Finished {
    let mut finished = Finished::default();
    if let Some(format) = finish.weights {
        weights::store(model, format, finish.target.as_ref(), &mut finished);
    }
    if let Some(device) = &finish.device {
        strip::place(model, Some(device));
    }
    if finish.strips_default_attrs {
        let count = strip::strip_default_attrs(model);
        finished.notes.push(format!("default-valued attrs removed: {count}"));
    }
    if finish.strips_debug_info && !strip::strip_debug_info(model) {
        finished.notes.push("the model had no debug info to strip".to_owned());
    }
    let edits_all = finish.device.is_some() || finish.strips_default_attrs || finish.strips_debug_info;
    if edits_all && model.graphs().flat_map(|model| model.program.functions()).any(|it| it.body().is_none()) {
        finished.warnings.push("functions whose bodies cannot be read keep their devices, attrs and debug info".into());
    }
    if let Some(target) = &finish.target {
        model.for_each_graph(|model| model.program_mut().graphs_mut().for_each(|graph| target.encode_attrs(graph)));
    }
    finished
}
