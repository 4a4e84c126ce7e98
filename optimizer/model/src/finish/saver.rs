//! Builds the variables and the saver of a frozen model, in the form of TensorFlow 1, which every loader restores.

use bytes::Bytes;
use grapline_ir::{DType, Graph, NodeId, Op, Operation, PartialShape, Tensor, Value};
use grapline_proto::pb::{self, collection_def, saver_def::CheckpointFormatVersion};
use prost::Message;

use super::variables::{cast, remove_unused};
use crate::{
    checkpoint::{Checksummed, UnwrittenCheckpoint},
    saved::{FROZEN_SAVER, MetaGraph, VARIABLE_COLLECTION, VariableDef},
};

/// What a target must have, apart from the ops that widen a weight.
pub(super) const OPS: [Op; 7] = [
    Op::VarHandleOp,
    Op::ReadVariableOp,
    Op::AssignVariableOp,
    Op::RestoreV2,
    Op::SaveV2,
    Op::PlaceholderWithDefault,
    Op::NoOp,
];

pub(super) struct Weight {
    /// The stored constant first, and the node that the model reads last.
    pub nodes: Vec<NodeId>,
    pub saved: Checksummed,
    /// The restore op casts it to `float32`, and multiplies it by the `scale`.
    pub is_widened: bool,
    pub scale: Option<Tensor>,
}

pub(super) struct SaverBuilder<'a> {
    graph: &'a mut Graph,
    checkpoint: &'a mut UnwrittenCheckpoint,
    /// The keys, each with its dtype and with the tensor to save.
    tensors: Vec<(String, DType, Value)>,
    /// For each weight, the node that is to read its key, and which of its inputs does.
    readers: Vec<(NodeId, usize)>,
    assignments: Vec<NodeId>,
    variables: Vec<VariableDef>,
}

impl<'a> SaverBuilder<'a> {
    pub fn new(graph: &'a mut Graph, checkpoint: &'a mut UnwrittenCheckpoint) -> Self {
        let (tensors, readers, assignments, variables) = Default::default();
        Self { graph, checkpoint, tensors, readers, assignments, variables }
    }

    /// The last node of the weight keeps its name, and reads the variable.
    pub fn add(&mut self, Weight { nodes, saved, is_widened, scale }: Weight) {
        let (graph, result, stored) = (&mut *self.graph, nodes[nodes.len() - 1], saved.tensor.dtype());
        let (name, device) = (graph[result].name().to_owned(), graph[result].device().cloned());
        let (dtype, controls) =
            (if is_widened { DType::F32 } else { stored }, Vec::from_iter(graph[nodes[0]].controls()));
        let add = |graph: &mut Graph, role: &str, operation: Operation, inputs: &[Value]| -> Value {
            let id = graph.add(&format!("{name}/{role}"), operation, inputs);
            graph.set_device(id, device.clone());
            id.into()
        };
        // Two models in one session share the variables of one name, so the name depends on the value.
        let crc = scale.iter().filter_map(Tensor::bytes).fold(saved.crc, |crc, it| crc32c::crc32c_append(crc, it));
        let variable = Operation::new(Op::VarHandleOp).with("dtype", dtype).with("shape", saved.shape());
        let handle = add(graph, &format!("variable_{crc:08x}"), variable.clone(), &[]);
        // The TFLite converter finds a variable's node by its `shared_name`.
        let variable = variable.with("shared_name", graph[handle.node].name());
        graph.set_operation(handle.node, variable);

        // Control inputs keep a constant in its TF1 branch, but the saver must not wait for them.
        let read = Operation::new(Op::ReadVariableOp).with("dtype", dtype);
        let (mut operation, input, snapshot) = match controls.is_empty() {
            true => (read, handle, result.into()),
            false => {
                let snapshot = add(graph, "read", read, &[handle]);
                (Operation::new(Op::Identity).with("T", dtype), snapshot, snapshot)
            }
        };
        graph[result]
            .attrs()
            .iter()
            .filter(|it| it.name().starts_with('_'))
            .for_each(|it| operation.set_attr(it.clone()));
        graph.set_operation(result, operation);
        graph.set_inputs(result, &[input]);
        controls.into_iter().for_each(|source| graph.add_control(result, source));
        remove_unused(graph, nodes[..nodes.len() - 1].to_vec());

        // Until `finish` adds the `RestoreV2`, the handle stands in for its output.
        let float = |op: Op| Operation::new(op).with("T", DType::F32);
        let (mut restored, mut to_save, mut reader) = (handle, snapshot, None);
        if is_widened {
            restored = add(graph, "widen", cast(stored, dtype), &[handle]);
            reader = Some((restored.node, 0));
        }
        if let Some(scale) = scale {
            let scale = add(graph, "step", Operation::of_constant(scale), &[]);
            restored = add(graph, "dequantize", float(Op::Mul), &[restored, scale]);
            let steps = add(graph, "quantize", float(Op::RealDiv), &[to_save, scale]);
            to_save = add(graph, "round", float(Op::Round), &[steps]);
        }
        if is_widened {
            to_save = add(graph, "narrow", cast(dtype, stored), &[to_save]);
        }
        let assign =
            add(graph, "assign", Operation::new(Op::AssignVariableOp).with("dtype", dtype), &[handle, restored]).node;
        self.readers.push(reader.unwrap_or((assign, 1)));
        self.assignments.push(assign);
        self.tensors.push((self.checkpoint.add(&name, &saved), stored, to_save));
        self.variables.push(VariableDef {
            variable_name: format!("{}:0", graph[handle.node].name()),
            initializer_name: graph[assign].name().to_owned(),
            snapshot_name: format!("{}:0", graph[snapshot.node].name()),
            is_resource: true,
            save_slice_info_def: None,
        });
    }

