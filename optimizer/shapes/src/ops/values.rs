//! Arithmetic on the partly known elements of small integer and boolean tensors.

use grapline_ir::{DType, Op};
use smallvec::smallvec;

use super::context::{Context, Shape};
use crate::{Dim, algebra::Bounds};

/// The range of the node's dtype `T`, if its values are tracked.
fn width(c: &Context) -> Option<Bounds> {
    Bounds::of_dtype(c.node.dtype("T")?)
}

pub(super) fn unary(c: &mut Context) -> Option<Shape> {
    let op = c.node.op();
    if matches!(op, Op::ZerosLike | Op::OnesLike) {
        let count = width(c).and_then(|_| c.input(0).small_count())?;
        return Some(smallvec![Dim::of((op == Op::OnesLike).into()); count]);
    }
    let elements = c.elements(0)?.iter();
    match op {
        Op::Neg => elements.map(|&value| combine(c, Op::Sub, Dim::ZERO, value)).collect(),
        Op::LogicalNot => Some(elements.map(|&value| truth(is_equal(c, value, Dim::ZERO))).collect()),
        _ => match (c.node.dtype("SrcT")?, c.node.dtype("DstT")?) {
            (_, DType::Bool) => Some(elements.map(|&v| truth(is_equal(c, v, Dim::ZERO).map(|is| !is))).collect()),
            (DType::I64, DType::I32) => Some(elements.map(|&value| wrapped(c, value, Bounds::INT32)).collect()),
            (_, DType::I32 | DType::I64) => Some(elements.copied().collect()),
            _ => None,
        },
    }
}

fn wrapped(c: &mut Context, value: Dim, width: Bounds) -> Dim {
    let exact = c.unwrap(value, width);
    c.wrap(exact, width)
}

/// Zips the elements of the first `N` inputs, if those with more than one element all have the same shape.
fn aligned<const N: usize>(c: &mut Context) -> Option<Vec<[Dim; N]>> {
    c.inputs.iter().any(|input| input.elements().is_some()).then_some(())?;
    let mut many = c.inputs.iter().filter(|input| input.small_count() != Some(1));
    let shaped = many.next();
    many.all(|input| input.dims() == shaped.and_then(|shaped| shaped.dims())).then_some(())?;
    let count = shaped.map_or(Some(1), |shaped| shaped.small_count())?;
    let operands: Vec<Shape> = (0..N).map(|index| c.values(index)).collect::<Option<_>>()?;
    Some((0..count).map(|i| std::array::from_fn(|n| operands[n][i % operands[n].len()])).collect())
}

pub(super) fn binary(c: &mut Context) -> Option<Shape> {
    aligned(c)?.into_iter().map(|[a, b]| combine(c, c.node.op(), a, b)).collect()
}

pub(super) fn selected(c: &mut Context) -> Option<Shape> {
    c.elements(1).or(c.elements(2))?;
    let pick = |[condition, a, b]: [Dim; 3]| condition.known().map_or(a.join(b), |is| if is == 0 { b } else { a });
    Some(aligned(c)?.into_iter().map(pick).collect())
}

/// One element of a binary op in the node's dtype. It may be a hole.
pub(super) fn combine(c: &mut Context, op: Op, a: Dim, b: Dim) -> Option<Dim> {
    use Op::*;
    if a == Dim::HOLE {
        return Some(a);
    }
    let are_nonnegative = c.is_nonnegative(a) && c.is_nonnegative(b);
    Some(match op {
        Add | AddV2 | Sub | Mul => wrapping_arithmetic(c, op, a, b, width(c)?),
        Maximum => c.max(a, b),
        Minimum => c.min(a, b),
        // Dividing by 0 raises. Only a negative divisor can overflow.
        FloorDiv if c.is_nonnegative(b) => c.floor_div(a, b),
        FloorMod if c.is_nonnegative(b) => c.floor_mod(a, b),
        Div | TruncateDiv if are_nonnegative => c.floor_div(a, b),
        Mod | TruncateMod if are_nonnegative => c.floor_mod(a, b),
        Equal => truth(is_equal(c, a, b)),
        NotEqual => truth(is_equal(c, a, b).map(|is| !is)),
        Less => truth(is_less(c, a, b)),
        Greater => truth(is_less(c, b, a)),
        LessEqual => truth(is_less(c, b, a).map(|is| !is)),
        GreaterEqual => truth(is_less(c, a, b).map(|is| !is)),
        LogicalAnd | LogicalOr => {
            let neutral = Dim::of((op == LogicalAnd).into());
            let (known, other) = if a.known().is_some() { (a, b) } else { (b, a) };
            known.known().map_or(a.join(b), |_| if known == neutral { other } else { known })
        }
        _ => Dim::HOLE,
    })
}

/// A sum, difference or product, which wraps around unless the operands' bounds rule that out.
fn wrapping_arithmetic(c: &mut Context, op: Op, a: Dim, b: Dim, width: Bounds) -> Dim {
    let (of_a, of_b) = (c.bounds(a).intersection(width), c.bounds(b).intersection(width));
    let result = match op {
        Op::Sub => of_a.plus(of_b.negated()),
        Op::Mul => of_a.times(of_b),
        _ => of_a.plus(of_b),
    };
    let may_wrap = !result.is_within(width);
    let [a, b] = [a, b].map(|operand| if may_wrap { c.unwrap(operand, width) } else { operand });
    let exact = match op {
        Op::Sub => c.sub(a, b),
        Op::Mul => c.mul(a, b),
        _ => c.add(a, b),
    };
    if may_wrap { c.wrap(exact, width) } else { exact }
}

fn truth(is_true: Option<bool>) -> Dim {
    is_true.map_or(Dim::HOLE, |is_true| Dim::of(is_true.into()))
}

fn is_less(c: &mut Context, a: Dim, b: Dim) -> Option<bool> {
    if c.is_at_most(b, a) {
        return Some(false);
    }
    let next = c.add(a, Dim::ONE);
    c.is_at_most(next, b).then_some(true)
}

fn is_equal(c: &mut Context, a: Dim, b: Dim) -> Option<bool> {
    if a == b {
        return Some(true);
    }
    (is_less(c, a, b) == Some(true) || is_less(c, b, a) == Some(true)).then_some(false)
}
