//! Makes the object graph's functions, which `tf.saved_model.load` runs, callable from the top graph.

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Path, PathBuf},
};

use grapline_ir::{DType, FuncRef, NodeId, Op, Operation, PartialShape, Tensor, Value};
use grapline_model::{
    Format, Model,
    checkpoint::Checkpoint,
    files::own_checkpoint,
    saved::{INIT_COLLECTIONS, node_of, partial_shape},
};
use grapline_proto::pb::{self, saved_object::Kind, structured_value::Kind as Structure};
use rustc_hash::FxHashMap;

use super::{
    entry::{Endpoint, Entry, tensor_named},
    numbers::has_elements,
    startup::path_tensor,
};

/// A concrete function (one trace of a `tf.function`) in the object graph.
pub(crate) struct Trace<'m> {
    /// Its attribute path from the root object, such as `encoder.call`.
    pub path: String,
    pub is_signature: bool,
    name: &'m str,
    /// A signature's keys, in the order of its arguments.
    keywords: &'m [String],
    record: &'m pb::SavedConcreteFunction,
}

impl Trace<'_> {
    /// Whether the same Python arguments select both.
    pub fn takes_the_same(&self, other: &Trace) -> bool {
        self.record.canonicalized_input_signature == other.record.canonicalized_input_signature
    }
}

/// The signatures first, and then the other traces by their distance from the root object.
pub(crate) fn traces(model: &Model) -> Vec<Trace<'_>> {
    let Some(objects) = model.object_graph() else { return Vec::new() };
    let (mut traces, keys) = (Vec::new(), model.signature_keys());
    let (mut pending, mut seen) = (VecDeque::from([(0, String::new())]), vec![false; objects.nodes.len()]);
    while let Some((id, path)) = pending.pop_front() {
        let Some(object) = objects.nodes.get(id) else { continue };
        let key = path.strip_prefix("signatures.");
        // Two signatures may be one object.
        if key.map_or_else(|| std::mem::replace(&mut seen[id], true), |key| !keys.contains(&key)) {
            continue;
        }
        let (names, keywords) = match &object.kind {
            Some(Kind::Function(function)) => (&function.concrete_functions[..], &[][..]),
            Some(Kind::BareConcreteFunction(bare)) => {
                (std::slice::from_ref(&bare.concrete_function_name), &bare.argument_keywords[..])
            }
            Some(Kind::UserObject(_)) if key.is_none() => {
                let dot = if path.is_empty() { "" } else { "." };
                let children = object.children.iter();
                pending.extend(children.map(|it| (it.node_id as usize, format!("{path}{dot}{}", it.local_name))));
                continue;
            }
            // A resource's functions are only for the loader.
            _ => continue,
        };
        traces.extend(names.iter().filter_map(|name| {
            let record = objects.concrete_functions.get(name)?;
            Some(Trace { path: path.clone(), is_signature: key.is_some(), name, keywords, record })
        }));
    }
    traces.sort_by_key(|trace| !trace.is_signature);
    traces
}

/// The inputs and outputs of a call that was added to the top graph.
pub(crate) struct Added {
    inputs: Vec<Endpoint>,
    outputs: Vec<Endpoint>,
    call: Endpoint,
}

/// A copy of a model, to which calls of its traces are added.
pub(crate) struct Caller<'m> {
    original: &'m Model,
    model: Model,
    /// The prefix of the checkpoint, and the key of each variable.
    saved: Option<(Tensor, FxHashMap<usize, String>)>,
    variables: BTreeMap<usize, Value>,
}

impl<'m> Caller<'m> {
    pub fn new(original: &'m Model, checkpoint: Option<&Path>) -> Self {
        let read = |path: PathBuf| {
            let checkpoint = Checkpoint::open(&path).ok()?;
            Some((path_tensor(checkpoint.prefix()), checkpoint.variable_keys(original.object_graph()?).ok()?))
        };
        let saved = checkpoint.map(Path::to_owned).or(own_checkpoint(original)).and_then(read);
        Self { original, model: original.single_graph(Format::Meta), saved, variables: BTreeMap::new() }
    }

