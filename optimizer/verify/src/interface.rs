//! Finds, for a way to call one model, the same way to call another.

use std::collections::{BTreeMap, BTreeSet};

use grapline_ir::{DType, Op, PartialShape, Value};
use grapline_model::Model;

use crate::run::entry::{End, Entry, MissingTensor, frozen_end, signature_entry, tensor_named};

/// The graph of `after` that stands for `graph`. The error, here and below, is how the interfaces differ.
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
    let pair = |kind: &str, ends: &[End], keyed: &[End]| {
        let keyed = BTreeMap::from_iter(keyed.iter().rev().map(|end| (&end.name, end)));
        let find = |end: &End| {
            let by_name = || Some(End { value: same_tensor(entry, end.value, &found)?, ..end.clone() });
            let other = keyed.get(&end.name).copied().cloned().or_else(by_name);
            let other = other.ok_or_else(|| format!("the {kind} {:?} is gone", end.name))?;
            let [was, is] = [describe(entry, end), describe(&found, &other)];
            let differs = |a: &Option<String>, b: &Option<String>| a.is_some() && b.is_some() && a != b;
            match was.iter().zip(&is).find(|(was, is)| differs(was, is)) {
                Some((Some(was), Some(is))) => Err(format!("the {kind} {:?} had {was}, and has {is}", end.name)),
                _ => Ok(other),
            }
        };
        ends.iter().map(find).collect::<Result<Vec<_>, String>>()
    };
    let inputs = pair("input", &entry.inputs, &found.inputs)?;
    let outputs = pair("output", &entry.outputs, &found.outputs)?;
    let targets = pair("op", &entry.targets, &found.targets)?;
    (found.inputs, found.outputs, found.targets) = (inputs, outputs, targets);
    for (end, other) in entry.inputs.iter().zip(&found.inputs).filter(|(end, _)| !end.is_required) {
        let [was, is] = [entry.graph()[end.value.node].op(), found.graph()[other.value.node].op()];
        if was != is && (was.is_placeholder() || is.is_placeholder()) {
            return Err(format!("the input {:?} changed from {} to {}", end.name, was.name(), is.name()));
        }
    }
    Ok(found)
}

/// Fails if the second entry of a pair needs a placeholder that the first model lacks. Tells which need none at all
/// besides their inputs.
pub(super) fn check_inputs(pairs: &[[Entry; 2]]) -> Result<Vec<bool>, String> {
    let complete = |entry: &mut Entry| entry.add_placeholders(&entry.input_values());
    let is_complete = Entry::are_complete(&Vec::from_iter(pairs.iter().map(|[_, found]| found)), complete);
    for ([entry, found], _) in pairs.iter().zip(&is_complete).filter(|(_, is_complete)| !**is_complete) {
        let mut completed = found.clone();
        complete(&mut completed);
        let is_new = |end: &&End| {
            found.graph()[end.value.node].op() == Op::Placeholder
                && same_tensor(found, end.value, entry).is_none_or(|it| entry.graph()[it.node].op() != Op::Placeholder)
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
    let keys = |ends: &[End]| Vec::from_iter(ends.iter().filter(|end| end.is_key).map(|end| end.name.clone()));
    let sides = [("inputs", &entry.inputs, &found.inputs), ("outputs", &entry.outputs, &found.outputs)];
    if let Some((kind, was, is)) = sides.iter().find(|(_, was, is)| keys(was) != keys(is)) {
        return Err(format!("the signature {key:?} had the {kind} {:?}, and has {:?}", keys(was), keys(is)));
    } else if entry.method != found.method {
        return Err(format!("the signature {key:?} had the method {:?}, and has {:?}", entry.method, found.method));
    }
    Ok(found)
}

/// Freezing a signature into a plain graph names the nodes after its keys.
fn frozen<'m>(entry: &Entry, after: &'m Model) -> Option<Entry<'m>> {
    let mut ends: Vec<End> = Vec::new();
    let keyed: Vec<_> = entry.inputs.iter().filter(|end| end.is_key).collect();
    for (at, end) in keyed.iter().copied().chain(&entry.outputs).enumerate() {
        let twin = keyed.iter().take(at).position(|other| at < keyed.len() && other.value == end.value);
        let value = twin.map(|twin| ends[twin].value).or_else(|| frozen_end(after, &end.name, &ends))?;
        ends.push(End { value, ..end.clone() });
    }
    let outputs = ends.split_off(keyed.len());
    let are_placeholders = ends.iter().all(|end| after.program().graph[end.value.node].op().is_placeholder());
    (are_placeholders && !after.has_variables()).then(|| Entry { inputs: ends, outputs, ..Entry::empty(after) })
}

/// What the graph and the signature declare of a tensor.
fn describe(entry: &Entry, end: &End) -> [Option<String>; 4] {
    let (graph, info) = (entry.graph(), end.info.as_ref());
    let node = &graph[end.value.node];
    let shape =
        |sizes: Option<&[i64]>| sizes.map_or_else(|| "any shape".to_owned(), |sizes| format!("the shape {sizes:?}"));
    let in_signature = info.and_then(|info| info.tensor_shape.as_ref()).map(PartialShape::from);
    [
        graph.dtype_of(end.value).map(|dtype| format!("the dtype {dtype}")),
        node.op().is_placeholder().then(|| shape(node.declared_shape(graph.producer_version()))),
        info.and_then(|info| DType::from_number(info.dtype)).map(|dtype| format!("the dtype {dtype} in its signature")),
        in_signature.map(|it| format!("{} in its signature", shape(it.0.as_deref()))),
    ]
}
