//! Edits to a `FunctionDef`'s signature and attrs. They are made on the encoded bytes, so that unknown fields are kept.

use std::sync::Arc;

use grapline_proto::{
    pb,
    wire::{self, Field},
};
use prost::{Message, encoding::uint32};

use super::field::{function, signature};
use crate::{
    Attr, AttrValue, Body, DType, Function, NodeId, OUTPUT_SHAPES, Op, Operation, PartialShape, Signature, Value,
};

const INPUT_SHAPES: &str = "_input_shapes";
const MAP_KEY: u32 = 1;

impl Function {
    /// Whether arguments and results can be renumbered: no unknown field or list attr may refer to them by index.
    pub fn can_change_signature(&self) -> bool {
        let is_known = |attr: &Arc<Attr>| attr.name() == INPUT_SHAPES || !attr.value().may_be_list();
        self.body().is_some()
            && self.attrs.iter().all(is_known)
            && wire::fields(&self.origin).flatten().all(|field| field.number <= function::LAST_KNOWN)
    }

    /// The static shape that `tf.saved_model.load` gives each argument.
    pub fn argument_shapes(&self) -> Vec<PartialShape> {
        // Most arguments are resources, which have a name but no shape, and decoding their attrs would be slow.
        let has_shape = |field: &Field| field.raw.windows(OUTPUT_SHAPES.len()).any(|it| it == OUTPUT_SHAPES.as_bytes());
        let with_shapes = self.without_body(|field, out| {
            if field.number == function::ARG_ATTR && has_shape(&field) {
                copy(field, out);
            }
        });
        let definition = pb::FunctionDef::decode(&with_shapes[..]).unwrap_or_default();
        let shape_among = |value: &AttrValue, index: usize| match value {
            AttrValue::Shapes(shapes) => shapes.get(index).cloned(),
            AttrValue::Shape(shape) => Some(shape.clone()),
            _ => None,
        };
        let shape = |index: usize| {
            let own = definition.arg_attr.get(&(index as u32)).and_then(|arg| arg.attr.get(OUTPUT_SHAPES));
            own.and_then(|own| shape_among(&own.clone().into(), 0))
                .or_else(|| shape_among(self.attr(INPUT_SHAPES)?, index))
        };
        (0..self.signature.definition().input_arg.len()).map(|index| shape(index).unwrap_or_default()).collect()
    }

    /// Removes the arguments and results whose entry is false, with their nodes. Those arguments must be unused.
    pub fn retain_args_and_results(&mut self, arguments: &[bool], results: &[bool]) {
        let Ok(Body { graph, args, results: result_nodes, .. }) = &mut self.body else { return };
        for (nodes, keeps) in [(result_nodes, results), (args, arguments)] {
            nodes.iter().zip(keeps).filter(|(_, keeps)| !**keeps).for_each(|(&id, _)| graph.remove(id));
            nodes.retain(|&id| !graph[id].is_removed());
            for (index, &id) in (0i64..).zip(&*nodes) {
                graph.edit_attrs(id, |operation| operation.set_attr(Attr::new("index", index.into())));
            }
        }
        let (mut keeps_argument, mut keeps_result) = (arguments.iter(), results.iter());
        self.edit_signature(&[], |field| match field.number {
            signature::INPUT => keeps_argument.next() == Some(&true),
            signature::OUTPUT => keeps_result.next() == Some(&true),
            _ => true,
        });
        self.edit_fields(|field, out| match field.number {
            function::ARG_ATTR | function::RESOURCE_ARG_ID => put_renumbered(out, field, arguments),
            _ => out.extend_from_slice(field.raw),
        });
        let shapes = self.attr(INPUT_SHAPES).and_then(|shapes| shapes.filter_shapes(arguments));
        self.set_attr(INPUT_SHAPES, shapes);
    }

    /// Appends an argument, and returns its node. `None` without a body.
    pub fn push_argument(&mut self, name: &str, dtype: DType, shape: PartialShape) -> Option<NodeId> {
        let id = self.push_end(Op::_Arg, name, dtype, &[])?;
        if let Some(AttrValue::Shapes(shapes)) = self.attr(INPUT_SHAPES) {
            self.set_attr(INPUT_SHAPES, Some([&shapes[..], &[shape]].concat().into()));
        }
        Some(id)
    }

    /// Appends a result.
    pub fn push_result(&mut self, name: &str, dtype: DType, value: Value) {
        self.push_end(Op::_Retval, name, dtype, &[value]);
    }

