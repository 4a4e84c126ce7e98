//! Matches the entry points of two models, and compares their interfaces.

use std::collections::{BTreeMap, BTreeSet};

use grapline_ir::{DType, Op, PartialShape, Value};
use grapline_model::Model;

use crate::run::{
    Endpoint, Entry,
    entry::{MissingTensor, frozen_tensor, signature_entry, tensor_named},
};

/// The meta graph of `after` that corresponds to `graph`. Each error in this file describes an interface mismatch.
pub(super) fn graph_for<'m>(graph: &Model, after: &'m Model) -> Result<&'m Model, String> {
    let tags = |model: &'_ Model| BTreeSet::from_iter(model.tags().to_vec());
    let is_untagged = graph.tags().is_empty() || after.tags().is_empty();
    let found = after.graphs().find(|other| tags(other) == tags(graph)).or(is_untagged.then_some(after));
    found.ok_or_else(|| format!("the meta graph with the tags {:?} is gone", graph.tags().join(",")))
}

/// The entry of `after` with the inputs, outputs and targets of `entry`, in their order.
pub(super) fn entry_for<'m>(entry: &Entry, after: &'m Model) -> Result<Entry<'m>, String> {
    let own = match entry.signature {
        Some(key) if after.meta.is_some() => Some(signature_for(entry, key, after)?),
        Some(_) => frozen(entry, after),
        None => None,
    };
    let mut found = own.clone().unwrap_or_else(|| Entry::empty(after));
    let pair = |kind: &str, endpoints: &[Endpoint], keyed: &[Endpoint]| {
        let keyed = BTreeMap::from_iter(keyed.iter().rev().map(|endpoint| (&endpoint.name, endpoint)));
        let find = |endpoint: &Endpoint| {
            let by_name = || Some(Endpoint { value: same_tensor(entry, endpoint.value, &found)?, ..endpoint.clone() });
            let other = keyed.get(&endpoint.name).copied().cloned().or_else(by_name);
            let other = other.ok_or_else(|| format!("the {kind} {:?} is gone", endpoint.name))?;
            let [was, is] = [describe(entry, endpoint), describe(&found, &other)];
            let differs = |a: &Option<String>, b: &Option<String>| a.is_some() && b.is_some() && a != b;
            match was.iter().zip(&is).find(|(was, is)| differs(was, is)) {
                Some((Some(was), Some(is))) => Err(format!("the {kind} {:?} had {was}, and has {is}", endpoint.name)),
                _ => Ok(other),
            }
        };
        endpoints.iter().map(find).collect::<Result<Vec<_>, String>>()
    };
    let inputs = pair("input", &entry.inputs, &found.inputs)?;
    let outputs = pair("output", &entry.outputs, &found.outputs)?;
    let targets = pair("op", &entry.targets, &found.targets)?;
    (found.inputs, found.outputs, found.targets) = (inputs, outputs, targets);
    for (endpoint, other) in entry.inputs.iter().zip(&found.inputs).filter(|(endpoint, _)| !endpoint.is_required) {
        let [was, is] = [entry.graph()[endpoint.value.node].op(), found.graph()[other.value.node].op()];
        if was != is && (was.is_placeholder() || is.is_placeholder()) {
            return Err(format!("the input {:?} changed from {} to {}", endpoint.name, was.name(), is.name()));
        }
    }
    Ok(found)
}

/// Fails if the second entry of a pair needs a placeholder that the first model lacks. Returns, for each pair, whether
/// it needs no placeholder besides its inputs.
pub(super) fn check_inputs(pairs: &[[Entry; 2]]) -> Result<Vec<bool>, String> {
    let complete = |entry: &mut Entry| entry.add_placeholders(&entry.input_values());
    let is_complete = Entry::are_complete(&Vec::from_iter(pairs.iter().map(|[_, found]| found)), complete);
    for ([entry, found], _) in pairs.iter().zip(&is_complete).filter(|(_, is_complete)| !**is_complete) {
        let mut completed = found.clone();
        complete(&mut completed);
        let is_new = |endpoint: &&Endpoint| {
            found.graph()[endpoint.value.node].op() == Op::Placeholder
                && same_tensor(found, endpoint.value, entry)
                    .is_none_or(|it| entry.graph()[it.node].op() != Op::Placeholder)
        };
        if let Some(new) = completed.inputs[found.inputs.len()..].iter().find(is_new) {
            return Err(format!("there is a new input, {:?}", new.name));
        }
    }
    Ok(is_complete)
}