    pub fn finish(self, meta: &mut MetaGraph) {
        let Self { graph, tensors, readers, assignments, variables, .. } = self;
        if tensors.is_empty() {
            return;
        }
        // Equal weights share a key, which the saver names once.
        let (mut ports, mut unique) = (rustc_hash::FxHashMap::default(), Vec::new());
        for tensor in &tensors {
            ports.entry(&tensor.0).or_insert_with(|| {
                unique.push(tensor);
                unique.len() - 1
            });
        }
        let mut add = |role: &str, operation: Operation, inputs: &[Value]| {
            graph.add(&format!("{FROZEN_SAVER}{role}"), operation, inputs)
        };
        let strings = |shape: &[usize], strings: Vec<Bytes>| {
            Operation::of_constant(Tensor::from_strings(shape, strings).expect("the shape counts the strings"))
        };
        let default = add("default_filename", strings(&[], vec!["model".into()]), &[]);
        let placeholder = Operation::new(Op::PlaceholderWithDefault).with("dtype", DType::String);
        let filename = add("filename", placeholder.with("shape", PartialShape(Some(Vec::new()))), &[default.into()]);
        let keys =
            add("tensor_names", strings(&[unique.len()], unique.iter().map(|it| it.0.clone().into()).collect()), &[]);
        let slices = add("shape_and_slices", strings(&[unique.len()], vec![Bytes::new(); unique.len()]), &[]);
        let (common, dtypes) =
            ([filename, keys, slices].map(Value::from), Vec::from_iter(unique.iter().map(|it| it.1)));
        let restore = add("RestoreV2", Operation::new(Op::RestoreV2).with("dtypes", dtypes.clone()), &common);
        let restore_all = add("restore_all", Operation::new(Op::NoOp), &[]);
        let inputs = Vec::from_iter(common.into_iter().chain(unique.iter().map(|it| it.2)));
        let save = add("SaveV2", Operation::new(Op::SaveV2).with("dtypes", dtypes), &inputs);
        let saved = add("saved", Operation::new(Op::Identity).with("T", DType::String), &[filename.into()]);
        graph.add_control(saved, save);
        assignments.into_iter().for_each(|assign| graph.add_control(restore_all, assign));
        for ((reader, index), (key, ..)) in readers.into_iter().zip(&tensors) {
            graph.set_input(reader, index, restore.output(ports[key]));
        }
        meta.has_new_saver = true;
        meta.def.saver_def = Some(pb::SaverDef {
            filename_tensor_name: format!("{}:0", graph[filename].name()),
            save_tensor_name: format!("{}:0", graph[saved].name()),
            restore_op_name: graph[restore_all].name().to_owned(),
            version: CheckpointFormatVersion::V2.into(),
            ..Default::default()
        });
        // `tf.saved_model.load` keeps only the variables that are listed.
        let mut value = match meta.def.collection_def.remove(VARIABLE_COLLECTION).and_then(|it| it.kind) {
            Some(collection_def::Kind::BytesList(listed)) => listed.value,
            _ => Vec::new(),
        };
        value.extend(variables.iter().map(|it| Bytes::from(it.encode_to_vec())));
        let kind = Some(collection_def::Kind::BytesList(collection_def::BytesList { value }));
        meta.def.collection_def.insert(VARIABLE_COLLECTION.to_owned(), pb::CollectionDef { kind });
    }
}
