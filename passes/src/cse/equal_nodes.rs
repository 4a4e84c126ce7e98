use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{are_alike, hash_placement, merge};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "equal-nodes",
    summary: "Merges nodes with the same op, attrs, device and inputs, unless they are random or write state.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

/// Different nodes that share a hash are compared with this many others at most.
const MAX_COLLISIONS: usize = 16;

fn run(graph: &mut Editor, rule: &Rule) {
    let mut seen: FxHashMap<u64, SmallVec<[NodeId; 2]>> = FxHashMap::default();
    // The only consumer of a node has no duplicate, until a merge adds consumers to that node.
    let mut sole_consumers = vec![None; graph.id_bound()];
    for id in graph.order() {
        if graph[id].is_removed() || !may_merge(graph, id) {
            continue;
        }
        if let Some(input) = graph[id].inputs().iter().find(|input| graph[input.node].uses().len() == 1) {
            sole_consumers[input.node.index()] = Some(id);
            continue;
        }
        let inputs = canonical_inputs(&graph[id]);
        let bucket = seen.entry(hash(&graph[id], &inputs)).or_default();
        // A read that a write depends on is not equivalent to one that no write depends on.
        let is_equal = |other: NodeId| {
            canonical_inputs(&graph[other]) == inputs
                && are_alike(&graph[other], &graph[id])
                && graph.is_trivial_dep(other) == graph.is_trivial_dep(id)
        };
        match bucket.iter().position(|&other| is_equal(other)) {
            Some(at) => {
                let original = merge(graph, rule, id, bucket[at]);
                bucket[at] = original;
                if let Some(consumer) = sole_consumers[original.index()].take() {
                    seen.entry(hash(&graph[consumer], &canonical_inputs(&graph[consumer]))).or_default().push(consumer);
                }
            }
            None if bucket.len() < MAX_COLLISIONS => bucket.push(id),
            None => {}
        }
    }
}

fn may_merge(graph: &Editor, id: NodeId) -> bool {
    use Op::*;
    let (node, op) = (&graph[id], graph[id].op());
    let is_deterministic = match graph.effect(id) {
        Effect::Pure | Effect::Checks => !op.is_control_flow() || op == Switch || node.is_constant_enter(),
        // Two reads with the same dependencies may as well happen at the same moment.
        Effect::Reads => matches!(op, ReadVariableOp | ResourceGather | LookupTableFindV2 | LookupTableSizeV2),
        Effect::Writes => false,
    };
    // A call that contains a check may also contain a random op.
    let hides_reads =
        graph.effect(id) == Effect::Checks && (node.effect() != Effect::Checks || graph.is_volatile(id.into()));
    // tf2onnx removes the list that a loop fills, so each loop needs its own.
    let is_loop_output = matches!(op, TensorListReserve | TensorListResize)
        && node.uses().iter().any(|used| graph[used.node].op().is_while());
    is_deterministic && !hides_reads && !is_loop_output && !node.is_fed() && !op.is_const() && op != _Arg
}

fn canonical_inputs(node: &Node) -> SmallVec<[Value; 4]> {
    let (mut inputs, op) = (SmallVec::from_slice(node.inputs()), node.op());
    let commutes_in = |dtype: DType| dtype.is_integer() || dtype.is_float() && !op.picks_either_zero();
    if op.is_commutative() && (op.is_comparison() || node.dtype("T").is_none_or(commutes_in)) {
        inputs.sort_unstable();
    }
    inputs
}

/// The hash ignores the order of attrs, and attrs that have their default value.
fn hash(node: &Node, inputs: &[Value]) -> u64 {
    let mut hasher = FxHasher::default();
    hash_placement(node, &mut hasher);
    (node.op_name(), inputs).hash(&mut hasher);
    let attr_hashes = node.attrs().iter().filter_map(|attr| {
        let mut hasher = FxHasher::default();
        match attr.value() {
            AttrValue::Int(value) => value.hash(&mut hasher),
            AttrValue::Float(value) => value.to_bits().hash(&mut hasher),
            AttrValue::String(value) => value.hash(&mut hasher),
            AttrValue::Ints(values) => values.hash(&mut hasher),
            AttrValue::Func(function) => function.name.hash(&mut hasher),
            _ => return None,
        }
        attr.name().hash(&mut hasher);
        (node.signature()?.default(attr.name()) != Some(attr.value())).then(|| hasher.finish())
    });
    attr_hashes.fold(hasher.finish(), u64::wrapping_add)
}
