//! Updates the function that `tf.saved_model.load` runs for a signature, after that signature has changed.
//!
//! Its arguments and results are sorted by key. So the signature gets a wrapper function, which has them in the new
//! order, holds the bound values, and calls the old function.

use std::collections::BTreeMap;

use grapline_ir::{AttrValue, Body, Constant, DType, FuncRef, Function, Graph, OUTPUT_SHAPES, Op, Operation, Value};
use grapline_proto::pb::{self, saved_object::Kind, structured_value::Kind as Structure, tensor_info::Encoding};

use super::{editor::Editor, signatures::Change};
use crate::{
    freeze::calls_that_need_objects,
    saved::{concrete_functions, partial_shape, signature_child},
};

const UNSUPPORTED: &str = "its function does not take and return dense tensors by key";

/// Maps the wrapper's arguments and results to those of the old function.
struct Wiring<'a> {
    arguments: Vec<usize>,
    constants: Vec<(usize, &'a Constant)>,
    results: Vec<usize>,
}

impl Editor<'_> {
    pub(super) fn update_object(&mut self, change: &Change) -> Result<(), &'static str> {
        // The top graph still calls the old function, whose record says which objects that call captures.
        let needs_record = !calls_that_need_objects(self.program, self.meta).is_empty();
        let Some(objects) = &mut self.meta.def.object_graph_def else { return Ok(()) };
        let Some((map, child)) = signature_child(objects, change.key) else { return Ok(()) };
        let id = objects.nodes[map].children[child].node_id as usize;
        let mut object = objects.nodes.get(id).cloned().ok_or(UNSUPPORTED)?;
        let Some(Kind::BareConcreteFunction(bare)) = &mut object.kind else { return Err(UNSUPPORTED) };
        let old_name = bare.concrete_function_name.clone();
        let mut record = objects.concrete_functions.get(&old_name).cloned().ok_or(UNSUPPORTED)?;
        let position = self.program.function_position(&old_name).ok_or(UNSUPPORTED)?;
        if !change.new.defaults.is_empty() {
            return Err("its inputs have default values");
        }
        let wiring = Wiring::of(change, &bare.argument_keywords, &record, &self.program.functions()[position])?;

        let name = self.program.copy_function(position);
        let copy = self.program.function_position(&name).expect("it was just added");
        self.program.functions_mut()[copy] = wiring.wrapper(&self.program.functions()[copy], &old_name, change)?;
        let no_positions = Structure::TupleValue(Default::default());
        let values = [no_positions, specs(&change.new.inputs)].map(structured).into();
        record.canonicalized_input_signature = Some(structured(Structure::TupleValue(pb::TupleValue { values })));
        record.output_signature = Some(structured(specs(&change.new.outputs)));
        objects.concrete_functions.insert(name.clone(), record);
        *bare = pb::SavedBareConcreteFunction {
            concrete_function_name: name,
            argument_keywords: change.new.inputs.keys().cloned().collect(),
            allowed_positional_arguments: i64::from(change.new.inputs.len() == 1),
            function_spec: None,
        };

        let references = objects.nodes.iter().flat_map(|node| &node.children).filter(|it| it.node_id as usize == id);
        if references.count() > 1 {
            objects.nodes[map].children[child].node_id = objects.nodes.len() as i32;
            objects.nodes.push(object);
        } else {
            objects.nodes[id] = object;
        }
        if !needs_record && !objects.nodes.iter().any(|object| names_function(object, &old_name)) {
            objects.concrete_functions.remove(&old_name);
        }
        self.meta.has_edited_objects = true;
        Ok(())
    }
}

fn names_function(object: &pb::SavedObject, name: &str) -> bool {
    match &object.kind {
        Some(Kind::CapturedTensor(tensor)) => tensor.concrete_function == name,
        kind => kind.iter().flat_map(concrete_functions).any(|function| function == name),
    }
}

fn structured(kind: Structure) -> pb::StructuredValue {
    pb::StructuredValue { kind: Some(kind) }
}

fn specs(infos: &BTreeMap<String, pb::TensorInfo>) -> Structure {
    let spec = |(key, info): (&String, &pb::TensorInfo)| {
        let spec = pb::TensorSpecProto { name: key.clone(), shape: info.tensor_shape.clone(), dtype: info.dtype };
        (key.clone(), structured(Structure::TensorSpecValue(spec)))
    };
    Structure::DictValue(pb::DictValue { fields: infos.iter().map(spec).collect() })
}

