use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{are_alike, hash_placement, merge};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "equal-constants",
    summary: "Merges constants with the same dtype, shape and bits, however each is encoded.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

/// How many elements go into the first hash: they are stored next to the node's name, in memory that is already loaded.
/// A weight is read in full only if another agrees with it on these.
const SAMPLE: usize = 64;

fn run(graph: &mut Editor, rule: &Rule) {
    if !graph.may_have(Op::is_const) {
        return;
    }
    let (mut by_sample, mut by_content) = (FxHashMap::default(), FxHashMap::default());
    for id in graph.order() {
        let Some(constant) = graph[id].constant().filter(|_| graph.is_pure(id)) else { continue };
        let Ok(sample) = constant.head(SAMPLE) else { continue };
        let mut hasher = FxHasher::default();
        hash_placement(&graph[id], &mut hasher);
        (constant.shape(), sample).hash(&mut hasher);

        let mut earlier = by_sample.entry(hasher.finish()).or_insert(id);
        if *earlier != id && !are_alike(&graph[*earlier], &graph[id]) {
            let Ok(values) = constant.leading_values() else { continue };
            hash_content(&values, &mut hasher);
            earlier = by_content.entry(hasher.finish()).or_insert(id);
            if *earlier != id && !are_alike(&graph[*earlier], &graph[id]) {
                continue;
            }
        }
        if *earlier != id {
            *earlier = merge(graph, rule, id, *earlier);
        }
    }
}

/// As in a `TensorProto`, the last stored value repeats to fill the tensor.
fn element(values: &Tensor, index: usize) -> &[u8] {
    let index = index.min(values.count() - 1);
    match (values.bytes(), values.strings()) {
        (Some(bytes), _) => bytes.chunks_exact(bytes.len() / values.count()).nth(index).unwrap_or_default(),
        (_, strings) => strings.map_or(&[], |strings| &strings[index]),
    }
}

/// Leaves out a run of equal values at the end, which one encoding stores and another does not.
fn hash_content(values: &Tensor, hasher: &mut impl Hasher) {
    let last = values.count().saturating_sub(1);
    let distinct =
        (0..last).rfind(|&index| element(values, index) != element(values, last)).map_or(1, |index| index + 2);
    match (values.bytes(), values.strings()) {
        _ if values.count() == 0 => {}
        (Some(bytes), _) => hasher.write(&bytes[..bytes.len() / values.count() * distinct]),
        (_, strings) => strings.map(|strings| &strings[..distinct]).hash(hasher),
    }
}
