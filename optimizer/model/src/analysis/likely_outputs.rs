//! Guesses which nodes a user would fetch. A `GraphDef` does not say.

use std::cmp::Reverse;

use grapline_ir::{DType, Graph, Node, NodeId, Op};

/// What an output node seems to be for, from the likeliest model output to the least likely.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// A computed value.
    Result,
    /// A check, a group, a handle, or a constant, variable or input that nothing reads.
    Other,
    Summary,
    /// Gradients, and updates of variables.
    Training,
    /// Saving and restoring checkpoints.
    Saver,
    /// Initializers of variables and tables.
    Init,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    /// Set for training, saver, summary and initializer nodes, and for everything downstream of them.
    auxiliary_role: Option<Role>,
    depends_on_input: bool,
    /// The length of the longest path to the node.
    depth: u32,
}

/// The nodes that nothing reads, and the results that only training, savers and the like read, likeliest first.
pub fn likely_outputs(graph: &Graph) -> Vec<(NodeId, Role)> {
    let mut facts = vec![Facts::default(); graph.id_bound()];
    for id in graph.topological_order() {
        facts[id.index()] = facts_of(&graph[id], &facts);
    }
    let of = |id: NodeId| facts[id.index()];
    let mut outputs = Vec::new();
    for (id, node) in graph.present_nodes() {
        let role = of(id).auxiliary_role.unwrap_or(if computes_a_value(node) { Role::Result } else { Role::Other });
        let is_last_result = role == Role::Result
            && of(id).depends_on_input
            && node.successors().all(|next| of(next).auxiliary_role.is_some());
        if node.is_unused() || is_last_result {
            outputs.push((id, role));
        }
    }
    outputs.sort_by_key(|&(id, role)| (role, Reverse((of(id).depends_on_input, graph[id].is_unused(), of(id).depth))));
    outputs
}

fn facts_of(node: &Node, facts: &[Facts]) -> Facts {
    let data = || node.inputs().iter().map(|input| facts[input.node.index()]);
    let all = || node.predecessors().map(|id| facts[id.index()]);
    let depends_on_input = is_data_source(node) || data().any(|input| input.depends_on_input);
    // A result may wait for an update of the model's state, and is still a result.
    let inherited = match depends_on_input {
        true => data().filter_map(|input| input.auxiliary_role).min(),
        false => all().filter_map(|input| input.auxiliary_role).min(),
    };
    let depth = all().map(|input| input.depth + 1).max().unwrap_or(0);
    let auxiliary_role = match own_role(node) {
        Some(Role::Init) if node.op() != Op::Assign && node.op() != Op::AssignVariableOp => Some(Role::Init),
        Some(Role::Init) => inherited.or(Some(if depends_on_input { Role::Training } else { Role::Init })),
        own => own.or(inherited),
    };
    Facts { auxiliary_role, depends_on_input, depth }
}

fn own_role(node: &Node) -> Option<Role> {
    // By name, so that custom ops which follow the same conventions count too.
    let op = node.op_name();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| op.starts_with(prefix));
    let calls = |part| node.func("f").is_some_and(|function| function.name.contains(part));
    let in_scope = |scope| {
        let mut scopes = node.name().rsplit('/').skip(1);
        scopes.any(|each| each.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_') == scope)
    };
    Some(match () {
        () if starts(&["Save", "Restore", "MergeV2Checkpoints", "ShardedFile"]) => Role::Saver,
        () if calls("_traced_save") || calls("_traced_restore") => Role::Saver,
        () if op.contains("Summary") => Role::Summary,
        () if starts(&["Apply", "ResourceApply", "SparseApply", "ResourceSparseApply", "AssignAdd", "AssignSub"]) => {
            Role::Training
        }
        () if in_scope("gradients") || in_scope("gradient_tape") => Role::Training,
        () if starts(&["Assign", "InitializeTable", "LookupTableImport", "MakeIterator"]) => Role::Init,
        () if matches!(node.op(), Op::VarIsInitializedOp | Op::IsVariableInitialized) => Role::Init,
        () => return None,
    })
}

fn is_data_source(node: &Node) -> bool {
    match node.op() {
        // A saver's file name is a string placeholder with a default.
        Op::PlaceholderWithDefault => node.dtype("dtype") != Some(DType::String),
        op => op.is_placeholder() || node.is_absent() || op.reads_input_pipeline(),
    }
}

fn computes_a_value(node: &Node) -> bool {
    let only_holds_one = node.op().is_placeholder() || node.op() == Op::Const || node.op().is_variable();
    let gives_a_handle = matches!(node.output_type(0), Some(DType::Variant | DType::Resource));
    !only_holds_one && !gives_a_handle && node.output_count() != Some(0)
}