impl<'a> Wiring<'a> {
    fn of(
        change: &Change<'a>,
        keywords: &[String],
        record: &pb::SavedConcreteFunction,
        function: &Function,
    ) -> Result<Self, &'static str> {
        let (old, definition) = (change.old, function.signature().definition());
        let Some(Structure::DictValue(outputs)) = record.output_signature.as_ref().and_then(|it| it.kind.as_ref())
        else {
            return Err(UNSUPPORTED);
        };
        let is_supported =
            old.inputs.values().chain(old.outputs.values()).all(|it| matches!(it.encoding, Some(Encoding::Name(_))))
                && keywords.len() == old.inputs.len()
                && keywords.len() + record.bound_inputs.len() == definition.input_arg.len()
                && outputs.fields.keys().eq(old.outputs.keys())
                && old.outputs.len() == definition.output_arg.len()
                && function.body().is_some()
                && !function.is_generic();
        if !is_supported {
            return Err(UNSUPPORTED);
        }
        let becomes = |old: &String, new: &String| change.keys.get(old).unwrap_or(old) == new;
        let argument = |new| keywords.iter().position(|old| !change.bound.contains_key(old) && becomes(old, new));
        let inputs = change.new.inputs.keys().map(argument).collect::<Option<Vec<_>>>().ok_or(UNSUPPORTED)?;
        let results = change.new.outputs.keys().map(|new| old.outputs.keys().position(|old| becomes(old, new)));
        Ok(Self {
            arguments: inputs.into_iter().chain(keywords.len()..definition.input_arg.len()).collect(),
            constants: keywords.iter().enumerate().filter_map(|(at, key)| Some((at, change.bound.get(key)?))).collect(),
            results: results.collect::<Option<_>>().ok_or(UNSUPPORTED)?,
        })
    }

    /// `copy` is a copy of the function `callee`, with the wrapper's name.
    fn wrapper(&self, copy: &Function, callee: &str, change: &Change) -> Result<Function, &'static str> {
        let body = self.body(copy, callee).ok_or(UNSUPPORTED)?;
        let control_outputs = body.control_results.iter().map(|(name, _)| name.clone()).collect();
        Ok(copy.variant(body, |definition| {
            let signature = definition.signature.get_or_insert_default();
            signature.input_arg = self.arguments.iter().map(|&old| signature.input_arg[old].clone()).collect();
            signature.output_arg = self.results.iter().map(|&old| signature.output_arg[old].clone()).collect();
            signature.control_output = control_outputs;
            definition.attr.clear();
            definition.arg_attr = self.renumbered(&definition.arg_attr);
            definition.resource_arg_unique_id = self.renumbered(&definition.resource_arg_unique_id);
            for (index, (key, info)) in (0..).zip(&change.new.inputs) {
                let shape = partial_shape(&info.tensor_shape);
                let attrs =
                    [(OUTPUT_SHAPES, AttrValue::from(vec![shape])), ("_user_specified_name", key.as_str().into())];
                let attr = attrs.iter().map(|(name, value)| (name.to_string(), value.to_proto())).collect();
                definition.arg_attr.insert(index, pb::function_def::ArgAttrs { attr });
            }
        }))
    }

    fn renumbered<T: Clone>(&self, by_argument: &BTreeMap<u32, T>) -> BTreeMap<u32, T> {
        let arguments = (0..).zip(&self.arguments);
        arguments.filter_map(|(new, &old)| Some((new, by_argument.get(&(old as u32))?.clone()))).collect()
    }

    fn body(&self, copy: &Function, callee: &str) -> Option<Body> {
        let definition = copy.signature().definition();
        let dtypes = |args: &[pb::op_def::ArgDef]| args.iter().map(|it| DType::from_number(it.r#type)).collect();
        let (takes, gives): (Option<Vec<_>>, Option<Vec<_>>) =
            (dtypes(&definition.input_arg), dtypes(&definition.output_arg));
        let (takes, gives) = (takes?, gives?);
        let boundary = |op, index: usize, dtype: DType| Operation::new(op).with("T", dtype).with("index", index as i64);

        let mut graph = Graph::new(copy.body()?.graph.producer_version());
        let (mut args, mut inputs) = (Vec::new(), vec![None::<Value>; takes.len()]);
        for (index, &old) in self.arguments.iter().enumerate() {
            args.push(graph.add_named(&definition.input_arg[old].name, boundary(Op::_Arg, index, takes[old]))?);
            inputs[old] = Some(args[index].into());
        }
        for &(old, constant) in &self.constants {
            inputs[old] = Some(graph.add("bound", Operation::of_constant(constant.clone()), &[]).into());
        }
        let op = if definition.is_stateful { Op::StatefulPartitionedCall } else { Op::PartitionedCall };
        let call = Operation::new(op).with("f", FuncRef { name: callee.to_owned(), attrs: Vec::new() });
        let inputs: Vec<_> = inputs.into_iter().collect::<Option<_>>()?;
        let call = graph.add(op.name(), call.with("Tin", takes).with("Tout", gives.clone()), &inputs);

        let mut results = Vec::new();
        for (index, &old) in self.results.iter().enumerate() {
            let result = graph.add("Identity", Operation::new(Op::Identity).with("T", gives[old]), &[call.output(old)]);
            let name = format!("{}_RetVal", definition.output_arg[old].name);
            results.push(graph.add(&name, boundary(Op::_Retval, index, gives[old]), &[result.into()]));
        }
        let control_results = Vec::from_iter(definition.is_stateful.then(|| (graph[call].name().to_owned(), call)));
        args.iter().chain(&results).chain(control_results.iter().map(|(_, id)| id)).for_each(|&id| graph.preserve(id));
        Some(Body { graph, args, results, control_results })
    }
}
