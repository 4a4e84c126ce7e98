//! `MatMul` and `Einsum`.

use grapline_eval::geometry::{Einsum, Label};
use grapline_ir::Op;
use smallvec::SmallVec;

use super::{
    ShapeFunction,
    context::{Context, Shape, unify, unify_all},
    elementwise::broadcast,
};
use crate::Dim;

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    use Op::*;
    Some(match op {
        MatMul | SparseMatMul | _FusedMatMul => mat_mul,
        QuantizedMatMul => |c| c.emit_then_scalars(mat_mul),
        _ if op.is_batch_matmul() => batch_mat_mul,
        SparseTensorDenseMatMul => |c| {
            let (a, b) = (c.values_counted(2, 2)?, c.ranked(3, 2)?);
            c.emit(&outer_sizes(&a, &b, [c.node.flag("adjoint_a")?, c.node.flag("adjoint_b")?]))
        },
        Op::Einsum => einsum,
        _ => return None,
    })
}

/// The rows of `a` and the columns of `b`, after the `transposes`.
fn outer_sizes(a: &[Dim], b: &[Dim], transposes: [bool; 2]) -> [Dim; 2] {
    [a[usize::from(transposes[0])], b[usize::from(!transposes[1])]]
}

fn mat_mul(c: &mut Context) -> Option<()> {
    let (a, b) = (c.ranked(0, 2)?, c.ranked(1, 2)?);
    c.emit(&outer_sizes(&a, &b, c.node.transposes()?))
}

fn batch_mat_mul(c: &mut Context) -> Option<()> {
    let ((a_batch, a), (b_batch, b)) = (c.dims(0)?.split_last_chunk::<2>()?, c.dims(1)?.split_last_chunk::<2>()?);
    let broadcasts = c.node.op() != Op::BatchMatMul;
    let batch = if broadcasts { broadcast(c, a_batch, b_batch)? } else { unify_all(a_batch, b_batch)? };
    c.emit_parts(&[&batch, &outer_sizes(a, b, c.node.transposes()?)])
}

fn einsum(c: &mut Context) -> Option<()> {
    let equation = Einsum::parse(c.node.text("equation")?)?;
    let ranks = (0..c.inputs.len()).map(|index| c.input(index).rank().or(equation.input_rank(index)));
    let Some(ranks) = ranks.collect::<Option<Vec<_>>>() else { return c.emit_holes(equation.output_rank()?) };
    let axes = equation.axes(&ranks)?;
    let mut sizes = SmallVec::<[(Label, Dim); 8]>::new();
    for (index, labels) in axes.inputs.iter().enumerate() {
        for (&label, size) in labels.iter().zip(c.ranked(index, labels.len())?) {
            match sizes.iter_mut().find(|(seen, _)| *seen == label) {
                Some((Label::Letter(_), seen)) => *seen = unify(*seen, size)?,
                Some((Label::Broadcast(_), seen)) => *seen = c.broadcast(*seen, size)?,
                None => sizes.push((label, size)),
            }
        }
    }
    let size = |label| sizes.iter().find(|(seen, _)| seen == label).map(|&(_, size)| size);
    c.emit(&axes.output.iter().map(size).collect::<Option<Shape>>()?)
}
