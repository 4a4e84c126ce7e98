//! A model's entry points: its signatures, or the tensors that the user names.

use std::collections::BTreeMap;

use grapline_ir::{Constant, DType, Graph, NodeId, Op, Tensor, Value, split_tensor_name};
use grapline_model::{
    Interface, InterfaceError, Model,
    analysis::{Role, likely_outputs},
    freeze::node_name,
    saved::{DEFAULT_KEY, parts},
};
use grapline_proto::{pb, wire::MAX_MESSAGE_SIZE};
use grapline_support::Location;
use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};

use super::startup::assets_in;

pub(crate) use grapline_model::saved::tensor_named;

/// An input or output tensor, or a target op that is run for its side effect.
#[derive(Debug, Clone)]
pub(crate) struct Endpoint {
    /// Its key in a signature, or else its name in the graph.
    pub name: String,
    pub value: Value,
    /// The dtype and shape that a signature declares.
    pub info: Option<pb::TensorInfo>,
    pub is_key: bool,
    /// It must be fed even if the graph could compute it.
    pub is_required: bool,
}

/// An entry point: the inputs, outputs and targets of one call of one graph.
#[derive(Debug, Clone)]
pub(crate) struct Entry<'a> {
    pub model: &'a Model,
    pub signature: Option<&'a str>,
    /// It calls a function of the object graph, and `signature` holds that function's attribute path.
    pub is_function: bool,
    pub method: &'a str,
    pub inputs: Vec<Endpoint>,
    pub outputs: Vec<Endpoint>,
    pub targets: Vec<Endpoint>,
    /// Fed in every call.
    pub constants: Vec<(Value, Tensor)>,
    /// Nobody named its outputs as such, so it gives only a note if it cannot be run.
    pub is_optional: bool,
}

/// A signature names a tensor that the graph does not have.
pub(crate) struct MissingTensor<'a> {
    pub signature: &'a str,
    pub name: &'a str,
}

impl Endpoint {
    pub fn of(graph: &Graph, value: Value) -> Self {
        let name = match (graph[value.node].name(), value.port()) {
            (name, 0) => name.to_owned(),
            (name, port) => format!("{name}:{port}"),
        };
        Self { name, value, info: None, is_key: false, is_required: false }
    }
}

impl<'a> Entry<'a> {
    /// An entry with no inputs or outputs yet.
    pub fn empty(model: &'a Model) -> Self {
        let (inputs, outputs, targets, constants, is_function, is_optional) = Default::default();
        Self { model, signature: None, is_function, method: "", inputs, outputs, targets, constants, is_optional }
    }

