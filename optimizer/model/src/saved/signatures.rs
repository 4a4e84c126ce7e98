//! A meta graph's signatures, init op and assets.

use std::collections::BTreeMap;

use grapline_ir::{DType, Graph, NodeId, PartialShape, Value};
use grapline_proto::pb::{self, collection_def::Kind, tensor_info::Encoding};
use prost::Message;

use super::{MetaGraph, node_of};

/// A pseudo-signature, whose one output is the init op.
pub(crate) const INIT_KEY: &str = "__saved_model_init_op";
/// A pseudo-signature, whose one output is the train op.
pub(crate) const TRAIN_KEY: &str = "__saved_model_train_op";
pub const DEFAULT_KEY: &str = "serving_default";
/// The collections that hold the init op in older meta graphs. A loader takes the first that it finds.
pub const INIT_COLLECTIONS: [&str; 2] = ["saved_model_main_op", "legacy_init_op"];
pub(crate) const TABLE_INITIALIZERS: &str = "table_initializer";
pub(crate) const ASSET_COLLECTION: &str = "saved_model_assets";

pub(crate) fn is_reserved(key: &str) -> bool {
    key == INIT_KEY || key == TRAIN_KEY
}

/// One dense tensor of a signature's inputs or outputs.
pub struct Part<'a> {
    /// The signature key. A component of a sparse or composite tensor adds `/` and its name.
    pub key: String,
    pub tensor: &'a str,
    /// Its dtype and shape, where the signature gives them.
    pub info: Option<&'a pb::TensorInfo>,
}

pub fn parts(infos: &BTreeMap<String, pb::TensorInfo>) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut pending: Vec<_> = infos.iter().rev().map(|(key, info)| (key.clone(), info)).collect();
    while let Some((key, info)) = pending.pop() {
        match &info.encoding {
            Some(Encoding::Name(tensor)) => parts.push(Part { key, tensor, info: Some(info) }),
            Some(Encoding::CooSparse(sparse)) => {
                let tensors =
                    [&sparse.indices_tensor_name, &sparse.values_tensor_name, &sparse.dense_shape_tensor_name];
                let named = ["indices", "values", "dense_shape"].into_iter().zip(tensors);
                parts.extend(named.map(|(part, tensor)| Part { key: format!("{key}/{part}"), tensor, info: None }));
            }
            Some(Encoding::CompositeTensor(composite)) => {
                let components = composite.components.iter().enumerate().rev();
                pending.extend(components.map(|(index, info)| (format!("{key}/component_{index}"), info)));
            }
            None => {}
        }
    }
    parts
}

/// The id of the object that holds the signatures, and this signature's index among its children.
pub(crate) fn signature_child(objects: &pb::SavedObjectGraph, key: &str) -> Option<(usize, usize)> {
    let map = objects.nodes.first()?.children.iter().find(|child| child.local_name == "signatures")?.node_id as usize;
    Some((map, objects.nodes.get(map)?.children.iter().position(|child| child.local_name == key)?))
}

/// The names of the concrete functions that calling an object can run.
pub fn concrete_functions(kind: &pb::saved_object::Kind) -> &[String] {
    match kind {
        pb::saved_object::Kind::Function(function) => &function.concrete_functions,
        pb::saved_object::Kind::BareConcreteFunction(bare) => std::slice::from_ref(&bare.concrete_function_name),
        _ => &[],
    }
}

/// An absent shape is an unknown one.
pub fn partial_shape(shape: &Option<pb::TensorShapeProto>) -> PartialShape {
    shape.as_ref().map_or(PartialShape(None), PartialShape::from)
}

/// The nodes of the tensors in `infos` that the graph has.
pub(crate) fn nodes_of(graph: &Graph, infos: &BTreeMap<String, pb::TensorInfo>) -> Vec<NodeId> {
    parts(infos).iter().filter_map(|part| node_of(graph, part.tensor)).collect()
}

pub(crate) fn tensor_info(graph: &Graph, value: Value) -> pb::TensorInfo {
    let node = &graph[value.node];
    let shape = node.declared_shape(graph.producer_version()).filter(|_| node.op().is_placeholder());
    let name = match node.output_count() {
        Some(0) => node.name().to_owned(),
        _ => format!("{}:{}", node.name(), value.port()),
    };
    pb::TensorInfo {
        dtype: graph.dtype_of(value).map_or(0, DType::number),
        tensor_shape: Some((&PartialShape(shape.map(<[i64]>::to_vec))).into()),
        encoding: Some(Encoding::Name(name)),
    }
}

impl MetaGraph {
    /// The signatures that users call, so without the init op and the train op.
    pub fn signatures(&self) -> impl Iterator<Item = (&str, &pb::SignatureDef)> {
        self.def.signature_def.iter().map(|(key, it)| (key.as_str(), it)).filter(|(key, _)| !is_reserved(key))
    }

    /// The dense input tensors of all the [signatures](Self::signatures).
    pub(crate) fn input_parts(&self) -> impl Iterator<Item = Part<'_>> {
        self.signatures().flat_map(|(_, signature)| parts(&signature.inputs))
    }

    pub(crate) fn output_parts(&self) -> impl Iterator<Item = Part<'_>> {
        self.signatures().flat_map(|(_, signature)| parts(&signature.outputs))
    }

    pub fn signature_keys(&self) -> impl Iterator<Item = &str> {
        self.signatures().map(|(key, _)| key)
    }

    /// The name of the function that `tf.saved_model.load` runs for a signature.
    pub(crate) fn signature_function(&self, key: &str) -> Option<&str> {
        let objects = self.def.object_graph_def.as_ref()?;
        let (map, child) = signature_child(objects, key)?;
        match objects.nodes.get(objects.nodes[map].children[child].node_id as usize)?.kind.as_ref()? {
            pb::saved_object::Kind::BareConcreteFunction(function) => Some(&function.concrete_function_name),
            _ => None,
        }
    }

    pub fn init_op(&self) -> Option<&str> {
        let in_collection = || INIT_COLLECTIONS.iter().find_map(|key| Some(self.node_list(key).first()?.as_str()));
        self.op_of(INIT_KEY).or_else(in_collection)
    }

    pub fn train_op(&self) -> Option<&str> {
        self.op_of(TRAIN_KEY)
    }

    fn op_of(&self, reserved_key: &str) -> Option<&str> {
        Some(parts(&self.def.signature_def.get(reserved_key)?.outputs).pop()?.tensor)
    }

    pub fn node_list(&self, collection: &str) -> &[String] {
        match self.def.collection_def.get(collection).and_then(|collection| collection.kind.as_ref()) {
            Some(Kind::NodeList(list)) => &list.value,
            _ => &[],
        }
    }

    /// Each tensor that a loader feeds with the path of an asset, and that file's name.
    pub fn assets(&self) -> Vec<(String, String)> {
        let mut assets = self.def.asset_file_def.clone();
        if let Some(Kind::AnyList(list)) = self.def.collection_def.get(ASSET_COLLECTION).and_then(|it| it.kind.as_ref())
        {
            assets.extend(list.value.iter().filter_map(|entry| pb::AssetFileDef::decode(&entry.value[..]).ok()));
        }
        let named = assets.into_iter().filter_map(|asset| match asset.tensor_info?.encoding? {
            Encoding::Name(tensor) => Some((tensor, asset.filename)),
            _ => None,
        });
        named.collect()
    }
}
