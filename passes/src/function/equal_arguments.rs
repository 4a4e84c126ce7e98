use std::hash::Hash;

use grapline_ir::Program;
use grapline_rewrite::{CallGraph, CallGroup, FunctionPatch, body_of};

use super::{
    groups::at_each_group,
    numbering::{self, Numbering},
};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "equal-arguments",
    summary: "Merges function arguments, or loop variables, that are always equal.",
    numerics: Numerics::Exact,
    action: Action::Program(|editor, context, rule| at_each_group(editor, context, rule, propose)),
};

/// Each round separates the loop variables that differ one iteration later.
const MAX_ROUNDS: usize = 16;

/// Pairs each used argument with an earlier one that always equals it.
fn propose<'a>(program: &Program, _: &CallGraph, group: &'a CallGroup) -> Option<FunctionPatch<'a>> {
    let mut classes = classes_by((0..group.argument_count).map(|argument| {
        let passed: Vec<_> = group.passed(program, argument).collect();
        // Callers record by index which handles a function writes to.
        let is_apart = passed.iter().any(|&(graph, value)| graph.dtype_of(value) == Some(DType::Resource));
        (is_apart.then_some(argument), passed.into_iter().map(|(_, value)| value).collect::<Vec<_>>())
    }));
    for round in (0..).take_while(|_| group.is_loop) {
        (round < MAX_ROUNDS && classes.iter().enumerate().any(|(argument, &first)| argument != first)).then_some(())?;
        let before = classes.clone();
        for body in group.bodies.iter().map(|&function| body_of(program, function)) {
            let results = numbering::results(body, &Numbering::default().of(body, &classes));
            classes = classes_by(classes.iter().zip(results));
        }
        if classes == before {
            break;
        }
    }
    let is_read = |argument| {
        group.functions().any(|function| !group.consumers(program, function, argument).is_empty())
            || group.is_loop
                && group.sites.iter().any(|it| it.graph(program).uses_of(it.node.output(argument)).next().is_some())
    };
    let pairs: Vec<_> = classes.into_iter().enumerate().filter(|&(it, first)| it != first && is_read(it)).collect();
    (!pairs.is_empty()).then_some(FunctionPatch::MergeArguments(group, pairs))
}

/// For each key, the index of the first that equals it.
fn classes_by<Key: Hash + Eq>(keys: impl Iterator<Item = Key>) -> Vec<usize> {
    let mut firsts = FxHashMap::default();
    keys.enumerate().map(|(at, key)| *firsts.entry(key).or_insert(at)).collect()
}
