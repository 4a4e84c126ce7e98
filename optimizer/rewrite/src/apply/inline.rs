//! Inlines a function call.
//!
//! A call starts when all its inputs are ready, and ends when all its side effects are done. So the inlined side
//! effects get a control dependency on a `start` `NoOp`, and the call node becomes an `IdentityN` that depends on them.

use grapline_ir::{
    Attr, AttrValue, Body, DType, Effect, FrameId, FuncRef, Node, NodeId, Op, Operation, PartialShape, Value,
};
use rustc_hash::FxHashSet;

use crate::{
    Editor, Miss, OrMiss,
    apply::outputs::check_replaceable,
    checks::{
        gradients::check_no_custom_gradient, inline_budget::check_copy, lowering::check_lowered_checks_still_run,
        target::check_target_can_inline,
    },
    editor::dependencies::Dependencies,
    ensure, needed_nodes,
};

pub(super) fn inline(
    editor: &mut Editor,
    call: NodeId,
    position: usize,
    bindings: &[(String, AttrValue)],
) -> Result<(), Miss> {
    check_replaceable(editor, call)?;
    check_target_can_inline(editor, call)?;
    let body = editor.library().functions()[position].body().or_miss("the function's body is opaque")?;
    check_no_custom_gradient(editor, &editor.library().functions()[position])?;
    check_copy(editor, position)?;
    check_lowered_checks_still_run(editor, call, body)?;
    let copies = bound_nodes(body, bindings)?;
    check_types(editor, call, body, &copies)?;
    check_handles_differ(editor, call)?;
    let start_deps: Dependencies =
        editor.dependencies_of(call).filter(|dep| !editor.is_trivial_dep(dep.node())).collect();
    editor.check_control_sources(&start_deps, call)?;

    let reads_variable = editor[call].inputs().iter().any(|&input| editor.is_volatile(input));
    // Pure ops may start early, but not in a branch that is not taken, nor outside their loop.
    let all_follow_start = reads_variable || editor.is_conditional(call) || editor.frame(call) != FrameId::ROOT;
    let start = (!start_deps.is_empty()).then(|| {
        let controls = editor.control_sources(&start_deps, call);
        editor.add_beside(call, &format!("{}/start", editor[call].name()), Operation::new(Op::NoOp), &[], &controls)
    });

    let mut copy_of = vec![call; body.graph.id_bound()];
    let mut ends: Vec<NodeId> = start.into_iter().collect();
    for (id, operation) in copies.into_iter().filter(|(_, operation)| operation.op() != Op::_Retval) {
        let original = &body.graph[id];
        let copy = add_copy(editor, call, original, operation, &copy_of);
        let has_effect = editor.calls().effect_of(editor.library(), &editor[copy]) > Effect::Pure;
        if let Some(start) =
            start.filter(|_| has_effect || all_follow_start && original.predecessors().next().is_none())
        {
            editor.graph.add_control(copy, start);
        }
        editor.analyze_new_node(copy, editor.frame(call));
        ends.extend((editor.effect(copy) > Effect::Pure).then_some(copy));
        copy_of[id.index()] = copy;
    }
    rename_colocation(editor, body, &copy_of, call);
    if editor[call].recorded_shape(0).is_some() {
        let shapes = editor.library().functions()[position].argument_shapes();
        body.args
            .iter()
            .zip(shapes)
            .for_each(|(arg, shape)| record_argument(editor, call, copy_of[arg.index()], shape));
    }
    if editor.keeps_gradients() {
        let args = body.args.iter().map(|arg| copy_of[arg.index()]).filter(|&copy| copy != call);
        args.for_each(|copy| pass_handle_directly(editor, copy, start));
    }

    let copied_value = |value: Value| copy_of[value.node.index()].output(value.port());
    let results: Vec<_> = body.results.iter().map(|&result| copied_value(body.graph[result].inputs()[0])).collect();
    let dtypes: Vec<_> = (0..results.len()).filter_map(|port| editor[call].output_type(port)).collect();
    let operation = match dtypes[..] {
        [] => Operation::new(Op::NoOp),
        [dtype] => Operation::new(Op::Identity).with("T", dtype),
        _ => Operation::new(Op::IdentityN).with("T", dtypes),
    };
    editor.replace_node(call, operation, &results, &ends);
    editor.remove_unused(copy_of);
    Ok(())
}

/// The body was traced for this shape, which may be more specific than the caller's.
fn record_argument(editor: &mut Editor, call: NodeId, copy: NodeId, shape: PartialShape) {
    let is_handle = matches!(editor.dtype_of(copy.into()), Some(DType::Resource | DType::Variant));
    if copy != call && !is_handle && shape.0.is_some() {
        editor.graph.edit_attrs(copy, |operation| operation.record_shape(0, shape));
    }
}

/// Past an `Identity`, TensorFlow's loader no longer knows what a variable's handle holds, and a gradient needs that.
fn pass_handle_directly(editor: &mut Editor, argument: NodeId, start: Option<NodeId>) {
    if editor.dtype_of(argument.into()) == Some(DType::Resource) {
        let handle = editor[argument].inputs()[0];
        while let Some(&used) = editor[argument].uses().last() {
            editor.graph.set_input(used.node, used.index(), handle);
            start.into_iter().for_each(|start| editor.graph.add_control(used.node, start));
        }
    }
}

