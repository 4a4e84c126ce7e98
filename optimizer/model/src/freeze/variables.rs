//! Decides which variables can become constants.

use std::collections::BTreeMap;

use grapline_ir::{Effect, Function, Graph, NodeId, Op, Operation, Program, Value};
use rustc_hash::FxHashSet;

use super::{
    anonymous::ANONYMOUS,
    ends::Ends,
    usage::{Obstacle, Usage, Usages},
    weights::Plan,
};

/// The nodes of the top graph that stand for one variable.
pub(super) struct Variable {
    pub nodes: Vec<NodeId>,
    pub fate: Fate,
    /// It is written, but its value reaches no output, and no effect except those writes.
    pub is_idle: bool,
    /// An output needs one of its obstacles.
    pub is_held_by_output: bool,
    pub origin: Origin,
}

/// What may give a variable a value, besides a saver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Nothing,
    /// An op that an output needs.
    Output,
    /// The init op or a feed; or else no output needs a value.
    Other,
}

pub(super) enum Fate {
    /// It is only read.
    Saved,
    /// Only this node of the init op writes it, with a value that its readers can as well take directly.
    Initialized(NodeId, Value),
    /// With the reason, as a clause.
    Stays(String),
}

impl Variable {
    /// What the saver does to a variable can overturn its fate.
    pub fn reconcile(&mut self, plan: &Plan) {
        let mut restorations = self.nodes.iter().filter_map(|id| plan.get(id)).flatten().peekable();
        if restorations.peek().is_some() {
            self.origin = Origin::Other;
        }
        let reason = match (&self.fate, restorations.peek().is_some()) {
            (Fate::Stays(_), true) if self.is_idle && restorations.all(|it| it.assigned().is_some()) => {
                self.fate = Fate::Saved;
                return;
            }
            (Fate::Saved, false) => "neither the saver nor the init op gives it a value",
            (Fate::Saved, true) if !restorations.all(|it| it.assigned().is_some()) => {
                "the saver does not just assign it"
            }
            (Fate::Initialized(..), true) => "both the saver and the init op write it",
            _ => return,
        };
        self.fate = Fate::Stays(reason.to_owned());
    }
}

/// The variables that `ends` need, in the order of the graph.
pub(super) fn needed_variables(program: &Program, usages: &Usages, ends: &Ends) -> Vec<Variable> {
    let graph = &program.graph;
    let (is_served, is_needed) = (graph.fan_in(ends.serving()), graph.fan_in(ends.all()));
    let mut groups: BTreeMap<_, Vec<NodeId>> = BTreeMap::new();
    for (id, node) in graph.nodes().filter(|(_, node)| node.op().is_variable()) {
        groups.entry(identity(node, node.name())).or_default().push(id);
    }
    let in_functions = program.functions().iter().flat_map(Function::operations).filter(|it| it.op().is_variable());
    let in_functions: FxHashSet<_> = in_functions.map(|operation| identity(operation, "")).collect();
    let exposed: FxHashSet<_> = ends.serving().collect();
    let is_run_first = graph.fan_in(ends.initializers.iter().copied());

    let mut variables = Vec::new();
    for (identity, nodes) in groups.into_iter().filter(|(_, nodes)| nodes.iter().any(|id| is_needed[id.index()])) {
        let counts = |user: NodeId| is_needed[user.index()];
        let uses: Vec<_> = nodes.iter().map(|&id| usages.follow(program, graph, id.into(), counts)).collect();
        let obstacles: Vec<_> = uses.iter().flat_map(|usage| &usage.obstacles).collect();
        let is_in_function = in_functions.contains(&identity);
        let is_handle_exposed = nodes.iter().any(|id| graph[*id].op() == Op::VarHandleOp && exposed.contains(id));
        let is_variable_served = nodes.iter().any(|id| is_served[id.index()]);
        let fate = match &obstacles[..] {
            _ if is_in_function => Fate::Stays("a function opens it by its name".to_owned()),
            _ if is_handle_exposed => Fate::Stays("its handle is an input or an output".to_owned()),
            [] => Fate::Saved,
            [only]
                if !is_served[only.node.index()]
                    && let Some(value) = first_value(graph, only, ends, is_variable_served) =>
            {
                Fate::Initialized(only.node, value)
            }
            [first, ..] => Fate::Stays(match obstacles.iter().find(|it| is_served[it.node.index()]) {
                Some(served) => describe(graph, served),
                None => format!("under the init op, {}", describe(graph, first)),
            }),
        };
        let is_open = is_in_function || nodes.iter().any(|id| exposed.contains(id));
        let is_held_by_output = obstacles.iter().any(|it| is_served[it.node.index()]);
        let matters = |usage: &Usage| usage.matters(graph, counts, |id| exposed.contains(&id));
        let is_idle = is_held_by_output && !is_open && !uses.iter().any(matters);
        let is_given = is_in_function || is_handle_exposed || nodes.iter().any(|id| ends.feeds.contains(id));
        let origin = match () {
            _ if !is_variable_served || is_given || obstacles.iter().any(|it| is_run_first[it.node.index()]) => {
                Origin::Other
            }
            _ if obstacles.iter().any(|it| !needs_value(graph[it.node].op_name())) => Origin::Output,
            _ => Origin::Nothing,
        };
        variables.push(Variable { nodes, fate, is_idle, is_held_by_output, origin });
    }
    variables.sort_by_key(|variable| variable.nodes[0]);
    variables
}

/// Whether this op only changes a value that is there.
fn needs_value(op: &str) -> bool {
    ["AssignAdd", "AssignSub", "Apply", "Scatter", "CountUpTo"].iter().any(|word| op.contains(word))
}

/// What TensorFlow's resource manager knows a variable by.
pub(super) fn identity<'a>(variable: &'a Operation, node_name: &'a str) -> (bool, &'a str, &'a str) {
    let shared_name = variable.text("shared_name").filter(|name| !name.is_empty() && *name != ANONYMOUS);
    (variable.op() == Op::VarHandleOp, variable.text("container").unwrap_or(""), shared_name.unwrap_or(node_name))
}

/// The value that `write` assigns, if that is a constant or close to one. The path of an asset is fed only to the
/// init op, so it will do for a variable that nothing else reads.
fn first_value(graph: &Graph, write: &Obstacle, ends: &Ends, is_served: bool) -> Option<Value> {
    let node = &graph[write.node];
    let (Op::Assign | Op::AssignVariableOp, &[variable, value], []) = (node.op(), node.inputs(), node.uses()) else {
        return None;
    };
    let is_leaf = |id: NodeId| {
        let is_fixed = graph[id].constant().is_some() && !ends.feeds.contains(&id);
        graph[id].predecessors().next().is_none() && if ends.assets.contains(&id) { !is_served } else { is_fixed }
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
