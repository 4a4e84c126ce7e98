//! A summary of a model's inputs, outputs and contents.
//!
//! These types are the JSON of `grapline inspect`, which `docs/inspect.md` describes. Fields may be added; any other
//! change needs a new `SCHEMA_VERSION`.

use std::{cmp::Reverse, collections::BTreeMap};

use grapline_ir::{DType, Function, Graph, Node, Op, Operation, PartialShape};
use grapline_model::{
    Format, Model,
    analysis::{likely_outputs, operations, operations_in},
    saved::{MetaGraph, parts},
};
use grapline_proto::pb;
use serde::Serialize;

pub use grapline_model::analysis::Role;

const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    pub schema_version: u32,
    /// `None` for a model that came from no file.
    pub format: Option<Format>,
    pub file_bytes: u64,
    /// Empty for a `GraphDef`. All the fields below except `warnings` describe the first meta graph.
    pub meta_graphs: Vec<MetaGraphInfo>,
    pub versions: Versions,
    /// In the top graph.
    pub nodes: u64,
    pub inputs: Vec<Input>,
    /// The likeliest first.
    pub outputs: Vec<Output>,
    /// The commonest first.
    pub ops: Vec<OpCount>,
    pub constants: Parameters,
    pub variables: Parameters,
    /// In the top graph, the commonest first.
    pub devices: Vec<DeviceCount>,
    pub functions: Vec<FunctionInfo>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct MetaGraphInfo {
    pub tags: Vec<String>,
    pub signatures: Vec<SignatureInfo>,
    /// The files' names.
    pub assets: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SignatureInfo {
    pub key: String,
    pub method: String,
    pub inputs: Vec<SignatureTensor>,
    pub outputs: Vec<SignatureTensor>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SignatureTensor {
    /// A component of a sparse or composite tensor adds `/` and its name.
    pub key: String,
    pub tensor: String,
    pub dtype: Option<&'static str>,
    pub shape: Option<Vec<Option<u64>>>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Versions {
    pub producer: i32,
    pub min_consumer: i32,
    pub bad_consumers: Vec<i32>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Input {
    pub name: String,
    pub dtype: Option<&'static str>,
    /// `None` is an unknown rank, and inside, an unknown size.
    pub shape: Option<Vec<Option<u64>>>,
    pub has_default: bool,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Output {
    pub name: String,
    pub op: String,
    /// One for each output of the node; `None` if its op is unknown.
    pub dtypes: Option<Vec<Option<&'static str>>>,
    pub role: Role,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct OpCount {
    pub op: String,
    /// In the top graph and in function bodies, each body counted once.
    pub nodes: u64,
}

/// Totals, which saturate at `u64::MAX`.
#[derive(Debug, Clone, Copy, Default, Serialize)]
#[non_exhaustive]
pub struct Parameters {
    pub tensors: u64,
    pub elements: u64,
    /// Once loaded, which may be more than they take in the file.
    pub bytes: u64,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct DeviceCount {
    /// `None` for the nodes without a device.
    pub device: Option<String>,
    pub nodes: u64,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct FunctionInfo {
    pub name: String,
    pub arguments: u64,
    pub results: u64,
    pub nodes: u64,
    /// Whether the body could not be decoded, and so is never changed.
    pub opaque: bool,
}

impl Inspection {
    pub fn of(model: &Model) -> Self {
        let program = model.program();
        let (graph, versions) = (&program.graph, program.versions());
        let ops = commonest_first(operations(program).map(Operation::op_name));
        let nodes = graph.nodes().map(|(_, node)| node).filter(|node| !node.is_absent());
        let devices = commonest_first(nodes.clone().map(|node| node.device().map(|device| &**device)));
        let inputs = nodes.filter(|node| node.op().is_placeholder());
        Self {
            schema_version: SCHEMA_VERSION,
            format: model.source.format,
            file_bytes: model.source.size,
            meta_graphs: model.meta_graphs().map(meta_graph).collect(),
            versions: Versions {
                producer: versions.producer,
                min_consumer: versions.min_consumer,
                bad_consumers: versions.bad_consumers.clone(),
            },
            nodes: graph.node_count() as u64,
            inputs: inputs.map(|node| input(graph, node)).collect(),
            outputs: likely_outputs(graph).into_iter().map(|(id, role)| output(&graph[id], role)).collect(),
            ops: ops.map(|(op, nodes)| OpCount { op: op.to_owned(), nodes }).collect(),
            constants: operations(program).filter_map(constant).fold(Parameters::default(), Parameters::plus),
            variables: operations(program).filter_map(variable).fold(Parameters::default(), Parameters::plus),
            devices: devices.map(|(device, nodes)| DeviceCount { device: device.map(str::to_owned), nodes }).collect(),
            functions: program.functions().iter().map(function).collect(),
            warnings: model.warnings(),
        }
    }
}

fn commonest_first<K: Ord>(keys: impl Iterator<Item = K>) -> impl Iterator<Item = (K, u64)> {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_insert(0) += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.into_iter()
}

fn input(graph: &Graph, node: &Node) -> Input {
    let sizes = node.declared_shape(graph.producer_version());
    Input {
        name: node.name().to_owned(),
        dtype: node.dtype("dtype").map(DType::name),
        shape: sizes.map(known_sizes),
        has_default: node.op() == Op::PlaceholderWithDefault,
    }
}

fn known_sizes(sizes: &[i64]) -> Vec<Option<u64>> {
    sizes.iter().map(|&size| size.try_into().ok()).collect()
}

fn meta_graph(meta: &MetaGraph) -> MetaGraphInfo {
    let tensors = |infos| {
        let tensors = parts(infos).into_iter().map(|part| SignatureTensor {
            key: part.key,
            tensor: part.tensor.to_owned(),
            dtype: part.info.and_then(|info| DType::from_number(info.dtype)).map(DType::name),
            shape: part.info.and_then(|info| Some(known_sizes(&PartialShape::from(info.tensor_shape.as_ref()?).0?))),
        });
        tensors.collect()
    };
    let signatures =
        meta.signatures().map(|(key, pb::SignatureDef { inputs, outputs, method_name, .. })| SignatureInfo {
            key: key.into(),
            method: method_name.clone(),
            inputs: tensors(inputs),
            outputs: tensors(outputs),
        });
    let assets = meta.assets().into_iter().map(|(_, file)| file).collect();
    MetaGraphInfo { tags: meta.tags().to_vec(), signatures: signatures.collect(), assets }
}

fn output(node: &Node, role: Role) -> Output {
    let dtypes = |count| (0..count).map(|port| node.output_type(port).map(DType::name)).collect();
    Output {
        name: node.name().to_owned(),
        op: node.op_name().to_owned(),
        dtypes: node.output_count().map(dtypes),
        role,
    }
}

fn constant(node: &Operation) -> Option<Parameters> {
    let value = node.tensor("value").filter(|_| node.op().is_const())?;
    Some(Parameters::of_tensor(value.count() as u64, value.dtype().size(), value.stored_size()))
}

fn variable(node: &Operation) -> Option<Parameters> {
    node.op().is_variable().then(|| {
        let sizes = node.shape("shape").and_then(|shape| shape.0.as_ref());
        let count = |sizes: &Vec<i64>| sizes.iter().map(|&size| size.max(0) as u64).fold(1, u64::saturating_mul);
        Parameters::of_tensor(sizes.map_or(0, count), node.dtype("dtype").and_then(DType::size), 0)
    })
}

impl Parameters {
    fn of_tensor(elements: u64, element_size: Option<usize>, stored_size: usize) -> Self {
        let bytes = element_size.map_or(stored_size as u64, |size| elements.saturating_mul(size as u64));
        Self { tensors: 1, elements, bytes }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            tensors: self.tensors + other.tensors,
            elements: self.elements.saturating_add(other.elements),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

fn function(function: &Function) -> FunctionInfo {
    let definition = function.signature().definition();
    FunctionInfo {
        name: function.name().to_owned(),
        arguments: definition.input_arg.len() as u64,
        results: definition.output_arg.len() as u64,
        nodes: operations_in(function).count() as u64,
        opaque: function.body().is_none(),
    }
}
