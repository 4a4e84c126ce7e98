//! Keeps a gradient that existed from becoming None.
//!
//! An op with several outputs, or with branches, has zero gradients for the inputs that a result does not depend on.
//! Without the op, their gradient is None, which optimizers and `tf.clip_by_global_norm` treat differently.

use grapline_ir::{Graph, NodeId, Op, Program, Use, Value};
use rustc_hash::FxHashSet;

use crate::{
    CallKind, Editor, Miss, Operand, Patch,
    checks::gradients::{is_differentiable, passes_gradient},
    ensure,
};

/// A path that is longer than this is assumed to reach a result.
const SEARCH_LIMIT: usize = 256;
/// How many nodes may be cut off from the results by one patch.
const CUT_LIMIT: usize = 1024;

/// Checks that each variable and argument upstream of `root` is still connected to a result after the patch.
pub(crate) fn check_stays_connected(editor: &Editor, root: NodeId, patch: &Patch) -> Result<(), Miss> {
    let mut search = Search::new(editor.library());
    let ports =
        (0..editor[root].output_count().unwrap_or(0)).filter(|&port| editor.carries_gradient(root.output(port)));
    let mut is_trained = vec![editor[root].is_preserved(); editor[root].output_count().unwrap_or(0)];
    for &used in editor[root].uses() {
        let port = editor.value_read_by(used).port();
        if is_trained.get(port) == Some(&false) {
            search.steps = 0;
            is_trained[port] = search.passes_on(editor, editor.library().edited_function(), used);
        }
    }
    let outputs: Option<Vec<_>> =
        ports.filter(|&port| is_trained[port]).map(|port| *patch.outputs.get(port)?).collect();
    // A root that stays for a result keeps all its inputs connected.
    let Some(outputs) = outputs.filter(|outputs| !outputs.is_empty()) else { return Ok(()) };
    let mut settled = connected_through(editor, patch, outputs);

    search.avoided = Some((editor.library().edited_function(), root));
    let mut cut: Vec<_> = editor[root].inputs().to_vec();
    let limit = settled.len() + cut.len() + CUT_LIMIT;
    while let Some(value) = cut.pop() {
        search.steps = 0;
        if editor.carries_gradient(value)
            && settled.insert(value)
            && !search.reaches_result(editor, editor.library().edited_function(), value)
        {
            let node = &editor[value.node];
            let is_source = node.is_fed() || !node.inputs().iter().any(|&input| editor.carries_gradient(input));
            ensure(!is_source && settled.len() < limit, "a gradient that is zero would become None")?;
            cut.extend(node.inputs());
        }
    }
    Ok(())
}

/// The tensors of the graph that get a gradient from these outputs of a patch.
fn connected_through(editor: &Editor, patch: &Patch, mut pending: Vec<Operand>) -> FxHashSet<Value> {
    let (mut connected, mut is_seen) = (FxHashSet::default(), vec![false; patch.nodes.len()]);
    let mut search = Search::new(editor.library());
    while let Some(operand) = pending.pop() {
        match operand {
            Operand::Existing(value) => _ = connected.insert(value),
            Operand::New { index, .. } if !std::mem::replace(&mut is_seen[index], true) => {
                let node = &patch.nodes[index];
                let inputs = node.inputs.iter().enumerate().filter(|&(index, _)| {
                    search.steps = 0;
                    search.passes_through(&node.operation, index)
                });
                pending.extend(inputs.map(|(_, &input)| input));
            }
            Operand::New { .. } => {}
        }
    }
    connected
}

/// Searches forward for a differentiable path to a result. A graph id is a function's index, or `None` for the top
/// graph.
struct Search<'a> {
    library: &'a Program,
    avoided: Option<(Option<usize>, NodeId)>,
    dead_ends: FxHashSet<(Option<usize>, NodeId)>,
    steps: usize,
}

impl<'a> Search<'a> {
    fn new(library: &'a Program) -> Self {
        Self { library, avoided: None, dead_ends: FxHashSet::default(), steps: 0 }
    }

    fn reaches_result(&mut self, graph: &Graph, graph_id: Option<usize>, value: Value) -> bool {
        let node = &graph[value.node];
        let is_fetched = graph_id.is_none() && node.is_preserved() && !node.is_fed() && !node.inputs().is_empty();
        is_differentiable(graph.dtype_of(value))
            && (is_fetched || graph.uses_of(value).any(|used| self.passes_on(graph, graph_id, used)))
    }

    fn passes_on(&mut self, graph: &Graph, graph_id: Option<usize>, used: Use) -> bool {
        let (id, consumer) = (used.node, &graph[used.node]);
        if self.avoided == Some((graph_id, id)) || self.dead_ends.contains(&(graph_id, id)) {
            return false;
        }
        self.steps += 1;
        if consumer.op() == Op::_Retval || self.steps > SEARCH_LIMIT {
            return true;
        }
        if !self.passes_through(consumer, used.index()) {
            return false;
        }
        let reaches =
            (0..consumer.output_count().unwrap_or(0)).any(|port| self.reaches_result(graph, graph_id, id.output(port)));
        self.dead_ends.extend((!reaches).then_some((graph_id, id)));
        reaches
    }

    /// Whether the input of this index gets a gradient from the op's outputs.
    fn passes_through(&mut self, operation: &grapline_ir::Operation, index: usize) -> bool {
        let Some((kind, functions)) = CallKind::of(operation) else { return passes_gradient(operation) };
        let library = self.library;
        functions.iter().filter_map(|function| library.function_position(&function.name)).any(|position| {
            // The body of the function being edited is not in the library.
            let Some(body) = library.functions()[position].body() else { return true };
            let argument = index.checked_sub(kind.skipped()).and_then(|index| body.args.get(index));
            argument.is_some_and(|&argument| self.reaches_result(&body.graph, Some(position), argument.into()))
        })
    }
}
