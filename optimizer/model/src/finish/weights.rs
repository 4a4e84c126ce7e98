//! Stores weights in fewer bits, and adds the ops that dequantize them at run time.
//!
//! Constant folding leaves those ops alone from [`MIN_ELEMENTS`] on, so a later run keeps the saving.

use std::{collections::BTreeMap, fmt};

use grapline_ir::{DType, Graph, NodeId, Op, Operation, Program, Tensor, Value};
use grapline_rewrite::MIN_WEIGHT_ELEMENTS as MIN_ELEMENTS;
use grapline_support::human::{self, list};
use grapline_target::Target;
use rayon::prelude::*;

use super::{
    Finished,
    quantize::{Error, Quantized},
    weight_uses::{Channels, channels_of_weight},
};
use crate::Model;

/// What `float32` weights are stored as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WeightFormat {
    Float16,
    Int8,
}

impl fmt::Display for WeightFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Float16 => "float16",
            Self::Int8 => "int8",
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Half,
    Scaled,
    Ranged,
}

#[derive(Default)]
struct Tally {
    count: usize,
    bytes: [usize; 2],
    largest_error: f64,
    /// The greatest relative error, and the weight that has it.
    worst: (f64, String),
    /// The large constants that stay `float32`, by reason.
    left: BTreeMap<&'static str, Vec<String>>,
}

/// Returns whether any weight was stored.
pub(super) fn store(model: &mut Model, format: WeightFormat, target: Option<&Target>, finished: &mut Finished) -> bool {
    let Some(form) = Form::of(format, target) else {
        let fix = if Form::of(WeightFormat::Int8, target).is_some() { "; it takes int8" } else { "" };
        let warning = format!("the target has no op to dequantize {format} weights, so they stay as they are{fix}");
        finished.warnings.push(warning);
        return false;
    };
    let mut tally = Tally::default();
    model.for_each_graph(|model| {
        let candidates = Vec::from_iter(model.program.graphs().map(|graph| candidates(&model.program, graph)));
        for (graph, candidates) in model.program_mut().graphs_mut().zip(candidates) {
            let round = |&(id, channels): &(NodeId, Option<Channels>)| (id, form.round(graph, id, channels));
            for (id, outcome) in candidates.par_iter().map(round).collect::<Vec<_>>() {
                match outcome {
                    Ok((quantized, error)) => {
                        tally.add(graph, id, &quantized, error);
                        put_in_place(graph, id, quantized);
                    }
                    Err(reason) => tally.left.entry(reason).or_default().push(format!("{:?}", graph[id].name())),
                }
            }
        }
    });
    let has_stored = tally.count > 0;
    tally.report(format, model.graphs().any(Model::has_variables), finished);
    has_stored
}

/// The large constants, each with its channels if it is a weight.
fn candidates(program: &Program, graph: &Graph) -> Vec<(NodeId, Option<Channels>)> {
    let large = graph.nodes().filter(|(_, node)| {
        let value = node.constant().filter(|value| value.dtype() == DType::F32 && value.shape().len() >= 2);
        // A constant that stores one repeated value is small already.
        value.is_some_and(|value| value.count() >= MIN_ELEMENTS && value.stored_size() / 4 >= value.count())
    });
    large.map(|(id, _)| (id, channels_of_weight(program, graph, id.into()))).collect()
}

fn cast(from: DType) -> Operation {
    super::variables::cast(from, DType::F32)
}

fn mul() -> Operation {
    Operation::new(Op::Mul).with("T", DType::F32)
}

fn dequantize() -> Operation {
    Operation::new(Op::Dequantize).with("T", DType::QU8).with("mode", "MIN_FIRST")
}

impl Form {
    fn of(format: WeightFormat, target: Option<&Target>) -> Option<Self> {
        let allows = |operation: Operation| target.is_none_or(|target| target.allows(&operation, &()));
        match format {
            WeightFormat::Float16 => allows(cast(DType::F16)).then_some(Self::Half),
            WeightFormat::Int8 if allows(cast(DType::I8)) && allows(mul()) => Some(Self::Scaled),
            WeightFormat::Int8 => allows(dequantize()).then_some(Self::Ranged),
        }
    }

    /// The error of well-behaved weights is a few times smaller.
    fn tolerance(self) -> f64 {
        if self == Self::Half { 1e-3 } else { 5e-2 }
    }

