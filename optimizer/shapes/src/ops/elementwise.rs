//! Ops whose output has the shape of an input, or of several broadcast together.

use grapline_ir::Op;

use super::{
    ShapeFunction,
    context::{Context, Shape, unify, unify_all},
    values,
};
use crate::{Dim, Fact};

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    use Op::*;
    Some(match op {
        _ if op.is_identity() || op.is_enter() || matches!(op, RefIdentity | Print | LoopCond) => {
            |c| c.emit_fact(c.input(0).clone())
        }
        IdentityN => |c| c.inputs.iter().try_for_each(|&input| c.emit_fact(input.clone())),
        _ if op.is_switch() => |c| (0..c.output_count()?).try_for_each(|_| c.emit_fact(c.input(0).clone())),
        Cast | Neg | LogicalNot | ZerosLike | OnesLike => |c| {
            let elements = values::unary(c);
            c.emit_valued(c.input(0).shape_only(), elements)
        },
        Add | AddV2 | Sub | Mul | Div | TruncateDiv | FloorDiv | Mod | TruncateMod | FloorMod | Maximum | Minimum
        | Less | LessEqual | Greater | GreaterEqual | LogicalAnd | LogicalOr => binary,
        Equal | NotEqual => equality,

        QuantizedAdd | QuantizedMul => |c| {
            let fact = broadcast_inputs(c, 2).unwrap_or_default();
            c.emit_fact(fact).and_then(|()| c.emit_rest(&[]))
        },
        SelectV2 => |c| {
            let (fact, elements) = (broadcast_inputs(c, 3)?, values::selected(c));
            c.emit_valued(fact, elements)
        },
        Select => |c| {
            let (dims, elements) = (common_shape(&c.inputs[1..])?, values::selected(c));
            c.emit_valued(Fact::of_dims(&dims), elements)
        },
        AddN | AccumulateNV2 | ApproximateEqual | Cross | EluGrad | LeakyReluGrad | ReluGrad | Relu6Grad | SeluGrad
        | SoftplusGrad | SoftsignGrad => |c| c.emit(&common_shape(c.inputs)?),
        _ if op.is_broadcasting() => |c| broadcast_inputs(c, 2).and_then(|fact| c.emit_fact(fact)),
        _ if op.is_bias_add() => bias_add,
        StringJoin => |c| {
            let shaped: Vec<_> = c.inputs.iter().copied().filter(|input| input.rank() != Some(0)).collect();
            c.emit(&if shaped.is_empty() { Default::default() } else { common_shape(&shaped)? })
        },
        _ if op.is_batch_norm() || op == _FusedBatchNormEx => batch_norm,
        SoftmaxCrossEntropyWithLogits => |c| {
            let both = broadcast_inputs(c, 2).unwrap_or_default();
            let dims = both.dims().and_then(|dims| dims.try_into().ok()).unwrap_or([Dim::HOLE; 2]);
            c.emit(&dims[..1]).and_then(|()| c.emit(&dims))
        },
        _ if keeps_shape(op) || updates_reference(op) => |c| c.emit_like(0),
        _ => return None,
    })
}

#[rustfmt::skip]
fn keeps_shape(op: Op) -> bool {
    use Op::*;
    op.is_unary_elementwise() || matches!(
        op,
        _UnaryOpsComposition | Softmax | LogSoftmax | RegexFullMatch | RegexReplace
        | InvGrad | ReciprocalGrad | RsqrtGrad | SigmoidGrad | SqrtGrad | TanhGrad
        | CheckNumerics | CheckNumericsV2 | ClipByValue | Cumsum | Cumprod | CumulativeLogsumexp
        | Reverse | ReverseSequence | Roll | RandomShuffle | MatrixBandPart | MatrixSetDiag | MatrixSetDiagV2
        | MatrixSetDiagV3 | FFT | IFFT | FFT2D | IFFT2D | FFT3D | IFFT3D
        | TensorScatterAdd | TensorScatterSub | TensorScatterMax | TensorScatterMin | TensorScatterUpdate
        | TensorStridedSliceUpdate | InplaceAdd | InplaceSub | InplaceUpdate
        | AdjustContrastv2 | AdjustHue | AdjustSaturation
        | Dequantize | FakeQuantWithMinMaxVars | FakeQuantWithMinMaxVarsPerChannel
        | QuantizeAndDequantizeV2 | QuantizeAndDequantizeV3 | QuantizeAndDequantizeV4
        | UniformQuantize | UniformDequantize
    )
}

