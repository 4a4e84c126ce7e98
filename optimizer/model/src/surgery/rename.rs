//! Renames nodes and signature keys.

use std::collections::BTreeMap;

use grapline_ir::{NodeId, Op, Operation, Value};

use super::{
    SurgeryError,
    editor::{Edit, Editor},
};
use crate::{Container, saved::value_of};

/// Maps old signature keys to new ones.
pub(super) type Keys = BTreeMap<String, String>;

impl Editor<'_> {
    /// Renames the nodes, all at once, so that two may swap names. The keys are left to the caller.
    pub(super) fn rename(&mut self, edits: &[&Edit]) -> Result<Keys, SurgeryError> {
        let (mut keys, mut nodes) = (Keys::new(), Vec::new());
        for (position, edit) in edits.iter().enumerate() {
            let new = edit.argument.trim();
            if edits[..position].iter().any(|other| other.name == edit.name || other.argument.trim() == new) {
                return Err(edit.request.error("another --rename has the same old or new name"));
            } else if new.is_empty() {
                return Err(edit.request.error("the new name is empty"));
            }
            keys.extend(self.keys_to_rename(edit).into_iter().map(|key| (key, new.to_owned())));
            if let Some(old) = self.tensor_to_rename(edit) {
                let id = self.node_to_rename(old, new).map_err(|problem| edit.request.error(problem))?;
                if nodes.iter().any(|&(other, _)| other == id) {
                    return Err(edit.request.error("another --rename names the same tensor"));
                }
                nodes.push((id, edit));
            }
        }
        for &(id, edit) in &nodes {
            let holder = self.program.graph.find(edit.argument.trim());
            if holder.is_some_and(|holder| nodes.iter().all(|&(id, _)| id != holder) && self.is_known_by_name(holder)) {
                return Err(edit.request.error("an input, an output or a variable has that name; rename that one too"));
            }
            self.program.graph.rename(id, edit.argument.trim());
        }
        Ok(keys)
    }

    /// A frozen `GraphDef` names its inputs and outputs after their keys, so there a tensor's keys are renamed with it.
    fn keys_to_rename(&self, edit: &Edit) -> Vec<String> {
        if edit.found.is_key {
            return vec![edit.name.to_owned()];
        } else if !self.surgery.will_freeze || self.surgery.container != Container::Graph {
            return Vec::new();
        }
        let tensors = self.meta.input_parts().chain(self.meta.output_parts());
        let is_named = |tensor| value_of(&self.before, tensor).is_some_and(|value| edit.found.values == [value]);
        tensors.filter(|part| is_named(part.tensor)).map(|part| part.key).collect()
    }

    /// A key's tensor is renamed with it if it has the same name, or if the output is to have no keys.
    fn tensor_to_rename(&self, edit: &Edit) -> Option<Value> {
        let has_no_keys = self.surgery.container == Container::Graph && !self.surgery.will_freeze;
        let has_name = |value: &Value| value.port() == 0 && self.before[value.node].name() == edit.name;
        edit.found.values.iter().copied().find(|value| !edit.found.is_key || has_no_keys || has_name(value))
    }

    /// The tensor's own node, or for one of several outputs, a new `Identity`.
    fn node_to_rename(&mut self, old: Value, name: &str) -> Result<NodeId, String> {
        let is_legal = name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '.')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c));
        if !is_legal {
            return Err("a node's name must start with a letter, a digit or a dot, and may also contain _ / -".into());
        }
        let (value, is_input, is_in_signature) = (self.moved(old), self.is_input(old), self.is_in_signature(old));
        if self.holds_state(value.node) {
            return Err(
                "a variable, a table or a saved constant is found by its name; name a tensor that reads it".into()
            );
        }
        let graph = &mut self.program.graph;
        let mut id = value.node;
        if value.port() > 0 || graph[id].output_count().is_some_and(|count| count > 1) {
            let dtype = graph.dtype_of(value).ok_or("its dtype is unknown; give the op's signature with --op-defs")?;
            if is_input {
                return Err("it is one of several outputs, and may be fed; make it a placeholder with --input".into());
            }
            self.kept.extend(Some(id).filter(|id| self.named.contains(id) && self.before[*id].is_unused()));
            id = graph.add("output", Operation::new(Op::Identity).with("T", dtype), &[value]);
            self.moves.insert(old, id.into());
        }
        // A renamed tensor is kept, since the user evidently wants it.
        self.kept.extend(Some(id).filter(|_| !is_in_signature));
        Ok(id)
    }

    fn is_input(&self, value: Value) -> bool {
        self.fed.contains(&value.node)
            || self.meta.input_parts().any(|part| value_of(&self.before, part.tensor) == Some(value))
    }

    fn is_in_signature(&self, value: Value) -> bool {
        self.is_input(value) || self.meta.output_parts().any(|part| value_of(&self.before, part.tensor) == Some(value))
    }

    fn holds_state(&self, id: NodeId) -> bool {
        self.program.graph[id].attr("shared_name").is_some() || self.meta.object_constants(&self.before).contains(&id)
    }

    /// Whether users or loaders look this node up by name. Any other node gives up its name, and gets a numeric suffix.
    fn is_known_by_name(&self, id: NodeId) -> bool {
        let node = &self.program.graph[id];
        let is_in_signature = (0..node.output_count().unwrap_or(1)).any(|port| self.is_in_signature(id.output(port)));
        node.op().is_placeholder()
            || node.is_absent()
            || self.named.contains(&id)
            || is_in_signature
            || self.holds_state(id)
    }
}
