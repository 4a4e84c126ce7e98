//! Decides which variables keep their declared shapes.
//!
//! Inference starts by trusting every declared shape that is not obviously invalidated. It then observes the
//! assignments, and restarts without the variables whose shape an assignment may change.

use grapline_ir::{AttrValue, DType, Function, Graph, Node, NodeId, Op, Operation, Program, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Dim, Fact, Handle,
    algebra::Bounds,
    handle::{Contents, Kind},
};

/// After this many restarts, no variable is trusted.
const MAX_RESTARTS: usize = 3;

/// The id shared by all variables whose shapes are not trusted.
const UNTRUSTED: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Variables {
    /// The ids of the top graph's trusted variables. Nodes that share a variable have the same id.
    numbers: FxHashMap<NodeId, u32>,
    distrusted: FxHashSet<u32>,
    distrusts_all: bool,
    restarts: usize,
}

impl Variables {
    pub fn scan(graph: &Graph, library: &Program) -> Self {
        let mut variables = Self::default();
        let declarations: Vec<_> = declarations_in(graph).collect();
        // From inside a function, the assignments of the top graph cannot be seen.
        let is_body = || graph.nodes_of(Op::is_arg_or_retval).next().is_some();
        if declarations.is_empty() || library.edited_function().is_some() || is_body() {
            return variables;
        }
        let in_functions = declared_in_functions(library);
        let reshaped = reshaped_references(graph);
        let mut first_by_name = FxHashMap::default();
        for (id, node, name) in declarations {
            let first: NodeId = *first_by_name.entry(name).or_insert(id);
            let number = first.index() as u32;
            variables.numbers.insert(id, number);
            let agrees = ["shape", "dtype"].iter().all(|attr| node.attr(attr) == graph[first].attr(attr));
            if !agrees || reshaped.contains(&id) || in_functions.contains(name) {
                variables.distrusted.insert(number);
            }
        }
        variables.drop_distrusted();
        variables
    }

    /// Drops the distrusted variables. True if there were none, so that the inferred facts are valid.
    pub fn drop_distrusted(&mut self) -> bool {
        let before = self.numbers.len();
        let distrusts_all = self.distrusts_all || self.restarts > MAX_RESTARTS && !self.distrusted.is_empty();
        self.numbers.retain(|_, number| !distrusts_all && !self.distrusted.contains(number));
        self.distrusted.clear();
        self.restarts += 1;
        self.numbers.len() == before
    }

    pub fn fact_of(&self, id: NodeId, operation: &Operation, is_in_callee: bool) -> Fact {
        let number = self.numbers.get(&id).copied().filter(|_| !is_in_callee);
        let declared = number.and(operation.shape("shape")).map_or_else(Fact::unknown, Fact::declared);
        match (operation.op(), operation.dtype("dtype")) {
            (Op::VarHandleOp, Some(dtype)) => {
                let (kind, contents) = (Kind::Variable(number.or(Some(UNTRUSTED))), Contents::fixed(&declared));
                Fact::of_dims(&[]).with_handle(Handle { dtype, kind, contents, length: Dim::HOLE })
            }
            (Op::VarHandleOp, _) => Fact::of_dims(&[]),
            (Op::Variable, _) if declared.rank() == Some(0) => Fact::unknown(),
            // Each consumer reads a reference separately, so one symbol could not represent an unknown size.
            _ if declared.known_shape().is_none() => Fact::unknown(),
            _ => declared,
        }
    }

    /// Distrusts the variables whose shape this node may change. `is_understood` says that the node was inferred.
    pub fn observe(
        &mut self,
        graph: &Graph,
        node: &Node,
        operation: &Operation,
        inputs: &[&Fact],
        is_understood: bool,
    ) {
        if self.numbers.is_empty() {
            return;
        }
        let op = operation.op();
        if let (Op::AssignVariableOp, [handle, value]) = (op, inputs) {
            let only = handle.handle().filter(|handle| matches!(handle.kind, Kind::Variable(Some(_))));
            let declared = only.map(Handle::held);
            let fits = declared.is_some_and(|declared| declared.join(&value.shape_only()) == declared);
            if !fits && !is_restored(graph, node.inputs()[1]) {
                self.distrust(handle);
            }
            return;
        }
        // A handle is not tracked into a list or an optional.
        let outputs_variant = |count| (0..count).any(|port| operation.output_type(port) == Some(DType::Variant));
        let may_wrap = !(op.is_call() || matches!(op, Op::Other | Op::IdentityN))
            && operation.output_count().is_some_and(outputs_variant);
        let is_harmless = is_understood && !may_wrap || op.name().starts_with("Resource") || only_uses_variable(op);
        let runs_anything = || {
            let is_function = |value: &AttrValue| matches!(value, AttrValue::Func(_) | AttrValue::Funcs(_));
            matches!(op, Op::Other | Op::EagerPyFunc | Op::AssignVariableXlaConcatND)
                || op.is_call()
                || operation.attrs().iter().any(|attr| is_function(attr.value()))
        };
        for (&input, &fact) in node.inputs().iter().zip(inputs).filter(|_| !is_harmless) {
            let may_be_variable = match fact.handle() {
                Some(handle) => matches!(handle.kind, Kind::Variable(_)),
                None => {
                    (may_wrap || runs_anything()) && graph.dtype_of(input).is_none_or(|dtype| dtype == DType::Resource)
                }
            };
            if may_be_variable {
                self.distrust(fact);
            }
        }
    }

