//! Sparse tensors as lists of entries, and the ops that only rearrange those.

use grapline_ir::{Dims, Tensor};

use crate::{
    Call,
    array::join::joined,
    call::{axis, index, size},
    error::{BAD_SHAPES, Result, require, require_shapes},
    index::gather::take,
    text::by_part,
};

pub(crate) type Index = Vec<i64>;

pub(crate) struct Sparse {
    pub indices: Vec<Index>,
    pub values: Tensor,
    pub shape: Dims,
}

/// The row-major position of the leading coordinates in `shape`, whose count must not overflow.
pub(crate) fn flat_index(coordinates: &[i64], shape: &[usize]) -> Result<usize> {
    coordinates.iter().zip(shape).try_fold(0, |position, (&value, &size)| Ok(position * size + index(value, size)?))
}

impl Sparse {
    /// From three adjacent inputs.
    pub fn read(call: &Call, first: usize) -> Result<Self> {
        Self::read_from(call, [first, first + 1, first + 2])
    }

    fn read_from(call: &Call, [indices, values, shape]: [usize; 3]) -> Result<Self> {
        let (values, shape) = (call.inputs[values].clone(), call.shape(shape)?);
        require_shapes(values.rank() == 1 && !shape.is_empty())?;
        let indices = call.ints_shaped(indices, &[values.count(), shape.len()])?;
        // This also pays for sorting.
        call.reserve(values.count(), 2 * (size_of::<Index>() + shape.len() * size_of::<i64>()))?;
        call.charge(values.count(), 32)?;
        Ok(Self { indices: indices.chunks(shape.len()).map(<[_]>::to_vec).collect(), values, shape })
    }

    /// Only some of TensorFlow's kernels check this.
    pub fn in_bounds(self) -> Result<Self> {
        let mut coordinates = self.indices.iter().flat_map(|entry| entry.iter().zip(&self.shape));
        coordinates.try_for_each(|(&value, &size)| index(value, size).map(drop)).map(|()| self)
    }

    pub fn into_outputs(self) -> [Tensor; 3] {
        let indices = Tensor::new(&[self.indices.len(), self.shape.len()], self.indices.concat());
        [indices, self.values, Tensor::vector(self.shape.iter().map(|&size| size as i64).collect())]
    }

    pub fn sorted(mut self, call: &Call) -> Result<Self> {
        let mut order: Vec<_> = (0..self.indices.len()).collect();
        order.sort_by_key(|&at| &self.indices[at]);
        self.values = take(call, &self.values, 0, &order)?;
        self.indices.sort();
        Ok(self)
    }

    /// The entries in a box, with indices relative to it.
    fn cropped(&self, call: &Call, start: &[usize], sizes: &[usize]) -> Result<Self> {
        call.charge(self.indices.len(), start.len())?;
        let shape: Dims = (0..start.len()).map(|at| self.shape[at].saturating_sub(start[at]).min(sizes[at])).collect();
        let moved = |(number, index): (usize, &Index)| {
            let along = |at: usize| {
                let offset = size(index[at]).ok()?.checked_sub(start[at])?;
                (offset < sizes[at]).then_some(offset as i64)
            };
            Some((number, (0..start.len()).map(along).collect::<Option<Index>>()?))
        };
        let (kept, indices): (Vec<_>, _) = self.indices.iter().enumerate().filter_map(moved).unzip();
        Ok(Self { indices, values: take(call, &self.values, 0, &kept)?, shape })
    }
}

pub(crate) fn reorder(call: &Call) -> Result<Vec<Tensor>> {
    Ok(Sparse::read(call, 0)?.sorted(call)?.into_outputs()[..2].to_vec())
}

pub(crate) fn concat(call: &Call) -> Result<Vec<Tensor>> {
    let count = call.inputs.len() / 3;
    let (mut shape, mut indices) = (call.shape(2 * count)?, Vec::new());
    let axis = axis(call.int("concat_dim")?, shape.len())?;
    shape[axis] = 0;
    for at in 0..count {
        let mut part = Sparse::read_from(call, [at, count + at, 2 * count + at])?;
        let length = std::mem::replace(part.shape.get_mut(axis).ok_or(BAD_SHAPES)?, shape[axis]);
        require_shapes(part.shape == shape)?;
        part.indices.iter_mut().for_each(|index| index[axis] = index[axis].wrapping_add(shape[axis] as i64));
        indices.extend(part.indices);
        shape[axis] = size((shape[axis] as i64).wrapping_add(length as i64))?;
    }
    let values = joined(call, &call.inputs[count..2 * count], 0)?;
    Ok(Sparse { indices, values, shape }.sorted(call)?.into_outputs().into())
}

pub(crate) fn slice(call: &Call) -> Result<Vec<Tensor>> {
    let (x, start, sizes) = (Sparse::read(call, 0)?, call.shape(3)?, call.shape(4)?);
    require_shapes(start.len() == x.shape.len() && sizes.len() == x.shape.len())?;
    Ok(x.cropped(call, &start, &sizes)?.into_outputs().into())
}

/// The first parts are longer by one if the axis does not divide evenly.
pub(crate) fn split(call: &Call) -> Result<Vec<Tensor>> {
    let (x, count) = (Sparse::read(call, 1)?.in_bounds()?, size(call.int("num_split")?)?);
    let axis = axis(call.scalar(0)?, x.shape.len())?;
    require(count <= x.shape[axis], "num_split is larger than the axis")?;
    call.reserve(count, size_of::<[Tensor; 3]>())?;
    let bound = |part: usize| x.shape[axis] / count * part + part.min(x.shape[axis] % count);
    let part = |part: usize| {
        let (mut start, mut sizes) = (vec![0; x.shape.len()], x.shape.clone());
        (start[axis], sizes[axis]) = (bound(part), bound(part + 1) - bound(part));
        Ok(x.cropped(call, &start, &sizes)?.into_outputs())
    };
    Ok(by_part(&(0..count).map(part).collect::<Result<Vec<_>>>()?))
}
