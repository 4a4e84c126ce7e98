use grapline_eval::geometry::{SliceEntry, SliceRange, StridedSlice};
use grapline_target::Cause;

use super::{at_misreadings, typed};
use crate::{
    lower::reshapes::{reshaped, sizes},
    prelude::*,
};

pub(crate) const RULE: Rule = Rule {
    name: "plain-slices",
    summary: "Writes an explicit range for each axis of a StridedSlice, and turns a Split, SplitV or Unpack that OpenCV lacks or misreads into such slices.",
    numerics: Numerics::Exact,
    action: Action::Graph(|graph, rule| at_misreadings(graph, rule, is_wanted, propose)),
};

const WHOLE: SliceRange = SliceRange { begin: None, end: None, stride: 1 };

fn is_wanted(op: Op, cause: Cause) -> bool {
    (op == Op::StridedSlice || op.is_split())
        && matches!(cause, Cause::Axes | Cause::Refused | Cause::LaterOutput | Cause::Storage)
}

fn propose(graph: &Editor, root: NodeId, _: Cause) -> Result<Patch, Miss> {
    if graph[root].op().is_split() { pieces(graph, root) } else { with_explicit_ranges(graph, root) }
}

fn with_explicit_ranges(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [source, begins, ends, strides] = graph.operands(root)?;
    let (begins, ends, strides) = (graph.ints(begins)?, graph.ints(ends)?, graph.ints(strides)?);
    let slice = StridedSlice::expand(&graph[root], graph.dims(source)?.len(), &begins, &ends, &strides);
    let entries = slice.or_miss("its masks do not fit its input")?.entries;
    let range = |entry: &SliceEntry| match *entry {
        SliceEntry::NewAxis => None,
        SliceEntry::Index(at) => {
            Some(SliceRange { begin: Some(at), end: at.checked_add(1).filter(|_| at != -1), ..WHOLE })
        }
        SliceEntry::Range(range) => Some(range),
    };
    let ranges = Vec::from_iter(entries.iter().filter_map(range));
    ensure(ranges.iter().all(|range| range.stride > 0), "it has a negative stride")?;
    let is_reshaped = entries.iter().any(|entry| !matches!(entry, SliceEntry::Range(_)));
    let is_masked = ["begin_mask", "ellipsis_mask"].iter().any(|mask| graph[root].int(mask) != Some(0));
    ensure(is_reshaped || is_masked || strides.len() < ranges.len(), "it already has an explicit range for each axis")?;

    let mut patch = Patch::new();
    let mut result = sliced(&mut patch, source, &ranges)?;
    if is_reshaped {
        result = reshaped(&mut patch, result, DType::F32, &sizes(graph, root.into())?)?;
    }
    Ok(patch.with_output(result))
}

fn pieces(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let (source, axis) = ops::split_input(graph, root)?;
    let (axis, mut ranges) = (shapes::axis_of(graph, source, axis)?, vec![WHOLE; graph.dims(source)?.len()]);
    let (mut patch, mut outputs, mut begin) = (Patch::new(), Vec::new(), 0);
    for port in 0..graph[root].output_count().unwrap_or(0) {
        let wanted = sizes(graph, root.output(port))?;
        let is_unpacked = wanted.len() < ranges.len();
        let length = if is_unpacked { 1 } else { wanted[axis].or_miss("the size of an output is unknown")? };
        ranges[axis] = SliceRange { begin: Some(begin), end: Some(length.saturating_add(begin)), ..WHOLE };
        let piece = sliced(&mut patch, source, &ranges)?;
        outputs.push(Some(if is_unpacked { reshaped(&mut patch, piece, DType::F32, &wanted)? } else { piece }));
        begin += length;
    }
    Ok(patch.with_outputs(outputs))
}

fn sliced(patch: &mut Patch, source: Value, ranges: &[SliceRange]) -> Result<Operand, Miss> {
    let mut vector = |role, part: fn(&SliceRange) -> i64| {
        constants::int_vector(&Vec::from_iter(ranges.iter().map(part))).map(|it| patch.constant(role, it))
    };
    let (begins, ends) = (vector("begin", |it| it.begin.unwrap_or(0))?, vector("end", |it| it.end.unwrap_or(0))?);
    let strides = vector("strides", |it| it.stride)?;
    let end_mask = ranges.iter().rev().fold(0, |mask, range| mask << 1 | i64::from(range.end.is_none()));
    let operation = typed(Op::StridedSlice).with("Index", DType::I32).with("end_mask", end_mask);
    Ok(patch.add("slice", operation, [source.into(), begins, ends, strides]))
}
