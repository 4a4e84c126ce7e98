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

#[test]
fn a_row_that_no_run_looks_up_is_compared_too() {
    let table = Vec::from_iter((0..5000).map(|row| format!("{row}.5"))).join(",");
    let graph = format!("ids = Placeholder i32[2]; at = FloorMod(ids, 5000); y = GatherV2([{table}], at, 0)");
    differs(&graph, [",3333.5", ",1.25"], "row 3333");
}

#[test]
fn a_sequence_is_longer_than_where_one_model_cuts_it() {
    let graph = "x = Placeholder f32[?]; y = StridedSlice(x, [0], [64], [1])";
    differs(graph, ["[64]", "[32]"], "the output");
}

#[test]
fn the_boundaries_of_buckets_are_tried() {
    differs("x = Placeholder f32[?]; y = Bucketize(x) {boundaries=[1.0,60000.0]}", ["60000", "50000"], "the output");
}

#[test]
fn strings_suit_their_parser() {
    for rest in [
        "y = DecodeCSV(x, [0.0], [0.0], [0.0])",
        "r = DecodeRaw(x) {out_type=f32}; y = Reshape(r, [-1,5,7])",
        "d = DecodeBase64(x); y = DecodePng(d)",
    ] {
        let graph = format!("x = Placeholder string[]; {rest}");
        super::passes(&graph, &graph);
    }
}