    /// `None` if the function takes a resource or a variant, or has captured an object that cannot be found.
    pub fn add(&mut self, trace: &Trace) -> Option<Added> {
        let body = self.original.program().function(trace.name).filter(|it| !it.is_generic())?.body()?;
        let dtypes = |ids: &[NodeId]| ids.iter().map(|&id| body.graph[id].dtype("T")).collect::<Option<Vec<_>>>();
        let (takes, gives) = (dtypes(&body.args)?, dtypes(&body.results)?);
        let count = takes.len().checked_sub(trace.record.bound_inputs.len())?;
        let bound = trace.record.bound_inputs.iter().map(|&id| self.captured(id as usize));
        let bound = bound.collect::<Option<Vec<_>>>().filter(|_| takes[..count].iter().copied().all(has_elements))?;

        let graph = &mut self.model.program_mut().graph;
        let endpoint = |name: String, value| Endpoint { name, value, info: None, is_key: true, is_required: true };
        let specs = tensor_specs(&trace.record.canonicalized_input_signature, count);
        let mut inputs = Vec::new();
        for (at, argument) in body.args[..count].iter().map(|&id| &body.graph[id]).enumerate() {
            let name = trace.keywords.get(at).filter(|_| trace.keywords.len() == count);
            let spec = specs.iter().find(|spec| trace.is_signature && Some(&spec.name) == name).or(specs.get(at));
            let shape = spec.and_then(|spec| spec.shape.as_ref()).map_or(PartialShape(None), PartialShape::from);
            let placeholder = Operation::new(Op::Placeholder).with("dtype", takes[at]).with("shape", shape);
            let id = graph.add(&format!("{}/{}", scope(&trace.path), argument.name()), placeholder, &[]);
            inputs.push(endpoint(name.map_or(argument.name(), String::as_str).to_owned(), id.into()));
        }
        let arguments = Vec::from_iter(inputs.iter().map(|endpoint| endpoint.value).chain(bound));
        let call = Operation::new(Op::StatefulPartitionedCall).with("Tin", takes).with("Tout", gives.clone());
        let call = call.with("f", FuncRef { name: trace.name.to_owned(), attrs: Vec::new() });
        let call = graph.add(&scope(&trace.path), call, &arguments);
        if trace.is_signature {
            inputs.sort_by(|a, b| a.name.cmp(&b.name));
        }
        let specs = tensor_specs(&trace.record.output_signature, gives.len());
        let keys = match trace.record.output_signature.as_ref().and_then(|it| it.kind.as_ref()) {
            Some(Structure::DictValue(dict)) if dict.fields.len() == specs.len() => Vec::from_iter(dict.fields.keys()),
            _ => specs.iter().map(|spec| &spec.name).collect(),
        };
        let name = |at: usize| keys.get(at).map(|&it| it.clone()).filter(|it| trace.is_signature && !it.is_empty());
        let outputs = (0..gives.len()).filter(|&at| has_elements(gives[at]));
        let outputs = outputs.map(|at| endpoint(name(at).unwrap_or_else(|| format!("output_{at}")), call.output(at)));
        Some(Added { inputs, outputs: outputs.collect(), call: Endpoint::of(graph, call.into()) })
    }

    pub fn entry<'a>(&'a self, trace: &'a Trace, Added { inputs, outputs, call }: Added) -> Entry<'a> {
        let (signature, targets) = (Some(trace.path.as_str()), vec![call]);
        Entry { signature, is_function: true, inputs, outputs, targets, ..Entry::empty(&self.model) }
    }