/// The tensor of `other` that has the name of `value`.
pub(super) fn same_tensor(entry: &Entry, value: Value, other: &Entry) -> Option<Value> {
    tensor_named(other.graph(), &format!("{}:{}", entry.graph()[value.node].name(), value.port()))
}

fn signature_for<'m>(entry: &Entry, key: &str, after: &'m Model) -> Result<Entry<'m>, String> {
    let found = signature_entry(after, key).ok_or_else(|| format!("the signature {key:?} is gone"))?;
    let found =
        found.map_err(|MissingTensor { name, .. }| format!("the signature {key:?} names {name:?}, which is gone"))?;
    let keys = |endpoints: &[Endpoint]| {
        Vec::from_iter(endpoints.iter().filter(|endpoint| endpoint.is_key).map(|endpoint| endpoint.name.clone()))
    };
    let sides = [("inputs", &entry.inputs, &found.inputs), ("outputs", &entry.outputs, &found.outputs)];
    if let Some((kind, was, is)) = sides.iter().find(|(_, was, is)| keys(was) != keys(is)) {
        return Err(format!("the signature {key:?} had the {kind} {:?}, and has {:?}", keys(was), keys(is)));
    } else if entry.method != found.method {
        return Err(format!("the signature {key:?} had the method {:?}, and has {:?}", entry.method, found.method));
    }
    Ok(found)
}

/// The entry for a signature that was frozen into a `GraphDef`, where nodes are named after its keys.
fn frozen<'m>(entry: &Entry, after: &'m Model) -> Option<Entry<'m>> {
    let mut endpoints: Vec<Endpoint> = Vec::new();
    let keyed: Vec<_> = entry.inputs.iter().filter(|endpoint| endpoint.is_key).collect();
    for (at, endpoint) in keyed.iter().copied().chain(&entry.outputs).enumerate() {
        let twin = keyed.iter().take(at).position(|other| at < keyed.len() && other.value == endpoint.value);
        let value =
            twin.map(|twin| endpoints[twin].value).or_else(|| frozen_tensor(after, &endpoint.name, &endpoints))?;
        endpoints.push(Endpoint { value, ..endpoint.clone() });
    }
    let outputs = endpoints.split_off(keyed.len());
    let are_placeholders =
        endpoints.iter().all(|endpoint| after.program().graph[endpoint.value.node].op().is_placeholder());
    (are_placeholders && !after.has_variables()).then(|| Entry { inputs: endpoints, outputs, ..Entry::empty(after) })
}

/// What the graph and the signature declare of a tensor.
fn describe(entry: &Entry, endpoint: &Endpoint) -> [Option<String>; 4] {
    let (graph, info) = (entry.graph(), endpoint.info.as_ref());
    let node = &graph[endpoint.value.node];
    let shape =
        |sizes: Option<&[i64]>| sizes.map_or_else(|| "any shape".to_owned(), |sizes| format!("the shape {sizes:?}"));
    let in_signature = info.and_then(|info| info.tensor_shape.as_ref()).map(PartialShape::from);
    [
        graph.dtype_of(endpoint.value).map(|dtype| format!("the dtype {dtype}")),
        node.op().is_placeholder().then(|| shape(node.declared_shape(graph.producer_version()))),
        info.and_then(|info| DType::from_number(info.dtype)).map(|dtype| format!("the dtype {dtype} in its signature")),
        in_signature.map(|it| format!("{} in its signature", shape(it.0.as_deref()))),
    ]
}
