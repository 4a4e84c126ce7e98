//! Decides which variables can become constants.

use std::collections::BTreeMap;

use grapline_ir::{Effect, Function, Graph, NodeId, Op, Operation, Program, Value};
use rustc_hash::FxHashSet;

use super::{
    anonymous::ANONYMOUS,
    endpoints::Endpoints,
    usage::{Obstacle, Usage, Usages},
    weights::Plan,
};

/// One variable, which several nodes of the top graph may share.
pub(super) struct Variable {
    pub nodes: Vec<NodeId>,
    pub decision: FreezeDecision,
    /// It is written, but its value reaches no output, and no side effect other than those writes.
    pub is_write_only: bool,
    /// An output needs one of its obstacles.
    pub is_blocked_by_output: bool,
    pub value_source: ValueSource,
}

/// What may give a variable its value, other than a saver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ValueSource {
    Nothing,
    /// An op that an output needs.
    Output,
    /// The init op or a feed; or else no output needs a value.
    Other,
}

pub(super) enum FreezeDecision {
    /// It is only read, so it becomes a constant with its checkpoint value.
    FromCheckpoint,
    /// Only this node of the init op writes it, with a value that its readers can take directly.
    FromInitializer(NodeId, Value),
    /// It cannot be frozen, for this reason.
    KeepVariable(String),
}

impl Variable {
    pub fn is_kept(&self) -> bool {
        matches!(self.decision, FreezeDecision::KeepVariable(_))
    }

    pub fn is_from_checkpoint(&self) -> bool {
        matches!(self.decision, FreezeDecision::FromCheckpoint)
    }

    /// Revises the decision according to how the saver restores the variable.
    pub fn reconcile(&mut self, plan: &Plan) {
        let mut restorations = self.nodes.iter().filter_map(|id| plan.get(id)).flatten().peekable();
        if restorations.peek().is_some() {
            self.value_source = ValueSource::Other;
        }
        let reason = match (&self.decision, restorations.peek().is_some()) {
            (FreezeDecision::KeepVariable(_), true)
                if self.is_write_only && restorations.all(|it| it.assigned().is_some()) =>
            {
                self.decision = FreezeDecision::FromCheckpoint;
                return;
            }
            (FreezeDecision::FromCheckpoint, false) => "neither the saver nor the init op gives it a value",
            (FreezeDecision::FromCheckpoint, true) if !restorations.all(|it| it.assigned().is_some()) => {
                "the saver restores it with more than an assignment"
            }
            (FreezeDecision::FromInitializer(..), true) => "both the saver and the init op write it",
            _ => return,
        };
        self.decision = FreezeDecision::KeepVariable(reason.to_owned());
    }
}

