//! What a model's callers rely on. `grapline.lock` stores it, so its JSON has to stay readable.

use std::collections::{BTreeMap, BTreeSet};

use grapline_ir::{DType, Graph, NodeId, Op, PartialShape, Value};
use grapline_model::{
    Model,
    analysis::{Role, likely_outputs},
    saved::{partial_shape, parts, tensor_named},
};
use grapline_proto::{did_you_mean, pb};
use grapline_shapes::Shapes;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Interfaces {
    /// Such as `GraphDef`.
    pub(super) message: String,
    pub(super) graphs: Vec<GraphInterfaces>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct GraphInterfaces {
    pub tags: BTreeSet<String>,
    pub signatures: BTreeMap<String, Interface>,
    /// What is fed and fetched by name.
    pub tensors: Option<Interface>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Interface {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub method: String,
    pub inputs: BTreeMap<String, Tensor>,
    pub outputs: BTreeMap<String, Tensor>,
}

/// Stored as text, such as `optional float32 [?,3]`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Tensor {
    pub dtype: Option<DType>,
    pub shape: PartialShape,
    /// False for an input that has a default.
    pub is_required: bool,
}

const OPTIONAL: &str = "optional ";
const ANY_SHAPE: &str = "any shape";

impl From<Tensor> for String {
    fn from(Tensor { dtype, shape, is_required }: Tensor) -> Self {
        format!("{}{} {}", if is_required { "" } else { OPTIONAL }, dtype.map_or("?", DType::name), shape_text(&shape))
    }
}

impl TryFrom<String> for Tensor {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = || {
            let (dtype, shape) = text.trim_start_matches(OPTIONAL).split_once(' ')?;
            let sizes =
                if shape == ANY_SHAPE { None } else { Some(serde_json::from_str(&shape.replace('?', "-1")).ok()?) };
            Some(Self {
                dtype: DType::from_name(dtype),
                shape: PartialShape(sizes),
                is_required: !text.starts_with(OPTIONAL),
            })
        };
        parse().ok_or_else(|| format!("{text:?} is not a dtype and a shape"))
    }
}

pub(super) fn shape_text(shape: &PartialShape) -> String {
    let size = |&size: &i64| if size < 0 { "?".to_owned() } else { size.to_string() };
    shape
        .0
        .as_ref()
        .map_or(ANY_SHAPE.to_owned(), |sizes| format!("[{}]", Vec::from_iter(sizes.iter().map(size)).join(",")))
}

impl Interfaces {
    /// `fetches` are the outputs besides the signatures'. The error names one that the model lacks.
    pub fn of(model: &Model, fetches: &[String]) -> Result<Self, String> {
        let of_graph = |model: &Model| {
            let signatures = signatures_of(model);
            let outputs =
                (signatures.is_empty() || !fetches.is_empty()).then(|| output_names(&model.program().graph, fetches));
            let tensors = outputs.transpose()?.map(|outputs| Interface::of_graph(model, &outputs));
            Ok::<_, String>(GraphInterfaces { tags: tags_of(model), signatures, tensors })
        };
        Ok(Self {
            message: model.container().message().to_owned(),
            graphs: model.graphs().map(of_graph).collect::<Result<_, _>>()?,
        })
    }
}

pub(super) fn tags_of(model: &Model) -> BTreeSet<String> {
    model.tags().iter().cloned().collect()
}

pub(super) fn signatures_of(model: &Model) -> BTreeMap<String, Interface> {
    let all = model.meta.iter().flat_map(|meta| meta.signatures());
    all.map(|(key, signature)| (key.to_owned(), Interface::of_signature(signature))).collect()
}

fn output_names(graph: &Graph, fetches: &[String]) -> Result<Vec<String>, String> {
    let fetches = Vec::from_iter(fetches.iter().flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()));
    if let Some(name) = fetches.iter().find(|name| tensor_named(graph, name).is_none()) {
        return Err(format!(
            "the baseline has no {name:?}{}",
            did_you_mean(name, graph.nodes().map(|(_, node)| node.name()))
        ));
    }
    let results = likely_outputs(graph).into_iter().filter(|&(_, role)| role == Role::Result);
    let outputs_of = |(id, _): (NodeId, _)| {
        let name = graph[id].name();
        (0..graph[id].output_count().unwrap_or(1))
            .map(move |port| if port == 0 { name.to_owned() } else { format!("{name}:{port}") })
    };
    Ok(if fetches.is_empty() { results.flat_map(outputs_of).collect() } else { fetches })
}

impl Interface {
    fn of_signature(signature: &pb::SignatureDef) -> Self {
        let tensors = |infos| {
            let tensor = |key: &str, info: Option<&pb::TensorInfo>| Tensor {
                dtype: info.and_then(|info| DType::from_number(info.dtype)),
                shape: info.map_or(PartialShape(None), |info| partial_shape(&info.tensor_shape)),
                is_required: !signature.defaults.contains_key(key),
            };
            // A sparse tensor's dtype and shape stand beside its parts.
            let whole = |key: &str| key.strip_suffix("/values").and_then(|key| BTreeMap::get(infos, key));
            parts(infos)
                .into_iter()
                .map(|part| (part.key.clone(), tensor(&part.key, part.info.or(whole(&part.key)))))
                .collect()
        };
        let outputs: BTreeMap<_, _> = tensors(&signature.outputs);
        Self { method: signature.method_name.clone(), inputs: tensors(&signature.inputs), outputs }
    }

    /// The outputs that it has of these, and the placeholders that they need.
    pub(super) fn of_graph(model: &Model, outputs: &[String]) -> Self {
        let graph = &model.program().graph;
        let shapes = Shapes::infer(graph, model.program());
        let found = Vec::from_iter(outputs.iter().filter_map(|name| Some((name.clone(), tensor_named(graph, name)?))));
        let is_needed = graph.fan_in(found.iter().map(|(_, value)| value.node));
        let inputs = graph.nodes().filter(|(id, node)| node.op().is_placeholder() && is_needed[id.index()]);
        let output = |value: Value| Tensor {
            dtype: graph.dtype_of(value),
            shape: shapes.of(value).static_shape(),
            is_required: true,
        };
        Self {
            method: String::new(),
            inputs: inputs.map(|(id, node)| (node.name().to_owned(), Tensor::of_input(graph, id))).collect(),
            outputs: found.into_iter().map(|(name, value)| (name, output(value))).collect(),
        }
    }
}

impl Tensor {
    pub(super) fn of_input(graph: &Graph, id: NodeId) -> Self {
        let shape = PartialShape(graph[id].declared_shape(graph.producer_version()).map(<[i64]>::to_vec));
        Self { dtype: graph.dtype_of(id.into()), shape, is_required: graph[id].op() != Op::PlaceholderWithDefault }
    }
}
