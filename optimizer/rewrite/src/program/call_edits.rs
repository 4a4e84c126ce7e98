//! Adds or removes inputs and outputs of a call node, and updates the attrs that describe them.

use grapline_ir::{Attr, AttrValue, DType, Graph, Node, NodeId, OUTPUT_SHAPES, Op, Operation, PartialShape, Value};

use crate::analysis::node_info::has_special_kernel;

const SHAPE_ATTRS: [&str; 2] = ["output_shapes", OUTPUT_SHAPES];
const READ_ONLY_INPUTS: &str = "_read_only_resource_inputs";
/// How many outputs a loop had before those for its gradient were added.
const ORIGINAL_OUTPUTS: &str = "_num_original_outputs";

/// Whether every attr that may refer to an input or output by index is one that [`retain_call_signature`] updates.
pub(crate) fn can_change(call: &Node) -> bool {
    let is_known = |attr: &Attr| {
        let name = attr.name();
        !name.starts_with('_')
            || !attr.value().may_be_list()
            || [OUTPUT_SHAPES, READ_ONLY_INPUTS, Node::COLOCATION_ATTR].contains(&name)
    };
    call.matches_signature()
        && !call.is_fed()
        && !has_special_kernel(call)
        && call.attrs().iter().all(|it| is_known(it))
}

/// Keeps the flagged arguments and results. Dropped inputs become control dependencies, which other rules remove if
/// they are redundant.
pub(crate) fn retain_call_signature(graph: &mut Graph, call: NodeId, arguments: &[bool], results: &[bool]) {
    let inputs = graph[call].inputs().to_vec();
    let keeps_input = [&vec![true; inputs.len() - arguments.len()][..], arguments].concat();
    graph.set_inputs(call, &kept(&inputs, &keeps_input));
    for (&input, _) in inputs.iter().zip(&keeps_input).filter(|(_, is_kept)| !**is_kept) {
        if graph[input.node].constant().is_some() {
            graph.mark_assumed(input.node);
        }
        let source = control_source(graph, input);
        graph.add_control(call, source);
    }
    let ports = new_indices(results);
    for used in graph[call].uses().to_vec() {
        graph.set_input(used.node, used.index(), call.output(ports[graph.value_read_by(used).port()]));
    }
    let (former, indices_after) = (graph[call].operation(), new_indices(&keeps_input));
    let mut operation = former.clone();
    operation.retain_attrs(|attr| !SHAPE_ATTRS.contains(&attr.name()));
    for attr in former.attrs() {
        let value: Option<AttrValue> = match (attr.name(), attr.value()) {
            ("Tin" | "T", AttrValue::Types(dtypes)) if dtypes.len() == arguments.len() => {
                Some(kept(dtypes, arguments).into())
            }
            ("Tout", AttrValue::Types(dtypes)) => Some(kept(dtypes, results).into()),
            (name, shapes) if SHAPE_ATTRS.contains(&name) => shapes.filter_shapes(results),
            (READ_ONLY_INPUTS, AttrValue::Ints(indices)) => {
                let indices = indices.iter().map(|&index| index as usize);
                let indices = indices.filter(|&index| keeps_input.get(index) == Some(&true));
                Some(indices.map(|index| indices_after[index] as i64).collect::<Vec<_>>().into())
            }
            (ORIGINAL_OUTPUTS, AttrValue::Int(count)) => {
                Some((results.iter().take(*count as usize).filter(|&&is_kept| is_kept).count() as i64).into())
            }
            _ => None,
        };
        value.into_iter().for_each(|value| operation.set_attr(Attr::new(attr.name(), value)));
    }
    // This also drops the node's full type, which TensorFlow infers again.
    graph.set_operation(call, operation);
}

/// A loop gets an output for it too.
pub(super) fn append_argument(graph: &mut Graph, call: NodeId, input: Value, dtype: DType, shape: &PartialShape) {
    let (former, is_loop) = (graph[call].operation(), graph[call].op().is_while());
    let list = if is_loop { "T" } else { "Tin" };
    let mut operation = former.clone().with(list, [former.dtypes(list).unwrap_or_default(), &[dtype]].concat());
    for name in SHAPE_ATTRS.into_iter().filter(|_| is_loop) {
        if let Some(AttrValue::Shapes(shapes)) = former.explicit_attr(name) {
            operation = operation.with(name, [&shapes[..], std::slice::from_ref(shape)].concat());
        }
    }
    graph.push_input(call, input);
    graph.set_operation(call, operation);
}

fn kept<T: Clone>(items: &[T], is_kept: &[bool]) -> Vec<T> {
    items.iter().zip(is_kept).filter(|(_, is_kept)| **is_kept).map(|(item, _)| item.clone()).collect()
}

fn new_indices(is_kept: &[bool]) -> Vec<usize> {
    is_kept.iter().scan(0, |count, &is_kept| Some(std::mem::replace(count, *count + usize::from(is_kept)))).collect()
}

/// The node to draw a control edge from, to keep the dependency on `value`.
fn control_source(graph: &mut Graph, value: Value) -> NodeId {
    let (node, op) = (&graph[value.node], graph[value.node].op());
    let needs_identity = op.is_switch() || op.is_recv() || op.is_call() || op == Op::Other || node.is_fed();
    let Some(dtype) = graph.dtype_of(value).filter(|_| needs_identity) else { return value.node };
    let (name, device) = (format!("{}/output_{}", node.name(), value.port()), node.device().cloned());
    let id = graph.add(&name, Operation::new(Op::Identity).with("T", dtype), &[value]);
    graph.set_device(id, device);
    id
}
