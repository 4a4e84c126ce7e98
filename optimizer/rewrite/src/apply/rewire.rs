//! Applies a [`Rewiring`].

use grapline_ir::{NodeId, Value};

use crate::{
    Controls, Editor, Miss, Operand, Rewiring,
    rewiring::{NodeSpec, Step},
};

pub(super) fn rewire(editor: &mut Editor, Rewiring(steps): Rewiring) -> Result<(), Miss> {
    for step in &steps {
        if let Step::ControlSource { dep, replaced } = *step {
            editor.check_control_sources(&[dep], replaced)?;
        }
    }
    let mut added: Vec<Option<NodeId>> = Vec::with_capacity(steps.len());
    for step in steps {
        let resolve = |operand: &Operand| match *operand {
            Operand::Existing(value) => value,
            Operand::New { index, port } => added[index].expect("only a step that adds gives an operand").output(port),
        };
        let edges = |node: &NodeSpec| -> (Vec<Value>, Controls) {
            (node.inputs.iter().map(resolve).collect(), node.controls.iter().map(|it| resolve(it).node).collect())
        };
        let mut new = None;
        match step {
            Step::Add { beside, name, node } => {
                let (inputs, controls) = edges(&node);
                new = Some(editor.add_beside(beside, &name, node.operation, &inputs, &controls));
            }
            Step::ControlSource { dep, replaced } => new = Some(editor.control_source(dep, replaced)),
            Step::Replace(id, node) => {
                let (inputs, controls) = edges(&node);
                editor.replace_node(id, node.operation, &inputs, &controls);
            }
            Step::SetAttr(id, attr) => editor.graph.edit_attrs(id, |operation| operation.set_attr(attr)),
            Step::Redirect(id, outputs) => {
                let outputs = outputs.iter().map(|output| Some((resolve(output.as_ref()?), Controls::new())));
                editor.redirect_consumers(id, &Vec::from_iter(outputs));
            }
            Step::RemoveIfUnused(id) => editor.remove_unused(vec![id]),
        }
        added.push(new);
    }
    Ok(())
}
