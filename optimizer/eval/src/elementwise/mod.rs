//! Elementwise kernels. One driver broadcasts, blocks and parallelizes; only the inner loop is per op and dtype.

pub(crate) mod approximate;
pub(crate) mod binary;
pub(crate) mod cast;
pub(crate) mod compare;
pub(crate) mod complex;
pub(crate) mod complex_functions;
pub(crate) mod quantize;
pub(crate) mod select;
pub(crate) mod special;
pub(crate) mod unary;

use bytemuck::Pod;
use grapline_ir::{DType, Dims, Tensor};
use smallvec::SmallVec;

use crate::{
    Call, EvalError,
    buffer::{RawBytes, for_blocks},
    error::{BAD_SHAPES, NO_DTYPE, Result, limit_rank},
    geometry::broadcast_shapes,
    number::elements,
    view::{BLOCK, View},
};

type Body = dyn Fn(&[&[u8]], &mut [u8]) -> bool + Sync;

/// The inner loop of an elementwise op. It takes slices of equal length.
pub(crate) struct Loop {
    /// False if the function declined any element.
    body: Box<Body>,
    decline: EvalError,
    cost: usize,
}

impl Loop {
    pub fn new(body: impl Fn(&[&[u8]], &mut [u8]) -> bool + Sync + 'static) -> Self {
        Self { body: Box::new(body), decline: EvalError::Undefined("a special value"), cost: 1 }
    }

    pub fn unary<T: Pod, U: Pod>(function: impl Fn(T) -> Option<U> + Sync + 'static) -> Self {
        Self::new(move |runs, out| store(elements(runs[0]).map(&function), out))
    }

    pub fn binary<T: Pod, U: Pod>(function: impl Fn(T, T) -> Option<U> + Sync + 'static) -> Self {
        Self::new(move |runs, out| store(elements(runs[0]).zip(elements(runs[1])).map(|(x, y)| function(x, y)), out))
    }

    pub fn ternary<C: Pod, T: Pod, U: Pod>(function: impl Fn(C, T, T) -> Option<U> + Sync + 'static) -> Self {
        Self::new(move |runs, out| {
            let triples = elements(runs[0]).zip(elements(runs[1])).zip(elements(runs[2]));
            store(triples.map(|((x, y), z)| function(x, y, z)), out)
        })
    }

    /// Sets the reason that is reported when the function returns `None`.
    pub fn declining(self, reason: &'static str) -> Self {
        Self { decline: EvalError::Undefined(reason), ..self }
    }

    /// Marks a function that takes tens of operations.
    pub fn costly(self) -> Self {
        Self { cost: 16, ..self }
    }

    pub fn run(&self, runs: &[&[u8]], out: &mut [u8]) -> Result<()> {
        if (self.body)(runs, out) { Ok(()) } else { Err(self.decline) }
    }

    /// Sets `total` to `f(total, next)`.
    pub fn update(&self, total: &mut [u8], next: &[u8]) -> Result<()> {
        const PIECE: usize = 1024;
        let mut before = [0; PIECE];
        for (total, next) in total.chunks_mut(PIECE).zip(next.chunks(PIECE)) {
            let before = &mut before[..total.len()];
            before.copy_from_slice(total);
            self.run(&[before, next], total)?;
        }
        Ok(())
    }

    /// Broadcasts the operands and applies the function. The result has this `dtype`.
    pub fn apply(&self, call: &Call, operands: &[&Tensor], dtype: DType) -> Result<Tensor> {
        let shape = broadcast_shape(operands)?;
        let mut out = call.zeros(dtype, &shape)?;
        let (width, count) = (out.width, out.bytes.len() / out.width);
        call.charge(count, self.cost - 1)?;
        let is_whole = |operand: &Tensor| operand.count() == count || count == 0;
        let view = |operand: &Tensor| View::of(operand.shape()).broadcast(&shape).simplified();
        let views: SmallVec<[_; 3]> = operands.iter().map(|x| (!is_whole(x)).then(|| view(x))).collect();
        // A scalar or a bias repeats, so one expanded copy serves every block.
        let expand = |(operand, view): (&&Tensor, &Option<View>)| {
            let period = view.as_ref().map(|_| operand.count())?;
            let sizes = &operand.shape()[operand.shape().iter().take_while(|&&size| size == 1).count()..];
            (count > BLOCK && period <= BLOCK && shape.ends_with(sizes))
                .then(|| operand.data().repeat(BLOCK / period + 2))
        };
        let cycles: SmallVec<[_; 3]> = operands.iter().zip(&views).map(expand).collect();
        let is_done = for_blocks(&mut out.bytes, BLOCK * width, count * self.cost, &|number, out| {
            let (first, length) = (number * BLOCK, out.len() / width);
            let mut repeats: [Vec<u8>; 3] = Default::default();
            let mut runs: [&[u8]; 3] = Default::default();
            for (at, (repeat, run)) in repeats.iter_mut().zip(&mut runs).take(operands.len()).enumerate() {
                let (operand, width) = (operands[at], operands[at].width());
                *run = match (&views[at], &cycles[at]) {
                    (None, _) => &operand.data()[first * width..][..length * width],
                    (_, Some(cycle)) => &cycle[first % operand.count() * width..][..length * width],
                    (Some(view), _) => {
                        repeat.resize(length * width, 0);
                        view.read(operand.data(), width, first, repeat);
                        repeat
                    }
                };
            }
            (self.body)(&runs, out)
        });
        if is_done { out.finish() } else { Err(self.decline) }
    }

    /// Applies the function to the op's inputs. The result has the op's output type.
    pub fn apply_to_inputs(&self, call: &Call) -> Result<Tensor> {
        let dtype = call.operation.output_type(0).ok_or(NO_DTYPE)?;
        self.apply(call, &call.inputs.iter().collect::<SmallVec<[_; 3]>>(), dtype)
    }
}

/// Has no early exit, so that it vectorizes.
#[inline]
fn store<U: Pod>(results: impl Iterator<Item = Option<U>>, out: &mut [u8]) -> bool {
    let mut is_defined = true;
    for (position, result) in out.chunks_exact_mut(size_of::<U>()).zip(results) {
        is_defined &= result.is_some();
        position.copy_from_slice(bytemuck::bytes_of(&result.unwrap_or(U::zeroed())));
    }
    is_defined
}

/// TensorFlow merges adjacent axes that broadcast the same way, and supports at most five after that.
pub(crate) fn broadcast_shape(operands: &[&Tensor]) -> Result<Dims> {
    let mut shape = Dims::from_slice(operands[0].shape());
    for operand in &operands[1..] {
        shape = broadcast_shapes(&shape, operand.shape()).ok_or(BAD_SHAPES)?;
    }
    if shape.len() > 5 {
        let repeats = |back| operands.iter().map(move |x| x.shape().iter().rev().nth(back).is_none_or(|&n| n == 1));
        let mut patterns: Vec<Vec<bool>> = (0..shape.len()).map(|back| repeats(back).collect()).collect();
        patterns.retain(|pattern| pattern.contains(&false));
        patterns.dedup();
        limit_rank(patterns.len(), 5)?;
    }
    Ok(shape)
}
