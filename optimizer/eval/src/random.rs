//! The stateless random ops. They produce the same numbers as TensorFlow's, from the Philox generator of Salmon et al.

use std::f64::consts::TAU;

use grapline_ir::{DType, Op, Tensor};

use crate::{
    Call, EvalError,
    buffer::{checked_count, typed},
    call::size,
    elementwise::cast::converted,
    error::{BAD_SHAPES, NO_DTYPE, Result, require, require_shapes},
    index::gather::take,
};

/// Philox 4x32-10, as an endless stream of words.
#[derive(Clone, Copy)]
struct Philox {
    key: u64,
    counter: u128,
}

impl Philox {
    fn block(self, ahead: u128) -> [u32; 4] {
        let counter = self.counter.wrapping_add(ahead);
        let (mut words, mut key) = (bytemuck::cast::<_, [u32; 4]>(counter), bytemuck::cast::<_, [u32; 2]>(self.key));
        for _ in 0..10 {
            let (a, b) = (0xD251_1F53 * u64::from(words[0]), 0xCD9E_8D57 * u64::from(words[2]));
            words = [(b >> 32) as u32 ^ words[1] ^ key[0], b as u32, (a >> 32) as u32 ^ words[3] ^ key[1], a as u32];
            key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
        }
        words
    }

    /// The stream, starting `ahead` blocks later.
    fn words(self, ahead: u128) -> impl FnMut() -> u32 {
        let mut words = (ahead..).flat_map(move |ahead| self.block(ahead));
        move || words.next().expect("the stream has no end")
    }

    /// A pair of seeds is scrambled into a key and a counter.
    fn of_seeds(call: &Call, input: usize) -> Result<Self> {
        let seeds = call.ints_shaped(input, &[2])?;
        let mixed = Self { key: 0x0246_1e29_3ec8_f720, counter: bytemuck::cast([seeds[0], seeds[1]]) }.block(0);
        let [key, high]: [u64; 2] = bytemuck::cast(mixed);
        Ok(Self { key, counter: u128::from(high) << 64 })
    }

    fn of_key_and_counter(call: &Call) -> Result<Self> {
        if !matches!(call.scalar(3)?, PHILOX | ANY_ALGORITHM) {
            return Err(EvalError::Unsupported("this algorithm"));
        }
        require_shapes(call.inputs[1].shape() == [1] && call.inputs[2].rank() == 1 && call.inputs[2].count() >= 2)?;
        let (key, counter) = (typed::<u64>(&call.inputs[1])?[0], typed::<u64>(&call.inputs[2])?);
        Ok(Self { key, counter: bytemuck::cast([counter[0], counter[1]]) })
    }
}

const PHILOX: i64 = 1;
const ANY_ALGORITHM: i64 = 3;

pub(crate) fn key_and_counter(call: &Call) -> Result<Vec<Tensor>> {
    let mut outputs = Vec::new();
    if call.op() != Op::StatelessRandomGetAlg {
        let Philox { key, counter } = Philox::of_seeds(call, 0)?;
        outputs.extend([Tensor::vector(vec![key]), Tensor::vector(vec![counter as u64, (counter >> 64) as u64])]);
    }
    outputs.extend((call.op() != Op::StatelessRandomGetKeyCounter).then(|| Tensor::scalar(PHILOX as i32)));
    Ok(outputs)
}

pub(crate) fn draw(call: &Call) -> Result<Tensor> {
    let (shape, dtype) = (call.shape(0)?, call.dtype("dtype")?);
    let has_key = call.operation.input_arg(1).is_some_and(|(arg, _)| arg.name == "key");
    let source = if has_key { Philox::of_key_and_counter(call)? } else { Philox::of_seeds(call, 1)? };
    call.charge(checked_count(&shape)?, 32)?;
    if matches!(call.op(), Op::StatelessRandomUniformInt | Op::StatelessRandomUniformIntV2) {
        return integers(call, source, &shape, dtype);
    }
    if matches!(call.op(), Op::StatelessRandomUniformFullInt | Op::StatelessRandomUniformFullIntV2) {
        let (mut out, mut word) = (call.zeros(dtype, &shape)?, source.words(0));
        out.bytes.as_chunks_mut().0.fill_with(|| word().to_le_bytes());
        return if dtype.is_integer() && out.width >= size_of::<u32>() { out.finish() } else { Err(NO_DTYPE) };
    }
    let (mut values, mut word) = (call.zeroed::<f64>(&shape)?, source.words(0));
    match call.op() {
        _ if !dtype.is_float() => return Err(NO_DTYPE),
        Op::StatelessRandomUniform | Op::StatelessRandomUniformV2 => values.fill_with(|| uniform(dtype, &mut word)),
        Op::StatelessRandomNormal | Op::StatelessRandomNormalV2 => {
            values.chunks_mut(2).for_each(|pair| pair.copy_from_slice(&normal_pair(dtype, &mut word)[..pair.len()]));
        }
        _ => {
            // Each group of results has its own part of the stream, however many samples it rejects.
            let group = if dtype == DType::F64 { 2 } else { 4 };
            for (number, values) in values.chunks_mut(group).enumerate() {
                let mut word = source.words((number * group * 64) as u128);
                let draws = std::iter::repeat_with(|| normal_pair(dtype, &mut word)).flatten();
                values.iter_mut().zip(draws.filter(|draw| draw.abs() < 2.0)).for_each(|(value, draw)| *value = draw);
            }
        }
    }
    converted(call, &Tensor::new(&shape, values), dtype)
}