    fn push_end(&mut self, op: Op, name: &str, dtype: DType, inputs: &[Value]) -> Option<NodeId> {
        let (definition, Body { graph, args, results, .. }) = (self.signature.definition(), self.body.as_mut().ok()?);
        let (nodes, number) = if op == Op::_Arg { (args, signature::INPUT) } else { (results, signature::OUTPUT) };
        let is_free = |name: &String| definition.output_arg.iter().all(|it| !it.name.starts_with(name));
        let name = (nodes.len()..).map(|number| format!("{name}_{number}")).find(is_free)?;
        let id = graph.add(&name, Operation::new(op).with("T", dtype).with("index", nodes.len() as i64), inputs);
        graph.preserve(id);
        nodes.push(id);
        let arg =
            pb::op_def::ArgDef { name: graph[id].name().to_owned(), r#type: dtype.number(), ..Default::default() };
        let mut field = Vec::new();
        wire::put_delimited(&mut field, number, &arg.encode_to_vec());
        self.edit_signature(&field, |_| true);
        Some(id)
    }

    /// Sets the control outputs: the nodes that must run before a call finishes. The previous ones stay preserved.
    pub fn set_control_results(&mut self, nodes: &[NodeId]) {
        let Ok(body) = &mut self.body else { return };
        nodes.iter().for_each(|&id| body.graph.preserve(id));
        body.control_results = nodes.iter().map(|&id| (body.graph[id].name().to_owned(), id)).collect();
        let mut names = Vec::new();
        for (name, _) in &body.control_results {
            wire::put_delimited(&mut names, signature::CONTROL_OUTPUT, name.as_bytes());
        }
        self.edit_signature(&names, |field| field.number != signature::CONTROL_OUTPUT);
    }

    /// Sets or removes an attr of a function that has a body.
    pub fn set_attr(&mut self, name: &str, value: Option<AttrValue>) {
        if self.body.is_err() {
            return;
        }
        self.attrs.retain(|attr| attr.name() != name);
        self.attrs.extend(value.map(|value| Attr::new(name, value)));
        let mut entries = grapline_proto::Rope::default();
        self.attrs.iter().for_each(|attr| attr.put_entry(&mut entries, function::ATTR));
        self.edit_fields(|field, out| out.extend(field.raw.iter().filter(|_| field.number != function::ATTR)));
        self.origin = [&self.origin[..], &entries.into_bytes()[..]].concat().into();
    }

    /// The signature and attrs without their names, encoded, for comparing functions.
    pub fn outline(&self) -> Option<Vec<u8>> {
        let mut definition = pb::FunctionDef::decode(&self.without_body(copy)[..]).ok()?;
        let signature = definition.signature.as_mut()?;
        signature.name.clear();
        signature.control_output.clear();
        signature.input_arg.iter_mut().chain(&mut signature.output_arg).for_each(|arg| arg.name.clear());
        definition.arg_attr.retain(|_, arg| {
            arg.attr.remove("_user_specified_name");
            !arg.attr.is_empty()
        });
        Some(definition.encode_to_vec())
    }

    pub(crate) fn rename(&mut self, name: &str) {
        let mut field = Vec::new();
        wire::put_delimited(&mut field, signature::NAME, name.as_bytes());
        self.edit_signature(&field, |field| field.number != signature::NAME);
    }

    fn edit_signature(&mut self, added: &[u8], mut keeps: impl FnMut(&Field) -> bool) {
        let parts = wire::fields(&self.origin).flatten().filter(|field| field.number == function::SIGNATURE);
        let fields = parts.flat_map(|part| wire::fields(part.bytes().unwrap_or_default()).flatten());
        let kept = fields.filter(|field| keeps(field)).flat_map(|field| field.raw);
        let encoded: Vec<u8> = kept.chain(added).copied().collect();
        let definition = pb::OpDef::decode(&encoded[..]).expect("these fields were decoded before");
        self.signature = Arc::new(Signature::new(definition));
        let mut encoded = Some(encoded);
        self.edit_fields(|field, out| match field.number {
            function::SIGNATURE => encoded.take().iter().for_each(|it| wire::put_delimited(out, field.number, it)),
            _ => copy(field, out),
        });
    }

    /// After this, the body is encoded from its graph, not copied from `origin`.
    fn edit_fields(&mut self, put: impl FnMut(Field, &mut Vec<u8>)) {
        (self.origin, self.origin_revision) = (self.without_body(put).into(), None);
    }

    pub(super) fn without_body(&self, mut put: impl FnMut(Field, &mut Vec<u8>)) -> Vec<u8> {
        let mut out = Vec::new();
        let fields = wire::fields(&self.origin).flatten();
        fields.filter(|field| !function::BODY.contains(&field.number)).for_each(|field| put(field, &mut out));
        out
    }
}

pub(super) fn copy(field: Field, out: &mut Vec<u8>) {
    out.extend_from_slice(field.raw);
}

/// Writes an entry of a map keyed by argument index with the argument's new index, unless the argument is removed.
fn put_renumbered(out: &mut Vec<u8>, entry: Field, is_kept: &[bool]) {
    let fields = wire::fields(entry.bytes().unwrap_or_default()).flatten();
    let (keys, rest): (Vec<_>, Vec<_>) = fields.partition(|field| field.number == MAP_KEY);
    let old = keys.last().and_then(|key| key.varint().ok()).unwrap_or(0) as usize;
    if is_kept.get(old) == Some(&true) {
        let mut renumbered = Vec::new();
        uint32::encode(MAP_KEY, &(is_kept[..old].iter().filter(|&&kept| kept).count() as u32), &mut renumbered);
        rest.into_iter().for_each(|field| copy(field, &mut renumbered));
        wire::put_delimited(out, entry.number, &renumbered);
    }
}
