//! A Keras RNN reads one step of its input from a TensorList in each iteration, and multiplies it by its kernel.

use grapline_ir::{Body, Graph, PartialShape, Program};
use grapline_rewrite::{CallGroup, FunctionPatch, PassContext, Precomputed, ProgramEditor, body_of};

use super::loops_to_hoist_from;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "input-projection",
    summary: "Multiplies all the steps of a While's input by constant weights in one MatMul before the loop. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Program(run),
};

/// The projected input is held whole, so it may be only so many times as large as the input.
const MAX_GROWTH: usize = 32;

/// A `MatMul` in the body, of an item of an invariant list by invariant weights.
struct Projection {
    product: NodeId,
    index: Value,
    /// The arguments that it reads.
    list: usize,
    weights: Option<usize>,
    dtype: DType,
    columns: usize,
    /// For each call, the nodes that make the projected list.
    lists: Vec<Patch>,
}

fn run(editor: &mut ProgramEditor, context: &mut PassContext, rule: &Rule) {
    let groups = loops_to_hoist_from(editor, context);
    let calls = (!groups.is_empty()).then(|| editor.calls());
    for (mut group, calls) in groups.into_iter().zip(calls.iter().cycle()) {
        let function = group.bodies[0];
        let products =
            Vec::from_iter(body_of(editor, function).graph.nodes_of(|op| op == Op::MatMul).map(|(id, _)| id));
        for product in products {
            let may_round =
                context.numerics() == Numerics::Fast || !calls.is_discontinuous_in(function, product.into());
            let Some(found) =
                (may_round && group.refresh(editor)).then(|| projection(editor, &group, product)).flatten()
            else {
                continue;
            };
            let Projection { product, index, list, weights, dtype, columns, lists } = found;
            let reader = |projected: Value| {
                let mut patch = Patch::new();
                let shape = patch.constant("element_shape", element_shape(columns));
                let item = Operation::new(Op::TensorListGetItem).with("element_dtype", dtype);
                patch.replace_root(item, [projected.into(), index.into(), shape])
            };
            let argument = (DType::Variant, PartialShape(Some(Vec::new())));
            let unneeded = [list].into_iter().chain(weights).collect();
            let precomputed =
                Precomputed { function, values: lists, argument, replaced: product, reader: &reader, unneeded };
            editor.apply(FunctionPatch::Precompute(&mut group, precomputed));
            context.count(rule.name, 1);
        }
    }
}

fn element_shape(columns: usize) -> Tensor {
    Tensor::vector(vec![-1, columns as i32])
}

fn invariant_argument(body: &Body, value: Value) -> Option<usize> {
    let index = body.args.iter().position(|&arg| arg == value.node)?;
    (identities::returned_argument(body, index) == Some(index)).then_some(index)
}

fn constant_in(graph: &Graph, value: Value) -> Option<&Constant> {
    graph[value.node].constant().filter(|_| !graph[value.node].is_fed())
}

fn projection(program: &Program, group: &CallGroup, product: NodeId) -> Option<Projection> {
    let body = body_of(program, group.bodies[0]);
    let (graph, node) = (&body.graph, &body.graph[product]);
    let (&[item, weights], dtype) = (node.inputs(), node.dtype("T")?) else { return None };
    let &[list, index, _] = graph[item.node].inputs() else { return None };
    let is_plain = |node: &Node| {
        node.matches_signature() && node.controls().len() == 0 && !node.is_preserved() && node.attr("_kernel").is_none()
    };
    let is_projection = graph[item.node].op() == Op::TensorListGetItem
        && graph[item.node].dtype("element_dtype") == Some(dtype)
        && matches!(dtype, DType::F32 | DType::F64)
        && node.transposes()? == [false; 2]
        && is_plain(node)
        && is_plain(&graph[item.node]);
    let (list, argument) =
        (invariant_argument(body, list).filter(|_| is_projection)?, invariant_argument(body, weights));
    let own = constant_in(graph, weights).filter(|_| group.sites.len() == 1 && graph[weights.node].uses().len() == 1);
    let own = own.filter(|_| graph[weights.node].controls().len() == 0);

    let (mut lists, mut sizes) = (Vec::new(), None);
    for (site, (caller, passed)) in group.passed(program, list).enumerate() {
        let mut patch = Patch::new();
        let (constant, weights) = match argument {
            Some(argument) => {
                let (_, passed) = group.passed(program, argument).nth(site)?;
                (constant_in(caller, passed)?, passed.into())
            }
            None => (own?, patch.constant("weights", own?.clone())),
        };
        let [rows, columns] = *sizes.get_or_insert(<[usize; 2]>::try_from(constant.shape()).ok()?);
        let pays =
            constant.count() >= products::MIN_WEIGHTS && columns <= MAX_GROWTH * rows && i32::try_from(columns).is_ok();
        let source = &caller[passed.node];
        let &[tensor, declared] = source.inputs() else { return None };
        // The list checks the rank and the last size of its tensor, so the product cannot fail before a loop that never runs.
        let declared = constant_in(caller, declared)?.to_tensor(16).ok()?.to_ints()?;
        let is_checked =
            matches!(declared[..], [_, width] if width == rows as i64) && source.dtype("element_dtype") == Some(dtype);
        let is_list = source.op() == Op::TensorListFromTensor && !source.is_fed() && is_plain(source);
        if !(pays && is_checked && is_list && constant.shape() == [rows, columns]) {
            return None;
        }
        let projected =
            products::project(&mut patch, (products::matmul(dtype), dtype), [tensor.into(), weights], [rows, columns])
                .ok()?;
        let shape = patch.constant("element_shape", element_shape(columns));
        let list = Operation::new(Op::TensorListFromTensor).with("element_dtype", dtype).with("shape_type", DType::I32);
        lists.push(patch.replace_root(list, [projected, shape]));
    }
    Some(Projection { product, index, list, weights: argument, dtype, columns: sizes?[1], lists })
}
