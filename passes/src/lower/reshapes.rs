//! Reshapes for lowerings that run an op in a shape that the target supports.

use crate::prelude::*;

/// `None` for a size that is not known.
pub(super) type Size = Option<i64>;
pub(super) const ONE: Size = Some(1);

pub(super) fn sizes(graph: &Editor, value: Value) -> Result<Vec<Size>, Miss> {
    let sizes = Vec::from_iter(graph.dims(value)?.iter().map(|dim| dim.known()));
    ensure(!sizes.contains(&Some(0)), "a tensor is empty")?;
    Ok(sizes)
}

pub(super) fn product(sizes: &[Size]) -> Size {
    sizes.iter().try_fold(1i64, |product, &size| product.checked_mul(size?))
}

pub(super) fn reshaped(patch: &mut Patch, source: Operand, dtype: DType, sizes: &[Size]) -> Result<Operand, Miss> {
    ensure(sizes.iter().filter(|size| size.is_none()).count() <= 1, "more than one size is unknown")?;
    let shape = constants::int_vector(&Vec::from_iter(sizes.iter().map(|size| size.unwrap_or(-1))))?;
    let shape = patch.constant("shape", shape);
    Ok(patch.add("view", ops::reshape(dtype), [source, shape]))
}

/// The NHWC shape of `rows` images of 1x1 pixels. OpenCV recognizes it only if the first size is 1 or -1.
pub(super) fn pixels(rows: Size, channels: Size) -> [Size; 4] {
    [rows.filter(|&rows| rows == 1 || channels.is_none()), ONE, ONE, channels]
}
