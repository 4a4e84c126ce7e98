//! Diagonals and bands of matrices.

use grapline_ir::{Op, Tensor};

use crate::{
    Call, EvalError,
    buffer::{Buffer, RawBytes},
    call::{dims, product, size},
    error::{BAD_SHAPES, Result, require, require_shapes},
    view::{Axis, View},
};

/// A view of `length` diagonal elements, starting at flat index `first`, in each matrix of a batch.
fn diagonal([batch, rows, columns]: [usize; 3], first: usize, length: usize) -> View {
    let across = Axis { size: batch, stride: (rows * columns) as isize };
    let down = Axis { size: length, stride: columns as isize + 1 };
    View { axes: [across, down].into_iter().collect(), offset: first as isize }
}

pub(crate) fn diag(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    require_shapes(x.rank() > 0)?;
    let mut out = call.zeros(x.dtype(), &dims(&[x.shape(), x.shape()]))?;
    out.write(&diagonal([1, x.count(), x.count()], 0, x.count()), x);
    out.finish()
}

pub(crate) fn diag_part(call: &Call) -> Result<Tensor> {
    let x = &call.inputs[0];
    let (shape, again) = x.shape().split_at(x.rank() / 2);
    require_shapes(shape == again)?;
    call.pick(x, &diagonal([1, product(shape), product(shape)], 0, product(shape)), shape)
}

/// The batch axes, and the numbers of rows and columns.
fn matrices(x: &Tensor) -> Result<(&[usize], usize, usize)> {
    let (batch, &[rows, columns]) = x.shape().split_last_chunk().ok_or(BAD_SHAPES)?;
    Ok((batch, rows, columns))
}

/// The diagonals `low..=high`, where 0 is the main one. Packed, they are rows of one length, the highest first.
struct Band {
    low: i64,
    high: i64,
    /// Whether a short diagonal above, or below, the main one is padded at its start.
    is_right_aligned: [bool; 2],
}

impl Band {
    /// The first version of each op has no input `k`, and only the third has `align`.
    fn of(call: &Call, k: usize) -> Result<Self> {
        let ends = if call.inputs.len() > k { call.scalar_or_vector(k)? } else { vec![0] };
        require_shapes(matches!(ends.len(), 1 | 2))?;
        let (low, high) = (ends[0], ends[ends.len() - 1]);
        require(low <= high, "k[0] is greater than k[1]")?;
        let is_v3 = matches!(call.op(), Op::MatrixDiagV3 | Op::MatrixDiagPartV3 | Op::MatrixSetDiagV3);
        let align = if is_v3 { call.text("align")? } else { "LEFT_LEFT" };
        require(matches!(align, "LEFT_LEFT" | "LEFT_RIGHT" | "RIGHT_LEFT" | "RIGHT_RIGHT"), "align is invalid")?;
        Ok(Self { low, high, is_right_aligned: [align.starts_with("RIGHT"), align.ends_with("RIGHT")] })
    }

    fn count(&self) -> usize {
        (self.high - self.low) as usize + 1
    }

    /// How many leading rows and columns the longest diagonal skips.
    fn unreached(&self) -> (usize, usize) {
        ((-self.high).max(0) as usize, self.low.max(0) as usize)
    }

    /// The last axes of the packed diagonals.
    fn packed_shape(&self, rows: usize, columns: usize) -> Result<Vec<usize>> {
        let exists = |k: i64| k == 0 || (-(rows as i64) < k && k < columns as i64);
        require(exists(self.low) && exists(self.high), "a diagonal is outside the matrix")?;
        let longest = (rows - self.unreached().0).min(columns - self.unreached().1);
        Ok(if self.count() == 1 { vec![longest] } else { vec![self.count(), longest] })
    }

