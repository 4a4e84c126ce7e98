//! Changes to the way that a model is stored, which come after the passes.

mod quantize;
mod saver;
mod strip;
mod variables;
mod weight_uses;
mod weights;

use grapline_ir::DeviceName;
use grapline_rewrite::{FusedMatMuls, let_grappler_inline};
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
    saves_weights: bool,
    target: Option<Target>,
    fused_in_input: Option<FusedMatMuls>,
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

    /// Moves large constants into a checkpoint, if the model has none. It can then be written only as a SavedModel.
    pub fn weights_in_checkpoint(self) -> Self {
        Self { saves_weights: true, ..self }
    }

    /// Keeps Grappler from fusing a MatMul on a CPU that it does not fuse in `input`, the model before the passes.
    pub fn prevent_slow_fusions(self, input: &Model) -> Self {
        let mut fused = FusedMatMuls::default();
        input.graphs().for_each(|model| fused.add(&model.program));
        Self { fused_in_input: Some(fused), ..self }
    }

    /// Stores weights, attrs and constants as `target` needs them, whatever else is asked for.
    pub fn for_target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }
}

pub(crate) fn apply(model: &mut Model, finish: &Finish) -> Finished {
    let mut finished = Finished::default();
    let has_stored =
        finish.weights.is_some_and(|format| weights::store(model, format, finish.target.as_ref(), &mut finished));
    let is_trainable = model.graphs().any(|model| model.program.keeps_gradients());
    if is_trainable && finish.target.as_ref().is_some_and(Target::is_serving) {
        let warning = "fused ops have no gradients, so --target serving leaves them to Grappler; add --freeze";
        finished.warnings.push(warning.to_owned());
    }
    let is_saved = finish.saves_weights && variables::can_save(model, finish.target.as_ref());
    if is_saved {
        variables::save(model, &mut finished);
    } else if has_stored && finish.target.as_ref().is_none_or(Target::is_tensorflow) {
        let note = "TensorFlow widens the stored weights in every run; in a frozen SavedModel folder it does so once";
        finished.notes.push(note.to_owned());
    }
    if model.is_frozen() && !is_saved && finish.target.as_ref().is_none_or(Target::is_tensorflow) {
        finished.notes.extend(variables::cost_of_constants(model));
    }
    model.source.is_without_grappler = finish.target.as_ref().is_some_and(Target::is_serving) && !is_trainable;
    if let Some(device) = &finish.device {
        strip::place(model, Some(device));
    }
    if let Some(fused) =
        finish.fused_in_input.as_ref().filter(|_| finish.target.as_ref().is_none_or(Target::is_tensorflow))
    {
        model.for_each_graph(|model| {
            let has_saver = model.meta.as_ref().is_some_and(|meta| meta.def.saver_def.is_some());
            fused.prevent_others(model.program_mut(), has_saver);
            if has_saver {
                let_grappler_inline(model.program_mut());
            }
        });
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
