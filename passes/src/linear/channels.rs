//! Tracks the channel axes of a linear op through reshapes and transposes.

use std::ops::Range;

use crate::prelude::*;

/// Adjacent axes that together index the channels. Empty if they are unknown.
pub(super) type Axes = Range<usize>;

pub(super) const UNKNOWN: Axes = 0..0;

/// Ops that only move the elements of their first input, or drop some.
pub(super) const VIEWS: &[Op] = &[Op::Reshape, Op::Squeeze, Op::ExpandDims, Op::Transpose, Op::BatchToSpaceND];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    /// From a node's input to its output.
    Forward,
    Backward,
}

/// The same channels on the other side of one of [`VIEWS`].
pub(super) fn across(graph: &Editor, view: NodeId, axes: Axes, direction: Direction) -> Axes {
    let find = || {
        let (input, output) = (graph.fact(graph[view].inputs()[0]).dims()?, graph.fact(view.into()).dims()?);
        match graph[view].op() {
            Op::Transpose => {
                let order = perm::of_transpose(graph, view).ok()?;
                let moved = |axis| match direction {
                    Direction::Forward => order.iter().position(|&source| source == axis),
                    Direction::Backward => order.get(axis).copied(),
                };
                let start = moved(axes.start)?;
                let there = start..start + axes.len();
                axes.clone().map(moved).eq(there.clone().map(Some)).then_some(there)
            }
            Op::BatchToSpaceND => {
                let blocked = graph.ints(graph[view].inputs()[1]).ok()?.len();
                (axes.start > blocked).then(|| axes.clone())
            }
            _ if direction == Direction::Forward => reshaped(input, &axes, output),
            _ => reshaped(output, &axes, input),
        }
    };
    if axes.is_empty() { UNKNOWN } else { find().unwrap_or(UNKNOWN) }
}

/// A reshape keeps the channels if their number and their stride stay the same.
fn reshaped(from: &[Dim], axes: &Axes, to: &[Dim]) -> Option<Axes> {
    let (channels, within) = (count(from.get(axes.clone())?)?, &from[axes.end..]);
    let is_long = |dim: &&Dim| dim.known() != Some(1);
    let is_as_many = |dims: &[Dim]| {
        dims.iter().filter(is_long).eq(within.iter().filter(is_long))
            || count(dims).is_some_and(|count_there| Some(count_there) == count(within))
    };
    let end = (0..=to.len()).find(|&end| is_as_many(&to[end..]))?;
    let start = (0..end).rev().find(|&start| count(&to[start..end]) == Some(channels))?;
    Some(start..end)
}

/// The sizes, if all are known.
pub(super) fn sizes(dims: &[Dim]) -> Option<Vec<usize>> {
    dims.iter().map(|dim| usize::try_from(dim.known()?).ok()).collect()
}

pub(super) fn count(dims: &[Dim]) -> Option<usize> {
    sizes(dims)?.into_iter().try_fold(1, usize::checked_mul)
}
