//! The components of ragged and sparse inputs fit each other.

use super::differs;

#[test]
fn row_splits_are_sorted_and_end_at_the_values() {
    let graph = "v = Placeholder f32[?]; s = Placeholder i64[?]; w = Mul(v, 2.0)
        y = RaggedTensorToTensor(i64:-1, w, 0.0, s) {row_partition_types=[\"ROW_SPLITS\"]}";
    differs(graph, ["2.0", "3.0"], "in run 1");
}

#[test]
fn so_are_those_that_are_only_subtracted() {
    let graph = "v = Placeholder f32[?]; s = Placeholder i32[?]
        ends = StridedSlice(s, [1], [0], [1]) {end_mask=1}; starts = StridedSlice(s, [0], [-1], [1]) {begin_mask=1}
        lengths = Sub(ends, starts); least = Min(lengths, [0]); sorted = GreaterEqual(least, 0)
        check = Assert(sorted, least); y = Mul(v, 2.0) ^check";
    differs(graph, ["2.0", "3.0"], "in run 1");
}

#[test]
fn sparse_indices_are_in_order_and_within_the_shape() {
    let inputs = "i = Placeholder i64[?,2]; v = Placeholder f32[?]; d = Placeholder i64[2]; w = Mul(v, 2.0)";
    differs(&format!("{inputs}; y = SparseToDense(i, d, w, 0.0)"), ["2.0", "3.0"], "in run 1");
    differs(&format!("{inputs}; y = SparseTensorDenseMatMul(i, w, d, f32[37,3]:~)"), ["2.0", "3.0"], "in run 1");
}
