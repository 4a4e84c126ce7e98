//! Updates the inputs, shapes and keys of signatures to match the edited graph.

use std::collections::BTreeMap;

use grapline_ir::{Constant, Graph, PartialShape};
use grapline_proto::pb::{self, tensor_info::Encoding};
use grapline_shapes::Shapes;

use super::{editor::Editor, rename::Keys};
use crate::{
    Container,
    analysis::node_mask,
    saved::{node_of, nodes_of, parameters, partial_shape, parts, tensor_info, value_of},
};

/// The change to one signature.
pub(super) struct Change<'a> {
    pub key: &'a str,
    pub old: &'a pb::SignatureDef,
    pub new: &'a pb::SignatureDef,
    pub keys: &'a Keys,
    /// By the old key.
    pub bound: &'a BTreeMap<String, Constant>,
}

/// The effect of the new input shapes on other tensors.
struct Reshaping {
    shapes: Shapes,
    is_reached: Vec<bool>,
    is_loosened: Vec<bool>,
}

impl Editor<'_> {
    /// Call this once the signatures have the new names of their tensors.
    pub(super) fn update_signatures(&mut self, keys: &Keys) -> Result<(), String> {
        let signatures: Vec<_> = self.meta.signatures().map(|(key, it)| (key.to_owned(), it.clone())).collect();
        let reshaping = (!signatures.is_empty() && !self.replacements.is_empty()).then(|| self.reshaping());
        for (key, old) in &signatures {
            let (mut new, mut bound) = (old.clone(), BTreeMap::new());
            if let Some(reshaping) = &reshaping {
                bound = self.update_inputs(key, &mut new);
                new.inputs.values_mut().for_each(|info| self.update_input_shape(info, reshaping));
                new.outputs.values_mut().for_each(|info| update_shape(&self.program.graph, info, reshaping));
            }
            new.defaults.retain(|key, _| new.inputs.contains_key(key));
            let clash = |name| format!("cannot rename: the signature {key:?} would have the key {name:?} twice");
            let renamed: Vec<_> = new.inputs.keys().filter_map(|key| keys.get(key)).collect();
            new.inputs = rekeyed(new.inputs, keys).map_err(clash)?;
            if self.surgery.container == Container::SavedModel {
                renamed.into_iter().try_for_each(|input| check_loads(key, &new, input))?;
            }
            new.outputs = rekeyed(new.outputs, keys).map_err(clash)?;
            new.defaults = rekeyed(new.defaults, keys).map_err(clash)?;
            if new != *old && self.has_objects() {
                self.update_object(&Change { key, old, new: &new, keys, bound: &bound }).map_err(|problem| {
                    format!("cannot change the signature {key:?} for `tf.saved_model.load`: {problem}; add --freeze")
                })?;
            }
            self.meta.def.signature_def.insert(key.clone(), new);
        }
        Ok(())
    }

    fn reshaping(&self) -> Reshaping {
        let graph = &self.program.graph;

        let is_reached = node_mask(graph, graph.fan_out(self.replacements.iter().map(|it| it.new)));
        Reshaping {
            shapes: Shapes::infer(graph, self.program),
            is_reached,
            is_loosened: node_mask(graph, self.loosened()),
        }
    }

    /// Drops the inputs that are bound or no longer needed, and adds the new placeholders. Returns the bound values.
    fn update_inputs(&mut self, key: &str, signature: &mut pb::SignatureDef) -> BTreeMap<String, Constant> {
        let graph = &self.program.graph;

        let is_needed = graph.fan_in(nodes_of(graph, &signature.outputs));
        let met: Vec<_> = self.replacements.iter().filter(|it| is_needed[it.new.index()]).collect();
        let was_needed = graph.fan_in(met.iter().map(|it| it.old.node));

        let (mut bound, mut fed, mut cut_off) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (name, info) in &signature.inputs {
            let nodes = nodes_of(graph, &BTreeMap::from([(name.clone(), info.clone())]));
            let constant = self.replacements.iter().find(|it| nodes == [it.new]).and_then(|it| it.constant.clone());
            if let Some(constant) = constant {
                bound.insert(name.clone(), constant);
            } else if nodes.iter().all(|id| !is_needed[id.index()]) && nodes.iter().any(|id| was_needed[id.index()]) {
                cut_off.push(name.clone());
            }
            fed.extend(nodes);
        }
        signature.inputs.retain(|name, _| !bound.contains_key(name) && !cut_off.contains(name));
        if !cut_off.is_empty() {
            self.notes.push(format!("the signature {key:?} no longer needs its inputs {cut_off:?}"));
        }
        for cut in met.iter().filter(|it| it.constant.is_none() && it.new != it.old.node && !fed.contains(&it.new)) {
            let mut name = graph[cut.new].name().to_owned();
            if self.surgery.container == Container::SavedModel {
                let taken: Vec<_> = parts(&signature.inputs).into_iter().map(|part| part.key).collect();
                name = parameters::free_key(&name, taken.iter().chain(signature.inputs.keys()));
            }
            while signature.inputs.contains_key(&name) {
                name.push_str("_1");
            }
            self.notes.push(format!("the signature {key:?} has the new input {name:?}"));
            signature.inputs.insert(name, tensor_info(graph, cut.new.into()));
        }
        bound
    }

    fn update_input_shape(&self, info: &mut pb::TensorInfo, reshaping: &Reshaping) {
        let graph = &self.program.graph;
        let Some(Encoding::Name(tensor)) = &info.encoding else { return };
        match value_of(graph, tensor).filter(|value| self.replacements.iter().any(|it| it.new == value.node)) {
            Some(declared) => info.tensor_shape = tensor_info(graph, declared).tensor_shape,
            None => update_shape(graph, info, reshaping),
        }
    }
}

