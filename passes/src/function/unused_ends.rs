use grapline_ir::{Body, Program};
use grapline_rewrite::{CallGraph, CallGroup, FunctionPatch, body_of};

use super::groups::at_each_group;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "unused-ends",
    summary: "Removes unused arguments, results and loop variables, including those that only feed each other.",
    numerics: Numerics::Exact,
    action: Action::Program(|editor, context, rule| at_each_group(editor, context, rule, propose)),
};

/// Which arguments and results to keep, unless that is all of them.
fn propose<'a>(program: &Program, calls: &CallGraph, group: &'a CallGroup) -> Option<FunctionPatch<'a>> {
    let mut needs = Needs::new(program, group);
    for site in &group.sites {
        let graph = site.graph(program);
        graph[site.node].uses().iter().for_each(|&used| needs.result(graph.value_read_by(used).port()));
        (0..group.result_count).filter(|_| site.is_fetched(program)).for_each(|result| needs.result(result));
    }
    for index in 0..needs.bodies.len() {
        let body = needs.bodies[index].0;
        let condition = body.results.iter().filter(|_| index >= group.bodies.len());
        needs.pending.extend(body.control_results.iter().map(|(_, id)| id).chain(condition).map(|&id| (index, id)));
    }
    needs.spread();
    needs.keep_effects(program, calls);
    if group.is_loop {
        // TensorFlow makes the whole loop depend on its first variable that is not a resource. With another variable
        // first, a fetch could need other side effects.
        let body = needs.bodies[0].0;
        let mut carried =
            (0..group.argument_count).filter(|&it| body.graph[body.args[it]].dtype("T") != Some(DType::Resource));
        let has_effect = group.functions().any(|function| calls.effect(function) > Effect::Reads);
        if has_effect || !carried.clone().any(|variable| needs.results[variable]) {
            needs.result(carried.next()?);
            needs.spread();
        }
    }
    let Needs { arguments, results, .. } = needs;
    let drops_any = arguments.contains(&false) || results.contains(&false);
    drops_any.then_some(FunctionPatch::RetainSignature { group, arguments, results })
}

/// What is needed so far, in all the functions of a group.
struct Needs<'p> {
    /// Each body with a flag for every node. Loop conditions come last, after `body_count` others.
    bodies: Vec<(&'p Body, Vec<bool>)>,
    body_count: usize,
    is_loop: bool,
    arguments: Vec<bool>,
    results: Vec<bool>,
    pending: Vec<(usize, NodeId)>,
}

impl<'p> Needs<'p> {
    fn new(program: &'p Program, group: &CallGroup) -> Self {
        let bodies = group.functions().map(|function| body_of(program, function));
        Self {
            bodies: bodies.map(|body| (body, vec![false; body.graph.id_bound()])).collect(),
            body_count: group.bodies.len(),
            is_loop: group.is_loop,
            arguments: vec![false; group.argument_count],
            results: vec![false; group.result_count],
            pending: Vec::new(),
        }
    }

    fn result(&mut self, result: usize) {
        if !std::mem::replace(&mut self.results[result], true) {
            self.pending.extend((0..self.body_count).map(|index| (index, self.bodies[index].0.results[result])));
            if self.is_loop {
                self.arguments[result] = true;
            }
        }
    }

    fn spread(&mut self) {
        while let Some((index, id)) = self.pending.pop() {
            let (body, is_needed) = &mut self.bodies[index];
            let node = &body.graph[id];
            if std::mem::replace(&mut is_needed[id.index()], true) {
                continue;
            }
            self.pending.extend(node.predecessors().map(|source| (index, source)));
            match node.int("index").filter(|_| node.op() == Op::_Arg) {
                Some(index) if self.is_loop => self.result(index as usize),
                Some(index) => self.arguments[index as usize] = true,
                None => {}
            }
        }
    }

    /// A check or a write that no needed node depends on keeps its inputs, and the results through which it runs.
    fn keep_effects(&mut self, program: &Program, calls: &CallGraph) {
        for index in 0..self.bodies.len() {
            let (body, is_needed) = &self.bodies[index];
            let (body, graph) = (*body, &body.graph);
            let is_effect = |&id: &NodeId| {
                !is_needed[id.index()]
                    && !graph[id].op().is_arg_or_retval()
                    && (graph[id].is_preserved() || calls.effect_of(program, &graph[id]) > Effect::Reads)
            };
            let mut later: Vec<_> = graph.nodes().map(|(id, _)| id).filter(is_effect).collect();
            self.pending.extend(later.iter().map(|&id| (index, id)));
            let mut follows = vec![false; graph.id_bound()];
            while let Some(id) = later.pop() {
                later
                    .extend(graph[id].successors().filter(|user| !std::mem::replace(&mut follows[user.index()], true)));
            }
            let results = body.results.iter().enumerate().filter(|(_, id)| follows[id.index()]);
            results.for_each(|(result, _)| self.result(result));
        }
        self.spread();
    }
}
