//! `function`: calls, and the functions behind them.

mod constant_arguments;
mod control_results;
mod equal_arguments;
mod equal_functions;
mod groups;
mod inline;
mod numbering;
mod unused_ends;
mod while_loop;

use grapline_ir::Body;
use grapline_pipeline::RulePass;

use crate::prelude::*;

pub(crate) const PASS: RulePass = RulePass {
    name: "function",
    summary: "Inlines calls, and trims the functions that stay. Those of a `tf.while_loop` need `--target tf2` or `tf1.15`.",
    rules: &[
        inline::RULE,
        control_results::RULE,
        equal_functions::RULE,
        equal_arguments::RULE,
        constant_arguments::RULE,
        unused_ends::RULE,
    ],
};

/// What a result is a copy of.
fn returned(body: &Body, result: usize) -> Option<Value> {
    let mut value = *body.graph[*body.results.get(result)?].inputs().first()?;
    while let (Op::Identity, &[input]) = (body.graph[value.node].op(), body.graph[value.node].inputs()) {
        value = input;
    }
    Some(value)
}

/// The number of the argument that a result is a copy of.
pub(crate) fn returned_argument(body: &Body, result: usize) -> Option<usize> {
    let node = &body.graph[returned(body, result)?.node];
    usize::try_from(node.int("index").filter(|_| node.op() == Op::_Arg)?).ok()
}
