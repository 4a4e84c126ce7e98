//! State that only `tf.saved_model.load` restores, since it uses the object graph rather than the saver.
//!
//! For a Keras 3 model, `tf.saved_model.save` writes a saver that restores other variables than the signatures read.

use std::collections::BTreeMap;

use grapline_ir::{Graph, NodeId, OUTPUT_SHAPES, Op, Program};
use grapline_proto::pb::{self, saved_object::Kind};
use grapline_support::human::list;
use rustc_hash::FxHashSet;

use super::{
    anonymous::gives_anonymous_resource,
    restore::Saved,
    variables::resource_key,
    weights::{self, Plan},
};
use crate::{
    checkpoint::Checkpoint,
    saved::{MetaGraph, node_of, partial_shape},
};

/// By object id, the handles of each variable that has a needed handle which the saver does not restore.
pub(super) struct Unrestored(BTreeMap<usize, Vec<NodeId>>);

impl Unrestored {
    /// `plan` is the saver's.
    pub fn of(graph: &Graph, meta: &MetaGraph, plan: &Plan, is_needed: &[bool]) -> Self {
        let mut handles: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (id, object) in meta.captures(graph).filter(|(id, _)| graph[*id].op() == Op::VarHandleOp) {
            handles.entry(object).or_default().push(id);
        }
        handles.retain(|_, ids| ids.iter().any(|id| is_needed[id.index()] && !plan.contains_key(id)));
        Self(handles)
    }

    pub fn first(&self) -> Option<NodeId> {
        self.0.values().next().map(|ids| ids[0])
    }

    /// Merges each object's handles into one variable, and adds its restoration to `plan`. Returns a note for the user
    /// if that changes the shape of a variable, and so perhaps those of the outputs.
    pub fn restore(
        &self,
        program: &mut Program,
        objects: &pb::SavedObjectGraph,
        checkpoint: &Checkpoint,
        plan: &mut Plan,
    ) -> Result<Option<String>, String> {
        let (graph, keys, mut shards) = (&mut program.graph, checkpoint.variable_keys(objects)?, Vec::new());
        for (object, handles) in &self.0 {
            let kind = objects.nodes.get(*object).and_then(|it| it.kind.as_ref());
            let (Some(Kind::Variable(variable)), Some(key)) = (kind, keys.get(object)) else { continue };
            let first = handles.iter().copied().find(|id| plan.contains_key(id)).unwrap_or(handles[0]);
            let Some(dtype) = graph[first].dtype("dtype") else { continue };
            let shape = partial_shape(&variable.shape);
            let name = resource_key(&graph[first], graph[first].name()).2;
            let mut operation = graph[first].operation().clone().with("shared_name", name).with("shape", shape.clone());
            operation.retain_attrs(|attr| !attr.name().starts_with('_'));
            for &id in handles {
                shards.extend((graph[id].shape("shape") != Some(&shape)).then(|| format!("{:?}", graph[id].name())));
                graph.set_operation(id, operation.clone());
            }
            let saved = Saved::whole(key.clone().into(), dtype);
            plan.entry(first).or_insert_with(|| vec![weights::assignment(graph, first, saved)]);
        }
        let Some(shards) = list(&shards, 5) else { return Ok(None) };
        // The recorded shapes were those of the shards.
        program.graphs_mut().for_each(forget_shapes);
        Ok(Some(format!(
            "as in `tf.saved_model.load`, each of these shards gets the whole of its ShardedVariable, so results may \
             not be those of training: {shards}. To avoid that, save a tf.function with an input_signature, not a \
             concrete function"
        )))
    }
}

fn forget_shapes(graph: &mut Graph) {
    let recorded = graph.nodes().filter(|(_, node)| node.explicit_attr(OUTPUT_SHAPES).is_some()).map(|(id, _)| id);
    for id in recorded.collect::<Vec<_>>() {
        graph.edit_attrs(id, |operation| operation.forget_shapes());
    }
}

/// The signatures' calls that take such state. They are the only record of which object each resource belongs to.
pub(crate) fn calls_that_need_objects(program: &Program, meta: &MetaGraph) -> Vec<NodeId> {
    let graph = &program.graph;
    if meta.captures(graph).next().is_none() {
        return Vec::new();
    }

    let is_needed = graph.fan_in(meta.output_parts().filter_map(|part| node_of(graph, part.tensor)));
    // If the saver cannot be analyzed, assume that it restores everything that it takes.
    let Ok(Some(plan)) = weights::plan_of_saver(program, meta) else { return Vec::new() };
    let anonymous = meta.captures(graph).map(|(id, _)| id).filter(|&id| gives_anonymous_resource(program, id));
    let unrestored = Unrestored::of(graph, meta, &plan, &is_needed).0.into_values().flatten();
    let state: FxHashSet<_> = anonymous.chain(unrestored).collect();
    let calls = graph.nodes_of(Op::is_call).filter(|(id, call)| {
        let takes_state = call.inputs().iter().any(|input| state.contains(&input.node));
        is_needed[id.index()] && takes_state && !meta.bound_objects(call).is_empty()
    });
    calls.map(|(id, _)| id).collect()
}
