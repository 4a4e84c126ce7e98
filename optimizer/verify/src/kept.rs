//! The nodes that `optimize` keeps besides a model's main outputs: gradients, train ops, and those that `--keep` names.

use grapline_execute::supports;
use grapline_ir::{Effect, FrameId, Frames, Node, NodeId, Op, Program};
use grapline_model::{
    Model,
    analysis::{Role, likely_outputs},
    saved::node_of,
};
use grapline_support::human::list;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    RunOptions,
    run::{
        Endpoint, Entry,
        numbers::has_elements,
        state::{reaches, writes_state},
    },
};

/// Each node that writes state is run by itself, which costs as much as a signature.
const MAX_WRITERS: usize = 4;
/// Each costs a walk through the graph, unless all can be run together.
const MAX_EXAMINED: usize = 64;

/// Optional entries for those that `other` has too, and that `main` does not run anyway.
pub(super) fn entries<'m>(
    model: &'m Model,
    other: &Model,
    main: &[Entry],
    options: &RunOptions,
    notes: &mut Vec<String>,
) -> Vec<Entry<'m>> {
    let (program, graph) = (model.program(), &model.program().graph);
    let mut candidates = options.interface.resolve(graph).map(|it| it.kept).unwrap_or_default();
    candidates.extend(model.meta.as_ref().and_then(|meta| node_of(graph, meta.train_op()?)));
    let is_guessed = main.iter().all(|entry| entry.signature.is_none()) && !options.interface.has_fetches();
    if candidates.is_empty() && !is_guessed {
        return Vec::new();
    }
    let roles = FxHashMap::from_iter(likely_outputs(graph));
    candidates.extend(roles.keys().filter(|&&id| is_guessed && graph[id].is_unused()));
    candidates.sort_unstable();
    candidates.dedup();

    let (fetched, frames) = (FxHashSet::from_iter(main.iter().flat_map(Entry::roots)), Frames::of(graph));
    candidates.retain(|&id| {
        let node = &graph[id];
        let is_loader = matches!(roles.get(&id), Some(Role::Saver | Role::Init))
            || options.initializers.iter().any(|it| it == node.name());
        let is_computed = node.predecessors().next().is_some() || node.op() == Op::Const;
        let is_plain = !node.op().is_control_flow() && frames.of_outputs(id) == FrameId::ROOT;
        let has_result = node.output_count() == Some(0) || node.output_type(0).is_some_and(has_elements);
        is_computed
            && is_plain
            && has_result
            && !is_loader
            && !fetched.contains(&id)
            && other.program().graph.find_present(node.name()).is_some()
    });
    let (mut readers, mut writers, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    let are_all_readers = is_harmless(program, candidates.clone()) && !writes_state(program, candidates.clone());
    for (number, &id) in candidates.iter().enumerate() {
        match () {
            () if are_all_readers => readers.push(id),
            () if number >= MAX_EXAMINED || !is_harmless(program, vec![id]) => skipped.push(id),
            () if !writes_state(program, vec![id]) => readers.push(id),
            () if writers.len() < MAX_WRITERS => writers.push(vec![id]),
            () => skipped.push(id),
        }
    }
    let skipped = list(&Vec::from_iter(skipped.iter().map(|&id| format!("{:?}", graph[id].name()))), 4);
    notes.extend(
        skipped.map(|names| format!("the model also keeps {names}; to compare such a node, name it with --fetch")),
    );
    let entry = |ids: Vec<NodeId>| {
        let mut entry = Entry { is_optional: true, ..Entry::empty(model) };
        ids.into_iter().for_each(|id| entry.add_output(Endpoint::of(graph, id.into()), false));
        entry
    };
    [readers].into_iter().chain(writers).filter(|ids| !ids.is_empty()).map(entry).collect()
}

/// Nobody asked for these to run, so they must not write a file, wait for a queue, or need what the engine lacks.
fn is_harmless(program: &Program, roots: Vec<NodeId>) -> bool {
    let is_known = |node: &Node| match node.op() {
        Op::Other => program.function(node.op_name()).is_some(),
        op if op.is_restore() => false,
        op => supports(op) || op.is_arg_or_retval() || node.effect() == Effect::Pure && !op.name().contains("Summary"),
    };
    !reaches(program, roots, |_, node| !is_known(node))
}

/// The names of an optional entry's outputs, and a verb.
pub(super) fn subject(entry: &Entry) -> String {
    let names = Vec::from_iter(entry.outputs.iter().chain(&entry.targets).map(|it| format!("{:?}", it.name)));
    format!("{} {}", list(&names, 4).unwrap_or_default(), if names.len() == 1 { "was" } else { "were" })
}
