//! Compares the nodes of two graphs, by name.

use std::collections::BTreeSet;

use grapline_ir::{AttrValue, DeviceName, FuncRef, Graph, Node, NodeId, Op};
use grapline_model::{
    display,
    same::{control_inputs, data_inputs, is_same_value, paired_attrs},
};
use grapline_support::human;

use super::{Change, Entry, Values, change_line, paired, weights};

pub(super) fn compare(graphs: [&Graph; 2], values: Values) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (id, node) in graphs[0].present_nodes() {
        entries.extend(match graphs[1].find_present(node.name()) {
            Some(twin) => changed([(graphs[0], id), (graphs[1], twin)], values),
            None => Some(one_sided(node, Change::Removed, Values::Shown)),
        });
    }
    let added = graphs[1].present_nodes().filter(|(_, node)| graphs[0].find_present(node.name()).is_none());
    entries.extend(added.map(|(_, node)| one_sided(node, Change::Added, values)));
    entries
}

fn one_sided(node: &Node, change: Change, values: Values) -> Entry {
    let format_item = if values == Values::Shown { display::tensor } else { display::tensor_type };
    let details = Vec::from_iter(node.tensor("value").map(format_item));
    Entry { name: node.name().to_owned(), change, kind: node.op_name().to_owned(), details }
}

fn changed(sides: [(&Graph, NodeId); 2], values: Values) -> Option<Entry> {
    let [a, b] = sides.map(|(graph, id)| &graph[id]);
    let mut details = Vec::new();
    if a.op_name() != b.op_name() {
        details.push(format!("op: {} -> {}", a.op_name(), b.op_name()));
    }
    let [old, new] = [a, b].map(|node| node.device().map_or("", |device| device));
    if old != new && DeviceName::parse(old).is_none_or(|old| Some(old) != DeviceName::parse(new)) {
        details.extend(change_line("device", [a, b].map(|node| Some(node.device()?.to_string()))));
    }
    details.extend(attrs(sides, values));
    let change = if details.is_empty() { Change::Rewired } else { Change::Changed };
    details.extend(inputs(sides));
    Some(Entry { change, ..Entry::changed(a.name(), b.op_name(), details)? })
}

fn attrs(sides: [(&Graph, NodeId); 2], values: Values) -> Vec<String> {
    let [a, b] = sides.map(|(graph, id)| &graph[id]);
    let is_same_op = a.op_name() == b.op_name();
    let declares_shape = is_same_op && a.op() == Op::Placeholder;
    let mut lines = Vec::new();
    for (name, own) in paired_attrs(a, b) {
        // Only one of the models may know a custom op's defaults.
        let default = || a.signature().or(b.signature()).filter(|_| is_same_op)?.default(name);
        let line = match own.map(|value| value.or_else(default)) {
            _ if declares_shape && name == "shape" => None,
            [Some(AttrValue::Strings(old)), Some(AttrValue::Strings(new))]
                if name == Node::COLOCATION_ATTR && BTreeSet::from_iter(old) == BTreeSet::from_iter(new) =>
            {
                None
            }
            // A different op has different attrs, which is not worth listing.
            [None, _] | [_, None] if !is_same_op && name != "value" => None,
            both if values == Values::Hidden => attr(name, both).map(|_| format!("{name}: differs")),
            both => attr(name, both),
        };
        lines.extend(line.map(|line| (name, line)));
    }
    if declares_shape {
        // What an empty shape means depends on the graph's version.
        let [old, new] = sides.map(|(graph, id)| graph[id].declared_shape(graph.producer_version()));
        let line = (old != new).then(|| format!("shape: {} -> {}", display::shape(old), display::shape(new)));
        lines.extend(line.map(|line| ("shape", line)));
    }
    lines.sort_unstable();
    lines.into_iter().map(|(_, line)| line).collect()
}

/// How an attr changed, if it did.
pub(super) fn attr(name: &str, values: [Option<&AttrValue>; 2]) -> Option<String> {
    match values {
        [None, None] => None,
        [Some(AttrValue::Tensor(a)), Some(AttrValue::Tensor(b))] => {
            Some(format!("{name}: {}", weights::difference([a, b])?))
        }
        [Some(a), Some(b)] if is_equivalent(a, b) => None,
        _ => change_line(name, values.map(|value| value.map(display::value)))
            .or_else(|| Some(format!("{name}: differs in a part that is too long to show"))),
    }
}

/// The text format cannot tell one NaN from another, so neither does a diff.
fn is_equivalent(a: &AttrValue, b: &AttrValue) -> bool {
    let float = |(a, b): (&f32, &f32)| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
    let function = |(a, b): (&FuncRef, &FuncRef)| {
        let attrs = || paired([a, b].map(|it| it.attrs.iter().map(|(name, value)| (name, value)).collect()));
        a.name == b.name && attrs().into_iter().all(|(name, values)| attr(name, values).is_none())
    };
    match (a, b) {
        (AttrValue::Float(a), AttrValue::Float(b)) => float((a, b)),
        (AttrValue::Floats(a), AttrValue::Floats(b)) => a.len() == b.len() && a.iter().zip(b).all(float),
        (AttrValue::Func(a), AttrValue::Func(b)) => function((a, b)),
        (AttrValue::Funcs(a), AttrValue::Funcs(b)) => a.len() == b.len() && a.iter().zip(b).all(function),
        _ => is_same_value(a, b),
    }
}

fn inputs(sides: [(&Graph, NodeId); 2]) -> Vec<String> {
    const SHOWN: usize = 4;
    let tensor = |&(name, port): &(&str, usize)| if port == 0 { name.to_owned() } else { format!("{name}:{port}") };
    let mut lines = Vec::new();
    let [old, new] = sides.map(data_inputs);
    if old.len() == new.len() {
        let mut moved = old.iter().zip(&new).enumerate().filter(|(_, (old, new))| old != new);
        let line = |(index, (old, new))| format!("input {index}: {} -> {}", tensor(old), tensor(new));
        lines.extend(moved.by_ref().take(SHOWN).map(line));
        let rest = moved.count() as u64;
        lines.extend((rest > 0).then(|| format!("and {}", human::counted(rest, "more input"))));
    } else {
        let [old, new] = [old, new].map(|inputs| display::list(&inputs, SHOWN, tensor));
        lines.push(format!("inputs: {old} -> {new}"));
    }
    let [old, new] = sides.map(control_inputs);
    for (verb, own, other) in [("removed", &old, &new), ("added", &new, &old)] {
        let only: Vec<_> = own.iter().filter(|name| other.binary_search(name).is_err()).collect();
        let names = || display::list(&only, SHOWN, |name| name.to_string());
        lines.extend((!only.is_empty()).then(|| format!("control inputs {verb}: {}", names())));
    }
    lines
}
