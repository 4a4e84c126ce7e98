//! Compares a model with the one that it replaces: could a caller break, and how much has it grown?

use std::collections::BTreeMap;

use grapline_ir::{DType, Graph, NodeId, Op, PartialShape, Value};
use grapline_model::{
    Container, Model,
    analysis::{Role, likely_outputs},
    saved::{partial_shape, parts, value_of},
};
use grapline_proto::{did_you_mean, pb};
use grapline_shapes::Shapes;
use grapline_support::human;

use super::{Check, Size, Topic};

/// What a caller feeds or fetches.
struct Tensor {
    dtype: Option<DType>,
    shape: PartialShape,
    /// For an input: every call must feed it.
    is_required: bool,
}

/// One signature's, or a GraphDef's.
struct Interface {
    inputs: BTreeMap<String, Tensor>,
    outputs: BTreeMap<String, Tensor>,
}

impl Check {
    /// Finds what works on `old` and may fail on `new`. `fetches` are the outputs besides the signatures'. The error
    /// names one that `old` lacks.
    pub fn compatibility(&mut self, [old, new]: [&Model; 2], fetches: &[String]) -> Result<(), String> {
        if old.container() != new.container() {
            let [old, new] = [old, new].map(|model| model.container().message());
            self.incompatible(format!("it is a {new}, and callers load a {old}"));
            return Ok(());
        }
        for old in old.graphs() {
            let is_match = |graph: &&Model| {
                let [old, new] = [old, *graph].map(|it| std::collections::BTreeSet::from_iter(it.tags()));
                old == new
            };
            let Some(new) = new.graphs().find(|graph| old.container() == Container::Graph || is_match(graph)) else {
                self.incompatible(format!("the meta graph with the tags {:?} is gone", old.tags()));
                continue;
            };
            let [old_signatures, new_signatures] =
                [old, new].map(|it| BTreeMap::from_iter(it.meta.iter().flat_map(|meta| meta.signatures())));
            for (&key, &signature) in &old_signatures {
                self.signature(key, signature, &new_signatures);
            }
            if old_signatures.is_empty() || !fetches.is_empty() {
                let outputs = output_names(&old.program().graph, fetches)?;
                self.interface(
                    "",
                    &Interface::of_graph(old, &outputs),
                    &Interface::of_graph(new, &outputs),
                    Some(&new.program().graph),
                );
            }
        }
        Ok(())
    }

    pub fn growth(&mut self, [old, new]: [Size; 2], max_percent: f64) {
        for (noun, old, new) in [("op", old.nodes, new.nodes), ("byte", old.bytes, new.bytes)] {
            if (new as f64 - old as f64) * 100.0 > max_percent * old as f64 {
                let percent = human::number(100.0 * (new - old) as f64 / old.max(1) as f64);
                let (old, new) = (human::count(old), human::counted(new, noun));
                self.find(
                    Topic::Policy,
                    format!("it has {new}, {percent}% more than the baseline's {old}, and the limit is {max_percent}%"),
                );
            }
        }
    }

    fn signature(&mut self, key: &str, old: &pb::SignatureDef, all: &BTreeMap<&str, &pb::SignatureDef>) {
        let Some(new) = all.get(key) else {
            return self.incompatible(format!("the signature {key:?} is gone{}", did_you_mean(key, all.keys())));
        };
        let has_own_api = ["/classify", "/regress"].iter().any(|method| old.method_name.ends_with(method));
        if has_own_api && old.method_name != new.method_name {
            let (old, new) = (&old.method_name, &new.method_name);
            self.incompatible(format!("the signature {key:?} has the method {new:?}, and had {old:?}"));
        }
        self.interface(
            &format!(" of the signature {key:?}"),
            &Interface::of_signature(old),
            &Interface::of_signature(new),
            None,
        );
    }