    fn round(self, graph: &Graph, id: NodeId, channels: Option<Channels>) -> Result<(Quantized, Error), &'static str> {
        let channels = channels.ok_or("are fetched, or read by ops other than MatMuls, convolutions and lookups")?;
        let tensor = graph[id].constant().and_then(|value| value.to_tensor(0).ok()).ok_or("are damaged")?;
        let (values, shape) = (tensor.elements::<f32>().ok_or("are damaged")?, tensor.shape());
        if !values.iter().all(|value| value.is_finite()) {
            return Err("hold NaN or an infinity");
        }
        let (quantized, error) = match self {
            Self::Half => Quantized::half(&values, shape),
            Self::Scaled => Quantized::scaled(&values, shape, channels),
            Self::Ranged => Quantized::ranged(&values, shape),
        };
        if !error.relative().is_finite() {
            Err("would overflow")
        } else if error.largest > 0.0 && values.iter().all(|value| value.fract() == 0.0) {
            Err("hold whole numbers, which may be ids")
        } else if error.relative() > self.tolerance() {
            Err("would lose too much precision")
        } else {
            Ok((quantized, error))
        }
    }
}

/// The node keeps its name, and becomes the last op of the dequantization.
fn put_in_place(graph: &mut Graph, id: NodeId, quantized: Quantized) {
    let controls: Vec<_> = graph[id].controls().collect();
    let add = |graph: &mut Graph, role: &str, operation: Operation, inputs: &[Value]| -> Value {
        let new = graph.add(&format!("{}/{role}", graph[id].name()), operation, inputs);
        graph.set_device(new, graph[id].device().cloned());
        // The control inputs keep a constant in its TF1 branch or loop.
        controls.iter().filter(|_| inputs.is_empty()).for_each(|&source| graph.add_control(new, source));
        new.into()
    };
    let constant = |graph: &mut Graph, role, value: Tensor| add(graph, role, Operation::of_constant(value), &[]);
    let (mut operation, inputs) = match quantized {
        Quantized::Half(values) => (cast(DType::F16), vec![constant(graph, "stored", values)]),
        Quantized::Scaled { steps, scales } => {
            let steps = constant(graph, "stored", steps);
            (mul(), vec![add(graph, "widened", cast(DType::I8), &[steps]), constant(graph, "scale", scales)])
        }
        Quantized::Ranged { steps, min, max } => {
            let parts = [("stored", steps), ("min", Tensor::scalar(min)), ("max", Tensor::scalar(max))];
            (dequantize(), parts.map(|(role, value)| constant(graph, role, value)).into())
        }
    };
    graph[id].attrs().iter().filter(|it| it.name().starts_with('_')).for_each(|it| operation.set_attr(it.clone()));
    graph.set_operation(id, operation);
    graph.set_inputs(id, &inputs);
    graph.clear_controls(id);
}

impl Tally {
    fn add(&mut self, graph: &Graph, id: NodeId, quantized: &Quantized, error: Error) {
        self.count += 1;
        self.bytes[0] += graph[id].constant().map_or(0, |value| value.count() * size_of::<f32>());
        self.bytes[1] += quantized.byte_size();
        self.largest_error = self.largest_error.max(error.largest);
        if error.relative() > self.worst.0 || self.count == 1 {
            self.worst = (error.relative(), graph[id].name().to_owned());
        }
    }

    fn report(self, format: WeightFormat, has_variables: bool, finished: &mut Finished) {
        let Self { count, bytes: [before, after], largest_error, worst: (relative, name), left } = self;
        if count == 0 {
            let fix = if has_variables { "; --freeze makes constants of variables" } else { "" };
            let warning = format!("the model has no large float32 constant that can be stored as {format}{fix}");
            finished.warnings.push(warning);
        } else {
            let [saved, before, after] = [before - after, before, after].map(|bytes| human::bytes(bytes as u64));
            let (weights, percent) = (human::counted(count as u64, "weight"), 100.0 * relative);
            finished.notes.extend([
                format!("storing {weights} as {format} saves {saved}, from {before} to {after}"),
                format!("the largest error is {largest_error:.2e} in one element, and {percent:.3}% (RMS) in one weight, {name:?}"),
            ]);
        }
        for (reason, names) in left {
            let note = list(&names, 3).map(|names| format!("these stay float32, since they {reason}: {names}"));
            finished.notes.extend(note);
        }
    }
}
