//! Stateful random ops. A seeded op produces the same numbers as in TensorFlow.
//!
//! An unseeded op is seeded from its name, prefixed with the names of its callers. Inlining gives it exactly that name,
//! so it produces the same numbers before and after optimization, yet differs from every other random op.

use grapline_ir::{DType, Op, Operation, Tensor};
use rustc_hash::FxHashMap;

use super::{Outputs, Task, one};
use crate::error::{Result, raised, require, unsupported};

/// The position in each node's random stream, by node name.
pub(crate) type Streams = FxHashMap<String, u64>;

/// How many blocks of the stream TensorFlow reserves for each element.
const BLOCKS_PER_ELEMENT: u64 = 256;
const PHILOX: i32 = 1;

impl Task<'_, '_, '_> {
    /// Runs a stateless op on `first`, the node's key and counter, and `rest`. Then skips as many blocks of the node's
    /// stream as `blocks` says for the result.
    fn with_stream(
        &mut self,
        operation: &Operation,
        first: Tensor,
        rest: &[Tensor],
        blocks: &dyn Fn(&Tensor) -> u64,
    ) -> Result<Tensor> {
        let nodes = self.executor.callers.iter().chain([&self.step.node]);
        let path = nodes.map(|node| node.name()).collect::<Vec<_>>().join("/");
        let [key, stream] = match self.operation.is_seeded() {
            true => ["seed", "seed2"].map(|attr| self.operation.int(attr).unwrap_or(0) as u64),
            false => [fnv1a(path.as_bytes()), 0],
        };
        let position = self.executor.session.state.streams.get(&path).copied().unwrap_or(0);
        let inputs = [first, Tensor::vector(vec![key]), Tensor::vector(vec![position, stream]), Tensor::scalar(PHILOX)];
        let drawn = self.kernel(operation, &[&inputs, rest].concat())?;
        self.executor.session.state.streams.insert(path, position.wrapping_add(blocks(&drawn)));
        Ok(drawn)
    }
}

pub(super) fn draw(mut task: Task) -> Outputs {
    let (op, shape) = (task.op(), task.tensor(0)?.clone());
    let bounds = task.inputs[1..].iter().map(|bound| bound.tensor().cloned()).collect::<Result<Vec<_>>>()?;
    let stateless = match op {
        Op::RandomUniform => Op::StatelessRandomUniformV2,
        Op::RandomUniformInt => Op::StatelessRandomUniformIntV2,
        Op::RandomStandardNormal => Op::StatelessRandomNormalV2,
        _ => Op::StatelessTruncatedNormalV2,
    };
    let dtype = task.dtype(if op == Op::RandomUniformInt { "Tout" } else { "dtype" })?;
    let operation = Operation::new(stateless).with("dtype", dtype).with("Tshape", shape.dtype());
    one(task.with_stream(&operation, shape, &bounds, &|drawn| drawn.count() as u64 * BLOCKS_PER_ELEMENT)?)
}

/// Each swap takes one of the four words of a block.
pub(super) fn shuffle(mut task: Task) -> Outputs {
    let x = task.tensor(0)?.clone();
    let blocks = |x: &Tensor| if x.count() > 1 { (x.shape()[0] as u64 - 1).div_ceil(4) } else { 0 };
    one(task.with_stream(&Operation::new(Op::StatelessShuffle).with("T", x.dtype()), x, &[], &blocks)?)
}

pub(super) fn multinomial(mut task: Task) -> Outputs {
    let (logits, samples) = (task.tensor(0)?.clone(), task.index(1)?);
    let &[rows, classes @ 1..=usize::MAX] = logits.shape() else {
        return Err(raised("the logits have the wrong shape"));
    };
    task.reserve(logits.count(), size_of::<f64>())?;
    let uniform = Operation::new(Op::StatelessRandomUniformV2).with("dtype", DType::F64).with("Tshape", DType::I64);
    // TensorFlow reserves two words for each sample, in whole blocks.
    let blocks = |_: &Tensor| (rows * samples.next_multiple_of(4)) as u64 * 2 * BLOCKS_PER_ELEMENT;
    let draws = task.with_stream(&uniform, Tensor::vector(vec![rows as i64, samples as i64]), &[], &blocks)?;
    let (logits, draws) =
        logits.to_floats().zip(draws.to_floats()).ok_or_else(|| unsupported("no kernel for this dtype"))?;
    let drawn = grapline_eval::multinomial(&logits, classes, &draws);
    one(Tensor::from_ints(task.dtype("output_dtype")?, &[rows, samples], &drawn)
        .ok_or_else(|| raised("a class overflows"))?)
}

/// Returns the counter and key of a `tf.random.Generator`, and advances the counter.
pub(super) fn read_and_skip(mut task: Task) -> Outputs {
    if task.int(1)? != i64::from(PHILOX) {
        return Err(unsupported("no kernel for this algorithm"));
    }
    let (state, delta) = (task.value_of(0)?, task.tensor(2)?.elements::<u64>().and_then(|it| it.first().copied()));
    let (mut words, delta) = state.to_ints().zip(delta).ok_or_else(|| raised("an input has the wrong dtype"))?;
    require(state.dtype() == DType::I64 && state.rank() == 1 && words.len() >= 3, "the state is malformed")?;
    let old = Tensor::vector(words[..3].to_vec());
    let (low, carries) = (words[0] as u64).overflowing_add(delta.wrapping_mul(BLOCKS_PER_ELEMENT));
    (words[0], words[1]) = (low as i64, words[1].wrapping_add(carries.into()));
    task.set_value_of(0, Tensor::vector(words))?;
    one(old)
}

/// FNV-1a, which no new version of a crate or of Rust can change.
fn fnv1a(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
