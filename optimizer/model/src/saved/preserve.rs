//! Preserves every node and function that TensorFlow's two loaders look up by name.
//!
//! The session loader runs the top graph. `tf.saved_model.load` runs the functions of the object graph, if there is
//! one, and takes only constants from the top graph. A node that must not change at all is marked as fed.

use grapline_ir::{Graph, NodeId, Op, Program};
use grapline_proto::pb::{self, collection_def, saved_object::Kind};
use grapline_rewrite::is_differentiable;

use super::{CONTEXT_COLLECTIONS, MetaGraph, concrete_functions, in_collection, node_of, nodes_of};

impl MetaGraph {
    /// Call this after all other preserved nodes are marked.
    pub(crate) fn preserve(&self, program: &mut Program) {
        let (kept, fed) = self.named_nodes(&program.graph);
        kept.into_iter().for_each(|id| program.graph.preserve(id));
        fed.into_iter().for_each(|id| program.graph.mark_fed(id));
        self.def.object_graph_def.iter().for_each(|objects| preserve_objects(objects, program));
        if !self.is_frozen {
            let aliased = self.def.meta_info_def.iter().flat_map(|info| info.function_aliases.keys());
            aliased.for_each(|function| _ = program.export(function));
            program.keep_gradients();
            self.pin_differentiable_contexts(&mut program.graph);
        }
    }

    /// The nodes to keep, and those that may be fed.
    pub(crate) fn named_nodes(&self, graph: &Graph) -> (Vec<NodeId>, Vec<NodeId>) {
        let (mut kept, mut fed) = (self.object_constants(graph), Vec::new());
        for signature in self.def.signature_def.values() {
            kept.extend(nodes_of(graph, &signature.outputs));
            fed.extend(nodes_of(graph, &signature.inputs));
        }
        fed.extend(self.assets().iter().filter_map(|(tensor, _)| node_of(graph, tensor)));
        if let Some(saver) = &self.def.saver_def {
            let names = [&saver.filename_tensor_name, &saver.save_tensor_name, &saver.restore_op_name];
            fed.extend(names.into_iter().filter_map(|name| node_of(graph, name)));
        }
        for (key, collection) in &self.def.collection_def {
            let named = in_collection(collection, graph);
            match collection.kind {
                _ if CONTEXT_COLLECTIONS.contains(&key.as_str()) => {}
                // The assets and signatures of the format before SavedModel.
                Some(collection_def::Kind::AnyList(_)) => fed.extend(named),
                _ if key == "savers" || key == "asset_filepaths" => fed.extend(named),
                _ => kept.extend(named),
            }
        }
        // An old `VariableDef` of a resource variable names no read op, so the loader guesses this name.
        let handles = kept.iter().filter(|&&id| graph[id].op() == Op::VarHandleOp);
        let reads: Vec<_> =
            handles.filter_map(|&id| graph.find(&format!("{}/Read/ReadVariableOp", graph[id].name()))).collect();
        kept.extend(reads);
        (kept, fed)
    }

    /// The constants that `tf.saved_model.load` takes from the top graph.
    pub(crate) fn object_constants(&self, graph: &Graph) -> Vec<NodeId> {
        let constant = |object: &pb::SavedObject| match &object.kind {
            Some(Kind::Constant(constant)) => node_of(graph, &constant.operation),
            _ => None,
        };
        self.def.object_graph_def.iter().flat_map(|objects| &objects.nodes).filter_map(constant).collect()
    }

    /// `tf.gradients` needs the nodes of a TF1 cond or while loop to be exactly those that its context lists.
    fn pin_differentiable_contexts(&self, graph: &mut Graph) {
        let is_needed = graph.fan_in(graph.nodes().filter(|(_, node)| node.is_preserved()).map(|(id, _)| id));
        for (_, names) in &self.contexts {
            let members: Vec<_> = names.iter().filter_map(|name| node_of(graph, name)).collect();
            let mut readers = members.iter().flat_map(|&id| graph[id].uses()).map(|used| used.node);
            let hands_on = |id: NodeId| graph[id].op().is_merge() && is_differentiable(graph.dtype_of(id.into()));
            if readers.any(|id| is_needed[id.index()] && hands_on(id)) {
                members.into_iter().for_each(|id| graph.mark_fed(id));
            }
        }
    }
}

fn preserve_objects(objects: &pb::SavedObjectGraph, program: &mut Program) {
    objects.concrete_functions.keys().for_each(|function| _ = program.export(function));
    for kind in objects.nodes.iter().filter_map(|object| object.kind.as_ref()) {
        match kind {
            // A custom gradient reads it.
            Kind::CapturedTensor(tensor) => {
                if let Some(body) = program.export(&tensor.concrete_function).and_then(|function| function.body_mut()) {
                    node_of(&body.graph, &tensor.name).into_iter().for_each(|id| body.graph.mark_fed(id));
                }
            }
            _ => concrete_functions(kind).iter().for_each(|name| _ = program.export(name)),
        }
    }
}