    fn distrust(&mut self, handle: &Fact) {
        match handle.handle().map(|handle| handle.kind) {
            Some(Kind::Variable(Some(number))) => drop(self.distrusted.insert(number)),
            _ => self.distrusts_all = true,
        }
    }
}

fn only_uses_variable(op: Op) -> bool {
    use Op::*;
    matches!(op, AssignAddVariableOp | AssignSubVariableOp | DisableCopyOnRead | DestroyResourceOp | _Retval)
}

fn shared_name(operation: &Operation) -> Option<&[u8]> {
    Some(&operation.bytes("shared_name")?[..]).filter(|name| !name.is_empty())
}

/// Each node that declares a variable, with the name under which the variable is shared.
fn declarations_in(graph: &Graph) -> impl Iterator<Item = (NodeId, &Node, &[u8])> {
    let nodes = graph.nodes_of(Op::is_variable);
    nodes.map(|(id, node)| (id, node, shared_name(node).unwrap_or(node.name().as_bytes())))
}

/// The names of the variables that functions declare themselves. Assignments to those are not tracked.
fn declared_in_functions(library: &Program) -> FxHashSet<&[u8]> {
    let bodies = library.functions().iter().filter_map(Function::body);
    let named = bodies.flat_map(|body| declarations_in(&body.graph)).map(|(.., name)| name);
    let shared = library.functions().iter().flat_map(|it| it.operations_of(Op::is_variable)).filter_map(shared_name);
    named.chain(shared).collect()
}

/// The nodes whose references reach an `Assign` that does not check shapes, or an unknown op.
fn reshaped_references(graph: &Graph) -> FxHashSet<NodeId> {
    let mut pending = Vec::new();
    for (_, node) in graph.nodes() {
        let takes_references = || node.signature().is_none_or(|s| s.definition().input_arg.iter().any(|a| a.is_ref));
        match node.op() {
            Op::Assign if node.flag("validate_shape") != Some(true) => pending.extend(node.inputs().first()),
            Op::Other if takes_references() => pending.extend(node.inputs()),
            _ => {}
        }
    }
    let mut reached = FxHashSet::default();
    while let Some(&value) = pending.pop() {
        if graph[value.node].may_output_ref(value.port()) && reached.insert(value.node) {
            pending.extend(graph[value.node].inputs());
        }
    }
    reached
}

/// Whether a value comes straight from a checkpoint.
fn is_restored(graph: &Graph, value: Value) -> bool {
    const MAX_STEPS: usize = 8;
    let source = |value: &Value| {
        let node = &graph[value.node];
        node.inputs().first().copied().filter(|_| node.op() == Op::Identity)
    };
    let path = std::iter::successors(Some(value), source).take(MAX_STEPS).map(|value| &graph[value.node]);
    path.take_while(|node| !node.is_fed()).any(|node| node.op().is_restore())
}

/// Whether no in-place op overwrites a tensor whose values would be tracked. Any tensor may share that buffer.
pub(crate) fn values_are_stable(graph: &Graph) -> bool {
    !graph.nodes_of(Op::writes_in_place).any(|(_, node)| has_tracked_values(node))
}

/// [`values_are_stable`] for every function in the library.
pub(crate) fn functions_keep_values(library: &Program) -> bool {
    !library.functions().iter().flat_map(|it| it.operations_of(Op::writes_in_place)).any(has_tracked_values)
}

fn has_tracked_values(operation: &Operation) -> bool {
    operation.dtype("T").is_none_or(|dtype| Bounds::of_dtype(dtype).is_some())
}
