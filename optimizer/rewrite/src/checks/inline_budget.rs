//! Limits the inlining of functions with several callers, which makes the model larger.
//!
//! The decision depends only on the current program, not on earlier inlining, so a second run decides the same.

use grapline_ir::{Graph, Op, Program};

use crate::{
    CallGraph, Editor, Miss,
    checks::{
        gradients::owns_its_functions,
        growth::{PER_MODEL, size_of_graph},
    },
    ensure,
};

#[derive(Debug, Clone, Default)]
pub(crate) struct InlineBudget {
    /// For each function, the number of call paths to it from the top graph.
    paths: Vec<f64>,
    /// Whether the budget allows inlining every call that is reachable from the top graph.
    fit: bool,
}

/// The copies of a function if all its calls were inlined. Floats, since nested calls multiply.
#[derive(Clone, Copy, Default)]
struct Instances {
    count: f64,
    /// The total length of their name prefixes.
    scope_bytes: f64,
    /// The function is also called in a way that cannot be inlined, such as by a `While`.
    stays: bool,
}

impl InlineBudget {
    pub fn of(program: &Program, calls: &CallGraph) -> Self {
        let functions = program.functions();
        if (0..functions.len()).all(|function| calls.references(function) <= 1) {
            return Self::default();
        }
        let mut all = vec![Instances::default(); functions.len()];
        count_calls(&program.graph, Instances { count: 1.0, ..Instances::default() }, program, calls, &mut all);
        let (mut added, mut paths) = (0.0, vec![0.0; functions.len()]);
        for &position in calls.callees_first().iter().rev() {
            let mut instances = all[position];
            instances.count += f64::from(instances.stays);
            let Some(body) = functions[position].body().filter(|_| instances.count > 0.0) else { continue };
            paths[position] = instances.count;
            let copies = instances.count - f64::from(!functions[position].is_exported());
            if copies > 0.0 {
                let scopes = 2.0 * instances.scope_bytes / instances.count * body.graph.node_count() as f64;
                added += copies * (size_of_graph(&body.graph) as f64 + scopes);
            }
            count_calls(&body.graph, instances, program, calls, &mut all);
        }
        let room = || 2 * PER_MODEL + program.graphs().map(size_of_graph).sum::<usize>() / 2;
        Self { paths, fit: added <= PER_MODEL as f64 || added <= room() as f64 }
    }
}

/// A branch counts as a call, since it becomes one once its predicate is known.
fn count_calls(graph: &Graph, caller: Instances, program: &Program, calls: &CallGraph, all: &mut [Instances]) {
    for (_, node) in graph.nodes_naming_functions() {
        let op = node.op();
        let may_inline = op == Op::Other || op.is_call() && !op.is_while();
        node.for_each_function(&mut |name| match program.function_position(name) {
            Some(callee) if may_inline && !calls.is_recursive(callee) => {
                all[callee].count += caller.count;
                all[callee].scope_bytes += caller.scope_bytes + caller.count * node.name().len() as f64;
            }
            Some(callee) => all[callee].stays = true,
            None => {}
        });
    }
}

/// Checks that the function at `position` may be inlined into this graph.
pub(crate) fn check_copy(editor: &Editor, position: usize) -> Result<(), Miss> {
    let (copies, functions) = (&editor.calls().inline_budget, editor.library().functions());
    if editor.calls().references(position) <= 1 {
        return Ok(());
    }
    if let Some(caller) = editor.library().edited_function() {
        let is_useless =
            functions[position].is_exported() || functions[caller].is_exported() || copies.paths[caller] == 0.0;
        ensure(!is_useless, "the function stays in any case, so a copy here would only make the library larger")?;
    }
    if editor.keeps_gradients() && (copies.paths[position] > 1.0 || editor.library().edited_function().is_some()) {
        let has_control_flow = functions[position].operations_of(owns_its_functions).next().is_some();
        ensure(!has_control_flow, "gradients need each loop and branch to have functions of its own")?;
    }
    ensure(copies.fit, "the copies of functions that have several callers would bloat the model")
}
