//! Value numbering: two nodes get one number if they do the same with inputs of the same numbers.

use std::hash::{Hash, Hasher};

use grapline_ir::Body;
use rustc_hash::FxHasher;

use crate::prelude::*;

/// Different nodes that share a key are compared with this many others at most.
const MAX_COLLISIONS: usize = 32;
/// How many elements of a constant go into its key.
const SAMPLE: usize = 64;

/// The number of a node, and an output of it.
pub(super) type Numbered = (usize, usize);

#[derive(Default)]
pub(super) struct Numbering<'a> {
    seen: FxHashMap<u64, Vec<Seen<'a>>>,
    /// For a node with a side effect, by its number and how many like it came earlier in its body.
    occurrences: FxHashMap<(usize, usize), usize>,
    count: usize,
}

struct Seen<'a> {
    node: &'a Node,
    edges: Vec<Numbered>,
    number: usize,
}

impl<'a> Numbering<'a> {
    /// A number for each node of a body, by id. Arguments are equal if their `classes` are. Two nodes with side effects
    /// in one body are never equal.
    pub fn of(&mut self, body: &'a Body, classes: &[usize]) -> Vec<usize> {
        let mut numbers = vec![usize::MAX; body.graph.id_bound()];
        body.args.iter().zip(classes).for_each(|(arg, class)| numbers[arg.index()] = usize::MAX - 1 - class);
        let mut counts = FxHashMap::<usize, usize>::default();
        for id in body.graph.topological_order().into_iter().filter(|&id| body.graph[id].op() != Op::_Arg) {
            let node = &body.graph[id];
            let mut edges: Vec<_> = node.controls().map(|source| (numbers[source.index()], usize::MAX)).collect();
            edges.sort_unstable();
            edges.extend(node.inputs().iter().map(|input| (numbers[input.node.index()], input.port())));
            // The source of a back edge has no number yet.
            let mut number = if node.op().is_control_flow() { self.fresh() } else { self.number(node, edges) };
            if node.effect() != Effect::Pure {
                let (count, fresh) = (counts.entry(number).or_default(), self.fresh());
                *count += 1;
                number = *self.occurrences.entry((number, *count)).or_insert(fresh);
            }
            numbers[id.index()] = number;
        }
        numbers
    }

    fn fresh(&mut self) -> usize {
        self.count += 1;
        self.count
    }

    fn number(&mut self, node: &'a Node, edges: Vec<Numbered>) -> usize {
        let mut hasher = FxHasher::default();
        let sample = node.constant().and_then(|value| value.head(SAMPLE).ok());
        (node.op_name(), &edges, node.constant().map(Constant::shape), sample).hash(&mut hasher);
        let fresh = self.fresh();
        let bucket = self.seen.entry(hasher.finish()).or_default();
        if let Some(seen) = bucket.iter().find(|seen| seen.edges == edges && are_alike(seen.node, node)) {
            return seen.number;
        } else if bucket.len() < MAX_COLLISIONS {
            bucket.push(Seen { node, edges, number: fresh });
        }
        fresh
    }
}

/// The value numbers of a body's results.
pub(super) fn results(body: &Body, numbers: &[usize]) -> Vec<Numbered> {
    let values = body.results.iter().map(|&result| body.graph[result].inputs()[0]);
    values.map(|value| (numbers[value.node.index()], value.port())).collect()
}

fn are_alike(a: &Node, b: &Node) -> bool {
    let is_within =
        |a: &Node, b: &Node| a.attrs().iter().all(|it| b.attr(it.name()).is_some_and(|b| b.is_same(it.value())));
    (a.op_name(), a.device()) == (b.op_name(), b.device()) && is_within(a, b) && is_within(b, a)
}
