//! Updates a meta graph's `stripped_op_list` to hold the `OpDef` of each op in use, and no other.

use std::collections::BTreeMap;

use grapline_ir::{Operation, Program};
use grapline_proto::{pb, wire};
use prost::Message;
use rustc_hash::FxHashMap;

use super::encode::{Change, rewritten};
use crate::analysis::operations;

const OP: u32 = 1;

/// An entry stays as its producer wrote it, unless a node now has an attr that the producer did not know.
pub(super) fn updated(list: &[u8], program: &Program) -> Vec<u8> {
    let mut listed = FxHashMap::default();
    let mut out = rewritten(list, |number, entry| match (number == OP).then(|| pb::OpDef::decode(entry)) {
        Some(Ok(definition)) => {
            listed.insert(definition.name.clone(), (definition, entry.to_vec()));
            Change::Drop
        }
        _ => Change::Keep,
    });
    let mut entries = BTreeMap::new();
    for operation in operations(program) {
        let own = listed.get(operation.op_name());
        match (own, operation.op().definition()) {
            (Some((definition, entry)), stock) if stock.is_none() || describes(definition, operation) => {
                entries.entry(operation.op_name()).or_insert(&entry[..]);
            }
            (_, stock) => entries.extend(stock.map(|stock| (operation.op_name(), stock))),
        }
    }
    entries.into_values().for_each(|entry| wire::put_delimited(&mut out, OP, entry));
    out
}

fn describes(definition: &pb::OpDef, operation: &Operation) -> bool {
    let is_stock = |name: &str| operation.signature().is_some_and(|stock| stock.attrs().any(|(it, _)| it == name));
    let mut names = operation.attrs().iter().map(|attr| attr.name());
    names.all(|name| definition.attr.iter().any(|attr| attr.name == name) || !is_stock(name))
}
