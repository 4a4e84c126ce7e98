//! `common_subgraph_elimination`: merges duplicate nodes and constants.

mod equal_constants;
mod equal_nodes;

use std::hash::{Hash, Hasher};

use grapline_ir::{Attr, OUTPUT_SHAPES};

use crate::prelude::*;

pub(crate) const PASS: RulePass = RulePass {
    name: "common_subgraph_elimination",
    summary: "Merges equal constants, and equal ops that have the same inputs.",
    rules: &[equal_constants::RULE, equal_nodes::RULE],
};

/// Whether the nodes are equal apart from their data inputs.
fn are_alike(a: &Node, b: &Node) -> bool {
    let is_in = |attr: &Attr, other: &Node| {
        let shared = other.attrs().iter().any(|shared| std::ptr::eq(&**shared, attr));
        shared || attr.name() == OUTPUT_SHAPES || other.attr(attr.name()).is_some_and(|it| it.is_same(attr.value()))
    };
    (a.op(), a.op_name(), a.device()) == (b.op(), b.op_name(), b.device())
        && sorted_controls(a) == sorted_controls(b)
        && a.attrs().iter().all(|attr| is_in(attr, b))
        && b.attrs().iter().all(|attr| a.explicit_attr(attr.name()).is_some() || is_in(attr, a))
}

fn hash_placement(node: &Node, hasher: &mut impl Hasher) {
    (node.op(), node.device(), sorted_controls(node)).hash(hasher);
    node.colocated_with().for_each(|name| name.hash(hasher));
}

fn sorted_controls(node: &Node) -> SmallVec<[NodeId; 4]> {
    let mut controls: SmallVec<_> = node.controls().collect();
    controls.sort_unstable();
    controls
}

/// Merges `node` with the `earlier` one that equals it, and returns the one to merge later ones with.
fn merge(graph: &mut Editor, rule: &Rule, node: NodeId, earlier: NodeId) -> NodeId {
    let keeps_later = graph[node].is_preserved() && !graph[earlier].is_preserved();
    let (duplicate, original) = if keeps_later { (earlier, node) } else { (node, earlier) };
    let merged = graph.attempt(rule, duplicate, |_| Ok(Patch::merge_into(original)));
    // Fewer duplicates can be merged into a preserved node, so prefer the other.
    if merged.is_ok() {
        original
    } else if graph[earlier].is_preserved() {
        node
    } else {
        earlier
    }
}
