//! `ImageProjectiveTransform`, which rotates, shifts and zooms. Coordinates are computed in `f32`, as in TensorFlow.

use grapline_ir::{DType, Tensor};

use crate::{
    Call,
    buffer::{for_rows, typed},
    call::BAD_ATTR,
    elementwise::cast::converted,
    error::{BAD_SHAPES, Result, require_shapes},
};

/// Maps a coordinate outside an axis of this length to the one that is read.
fn fill_mode(call: &Call) -> Result<fn(f32, f32) -> f32> {
    fn inside(at: f32, length: f32) -> f32 {
        at.min(length - 1.0).max(0.0)
    }
    Ok(match call.text("fill_mode")? {
        "CONSTANT" => |at, _| at,
        "NEAREST" => inside,
        "REFLECT" => |at, length| {
            let folded = at % (2.0 * length);
            let mirrored = match folded {
                _ if folded < -length => folded + 2.0 * length,
                _ if at < 0.0 => -folded - 1.0,
                _ if folded >= length => 2.0 * length - folded - 1.0,
                _ => folded,
            };
            inside(mirrored, length)
        },
        "WRAP" => |at, length| match (at / (length - 1.0)).trunc() {
            turns if at < 0.0 => inside(at + length * (1.0 - turns), length),
            turns if at > length - 1.0 => inside(at - length * turns, length),
            _ => at,
        },
        _ => return Err(BAD_ATTR),
    })
}

pub(crate) fn transform(call: &Call) -> Result<Tensor> {
    let (x, matrices, sizes) = (&call.inputs[0], typed::<f32>(&call.inputs[1])?, call.shape(2)?);
    let (&[batch, height, width, channels], &[rows, columns]) = (x.shape(), &sizes[..]) else { return Err(BAD_SHAPES) };
    require_shapes(
        matches!(*call.inputs[1].shape(), [count, 8] if count == 1 || count == batch) && rows * columns > 0,
    )?;
    let is_nearest = match call.text("interpolation")? {
        "NEAREST" => true,
        "BILINEAR" => false,
        _ => return Err(BAD_ATTR),
    };
    let fill = if call.inputs.len() > 3 { call.single_float(3)? } else { 0.0 };
    let fill = typed::<f64>(&converted(call, &call.float_tensor(x.dtype(), &[], vec![fill])?, DType::F64)?)?[0];
    let (shape, mapped) = ([batch, rows, columns, channels], fill_mode(call)?);
    let (mut out, values) = (call.zeroed::<f64>(&shape)?, call.floats(0)?);
    call.charge(out.len(), 32)?;
    for_rows(&mut out, channels, 32, |number, pixel| {
        let (image, row, column) =
            (number / columns / rows, (number / columns % rows) as f32, (number % columns) as f32);
        let m = &matrices[8 * image % matrices.len()..];
        let divisor = m[6] * column + m[7] * row + 1.0;
        let x = mapped((m[0] * column + m[1] * row + m[2]) / divisor, width as f32);
        let y = mapped((m[3] * column + m[4] * row + m[5]) / divisor, height as f32);
        for (channel, value) in pixel.iter_mut().enumerate() {
            let read = |y: f32, x: f32| match x >= 0.0 && y >= 0.0 && (x as usize) < width && (y as usize) < height {
                true => values[((image * height + y as usize) * width + x as usize) * channels + channel],
                false => fill,
            };
            let mix = |at: f32, read: &dyn Fn(f32) -> f32| {
                (at.floor() + 1.0 - at) * read(at.floor()) + (at - at.floor()) * read(at.floor() + 1.0)
            };
            *value = match is_nearest {
                _ if divisor == 0.0 => fill,
                true => read(y.round(), x.round()),
                false => mix(y, &|y| mix(x, &|x| read(y, x) as f32)).into(),
            };
        }
    });
    call.float_tensor(x.dtype(), &shape, out)
}
