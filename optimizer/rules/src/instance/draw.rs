//! Random shapes, axes and attrs, of which a fair share fits the op that gets them.

use fastrand::Rng;
use grapline_ir::{AttrValue, DType, Op, Signature, Tensor};
use grapline_proto::pb::op_def::AttrDef;

const DTYPES: [DType; 13] = {
    use DType::*;
    [F32, F32, F64, F16, BF16, I8, U8, I16, U16, I32, I64, Bool, Complex64]
};

pub(super) fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

pub(super) fn any_dtype(random: &mut Rng) -> DType {
    pick(random, &DTYPES)
}

/// One that the attr allows, which is mostly `usual` if it can be.
pub(super) fn dtype(random: &mut Rng, signature: &Signature, attr: &str, usual: DType) -> Option<DType> {
    let allowed = Vec::from_iter(DTYPES.into_iter().filter(|&dtype| signature.allows(attr, dtype)));
    if allowed.contains(&usual) && random.u8(..3) > 0 { Some(usual) } else { random.choice(allowed) }
}

fn size(random: &mut Rng) -> usize {
    if random.u8(..40) == 0 { 0 } else { pick(random, &[1, 2, 2, 3, 3]) }
}

pub(super) fn shape(random: &mut Rng) -> Vec<usize> {
    (0..pick(random, &[0, 1, 1, 2, 2, 2, 3, 4, 4])).map(|_| size(random)).collect()
}

/// For a later operand of `op`, whose first has the shape `first`.
pub(super) fn partner(random: &mut Rng, op: Op, first: &[usize]) -> Vec<usize> {
    let (batch, matrix) = first.split_at(first.len().saturating_sub(2));
    let broadcast = |random: &mut Rng| {
        let suffix = &first[random.usize(..=first.len())..];
        Vec::from_iter(suffix.iter().map(|&size| if random.u8(..3) == 0 { 1 } else { size }))
    };
    let depth = random.choice(matrix).copied().unwrap_or(1);
    match random.u8(..if op.is_broadcasting() { 8 } else { 16 }) {
        0 | 1 | 8 => first.to_vec(),
        2 | 3 => Vec::new(),
        4 | 5 => broadcast(random),
        6 => [vec![size(random)], first.to_vec()].concat(),
        7 => first.iter().map(|&known| if known == 1 { size(random) } else { known }).collect(),
        9 | 10 => Vec::from_iter(first.last().copied()),
        11 | 12 => [batch, &[depth, size(random)]].concat(),
        13 => [batch, &[size(random), depth]].concat(),
        _ => vec![random.usize(1..3), random.usize(1..3), first.last().copied().unwrap_or(1), size(random)],
    }
}

/// For the operand of this name, beside a tensor of this shape.
pub(super) fn index(random: &mut Rng, name: &str, dtype: DType, shape: &[usize]) -> Option<Tensor> {
    let (rank, sizes) = (shape.len() as i64, Vec::from_iter(shape.iter().map(|&size| size as i64)));
    let (mut axes, count) = (Vec::from_iter(0..rank), sizes.iter().product::<i64>());
    let size = random.choice(&sizes).copied().unwrap_or(1);
    let is_named = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let vector = |values: Vec<i64>| Tensor::from_ints(dtype, &[values.len()], &values);
    match () {
        () if name == "perm" => {
            match random.u8(..4) {
                0 => {}
                1 if rank >= 2 => axes.swap(shape.len() - 2, shape.len() - 1),
                _ => random.shuffle(&mut axes),
            }
            vector(axes.into_iter().map(|axis| if random.u8(..12) == 0 { axis - rank } else { axis }).collect())
        }
        () if is_named(&["axis", "dim", "reduction"]) && name != "dims" => match random.u8(..4) {
            0 => vector(axes),
            1 => vector(axes.into_iter().filter(|_| random.bool()).collect()),
            _ => Tensor::from_ints(dtype, &[], &[random.i64(-rank..=rank)]),
        },
        () if is_named(&["padding", "crops"]) => {
            let most = random.i64(0..2);
            Tensor::from_ints(dtype, &[shape.len(), 2], &Vec::from_iter((0..2 * rank).map(|_| random.i64(0..=most))))
        }
        () if is_named(&["multiples", "strides"]) => {
            vector(sizes.iter().map(|_| pick(random, &[1, 1, 1, 1, 2, -1])).collect())
        }
        () if name == "begin" => vector(sizes.iter().map(|_| pick(random, &[0, 0, 0, 0, 1])).collect()),
        () if name == "size_splits" => {
            let first = random.i64(0..=size);
            vector(pick(random, &[vec![size], vec![first, size - first], vec![first, -1]]))
        }
        () if is_named(&["indices", "ids"]) => match random.u8(..4) {
            0 => Tensor::from_ints(dtype, &[], &[0]),
            1 => vector((0..size).map(|_| random.i64(0..size)).collect()),
            _ => vector((0..size).collect()),
        },
        () => {
            let mut longer = sizes.clone();
            longer.insert(random.usize(..=sizes.len()), 1);
            let (shorter, reversed) =
                (sizes.iter().copied().filter(|&size| size != 1).collect(), sizes.iter().rev().copied().collect());
            vector(pick(
                random,
                &[sizes.clone(), sizes, longer, shorter, reversed, vec![count], vec![-1], vec![-1, size]],
            ))
        }
    }
}

/// `None` for a kind of attr that is left at its default.
pub(super) fn attr(random: &mut Rng, declared: &AttrDef) -> Option<AttrValue> {
    let allowed = declared.allowed_values.clone().map(AttrValue::from);
    Some(match (declared.r#type.as_str(), allowed) {
        ("string", Some(AttrValue::Strings(allowed))) => AttrValue::String(pick(random, &allowed)),
        ("bool", _) => random.bool().into(),
        ("int", _) if declared.name.starts_with("num") => random.i64(1..4).into(),
        ("int", _) => pick(random, &[0i64, 0, 0, 1, 1, -1, 2]).into(),
        ("float", _) => pick(random, &[0.001f32, 0.1, 0.5, 1.0, 2.0, 0.0, -0.5]).into(),
        ("list(int)", _) if matches!(declared.name.as_str(), "strides" | "ksize" | "dilations") => {
            let step = pick(random, &[1i64, 1, 2]);
            vec![1, step, step, 1].into()
        }
        ("list(int)", _) if declared.name == "squeeze_dims" && random.bool() => vec![random.i64(-1..2)].into(),
        _ => return None,
    })
}
