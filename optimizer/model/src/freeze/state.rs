//! Restores the remaining stateful resources without a checkpoint: the init op assigns them from constants.

use grapline_ir::{Effect, Graph, NodeId, Op, Operation, PartialShape, Tensor, Value};
use grapline_proto::pb::{self, collection_def};

use super::{
    endpoints::Endpoints,
    restore::{Restoration, Source},
    signatures::is_required_input,
    variables::{FreezeDecision, Variable},
};
use crate::saved::{ASSET_COLLECTION, INIT_COLLECTIONS, INIT_KEY, MetaGraph, TABLE_INITIALIZERS, in_collection};

/// As `tf.tables_initializer` names it.
const INIT_NAME: &str = "init_all_tables";

/// Adds a copy of the restoring op. `tensors` yields those that it takes from the checkpoint.
pub(super) fn add_restoration(
    graph: &mut Graph,
    restoration: &Restoration,
    tensors: &mut impl Iterator<Item = Tensor>,
) -> NodeId {
    let name = format!("{}/restore", graph[restoration.target].name());
    let mut inputs: Vec<Value> = Vec::new();
    for source in restoration.inputs.iter() {
        let constant = match source {
            Source::TopGraph(value) => {
                inputs.push(*value);
                continue;
            }
            Source::Constant(constant) => constant.clone(),
            Source::Saved(_) | Source::Unknown => tensors.next().expect("each saved tensor was read").into(),
        };
        let dtype = constant.dtype();
        let mut value = graph.add(&format!("{name}/value"), Operation::of_constant(constant), &[]);
        // The op has only seen `RestoreV2`'s unknown shapes, and a dense table's import rejects the true ones.
        if restoration.assigned().is_none() && matches!(source, Source::Saved(_)) {
            let hide_shape =
                Operation::new(Op::PlaceholderWithDefault).with("dtype", dtype).with("shape", PartialShape(None));
            value = graph.add(&format!("{name}/unshaped"), hide_shape, &[value.into()]);
        }
        inputs.push(value.into());
    }
    let mut operation = restoration.operation.clone();
    operation.retain_attrs(|attr| !attr.name().starts_with('_'));
    let id = graph.add(&name, operation, &inputs);
    graph.set_device(id, graph[restoration.target].device().cloned());
    id
}

/// For a graph without an init op, the `--keep` ops that need no input become its initializers.
pub(super) fn take_kept_as_initializers(graph: &Graph, endpoints: &mut Endpoints, kept: &[NodeId]) {
    let mut needs_input = vec![false; graph.id_bound()];
    for id in graph.topological_order() {
        let node = &graph[id];
        needs_input[id.index()] = is_required_input(node.op()) || node.predecessors().any(|it| needs_input[it.index()]);
    }
    let is_initializer = |id: &&NodeId| !needs_input[id.index()] && graph[**id].output_count() == Some(0);
    endpoints.initializers.extend(kept.iter().filter(is_initializer));
}

/// Builds one init op that runs the restorations and then the initializers. `None` if there is nothing to run.
pub(super) fn join_initializers(
    graph: &mut Graph,
    endpoints: &Endpoints,
    variables: &[Variable],
    restorations: &[NodeId],
) -> Result<Option<NodeId>, String> {
    let (is_served, is_run) =
        (graph.fan_in(endpoints.outputs.iter().copied()), graph.fan_in(endpoints.initializers.iter().copied()));
    let has_effect = |id: &NodeId| graph[*id].effect() > Effect::Reads;
    let mut later: Vec<_> = graph.nodes().map(|(id, _)| id).filter(|id| is_run[id.index()]).collect();
    // Each of these variables accounts for one side effect, which freezing removes.
    let removed =
        variables.iter().filter(|variable| matches!(variable.decision, FreezeDecision::FromInitializer(..))).count();
    if later.iter().copied().filter(has_effect).count() <= removed && restorations.is_empty() {
        return Ok(None);
    }
    let init = graph.add(INIT_NAME, Operation::new(Op::NoOp), &[]);
    if graph.find(INIT_NAME).is_none_or(|id| is_served.get(id.index()) != Some(&true)) {
        graph.rename(init, INIT_NAME);
    }
    endpoints.initializers.iter().chain(restorations).for_each(|&id| graph.add_control(init, id));
    if restorations.is_empty() {
        return Ok(Some(init));
    }
    // The first node on each path from restored state must wait for the restore.
    let is_restored = graph.fan_in(restorations.iter().copied());
    let restored = graph.add("restored", Operation::new(Op::NoOp), &[]);
    restorations.iter().for_each(|&id| graph.add_control(restored, id));
    later.retain(|&id| {
        let is_state = |input: &Value| is_restored[input.node.index()] && graph[input.node].effect() > Effect::Pure;
        !is_restored[id.index()] && graph[id].inputs().iter().any(is_state)
    });
    for id in later {
        if is_served[id.index()] {
            return Err(format!("both the init op and an output need {:?}, which uses saved state", graph[id].name()));
        }
        graph.add_control(id, restored);
    }
    graph.add_control(init, restored);
    Ok(Some(init))
}

/// Drops the collections that name nodes, except those that a loader needs. `init` replaces the init op.
pub(super) fn strip_meta_graph(graph: &Graph, meta: &mut MetaGraph, init: Option<NodeId>) {
    let name = init.map(|id| graph[id].name()).or(meta.init_op()).map(str::to_owned);
    meta.def.collection_def.retain(|key, collection| {
        key == ASSET_COLLECTION
            || key == TABLE_INITIALIZERS && name.is_none()
            || in_collection(collection, graph).is_empty()
    });
    (meta.def.saver_def, meta.def.object_graph_def, meta.is_frozen) = (None, None, true);
    let Some(name) = name else { return };
    if let Some(info) = meta.def.signature_def.get_mut(INIT_KEY).and_then(|it| it.outputs.values_mut().next()) {
        info.encoding = Some(pb::tensor_info::Encoding::Name(name.clone()));
    }
    let kind = Some(collection_def::Kind::NodeList(collection_def::NodeList { value: vec![name] }));
    meta.def.collection_def.insert(INIT_COLLECTIONS[0].to_owned(), pb::CollectionDef { kind });
}
