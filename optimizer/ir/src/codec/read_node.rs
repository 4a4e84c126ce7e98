//! Reads `NodeDef`s, for the top graph and for functions alike.

use std::{collections::hash_map::Entry, ops::Range, sync::Arc};

use bytes::Bytes;
use grapline_proto::wire::{self, Field, WireError};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{DecodeError, field::node};
use crate::{Attr, CustomOp, CustomOps, Graph, NodeId, Op, Operation, Signature};

/// Attrs up to this size are decoded once and shared: most nodes repeat a few, such as `T: float32`.
const MAX_SHARED_ATTR_SIZE: usize = 96;
/// A whole operation is shared too, if its attrs are at most this size.
const MAX_SHARED_OPERATION_SIZE: usize = 512;

pub(super) struct Reader<'a> {
    pub file: &'a Bytes,
    pub producer_version: i32,
    pub function_signatures: FxHashMap<String, Arc<Signature>>,
    custom_ops: &'a CustomOps,
    ops: FxHashMap<&'a [u8], Operation>,
    attrs: FxHashMap<&'a [u8], Arc<Attr>>,
    /// Keyed by the op name and the bytes of the attr fields.
    operations: FxHashMap<(&'a [u8], &'a [u8]), Operation>,
    devices: FxHashMap<&'a str, Arc<str>>,
}

/// Nodes that have been added to a graph, but whose inputs are still unresolved names.
pub(super) struct Unlinked<'a> {
    nodes: Vec<(NodeId, &'a [u8], usize)>,
    inputs: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a Bytes, custom_ops: &'a CustomOps) -> Self {
        let (function_signatures, ops, attrs, operations, devices) = Default::default();
        Self { file, producer_version: 0, function_signatures, custom_ops, ops, attrs, operations, devices }
    }

    pub fn attr(&mut self, entry: &'a [u8]) -> Result<Arc<Attr>, WireError> {
        let decode = || Attr::decode(self.file.slice_ref(entry)).map(Arc::new);
        if entry.len() > MAX_SHARED_ATTR_SIZE {
            return decode();
        }
        Ok(match self.attrs.entry(entry) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(slot) => slot.insert(decode()?).clone(),
        })
    }

    pub fn add_nodes(&mut self, graph: &mut Graph, encoded: &[&'a [u8]]) -> Result<Unlinked<'a>, DecodeError> {
        graph.reserve(encoded.len());
        let mut unlinked = Unlinked { nodes: Vec::with_capacity(encoded.len()), inputs: Vec::new() };
        for (position, &message) in (1..).zip(encoded) {
            let (mut name, mut op, mut device) = ("", &[][..], "");
            let (mut end, mut attrs) = (0, None::<Range<usize>>);
            each_field(self.file, message, |field| {
                end += field.raw.len();
                match field.number {
                    node::NAME => name = field.text()?,
                    node::OP => op = field.bytes()?,
                    node::INPUT => unlinked.inputs.push(field.text()?),
                    node::DEVICE => device = field.text()?,
                    node::ATTR => attrs.get_or_insert(end - field.raw.len()..end).end = end,
                    _ => {}
                }
                Ok(())
            })?;
            let key = (op, &message[attrs.unwrap_or_default()]);
            let is_shared = key.1.len() <= MAX_SHARED_OPERATION_SIZE;
            let known = is_shared.then(|| self.operations.get(&key).cloned()).flatten();
            let is_new = known.is_none();
            let operation = if is_new { self.operation(message)? } else { known };
            if name.is_empty() {
                return Err(DecodeError::Incomplete { position, lacking: "name" });
            }
            let operation = operation.ok_or(DecodeError::Incomplete { position, lacking: "op" })?;
            if is_new && is_shared {
                self.operations.insert(key, operation.clone());
            }
            let id = graph.add_named(name, operation).ok_or_else(|| DecodeError::DuplicateNode(name.to_owned()))?;
            if !device.is_empty() {
                graph.set_device(id, Some(self.devices.entry(device).or_insert_with(|| device.into()).clone()));
            }
            unlinked.nodes.push((id, message, unlinked.inputs.len()));
        }
        Ok(unlinked)
    }

    fn operation(&mut self, node: &'a [u8]) -> Result<Option<Operation>, DecodeError> {
        let (mut operation, mut attrs) = (None, SmallVec::<[_; 8]>::new());
        each_field(self.file, node, |field| {
            match field.number {
                node::OP => operation = self.bare_operation(&field)?,
                node::ATTR => attrs.push(self.attr(field.bytes()?)?),
                _ => {}
            }
            Ok(())
        })?;
        operation.iter_mut().for_each(|operation| operation.set_attrs(&attrs));
        Ok(operation)
    }

    fn bare_operation(&mut self, field: &Field<'a>) -> Result<Option<Operation>, WireError> {
        if let Some(known) = self.ops.get(field.bytes()?) {
            return Ok(Some(known.clone()));
        }
        let name = field.text()?;
        if name.is_empty() {
            return Ok(None);
        }
        // As in TensorFlow, a function shadows an op of the same name.
        let operation = match (self.function_signatures.get(name), Op::from_name(name)) {
            (None, Some(op)) => Operation::new(op),
            (function, _) => {
                let signature = function.or(self.custom_ops.get(name)).cloned();
                Operation::custom(Arc::new(CustomOp { name: name.to_owned(), signature }))
            }
        };
        self.ops.insert(name.as_bytes(), operation.clone());
        Ok(Some(operation))
    }

    /// Turns each input into an edge, with `link`.
    pub fn link<E>(
        &self,
        graph: &mut Graph,
        unlinked: Unlinked<'a>,
        mut link: impl FnMut(&mut Graph, NodeId, &str) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut start = 0;
        for (id, message, end) in unlinked.nodes {
            unlinked.inputs[start..end].iter().try_for_each(|input| link(graph, id, input))?;
            graph.set_origin(id, self.file.slice_ref(message));
            start = end;
        }
        Ok(())
    }
}

/// Calls `visit` on each field of `message`, which is a slice of `file`. Errors carry the file offset.
#[inline]
pub(super) fn each_field<'a>(
    file: &[u8],
    message: &'a [u8],
    mut visit: impl FnMut(Field<'a>) -> Result<(), WireError>,
) -> Result<(), DecodeError> {
    let mut offset = message.as_ptr().addr().saturating_sub(file.as_ptr().addr());
    for field in wire::fields(message) {
        let size = field.and_then(|field| visit(field).map(|()| field.raw.len()));
        offset += size.map_err(|cause| DecodeError::Damaged { offset, cause })?;
    }
    Ok(())
}

pub(super) fn reject_cycles(graph: &Graph) -> Result<(), DecodeError> {
    match graph.find_cycle() {
        Some(cycle) => Err(DecodeError::Cycle(cycle.into_iter().map(|id| graph[id].name().to_owned()).collect())),
        None => Ok(()),
    }
}

/// The strings in fields 1 and 2, which is how map entries and gradient entries hold theirs.
pub(super) fn string_pair(message: &[u8]) -> Result<(&str, &str), WireError> {
    let mut pair = ("", "");
    for field in wire::fields(message) {
        let field = field?;
        match field.number {
            1 => pair.0 = field.text()?,
            2 => pair.1 = field.text()?,
            _ => {}
        }
    }
    Ok(pair)
}