    pub fn graph(&self) -> &'a Graph {
        &self.model.program().graph
    }

    /// The nodes that a call fetches or runs.
    pub fn roots(&self) -> Vec<NodeId> {
        self.outputs.iter().chain(&self.targets).map(|endpoint| endpoint.value.node).collect()
    }

    /// Its name in messages. `None` unless it is a signature or a function.
    pub fn title(&self) -> Option<String> {
        Some(format!("the {} {:?}", if self.is_function { "function" } else { "signature" }, self.signature?))
    }

    /// The same, as a phrase that follows a noun.
    pub fn of_title(&self) -> String {
        self.title().map(|title| format!(" of {title}")).unwrap_or_default()
    }

    /// Where its model was read from.
    pub fn location(&self) -> Location {
        self.model.source.path.clone().map_or(Location::Standard, Location::Path)
    }

    pub fn is_default(&self) -> bool {
        self.signature == Some(DEFAULT_KEY)
    }

    /// The signature's default value for this input.
    pub fn default_of(&self, input: &Endpoint) -> Option<Tensor> {
        let signatures = self.model.meta.iter().flat_map(|meta| meta.signatures());
        let mut own = signatures.filter(|(key, signature)| match self.signature {
            Some(own) => own == *key,
            None => input.info.is_some() && signature.inputs.get(&input.name) == input.info.as_ref(),
        });
        let value = own.find_map(|(_, signature)| signature.defaults.get(&input.name))?;
        Constant::parse(value.encode_to_vec().into())?.to_tensor(MAX_MESSAGE_SIZE).ok()
    }

    /// For each node id, whether a call runs that node when the tensors in `fed` are fed.
    pub fn needed(&self, fed: &[Value]) -> Vec<bool> {
        self.needed_nodes(fed).0
    }

    /// The same, and a list of those nodes.
    fn needed_nodes(&self, fed: &[Value]) -> (Vec<bool>, Vec<NodeId>) {
        let (graph, fed) = (self.graph(), FxHashSet::from_iter(fed.iter().copied()));
        let fetched = self.outputs.iter().filter(|endpoint| !fed.contains(&endpoint.value));
        let mut pending: Vec<_> = fetched.chain(&self.targets).map(|endpoint| endpoint.value.node).collect();
        let (mut is_needed, mut needed) = (vec![false; graph.id_bound()], Vec::new());
        while let Some(id) = pending.pop() {
            let is_replaced = graph[id].op().is_placeholder() && fed.contains(&id.into());
            if !is_replaced && !std::mem::replace(&mut is_needed[id.index()], true) {
                let inputs = graph[id].inputs().iter().filter(|input| !fed.contains(input));
                pending.extend(inputs.map(|input| input.node).chain(graph[id].controls()));
                needed.push(id);
            }
        }
        (is_needed, needed)
    }

    /// Adds as inputs the placeholders that the outputs still need when `cuts` are fed. A string placeholder with a
    /// default is a file name, and is skipped.
    pub fn add_placeholders(&mut self, cuts: &[Value]) {
        let graph = self.graph();
        let stand_ins = defaults_from_readers(graph);
        let (is_needed, mut needed) = self.needed_nodes(&[cuts, &stand_ins].concat());
        let roots = FxHashSet::from_iter(self.roots());
        let is_read = |value: &Value| {
            graph.uses_of(*value).any(|used| is_needed[used.node.index()]) || roots.contains(&value.node)
        };
        let stand_ins = Vec::from_iter(stand_ins.into_iter().filter(is_read));
        self.add_inputs(stand_ins.iter().copied());
        self.inputs.iter_mut().for_each(|input| input.is_required |= stand_ins.binary_search(&input.value).is_ok());
        let assets = assets_in(self.model, graph);
        needed.retain(|&id| {
            let is_path =
                || graph[id].op() == Op::PlaceholderWithDefault && graph[id].dtype("dtype") == Some(DType::String);
            graph[id].op().is_placeholder() && !is_path() && !assets.contains_key(&id.into())
        });
        needed.sort();
        self.add_inputs(needed.into_iter().map(Value::from));
    }

    /// Skips those that are already inputs.
    pub fn add_inputs(&mut self, values: impl IntoIterator<Item = Value>) {
        let (graph, mut known) = (self.graph(), FxHashSet::from_iter(self.input_values()));
        self.inputs
            .extend(values.into_iter().filter(|&value| known.insert(value)).map(|value| Endpoint::of(graph, value)));
    }

    pub fn input_values(&self) -> Vec<Value> {
        self.inputs.iter().map(|endpoint| endpoint.value).collect()
    }

    /// For each of `entries`, whether `complete` leaves its inputs unchanged. Signatures with the same inputs may share
    /// most of the graph, so they are tested as a group, which is complete only if all of them are.
    pub fn are_complete(entries: &[&Self], complete: impl Fn(&mut Self)) -> Vec<bool> {
        let key = |input: &Endpoint| (input.value, input.name.clone(), input.is_required);
        let keys = Vec::from_iter(entries.iter().map(|entry| Vec::from_iter(entry.inputs.iter().map(key))));
        let mut groups = FxHashMap::<_, Self>::default();
        for (&entry, key) in entries.iter().zip(&keys) {
            let whole = groups.entry(key).or_insert_with(|| Self { outputs: vec![], targets: vec![], ..entry.clone() });
            whole.outputs.extend_from_slice(&entry.outputs);
            whole.targets.extend_from_slice(&entry.targets);
        }
        groups.retain(|key, whole| {
            complete(whole);
            whole.inputs.iter().map(|input| input.is_required).eq(key.iter().map(|&(.., is_required)| is_required))
        });
        keys.iter().map(|key| groups.contains_key(key)).collect()
    }

    pub fn add_output(&mut self, endpoint: Endpoint, is_op: bool) {
        let is_op = is_op || self.graph()[endpoint.value.node].output_count() == Some(0);
        if is_op { &mut self.targets } else { &mut self.outputs }.push(endpoint);
    }
}