/// A resource handle that is passed twice could become a duplicate input of an `If` or a `Case`.
fn check_handles_differ(editor: &Editor, call: NodeId) -> Result<(), Miss> {
    let mut handles = editor[call].inputs().iter().filter(|&&input| editor.dtype_of(input) == Some(DType::Resource));
    let mut seen = FxHashSet::default();
    ensure(!editor.keeps_gradients() || handles.all(|handle| seen.insert(handle)), "one variable is passed twice")
}

fn check_types(editor: &Editor, call: NodeId, body: &Body, copies: &[(NodeId, Operation)]) -> Result<(), Miss> {
    let node = &editor[call];
    let mut fits = node.inputs().len() == body.args.len() && node.output_count() == Some(body.results.len());
    for (_, operation) in copies {
        let index = operation.int("index").and_then(|index| usize::try_from(index).ok());
        let outside = match operation.op() {
            Op::_Arg => index.and_then(|index| node.input_type(index)),
            Op::_Retval => index.and_then(|index| node.output_type(index)),
            _ => continue,
        };
        fits &= outside.is_some() && outside == operation.dtype("T");
    }
    ensure(fits, "the call does not fit the function's signature")
}

/// An argument becomes an `Identity`, which reads a reference just once, as the call did.
fn add_copy(editor: &mut Editor, call: NodeId, original: &Node, operation: Operation, copy_of: &[NodeId]) -> NodeId {
    let copy = editor.graph.add_copy(&format!("{}/{}", editor[call].name(), original.name()), original);
    if let (Op::_Arg, Some(index), Some(dtype)) = (operation.op(), operation.int("index"), operation.dtype("T")) {
        editor.graph.set_operation(copy, Operation::new(Op::Identity).with("T", dtype));
        editor.graph.push_input(copy, editor[call].inputs()[index as usize]);
    } else {
        editor.graph.edit_attrs(copy, |attrs| *attrs = operation);
    }
    for input in original.inputs() {
        editor.graph.push_input(copy, copy_of[input.node.index()].output(input.port()));
    }
    original.controls().for_each(|source| editor.graph.add_control(copy, copy_of[source.index()]));
    if editor[copy].device().is_none() {
        editor.graph.set_device(copy, editor[call].device().cloned());
    }
    if original.is_marked_do_not_remove() {
        editor.graph.preserve(copy);
    }
    copy
}

fn rename_colocation(editor: &mut Editor, body: &Body, copy_of: &[NodeId], call: NodeId) {
    for &copy in copy_of.iter().filter(|&&copy| copy != call) {
        if editor[copy].explicit_attr(Node::COLOCATION_ATTR).is_some() {
            let entries = editor[copy].colocation_renamed(|name| {
                let inlined = copy_of[body.graph.find(name)?.index()];
                // Colocation with an argument becomes colocation with the node that was passed for it.
                let is_arg = body.graph[body.graph.find(name)?].op() == Op::_Arg;
                Some(editor[if is_arg { editor[inlined].inputs().first()?.node } else { inlined }].name().to_owned())
            });
            editor.graph.edit_attrs(copy, |attrs| attrs.set_attr(Attr::new(Node::COLOCATION_ATTR, entries.into())));
        }
    }
}

/// The nodes that a call runs, in topological order, with the call's values for the function's attr placeholders.
fn bound_nodes(body: &Body, bindings: &[(String, AttrValue)]) -> Result<Vec<(NodeId, Operation)>, Miss> {
    let graph = &body.graph;
    let is_run = needed_nodes(graph);
    let bind_node = |id: NodeId| {
        let mut operation = graph[id].operation().clone();
        for attr in graph[id].attrs().iter().filter(|attr| has_placeholder(attr.value())) {
            operation.set_attr(Attr::new(attr.name(), bind(attr.value(), bindings)?));
        }
        Ok((id, operation))
    };
    graph.topological_order().into_iter().filter(|id| is_run[id.index()]).map(bind_node).collect()
}

fn has_placeholder(value: &AttrValue) -> bool {
    let in_function = |function: &FuncRef| function.attrs.iter().any(|(_, value)| has_placeholder(value));
    match value {
        AttrValue::Placeholder(_) => true,
        AttrValue::Func(function) => in_function(function),
        AttrValue::Funcs(functions) => functions.iter().any(in_function),
        _ => false,
    }
}

fn bind(value: &AttrValue, bindings: &[(String, AttrValue)]) -> Result<AttrValue, Miss> {
    let in_function = |function: &FuncRef| {
        let attrs = function.attrs.iter().map(|(name, value)| Ok((name.clone(), bind(value, bindings)?)));
        Ok(FuncRef { name: function.name.clone(), attrs: attrs.collect::<Result<_, _>>()? })
    };
    Ok(match value {
        AttrValue::Placeholder(name) => {
            bindings.iter().find(|(bound, _)| bound == name).or_miss("the call leaves an attr unbound")?.1.clone()
        }
        AttrValue::Func(function) => AttrValue::Func(in_function(function)?),
        AttrValue::Funcs(functions) => AttrValue::Funcs(functions.iter().map(in_function).collect::<Result<_, _>>()?),
        other => other.clone(),
    })
}
