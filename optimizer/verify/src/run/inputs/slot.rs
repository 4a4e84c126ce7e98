//! An input, with all that is known of it.

use grapline_ir::{DType, Op, PartialShape};

use super::hints::{Hints, ProgramShapes};
use crate::run::entry::{Endpoint, Entry};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Required,
    /// A placeholder with a default.
    Default,
    /// A tensor that the graph computes unless it is fed.
    Computed,
}

#[derive(Debug, Clone)]
pub(super) struct Slot {
    pub name: String,
    pub dtype: DType,
    pub need: Need,
    /// The shape that a placeholder declares.
    pub declared: Option<Vec<i64>>,
    /// The best known shape, with -1 for an unknown size.
    pub shape: Option<Vec<i64>>,
    pub hints: Hints,
}

impl Slot {
    pub fn of(entry: &Entry, endpoint: &Endpoint, shapes: &ProgramShapes) -> Result<Self, String> {
        let graph = entry.graph();
        let node = &graph[endpoint.value.node];
        let dtype = graph.dtype_of(endpoint.value).or_else(|| DType::from_number(endpoint.info.as_ref()?.dtype));
        let dtype = dtype.ok_or_else(|| format!("the dtype of the input {:?} is unknown", endpoint.name))?;
        let need = match node.op() {
            _ if endpoint.is_required => Need::Required,
            Op::PlaceholderWithDefault => Need::Default,
            op if op.is_placeholder() => Need::Required,
            _ => Need::Computed,
        };
        let declared = node.declared_shape(graph.producer_version()).filter(|_| node.op().is_placeholder());
        let in_signature = endpoint.info.as_ref().and_then(|info| PartialShape::from(info.tensor_shape.as_ref()?).0);
        let recorded = node.recorded_shapes().get(endpoint.value.port()).and_then(|shape| shape.0.clone());
        let has_default = node.op() == Op::PlaceholderWithDefault;
        let inferred = shapes.shape_of(if has_default { node.inputs().first().copied() } else { Some(endpoint.value) });
        let hints = shapes.hints(endpoint.value, dtype);
        let declared = declared.map(<[i64]>::to_vec);
        let shape = [declared.clone(), in_signature, inferred, recorded].into_iter().flatten().reduce(merge);
        Ok(Self { name: endpoint.name.clone(), dtype, need, declared, shape, hints })
    }

    pub fn is_required(&self) -> bool {
        self.need == Need::Required
    }

    /// Whether its name suggests a probability, such as a dropout rate.
    pub fn is_rate(&self) -> bool {
        self.dtype.is_float() && self.is_named(&["keep", "rate", "prob", "drop"])
    }

    pub fn is_named(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.name.to_lowercase().contains(word))
    }

    /// The size that the axis must have at this rank, or is likely to.
    pub fn size_at(&self, axis: usize, rank: usize) -> Option<usize> {
        let hinted = self.hints.sizes.iter().find(|&&(from_end, _)| from_end + axis + 1 == rank);
        self.fixed_size(axis).or(hinted.map(|&(_, size)| size))
    }

    pub fn fixed_size(&self, axis: usize) -> Option<usize> {
        usize::try_from(*self.shape.as_ref()?.get(axis)?).ok()
    }
}

/// The first wins, and the second fills its gaps.
fn merge(first: Vec<i64>, second: Vec<i64>) -> Vec<i64> {
    match first.len() == second.len() {
        true => first.into_iter().zip(second).map(|(a, b)| if a < 0 { b } else { a }).collect(),
        false => first,
    }
}