    /// In a `graph`, a placeholder that the outputs no longer need can still be fed.
    fn interface(&mut self, place: &str, old: &Interface, new: &Interface, graph: Option<&Graph>) {
        let mut problems = Vec::new();
        for (role, olds, news) in [("input", &old.inputs, &new.inputs), ("output", &old.outputs, &new.outputs)] {
            for (key, old) in olds {
                let unused = graph
                    .filter(|_| role == "input")
                    .and_then(|graph| Some(Tensor::of_input(graph, value_of(graph, key)?.node)));
                let problem = match news.get(key).or(unused.as_ref()) {
                    None => format!("is gone{}", did_you_mean(key, news.keys().filter(|&it| !olds.contains_key(it)))),
                    Some(Tensor { dtype: Some(new), .. }) if let Some(old) = old.dtype.filter(|old| old != new) => {
                        format!("is {new}, and was {old}")
                    }
                    Some(new) if role == "input" && !old.shape.is_within(&new.shape) => {
                        format!("takes only {}, and took {}", text(&new.shape), text(&old.shape))
                    }
                    Some(new) if role == "output" && contradict(&old.shape, &new.shape) => {
                        format!("has the shape {}, and had {}", text(&new.shape), text(&old.shape))
                    }
                    Some(_) => continue,
                };
                problems.push(format!("the {role} {key:?}{place} {problem}"));
            }
        }
        let is_new = |key: &String| old.inputs.get(key).is_none_or(|old| !old.is_required);
        let required = new.inputs.iter().filter(|(key, input)| input.is_required && is_new(key));
        problems.extend(required.map(|(key, _)| format!("the input {key:?}{place} is newly required")));
        problems.into_iter().for_each(|problem| self.incompatible(problem));
    }

    fn incompatible(&mut self, message: String) {
        self.find(Topic::Compatibility, message);
    }
}

fn output_names(graph: &Graph, fetches: &[String]) -> Result<Vec<String>, String> {
    let fetches = Vec::from_iter(fetches.iter().flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()));
    if let Some(name) = fetches.iter().find(|name| value_of(graph, name).is_none()) {
        return Err(format!(
            "the baseline has no {name:?}{}",
            did_you_mean(name, graph.nodes().map(|(_, node)| node.name()))
        ));
    }
    let results = likely_outputs(graph).into_iter().filter(|&(_, role)| role == Role::Result);
    Ok(if fetches.is_empty() { results.map(|(id, _)| graph[id].name().to_owned()).collect() } else { fetches })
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
        Self { inputs: tensors(&signature.inputs), outputs: tensors(&signature.outputs) }
    }

    /// The outputs that it has of these, and the placeholders that they need.
    fn of_graph(model: &Model, outputs: &[String]) -> Self {
        let graph = &model.program().graph;
        let shapes = Shapes::infer(graph, model.program());
        let found = Vec::from_iter(outputs.iter().filter_map(|name| Some((name.clone(), value_of(graph, name)?))));
        let is_needed = graph.fan_in(found.iter().map(|(_, value)| value.node));
        let inputs = graph.nodes().filter(|(id, node)| node.op().is_placeholder() && is_needed[id.index()]);
        let output = |value: Value| Tensor {
            dtype: graph.dtype_of(value),
            shape: shapes.of(value).static_shape(),
            is_required: false,
        };
        Self {
            inputs: inputs.map(|(id, node)| (node.name().to_owned(), Tensor::of_input(graph, id))).collect(),
            outputs: found.into_iter().map(|(name, value)| (name, output(value))).collect(),
        }
    }
}

impl Tensor {
    fn of_input(graph: &Graph, id: NodeId) -> Self {
        let shape = PartialShape(graph[id].declared_shape(graph.producer_version()).map(<[i64]>::to_vec));
        Self { dtype: graph.dtype_of(id.into()), shape, is_required: graph[id].op() != Op::PlaceholderWithDefault }
    }
}

/// Whether no tensor has both shapes.
fn contradict(a: &PartialShape, b: &PartialShape) -> bool {
    let both = a.0.as_ref().zip(b.0.as_ref());
    both.is_some_and(|(a, b)| a.len() != b.len() || a.iter().zip(b).any(|(&a, &b)| a >= 0 && b >= 0 && a != b))
}

fn text(shape: &PartialShape) -> String {
    let size = |&size: &i64| if size < 0 { "?".to_owned() } else { size.to_string() };
    shape
        .0
        .as_ref()
        .map_or("any shape".to_owned(), |sizes| format!("[{}]", Vec::from_iter(sizes.iter().map(size)).join(",")))
}
