//! An embedding table in `int8`, with a scale for each entry. Only the entries that are looked up are widened.

use grapline_ir::{DType, NodeId, Op, Operation, Tensor, Value};
use rustc_hash::FxHashMap;

use crate::builder::{Builder, bare, cast, float};

pub(crate) struct Table {
    axis: usize,
    levels: Tensor,
    scales: Tensor,
}

/// For a table and the axis of its entries, its levels and scales.
pub(crate) type SharedTables = FxHashMap<(NodeId, usize), [Value; 2]>;

impl Table {
    pub fn of(table: &Tensor, axis: usize) -> Self {
        let (values, count) = (table.elements::<f32>().unwrap_or_default(), table.shape()[axis]);
        let entries = || {
            let rows = values.chunks(table.shape()[1]).enumerate();
            rows.flat_map(|(at, row)| row.iter().enumerate().map(move |(column, value)| ([at, column][axis], value)))
        };
        let (mut scales, mut levels) = (vec![0f32; count], Vec::with_capacity(values.len()));
        entries().for_each(|(entry, value)| scales[entry] = scales[entry].max(value.abs()));
        scales.iter_mut().for_each(|scale| *scale = (*scale / 127.0).max(f32::MIN_POSITIVE));
        entries().for_each(|(entry, value)| levels.push((value / scales[entry]).round_ties_even() as i8));
        let scales = Tensor::new(&[count, 1][..2 - axis], scales);
        Self { axis, levels: Tensor::new(table.shape(), levels), scales }
    }

    pub fn rewrite(&self, mut builder: Builder, shared: &mut SharedTables) {
        let node = builder.graph[builder.root].clone();
        let (mut inputs, table) = (node.inputs().to_vec(), node.inputs()[0].node);
        let [levels, scales] = *shared.entry((table, self.axis)).or_insert_with(|| {
            [
                builder.constant_for(table, "levels", self.levels.clone()),
                builder.constant("scales", self.scales.clone()),
            ]
        });
        inputs[0] = levels;
        let entries = builder.add("int8", bare(&node).with("Tparams", DType::I8), &inputs);
        let widened = builder.add("widened", cast(DType::I8, DType::F32), &[entries]);
        let index_type = node.dtype("Tindices").unwrap_or(DType::I32);
        let gather = Operation::new(Op::Gather).with("Tparams", DType::F32).with("Tindices", index_type);
        let scales = builder.add("entry_scales", gather, &[scales, inputs[1]]);
        builder.finish(float(Op::Mul), &[widened, scales]);
    }
}
