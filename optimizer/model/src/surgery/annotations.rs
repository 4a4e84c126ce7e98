//! Removes shape annotations that may contradict an input's new shape.
//!
//! No pass trusts these annotations, but TensorFlow does.

use grapline_ir::{Attr, DType, Function, Graph, NodeId, OUTPUT_SHAPES, PartialShape};
use grapline_proto::pb::op_def::ArgDef;

use super::editor::Editor;

impl Editor<'_> {
    /// The nodes whose outputs may now have shapes that they could not have before.
    pub(super) fn loosened(&self) -> Vec<NodeId> {
        self.program.graph.fan_out(self.replacements.iter().filter(|it| it.is_loosened).map(|it| it.new))
    }

    pub(super) fn forget_stale_shapes(&mut self) {
        let (nodes, program) = (self.loosened(), &mut *self.program);
        let (mut pending, mut is_reached) = (Vec::new(), vec![false; program.functions().len()]);
        for &id in &nodes {
            program.graph[id].for_each_function(&mut |name| pending.extend(program.function_position(name)));
        }
        forget_in_nodes(&mut program.graph, nodes);
        while let Some(position) = pending.pop() {
            if std::mem::replace(&mut is_reached[position], true) {
                continue;
            }
            let function = &program.functions()[position];
            function.for_each_function(&mut |name| pending.extend(program.function_position(name)));
            match without_shapes(function) {
                Some(plain) => program.functions_mut()[position] = plain,
                None => {
                    self.notes.push(format!("the function {:?} cannot be read, and keeps its shapes", function.name()))
                }
            }
        }
    }
}

fn forget_in_nodes(graph: &mut Graph, nodes: Vec<NodeId>) {
    for id in nodes {
        let node = &graph[id];
        // Without this list, a loop's outputs would be assumed to keep the shapes of its inputs.
        let results = node.shapes("output_shapes").filter(|shapes| node.op().is_call() && !shapes.is_empty());
        let results = results.map(|shapes| Attr::new("output_shapes", vec![PartialShape(None); shapes.len()].into()));
        if results.is_some() || node.explicit_attr(OUTPUT_SHAPES).is_some() {
            graph.edit_attrs(id, |operation| {
                operation.forget_shapes();
                results.into_iter().for_each(|attr| operation.set_attr(attr));
            });
        }
    }
}

/// The annotations of resource arguments are still valid, and are kept.
fn without_shapes(function: &Function) -> Option<Function> {
    let mut body = function.body()?.clone();
    let nodes = body.graph.nodes().map(|(id, _)| id).collect();
    forget_in_nodes(&mut body.graph, nodes);
    Some(function.variant(body, |definition| {
        definition.attr.remove("_input_shapes");
        let signature = definition.signature.get_or_insert_default();
        let is_tensor = |arg: &ArgDef| arg.r#type != DType::Resource.number();
        for (index, _) in (0..).zip(&signature.input_arg).filter(|(_, arg)| is_tensor(arg)) {
            definition.arg_attr.get_mut(&index).and_then(|attrs| attrs.attr.remove(OUTPUT_SHAPES));
        }
        let tensors = signature.input_arg.iter_mut().chain(&mut signature.output_arg);
        tensors.filter(|arg| is_tensor(arg)).for_each(|arg| arg.handle_data.clear());
    }))
}