/// An entry for each signature of this meta graph, with only the inputs that the signature names.
pub(crate) fn signature_entries(model: &Model) -> Vec<Result<Entry<'_>, MissingTensor<'_>>> {
    let keys = model.meta.iter().flat_map(|meta| meta.signature_keys());
    keys.filter_map(|key| signature_entry(model, key)).collect()
}

pub(crate) fn signature_entry<'m>(model: &'m Model, key: &str) -> Option<Result<Entry<'m>, MissingTensor<'m>>> {
    let (key, signature) = model.meta.as_ref()?.def.signature_def.get_key_value(key)?;
    let endpoints = |infos: &'m BTreeMap<String, pb::TensorInfo>| {
        let endpoints = parts(infos).into_iter().map(|part| {
            let value = tensor_named(&model.program().graph, part.tensor)
                .ok_or(MissingTensor { signature: key, name: part.tensor })?;
            Ok(Endpoint { name: part.key, value, info: part.info.cloned(), is_key: true, is_required: true })
        });
        endpoints.collect::<Result<Vec<_>, _>>()
    };
    Some(endpoints(&signature.inputs).and_then(|inputs| {
        let mut entry = Entry { signature: Some(key), method: &signature.method_name, inputs, ..Entry::empty(model) };
        endpoints(&signature.outputs)?.into_iter().for_each(|endpoint| entry.add_output(endpoint, false));
        Ok(entry)
    }))
}

/// The entry for the fetches of `interface`, if it has any, and the tensors that it allows to be fed.
pub(crate) fn named_entry<'m>(
    model: &'m Model,
    interface: &Interface,
) -> Result<(Option<Entry<'m>>, Vec<Value>), InterfaceError> {
    let graph = &model.program().graph;
    let given = interface.resolve(graph)?;
    let mut entry = Entry::empty(model);
    for &(id, name) in &given.fetches {
        let value = id.output(split_tensor_name(name).1.unwrap_or(0) as usize);
        entry.add_output(Endpoint::of(graph, value), name.starts_with('^'));
    }
    let read = |&id: &NodeId| graph[id].uses().iter().map(|&used| graph.value_read_by(used));
    let mut feeds: Vec<_> = given.feeds.iter().flat_map(read).collect();
    feeds.sort();
    feeds.dedup();
    Ok(((!given.fetches.is_empty()).then_some(entry), feeds))
}

/// An entry whose outputs are the tensors that nothing reads, except those of savers, initializers and training.
pub(crate) fn guessed_entry(model: &Model, is_available: impl Fn(&str) -> bool) -> Entry<'_> {
    let (graph, mut entry) = (&model.program().graph, Entry::empty(model));
    for (id, role) in likely_outputs(graph) {
        let node = &graph[id];
        let is_value = role == Role::Result || role == Role::Other && node.constant().is_some();
        if is_value && !node.op().is_variable() && (node.is_unused() || is_available(node.name())) {
            entry.add_output(Endpoint::of(graph, id.into()), false);
        }
    }
    entry
}

/// The tensor that a signature's key names once the model is frozen into a `GraphDef`.
pub(crate) fn frozen_tensor(model: &Model, key: &str, taken: &[Endpoint]) -> Option<Value> {
    let mut name = node_name(key);
    loop {
        let value = tensor_named(&model.program().graph, &name)?;
        if !taken.iter().any(|endpoint| endpoint.value == value) {
            return Some(value);
        }
        name.push_str("_1");
    }
}

/// The placeholders whose defaults come from a queue or a dataset. Nothing starts those here, so they must be fed.
fn defaults_from_readers(graph: &Graph) -> Vec<Value> {
    let mut pending: Vec<_> = graph.nodes_of(Op::reads_input_pipeline).map(|(id, _)| id).collect();
    let (mut seen, mut found) = (vec![false; graph.id_bound()], Vec::new());
    while let Some(id) = pending.pop() {
        match graph[id].op() {
            _ if std::mem::replace(&mut seen[id.index()], true) => {}
            Op::PlaceholderWithDefault => found.push(id.into()),
            _ => pending.extend(graph[id].uses().iter().map(|used| used.node)),
        }
    }
    found.sort();
    found
}