/// A number in `0..1` whose mantissa is the low bits of the next word, or of the next two.
fn uniform(dtype: DType, word: &mut impl FnMut() -> u32) -> f64 {
    let (bits, digits) = match dtype {
        DType::F64 => (u64::from(word()) << 32 | u64::from(word()), 52),
        DType::F32 => (word().into(), 23),
        DType::F16 => (word().into(), 10),
        _ => (word().into(), 7),
    };
    (bits & ((1 << digits) - 1)) as f64 / (1u64 << digits) as f64
}

/// The Box-Muller transform.
fn normal_pair(dtype: DType, word: &mut impl FnMut() -> u32) -> [f64; 2] {
    let dtype = if dtype == DType::F64 { dtype } else { DType::F32 };
    let (radius, angle) = ((-2.0 * uniform(dtype, word).max(1e-7).ln()).sqrt(), TAU * uniform(dtype, word));
    let angle = if dtype == DType::F64 { angle } else { f64::from(angle as f32) };
    [radius * angle.sin(), radius * angle.cos()]
}

fn integers(call: &Call, source: Philox, shape: &[usize], dtype: DType) -> Result<Tensor> {
    let (low, high) = (call.scalar(call.inputs.len() - 2)?, call.scalar(call.inputs.len() - 1)?);
    let (mut values, mut word) = (call.zeroed::<i64>(shape)?, source.words(0));
    require(low < high || values.is_empty(), "the range is empty")?;
    values.fill_with(|| {
        let bits = u64::from(word()) | if dtype == DType::I64 { u64::from(word()) << 32 } else { 0 };
        low.wrapping_add_unsigned(bits % high.abs_diff(low))
    });
    call.int_tensor(dtype, shape, &values)
}

/// `StatelessShuffle`: the Fisher-Yates shuffle of the first axis.
pub(crate) fn shuffle(call: &Call) -> Result<Tensor> {
    let (x, mut word) = (&call.inputs[0], Philox::of_key_and_counter(call)?.words(0));
    if x.count() <= 1 {
        return Ok(x.clone());
    }
    call.reserve(x.shape()[0], size_of::<usize>())?;
    let mut order: Vec<_> = (0..x.shape()[0]).collect();
    (0..order.len() - 1).for_each(|at| order.swap(at, at + word() as usize % (x.shape()[0] - at)));
    take(call, x, 0, &order)
}

/// For each row of `classes` logits, turns its share of the uniform `draws` into classes. A logit that is not finite
/// is never drawn.
pub fn multinomial(logits: &[f64], classes: usize, draws: &[f64]) -> Vec<i64> {
    let (rows, mut samples) = (logits.chunks(classes.max(1)), Vec::new());
    for (draws, row) in draws.chunks((draws.len() / rows.len().max(1)).max(1)).zip(rows) {
        let (peak, mut total) = (row.iter().copied().filter(|it| it.is_finite()).fold(f64::MIN, f64::max), 0.0);
        let cumulative = |logit: &f64| {
            total += if logit.is_finite() { (logit - peak).exp() } else { 0.0 };
            total
        };
        let bounds: Vec<_> = row.iter().map(cumulative).collect();
        samples.extend(draws.iter().map(|draw| bounds.partition_point(|&bound| bound <= draw * total) as i64));
    }
    samples
}

/// `StatelessMultinomial`.
pub(crate) fn categorical(call: &Call) -> Result<Tensor> {
    let &[rows, classes @ 1..=usize::MAX] = call.inputs[0].shape() else { return Err(BAD_SHAPES) };
    let (shape, mut word) = ([rows, size(call.scalar(1)?)?], Philox::of_seeds(call, 2)?.words(0));
    let mut draws = call.zeroed::<f64>(&shape)?;
    call.charge(draws.len() + call.inputs[0].count(), 32)?;
    draws.fill_with(|| uniform(DType::F64, &mut word));
    call.int_tensor(call.dtype("output_dtype")?, &shape, &multinomial(&call.floats(0)?, classes, &draws))
}