/// The variables that `endpoints` need, in graph order.
pub(super) fn needed_variables(program: &Program, usages: &Usages, endpoints: &Endpoints) -> Vec<Variable> {
    let graph = &program.graph;
    let (is_served, is_needed) = (graph.fan_in(endpoints.serving()), graph.fan_in(endpoints.all()));
    let mut groups: BTreeMap<_, Vec<NodeId>> = BTreeMap::new();
    for (id, node) in graph.nodes().filter(|(_, node)| node.op().is_variable()) {
        groups.entry(resource_key(node, node.name())).or_default().push(id);
    }
    let in_functions = program.functions().iter().flat_map(Function::operations).filter(|it| it.op().is_variable());
    let in_functions: FxHashSet<_> = in_functions.map(|operation| resource_key(operation, "")).collect();
    let exposed: FxHashSet<_> = endpoints.serving().collect();
    let is_run_first = graph.fan_in(endpoints.initializers.iter().copied());

    let mut variables = Vec::new();
    for (resource_key, nodes) in groups.into_iter().filter(|(_, nodes)| nodes.iter().any(|id| is_needed[id.index()])) {
        let counts = |user: NodeId| is_needed[user.index()];
        let uses: Vec<_> = nodes.iter().map(|&id| usages.follow(program, graph, id.into(), counts)).collect();
        let obstacles: Vec<_> = uses.iter().flat_map(|usage| &usage.obstacles).collect();
        let is_in_function = in_functions.contains(&resource_key);
        let is_handle_exposed = nodes.iter().any(|id| graph[*id].op() == Op::VarHandleOp && exposed.contains(id));
        let is_variable_served = nodes.iter().any(|id| is_served[id.index()]);
        let decision = match &obstacles[..] {
            _ if is_in_function => FreezeDecision::KeepVariable("a function accesses it by its shared_name".to_owned()),
            _ if is_handle_exposed => FreezeDecision::KeepVariable("its handle is an input or an output".to_owned()),
            [] => FreezeDecision::FromCheckpoint,
            [only]
                if !is_served[only.node.index()]
                    && let Some(value) = first_value(graph, only, endpoints, is_variable_served) =>
            {
                FreezeDecision::FromInitializer(only.node, value)
            }
            [first, ..] => FreezeDecision::KeepVariable(match obstacles.iter().find(|it| is_served[it.node.index()]) {
                Some(served) => describe(graph, served),
                None => format!("in the init op, {}", describe(graph, first)),
            }),
        };
        let is_open = is_in_function || nodes.iter().any(|id| exposed.contains(id));
        let is_blocked_by_output = obstacles.iter().any(|it| is_served[it.node.index()]);
        let is_observable = |usage: &Usage| usage.is_observable(graph, counts, |id| exposed.contains(&id));
        let is_write_only = is_blocked_by_output && !is_open && !uses.iter().any(is_observable);
        let is_given = is_in_function || is_handle_exposed || nodes.iter().any(|id| endpoints.feeds.contains(id));
        let value_source = match () {
            _ if !is_variable_served || is_given || obstacles.iter().any(|it| is_run_first[it.node.index()]) => {
                ValueSource::Other
            }
            _ if obstacles.iter().any(|it| !needs_value(graph[it.node].op_name())) => ValueSource::Output,
            _ => ValueSource::Nothing,
        };
        variables.push(Variable { nodes, decision, is_write_only, is_blocked_by_output, value_source });
    }
    variables.sort_by_key(|variable| variable.nodes[0]);
    variables
}

/// Whether this op updates an existing value, and so cannot initialize a variable.
fn needs_value(op: &str) -> bool {
    ["AssignAdd", "AssignSub", "Apply", "Scatter", "CountUpTo"].iter().any(|word| op.contains(word))
}

/// The key of a variable in TensorFlow's resource manager.
pub(super) fn resource_key<'a>(variable: &'a Operation, node_name: &'a str) -> (bool, &'a str, &'a str) {
    let shared_name = variable.text("shared_name").filter(|name| !name.is_empty() && *name != ANONYMOUS);
    (variable.op() == Op::VarHandleOp, variable.text("container").unwrap_or(""), shared_name.unwrap_or(node_name))
}

/// The value that `write` assigns, if it is a constant or a pure op on constants. An asset's path is fed only to the
/// init op, so it qualifies only for a variable that no output reads.
fn first_value(graph: &Graph, write: &Obstacle, endpoints: &Endpoints, is_served: bool) -> Option<Value> {
    let node = &graph[write.node];
    let (Op::Assign | Op::AssignVariableOp, &[variable, value], []) = (node.op(), node.inputs(), node.uses()) else {
        return None;
    };
    let is_leaf = |id: NodeId| {
        let is_fixed = graph[id].constant().is_some() && !endpoints.feeds.contains(&id);
        graph[id].predecessors().next().is_none() && if endpoints.assets.contains(&id) { !is_served } else { is_fixed }
    };
    let source = &graph[value.node];
    let is_computed =
        source.effect() == Effect::Pure && !source.inputs().is_empty() && source.predecessors().all(is_leaf);
    let is_plain = graph[variable.node].op().is_variable() && node.controls().len() == 0;
    (is_plain && (is_leaf(value.node) || is_computed)).then_some(value)
}

fn describe(graph: &Graph, Obstacle { node, op }: &Obstacle) -> String {
    let writes = ["Assign", "Apply", "Scatter", "CountUpTo"].iter().any(|word| op.contains(word));
    let place = if graph[*node].op_name() == op { "" } else { "in " };
    format!("{op} {place}{:?} {}", graph[*node].name(), if writes { "writes it" } else { "needs it as a variable" })
}
