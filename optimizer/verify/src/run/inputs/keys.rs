//! The keys of two models' lookup tables, which random inputs would be unlikely to hit.
//!
//! They are exported from the loaded tables, so they may come from an asset, a constant or a checkpoint.

use std::collections::BTreeSet;

use bytes::Bytes;
use grapline_ir::{DType, NodeId, Op, Operation, Tensor, Value};

use crate::run::{engine::Engine, prepared::Prepared, startup::Step};

/// Keys of either type, in order.
#[derive(Default)]
pub(super) struct Pool {
    pub words: Vec<Bytes>,
    pub numbers: Vec<i64>,
}

#[derive(Default)]
pub(crate) struct Keys {
    pub(super) all: Pool,
    /// The keys that one model lacks, or has a different value for.
    pub(super) differing: Pool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Word(Bytes),
    Number(i64),
}

/// A key, and the bytes of its value.
type Row = (Key, Vec<Bytes>);

impl Keys {
    pub fn of(sides: &[Prepared; 2], engine: &Engine) -> Self {
        let [ours, theirs] = sides.each_ref().map(|side| rows(side, engine));
        Self { all: Pool::of(ours.iter()), differing: Pool::of(ours.symmetric_difference(&theirs)) }
    }

    /// The pools to draw element `turn` from. Every third element gets none, so that the default value is compared too.
    pub(super) fn pools(&self, turn: usize) -> impl Iterator<Item = &Pool> {
        [&self.differing, &self.all].into_iter().skip(turn % 3)
    }
}

impl Pool {
    fn of<'a>(rows: impl Iterator<Item = &'a Row>) -> Self {
        let mut pool = Self::default();
        for (key, _) in rows {
            match key {
                Key::Number(number) => pool.numbers.push(*number),
                Key::Word(word) => {
                    // A model may convert a number to a string before it looks it up.
                    pool.numbers.extend(str::from_utf8(word).ok().and_then(|it| it.parse::<i64>().ok()));
                    pool.words.push(word.clone());
                }
            }
        }
        pool
    }
}

/// The entries of all the tables that a call needs. A table that cannot be exported is skipped.
fn rows(side: &Prepared, engine: &Engine) -> BTreeSet<Row> {
    let graph = side.entry.graph();
    let is_needed = graph.fan_in(side.entry.roots());
    let tables = graph.nodes().filter(|(id, node)| is_needed[id.index()] && node.op_name().contains("HashTable"));
    let exports = Vec::from_iter(tables.filter_map(|(id, node)| {
        let is_handle = node.output_type(0) == Some(DType::Resource);
        let export = Operation::new(if is_handle { Op::LookupTableExportV2 } else { Op::LookupTableExport });
        Some((id, export.with("Tkeys", node.dtype("key_dtype")?).with("Tvalues", node.dtype("value_dtype")?)))
    }));
    if exports.is_empty() {
        return BTreeSet::new();
    }
    let mut program = side.program.clone();
    let add = |(table, export): (NodeId, _)| {
        let id = program.graph.add("keys", export, &[table.into()]);
        // A dense table's inputs are its empty and deleted keys, which cannot be looked up.
        [&[id.output(0), id.output(1)], graph[table].inputs()].concat()
    };
    let fetches = Vec::from_iter(exports.into_iter().map(add));
    let Ok(mut session) = engine.open(&program, &side.startup) else { return BTreeSet::new() };
    let read = |fetches: &Vec<Value>| {
        let tensors = session.run(&Step::default(), fetches, &[]).ok()?.outputs;
        let marks = Vec::from_iter(tensors[2..].iter().filter_map(keys_in).flatten());
        Some(split(&tensors[0], &tensors[1])?.into_iter().filter(move |(key, _)| !marks.contains(key)))
    };
    fetches.iter().filter_map(read).flatten().collect()
}

fn keys_in(tensor: &Tensor) -> Option<Vec<Key>> {
    Some(match tensor.strings() {
        Some(words) => words.iter().cloned().map(Key::Word).collect(),
        None => tensor.to_ints()?.into_iter().map(Key::Number).collect(),
    })
}

fn split(keys: &Tensor, values: &Tensor) -> Option<Vec<Row>> {
    let keys = keys_in(keys)?;
    let width = |whole: usize| whole.checked_div(keys.len()).filter(|&width| width > 0);
    let values = match (values.strings(), values.bytes()) {
        (Some(words), _) => Vec::from_iter(words.chunks(width(words.len())?).map(<[Bytes]>::to_vec)),
        (_, bytes) => {
            bytes.and_then(|it| Some(it.chunks(width(it.len())?).map(|row| vec![it.slice_ref(row)])))?.collect()
        }
    };
    Some(keys.into_iter().zip(values).collect())
}
