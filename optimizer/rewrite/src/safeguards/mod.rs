//! Protects rewritten graphs from Grappler, from TensorFlow's import and from unsafe feeds. It runs once, after the
//! passes.

mod constants;
pub(crate) mod fusion;
mod grappler;
mod import;
pub(crate) mod inlining;
mod loops;
mod sums;

use grapline_ir::{DO_NOT_REMOVE, DType, Graph, NodeId, Op, Operation, PartialShape, Program};
use grapline_shapes::{Callees, Import};

use crate::CallGraph;

/// The suffix for the name of a constant that a rewrite relied on.
const FIXED: &str = "/fixed";

/// Unchanged graphs are left alone. `has_new_constants` says that variables or inputs may have become constants.
pub fn apply_safeguards(program: &mut Program, has_new_constants: bool) {
    let calls = CallGraph::of(program);
    let mut callees = Callees::of(program);
    let mut guard = |graph: &mut Graph, library: &Program, arguments: &[PartialShape]| {
        let import = Import::of(graph, library, arguments, &mut callees);
        grappler::prevent_broken_fusions(graph, &import);
        grappler::keep_checks(graph, library, &calls);
        import::clear_obstacles(graph, &import);
        if has_new_constants && !calls.discontinuities.is_empty() {
            constants::hide_from_grappler(graph, |value| {
                calls.discontinuities.is_reached_by(library.edited_function(), value)
            });
        }
    };
    // The import follows calls, so a change inside a function shows in its callers.
    let mut has_changed = vec![false; program.functions().len()];
    for &position in calls.callees_first() {
        let function = &program.functions()[position];
        has_changed[position] = function.is_edited() || calls.callees(position).any(|callee| has_changed[callee]);
        if has_changed[position] && !function.is_generic() {
            let arguments = function.argument_shapes();
            program.with_body(position, |body, library| guard(&mut body.graph, library, &arguments));
        }
    }
    loops::use_resources(program, &calls, &has_changed);
    rename_assumed_constants(&mut program.graph);
    if program.graph.is_edited() || has_changed.contains(&true) {
        program.with_graph(|graph, library| guard(graph, library, &[]));
        sums::keep_operands_apart(program, &calls);
    }
}

/// An `Identity` that Grappler neither removes nor looks through.
fn opaque_identity(dtype: DType) -> Operation {
    Operation::new(Op::Identity).with("T", dtype).with(DO_NOT_REMOVE, true)
}

/// Routes one input of a node through a new node on the same device, named `NODE/ROLE_INDEX`.
fn insert_before(graph: &mut Graph, id: NodeId, index: usize, role: &str, operation: Operation) {
    let (name, input) = (format!("{}/{role}_{index}", graph[id].name()), graph[id].inputs()[index]);
    let inserted = graph.add(&name, operation, &[input]);
    graph.set_device(inserted, graph[id].device().cloned());
    graph.set_input(id, index, inserted.into());
}

/// Feeding such a constant would also affect the consumers of a merged duplicate, or miss what was folded. Renaming it
/// makes the feed an error.
fn rename_assumed_constants(graph: &mut Graph) {
    let is_unsafe = graph.nodes().filter(|(_, node)| node.is_assumed() && !node.is_preserved());
    graph.rename_all(&is_unsafe.map(|(id, _)| id).collect::<Vec<_>>(), FIXED);
}
