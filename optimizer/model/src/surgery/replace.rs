//! Replaces a tensor with a constant or a placeholder.

use grapline_ir::{Attr, Constant, DType, Graph, NodeId, Op, Operation, PartialShape, Value, element_count};

use super::{
    Kind,
    editor::{Edit, Editor, Replacement},
    values,
};
use crate::{
    display,
    saved::{node_of, value_of},
};

/// The largest tensor that a bound scalar is broadcast to, in elements.
const MAX_FILLED: usize = 1 << 28;

impl Editor<'_> {
    pub(super) fn replace(&mut self, edit: &Edit) -> Result<(), String> {
        for &old in &edit.found.values {
            self.check_replaceable(old, edit.request.kind)?;
            let replacement = match edit.request.kind {
                Kind::Bind => self.bind(old, edit.argument)?,
                _ => self.declare(old, edit.argument)?,
            };
            self.replacements.push(replacement);
        }
        Ok(())
    }

    fn check_replaceable(&self, old: Value, kind: Kind) -> Result<(), String> {
        let (graph, node) = (&self.before, &self.before[old.node]);
        let is_old = |tensor: &str| value_of(graph, tensor) == Some(old);
        let inputs: Vec<_> = self.meta.input_parts().filter(|part| is_old(part.tensor)).collect();
        let saver = self.meta.def.saver_def.iter().flat_map(|it| [&it.save_tensor_name, &it.restore_op_name]);
        let loader_ops = saver.map(String::as_str).chain(self.meta.init_op()).filter_map(|name| node_of(graph, name));

        let problem = if self.replacements.iter().any(|other| other.old == old) {
            "another --bind or --input names the same tensor"
        } else if kind == Kind::Bind && self.fed.contains(&old.node) {
            "--feed names it too"
        } else if graph.dtype_of(old) == Some(DType::Resource)
            || node.signature().is_some() && node.may_output_ref(old.port())
        {
            "it is a variable or another resource; name a tensor that reads it"
        } else if inputs.iter().any(|part| !self.meta.signatures().any(|(_, it)| it.inputs.contains_key(&part.key))) {
            "it is a part of a sparse or composite input, which cannot be changed"
        } else if inputs.is_empty() && graph.fan_in(loader_ops)[old.node.index()] {
            "the saver or the init op needs it"
        } else if inputs.is_empty() && self.has_objects() {
            "it is not an input of a signature, and `tf.saved_model.load` would not see the change; add --freeze"
        } else if is_inside_control_flow(graph, old.node) {
            "it is inside a branch or a loop; name a tensor before or after that"
        } else {
            return Ok(());
        };
        Err(problem.to_owned())
    }

    fn shape_before(&self, old: Value) -> PartialShape {
        let node = &self.before[old.node];
        match node.op().is_placeholder() {
            true => PartialShape(node.declared_shape(self.before.producer_version()).map(<[i64]>::to_vec)),
            false => self.shapes_before().of(old).static_shape(),
        }
    }

    fn bind(&mut self, old: Value, text: &str) -> Result<Replacement, String> {
        let dtype = self.before.dtype_of(old).ok_or("its dtype is unknown; give the op's signature with --op-defs")?;
        let (value, shape) = (values::tensor(text, dtype)?, self.shape_before(old));
        let own_shape = PartialShape(Some(value.shape().iter().map(|&size| size as i64).collect()));
        let full: Option<Vec<usize>> = shape.0.iter().flatten().map(|&size| usize::try_from(size).ok()).collect();
        let constant = match full.filter(|full| element_count(full).is_some_and(|count| count <= MAX_FILLED)) {
            _ if own_shape.is_within(&shape) => Constant::from(value),
            Some(full) if value.rank() == 0 => Constant::filled(&full, &value).map_err(|error| error.to_string())?,
            _ => {
                let [declared, own] = [shape, own_shape].map(|it| display::shape(it.0.as_deref()));
                return Err(format!("it has the shape {declared}, and the value {own}"));
            }
        };
        let new = self.substitute(old, Operation::of_constant(constant.clone()));
        let is_loosened = !self.before[old.node].op().is_placeholder();
        Ok(Replacement { old, new, constant: Some(constant), is_loosened })
    }

    fn declare(&mut self, old: Value, text: &str) -> Result<Replacement, String> {
        let (given_dtype, given_shape) = values::declaration(text)?;
        let dtype = match (self.before.dtype_of(old), given_dtype) {
            (Some(own), Some(given)) if own != given => return Err(format!("its dtype is {own}, not {given}")),
            (own, given) => own.or(given).ok_or("its dtype is unknown, so give that too")?,
        };
        let was = self.shape_before(old);
        let shape = given_shape.unwrap_or_else(|| was.clone());
        let is_within_former = shape.is_within(&was);
        if !is_within_former {
            let (name, was) = (self.before[old.node].name(), display::shape(was.0.as_deref()));
            self.notes.push(format!(
                "{name:?} had the shape {was}; sizes that the model holds as constants, such as a Reshape's, stay as they are"
            ));
        }
        if self.before[old.node].op() == Op::Placeholder {
            self.program.graph.edit_attrs(old.node, |operation| {
                operation.set_attr(Attr::new("shape", shape.into()));
                operation.forget_shapes();
            });
            return Ok(Replacement { old, new: old.node, constant: None, is_loosened: !is_within_former });
        }
        let declared = format!("{dtype}{}", display::shape(shape.0.as_deref()));
        let new = self.substitute(old, Operation::new(Op::Placeholder).with("dtype", dtype).with("shape", shape));
        let (tensor, name) =
            (format!("{}:{}", self.before[old.node].name(), old.port()), self.program.graph[new].name());
        self.notes.push(format!("the graph is cut at {tensor:?}, which is now the placeholder {name:?}, {declared}"));
        // Downstream annotations may be more specific than shape inference was, so they may be wrong now.
        Ok(Replacement { old, new, constant: None, is_loosened: true })
    }

    /// The replacement for output 0 takes over the old node's name.
    fn substitute(&mut self, old: Value, operation: Operation) -> NodeId {
        let (graph, name) = (&mut self.program.graph, self.before[old.node].name());
        let suffix = if old.port() == 0 { "new".to_owned() } else { old.port().to_string() };
        let new = graph.add(&format!("{name}_{suffix}"), operation, &[]);
        for used in graph.uses_of(old).collect::<Vec<_>>() {
            graph.set_input(used.node, used.index(), new.into());
        }
        if old.port() == 0 {
            graph.rename(old.node, &format!("{name}/source"));
            graph.rename(new, name);
        }
        if graph[old.node].output_count() == Some(1) || graph[old.node].is_absent() {
            for user in graph[old.node].control_users().collect::<Vec<_>>() {
                graph.remove_control(user, old.node);
                graph.add_control(user, new);
            }
        }
        self.moves.insert(old, new.into());
        new
    }
}

/// Whether the node is inside a TF1 cond or while loop, where its outputs may be dead or computed many times.
fn is_inside_control_flow(graph: &Graph, id: NodeId) -> bool {
    let mut depths = vec![0usize; graph.id_bound()];
    for id in graph.topological_order() {
        let (node, op) = (&graph[id], graph[id].op());
        let depth = node.predecessors().map(|source| depths[source.index()]).max().unwrap_or(0);
        let starts_loop = || node.inputs().iter().any(|input| graph[input.node].op().is_enter());
        depths[id.index()] = match () {
            _ if op.is_switch() || op.is_enter() => depth + 1,
            _ if op.is_merge() && !starts_loop() => depth.saturating_sub(1),
            // Out of the loop's body, and out of its frame.
            _ if op.is_exit() => depth.saturating_sub(2),
            _ => depth,
        };
    }
    depths[id.index()] > 0
}