fn update_shape(graph: &Graph, info: &mut pb::TensorInfo, reshaping: &Reshaping) {
    let is_loosened = |tensor: &str| node_of(graph, tensor).is_some_and(|id| reshaping.is_loosened[id.index()]);
    let stated = partial_shape(&info.tensor_shape);
    let shape = match &mut info.encoding {
        Some(Encoding::Name(tensor)) => {
            let Some(value) = value_of(graph, tensor).filter(|it| reshaping.is_reached[it.node.index()]) else {
                return;
            };
            Some(reshaping.shapes.of(value).static_shape()).filter(|it| is_loosened(tensor) || it.is_within(&stated))
        }
        Some(Encoding::CooSparse(sparse)) if is_loosened(&sparse.dense_shape_tensor_name) => {
            Some(PartialShape(stated.0.map(|sizes| vec![-1; sizes.len()])))
        }
        // The decoder has bounded the depth.
        Some(Encoding::CompositeTensor(composite)) => {
            return composite.components.iter_mut().for_each(|component| update_shape(graph, component, reshaping));
        }
        _ => None,
    };
    info.tensor_shape = shape.as_ref().map(Into::into).or(info.tensor_shape.take());
}

/// Fails if `tf.saved_model.load` would reject the key `input`.
fn check_loads(key: &str, signature: &pb::SignatureDef, input: &str) -> Result<(), String> {
    let (own, others): (BTreeMap<_, _>, _) = signature.inputs.clone().into_iter().partition(|(key, _)| key == input);
    let others: Vec<_> = parts(&others).into_iter().map(|part| part.key).collect();
    let Some(problem) = parts(&own).iter().find_map(|part| parameters::problem(&part.key, others.iter())) else {
        return Ok(());
    };
    Err(format!(
        "cannot rename: `tf.saved_model.load` could not use the signature {key:?}, since {problem}; choose another \
         name, such as {:?}",
        parameters::free_key(input, others.iter().chain(signature.inputs.keys()))
    ))
}

/// The error is a duplicate key.
fn rekeyed<T>(entries: BTreeMap<String, T>, keys: &Keys) -> Result<BTreeMap<String, T>, String> {
    let mut renamed = BTreeMap::new();
    for (key, entry) in entries {
        let key = keys.get(&key).cloned().unwrap_or(key);
        if renamed.insert(key.clone(), entry).is_some() {
            return Err(key);
        }
    }
    Ok(renamed)
}
