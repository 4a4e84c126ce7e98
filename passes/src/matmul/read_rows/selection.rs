//! The few indices that a slice or a gather takes along one axis.

use grapline_eval::geometry::{SliceEntry, SliceRange};

use crate::prelude::*;

pub(super) struct Selection {
    /// Axes are counted from the last, as broadcasting aligns them.
    pub axes_after: usize,
    pub drops_axis: bool,
    indices: Indices,
}

enum Indices {
    Range(SliceRange),
    /// A scalar or a vector.
    Gathered(Value),
}

impl Selection {
    pub fn of(graph: &Editor, root: NodeId) -> Result<Self, Miss> {
        let dims = graph.dims(graph[root].inputs()[0])?;
        let (axis, indices, drops_axis) = match graph[root].op() {
            Op::GatherV2 => gathered(graph, root)?,
            Op::Slice => only_cut(plain_entries(graph, root, dims)?)?,
            _ => only_cut(ops::slice_of(graph, root)?.entries)?,
        };
        let size = dims[axis].known();
        let count = match indices {
            Indices::Gathered(indices) => graph.dims(indices)?.first().map_or(Some(1), |count| count.known()),
            Indices::Range(range) => match (size, range.begin.unwrap_or(0), range.end) {
                (Some(size), ..) => Some(range.resolve(size as usize).count as i64),
                (None, begin @ ..0, end @ (None | Some(..0))) | (None, begin @ 0.., end @ Some(0..)) => {
                    end.unwrap_or(0).checked_sub(begin)
                }
                _ => None,
            },
        };
        // Of an unknown size, a gather may repeat more rows than there are.
        let is_few = |count: i64| match size {
            Some(size) => count <= size - size / 4 && count < size,
            None => count == 1 || matches!(indices, Indices::Range(_)),
        };
        ensure(count.is_some_and(|count| count > 0 && is_few(count)), "it may read most of the rows")?;
        Ok(Self { axes_after: dims.len() - 1 - axis, drops_axis, indices })
    }

    /// Whether it takes just the first index or the last. That is also right for an operand that is broadcast from 1.
    pub fn is_at_edge(&self) -> bool {
        let is_edge = |range: &SliceRange| matches!((range.begin.unwrap_or(0), range.end), (0, Some(1)) | (-1, None));
        matches!(&self.indices, Indices::Range(range) if is_edge(range))
    }

    /// Takes the indices from this axis of another tensor, which keeps its rank.
    pub fn apply(
        &self,
        graph: &Editor,
        patch: &mut Patch,
        (tensor, dtype): (Operand, DType),
        axis: usize,
    ) -> Result<Operand, Miss> {
        match self.indices {
            Indices::Range(SliceRange { begin, end, stride }) => {
                let (mut operation, mut inputs) = (ops::strided_slice(dtype), vec![tensor]);
                for (role, mask, bound) in [("begin", "begin_mask", begin), ("end", "end_mask", end)] {
                    operation = operation.with(mask, (1i64 << (axis + usize::from(bound.is_none()))) - 1);
                    let bounds = [vec![0; axis], vec![bound.unwrap_or(0)]].concat();
                    inputs.push(patch.constant(role, constants::int_vector(&bounds)?));
                }
                inputs.push(patch.constant("strides", constants::int_vector(&[vec![1; axis], vec![stride]].concat())?));
                Ok(patch.add("selected", operation, inputs))
            }
            Indices::Gathered(indices) => {
                let (index_dtype, mut vector) = (graph.dtype(indices)?, Operand::from(indices));
                if self.drops_axis {
                    let shape = patch.constant("index_shape", constants::int_vector(&[1])?);
                    vector = patch.add("index", ops::reshape(index_dtype), [vector, shape]);
                }
                let axis = patch.constant("axis", Tensor::scalar(axis as i32));
                Ok(patch.add("selected", ops::gather(dtype, index_dtype), [tensor, vector, axis]))
            }
        }
    }
}

/// An axis, the indices along it, and whether it is dropped.
type Cut = (usize, Indices, bool);

fn one_index(index: i64) -> Indices {
    Indices::Range(SliceRange { begin: Some(index), end: index.checked_add(1).filter(|&end| end != 0), stride: 1 })
}

fn only_cut(entries: impl IntoIterator<Item = SliceEntry>) -> Result<Cut, Miss> {
    let mut cuts = entries.into_iter().enumerate().filter(|(_, entry)| !ops::takes_whole_axis(entry));
    match (cuts.next(), cuts.next()) {
        (Some((axis, SliceEntry::Index(index))), None) => Ok((axis, one_index(index), true)),
        (Some((axis, SliceEntry::Range(range))), None) if range.stride > 0 => Ok((axis, Indices::Range(range), false)),
        _ => Err(Miss("it does not slice exactly one axis, forwards")),
    }
}

fn plain_entries(graph: &Editor, slice: NodeId, dims: &[Dim]) -> Result<Vec<SliceEntry>, Miss> {
    let [_, begin, sizes] = graph.operands(slice)?;
    let (begin, sizes) = (graph.ints(begin)?, graph.ints(sizes)?);
    let is_valid = begin.iter().all(|&begin| begin >= 0) && sizes.iter().all(|&size| size >= -1);
    ensure(is_valid && begin.len() == dims.len() && sizes.len() == dims.len(), "its bounds are invalid")?;
    let entry = |axis: usize| {
        let end =
            begin[axis].checked_add(sizes[axis]).filter(|&end| sizes[axis] >= 0 && dims[axis].known() != Some(end));
        SliceEntry::Range(SliceRange { begin: Some(begin[axis]), end, stride: 1 })
    };
    Ok((0..dims.len()).map(entry).collect())
}

fn gathered(graph: &Editor, gather: NodeId) -> Result<Cut, Miss> {
    let [input, indices, axis] = graph.operands(gather)?;
    let (axis, rank) = (shapes::axis_of(graph, input, graph.int(axis)?)?, graph.dims(indices)?.len());
    ensure(rank <= 1 && graph[gather].int("batch_dims") == Some(0), "its indices are not one scalar or vector")?;
    let index = graph.int(indices).ok().filter(|&index| index >= 0);
    Ok((axis, index.map_or(Indices::Gathered(indices), one_index), rank == 0))
}