/// The output is the reference in the first input, so it has a shape only if the variable's shape is trusted.
#[rustfmt::skip]
fn updates_reference(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Assign | AssignAdd | AssignSub | ScatterAdd | ScatterSub | ScatterMul | ScatterDiv | ScatterMax | ScatterMin
        | ScatterUpdate | ScatterNdAdd | ScatterNdSub | ScatterNdUpdate
        | ApplyGradientDescent | ApplyMomentum | ApplyAdagrad | ApplyAdam | ApplyRMSProp
    )
}

/// The merged shape of inputs that the kernel checks to have equal shapes.
pub(super) fn common_shape(inputs: &[&Fact]) -> Option<Shape> {
    let mut ranked = inputs.iter().filter_map(|input| input.dims());
    let first = ranked.next()?.into();
    ranked.try_fold(first, |common: Shape, dims| unify_all(&common, dims))
}

pub(super) fn broadcast(c: &mut Context, a: &[Dim], b: &[Dim]) -> Option<Shape> {
    let (longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut dims = Shape::from(longer);
    for (size, &other) in dims.iter_mut().rev().zip(shorter.iter().rev()) {
        *size = c.broadcast(*size, other)?;
    }
    Some(dims)
}

fn broadcast_inputs(c: &mut Context, count: usize) -> Option<Fact> {
    let mut dims = Shape::from(c.dims(0)?);
    for index in 1..count {
        dims = broadcast(c, &dims, c.dims(index)?)?;
    }
    // Sharing an input's list saves an allocation.
    let alike = c.inputs.iter().find(|input| input.dims() == Some(&dims));
    Some(alike.map_or_else(|| Fact::of_dims(&dims), |input| input.shape_only()))
}

fn binary(c: &mut Context) -> Option<()> {
    let (fact, elements) = (broadcast_inputs(c, 2)?, values::binary(c));
    c.emit_valued(fact, elements)
}

fn equality(c: &mut Context) -> Option<()> {
    // With `incompatible_shape_error` off, shapes that do not broadcast give a scalar.
    if c.node.accepts_incompatible_shapes() {
        let mut pairs = c.dims(0)?.iter().rev().zip(c.dims(1)?.iter().rev());
        if pairs.clone().any(|(&a, &b)| c.broadcast(a, b).is_none()) {
            return c.emit(&[]);
        }
        pairs.all(|(&a, &b)| a == b || a == Dim::ONE || b == Dim::ONE).then_some(())?;
    }
    binary(c)
}

fn bias_add(c: &mut Context) -> Option<()> {
    let dims = c.dims(0).filter(|dims| dims.len() >= 2)?;
    let is_channels_first = c.node.op() == Op::BiasAdd && c.channels_first()?;
    let axis = if is_channels_first { 1 } else { dims.len() - 1 };
    match c.dims(1) {
        Some(&[size]) if size.known().is_some() && dims[axis].known().is_none() => {
            c.emit_parts(&[&dims[..axis], &[size], &dims[axis + 1..]])
        }
        _ => c.emit_like(0),
    }
}

fn batch_norm(c: &mut Context) -> Option<()> {
    let mut channels = unify(c.ranked(1, 1)?[0], c.ranked(2, 1)?[0])?;
    match c.dims(0).filter(|dims| dims.len() >= 4) {
        Some(dims) => {
            let axis = if c.channels_first()? { 1 } else { dims.len() - 1 };
            channels = unify(dims[axis], channels)?;
            c.emit_parts(&[&dims[..axis], &[channels], &dims[axis + 1..]])
        }
        // The kernel accepts a rank of 4 or 5 with any `data_format`.
        None => c.emit_fact(Fact::unknown()),
    };
    (0..4).try_for_each(|_| c.emit(&[channels]))
}