    /// The tensor for the captured object with this id.
    fn captured(&mut self, id: usize) -> Option<Value> {
        let (objects, graph) = (self.original.object_graph()?, &self.original.program().graph);
        let object = objects.nodes.get(id)?;
        match object.kind.as_ref()? {
            Kind::Constant(constant) => tensor_named(graph, &constant.operation),
            Kind::Asset(asset) => {
                tensor_named(graph, &self.original.meta.as_ref()?.assets().get(asset.asset_file_def_index as usize)?.0)
            }
            Kind::Variable(variable) => self.variables.get(&id).copied().or_else(|| self.add_variable(id, variable)),
            Kind::Resource(_)
                if let Some((node, _)) = self.original.meta.as_ref()?.captures(graph).find(|it| it.1 == id) =>
            {
                Some(node.into())
            }
            // The top graph creates and initializes a resource with the same `shared_name`.
            Kind::Resource(_) => {
                let creator = object.children.iter().find(|child| child.local_name == "_create_resource")?;
                let Kind::Function(creator) = objects.nodes.get(creator.node_id as usize)?.kind.as_ref()? else {
                    return None;
                };
                let creator = self.original.program().function(creator.concrete_functions.first()?)?;
                let name = creator.operations().find_map(|it| it.text("shared_name").filter(|it| !it.is_empty()))?;
                graph.nodes().find(|(_, node)| node.text("shared_name") == Some(name)).map(|(id, _)| id.into())
            }
            _ => None,
        }
    }

    /// The top graph may lack this variable. So, as Python does, this creates one and restores it by its key.
    fn add_variable(&mut self, id: usize, variable: &pb::SavedVariable) -> Option<Value> {
        let (prefix, keys) = self.saved.as_ref()?;
        let key = keys.get(&id)?;
        let (name, dtype) = (scope(key.split("/.ATTRIBUTES").next()?), DType::from_number(variable.dtype)?);
        let shape = partial_shape(&variable.shape);
        let text = |text: &str| Tensor::from_strings(&[1], vec![text.to_owned().into()]).ok();
        let constants = [prefix.clone(), text(key)?, text("")?];

        let init_op = self.model.meta.as_ref()?.init_op().map(str::to_owned);
        let (graph, part) = (&mut self.model.program_mut().graph, format!("{name}/restore"));
        let handle = Operation::new(Op::VarHandleOp).with("dtype", dtype).with("shape", shape);
        let handle = Value::from(graph.add(&name, handle.with("shared_name", key.as_str()), &[]));
        let constants = constants.map(|it| Value::from(graph.add(&part, Operation::of_constant(it), &[])));
        let value = graph.add(&part, Operation::new(Op::RestoreV2).with("dtypes", vec![dtype]), &constants);
        let assign =
            graph.add(&part, Operation::new(Op::AssignVariableOp).with("dtype", dtype), &[handle, value.into()]);
        match init_op {
            Some(init) => graph.add_control(node_of(graph, &init)?, assign),
            None => {
                let list = pb::collection_def::NodeList { value: vec![graph[assign].name().to_owned()] };
                let kind = Some(pb::collection_def::Kind::NodeList(list));
                let meta = self.model.meta.as_mut()?;
                meta.def.collection_def.insert(INIT_COLLECTIONS[0].to_owned(), pb::CollectionDef { kind });
            }
        }
        self.variables.insert(id, handle);
        Some(handle)
    }
}

/// A name scope for the nodes of an object.
fn scope(path: &str) -> String {
    format!("objects/{}", path.replace(|c: char| !c.is_ascii_alphanumeric() && !"./".contains(c), "_"))
}

/// In the order of `tf.nest.flatten`. Empty unless there is a spec for each of the `count` tensors.
fn tensor_specs(structure: &Option<pb::StructuredValue>, count: usize) -> Vec<&pb::TensorSpecProto> {
    let (mut specs, mut pending) = (Vec::new(), Vec::from_iter(structure));
    while let Some(value) = pending.pop() {
        match &value.kind {
            Some(Structure::TensorSpecValue(spec)) => specs.push(spec),
            Some(Structure::ListValue(list)) => pending.extend(list.values.iter().rev()),
            Some(Structure::TupleValue(tuple)) => pending.extend(tuple.values.iter().rev()),
            Some(Structure::DictValue(dict)) => pending.extend(dict.fields.values().rev()),
            Some(Structure::NamedTupleValue(tuple)) => {
                pending.extend(tuple.values.iter().rev().flat_map(|it| &it.value))
            }
            _ => {}
        }
    }
    if specs.len() == count { specs } else { Vec::new() }
}