    /// Copies the band from matrices of this shape to its packed form if `packs`, or else back.
    fn copy(&self, call: &Call, shape: [usize; 3], source: &Tensor, mut out: Buffer, packs: bool) -> Result<Tensor> {
        if source.count() == 0 || out.bytes.is_empty() {
            return out.finish();
        }
        let [batch, rows, columns] = shape;
        let longest = (rows - self.unreached().0).min(columns - self.unreached().1);
        for (position, k) in (self.low..=self.high).rev().enumerate() {
            let (row, column) = ((-k).max(0) as usize, k.max(0) as usize);
            let length = (rows - row).min(columns - column);
            let start = if self.is_right_aligned[usize::from(k < 0)] { longest - length } else { 0 };
            let packed = View::of(&[batch, self.count(), longest]).narrowed(1, position, 1).narrowed(2, start, length);
            let spread = diagonal(shape, row * columns + column, length);
            let (from, to) = if packs { (spread, packed) } else { (packed, spread) };
            out.write(&to, &call.viewed(source, &from)?);
        }
        out.finish()
    }
}

/// A buffer filled with the padding value: the last input, in the op versions that have one.
fn padding(call: &Call, shape: &[usize]) -> Result<Buffer> {
    let [_, .., value] = call.inputs else { return call.zeros(call.inputs[0].dtype(), shape) };
    require_shapes(value.rank() == 0)?;
    call.filled(value, shape)
}

pub(crate) fn matrix_diag_part(call: &Call) -> Result<Tensor> {
    let (x, band) = (&call.inputs[0], Band::of(call, 1)?);
    let (batch, rows, columns) = matrices(x)?;
    let out = padding(call, &dims(&[batch, &band.packed_shape(rows, columns)?]))?;
    band.copy(call, [product(batch), rows, columns], x, out, true)
}

pub(crate) fn matrix_set_diag(call: &Call) -> Result<Tensor> {
    let (x, packed, band) = (&call.inputs[0], &call.inputs[1], Band::of(call, 2)?);
    let (batch, rows, columns) = matrices(x)?;
    require_shapes(packed.shape() == &dims(&[batch, &band.packed_shape(rows, columns)?])[..])?;
    band.copy(call, [product(batch), rows, columns], packed, call.copy(x)?, false)
}

pub(crate) fn matrix_diag(call: &Call) -> Result<Tensor> {
    let (packed, band) = (&call.inputs[0], Band::of(call, 1)?);
    let batch_rank = packed.rank().checked_sub(band.count().min(2)).ok_or(BAD_SHAPES)?;
    let (batch, longest) = (&packed.shape()[..batch_rank], packed.shape()[packed.rank() - 1]);
    let min = (longest + band.unreached().0, longest + band.unreached().1);
    let given = if call.inputs.len() > 1 { (call.scalar(2)?, call.scalar(3)?) } else { (-1, -1) };
    let (rows, columns) = match given {
        (-1, -1) => (min.0.max(min.1), min.0.max(min.1)),
        (-1, columns) => (min.0, size(columns)?),
        (rows, -1) => (size(rows)?, min.1),
        (rows, columns) => (size(rows)?, size(columns)?),
    };
    if band.packed_shape(rows, columns).is_err() {
        return Err(EvalError::Unsupported("a diagonal outside the matrix"));
    }
    require_shapes(packed.shape()[batch_rank..] == band.packed_shape(rows, columns)?)?;
    let out = padding(call, &dims(&[batch, &[rows, columns]]))?;
    band.copy(call, [product(batch), rows, columns], packed, out, false)
}

pub(crate) fn matrix_band_part(call: &Call) -> Result<Tensor> {
    let (x, below, above) = (&call.inputs[0], call.scalar(1)?, call.scalar(2)?);
    let (_, rows, columns) = matrices(x)?;
    require(below <= rows as i64 && above <= columns as i64, "the band is wider than the matrix")?;
    let (below, above) = (size(below).unwrap_or(rows), size(above).unwrap_or(columns));
    let (mut out, width) = (call.copy(x)?, x.width());
    for (number, row) in out.bytes.chunks_mut(columns.max(1) * width).enumerate() {
        row[..(number % rows).saturating_sub(below).min(columns) * width].fill(0);
        row[(number % rows + above + 1).min(columns) * width..].fill(0);
    }
    out.finish()
}
