//! Stateful random ops. A seeded op produces the same numbers as in TensorFlow.
//!
//! An unseeded op is seeded from its name, prefixed with the names of its callers. Inlining gives it exactly that name,
//! so it produces the same numbers before and after optimization, yet differs from every other random op.

use grapline_ir::{Op, Tensor};
use rustc_hash::FxHashMap;

use super::{Outputs, Task, one};

/// The position in each node's random stream, by node name.
pub(crate) type Streams = FxHashMap<String, u64>;

/// How many blocks of the stream TensorFlow reserves for each element.
const BLOCKS_PER_ELEMENT: u64 = 256;
const PHILOX: i32 = 1;

pub(super) fn draw(mut task: Task) -> Outputs {
    let nodes = task.executor.callers.iter().chain([&task.step.node]);
    let path = nodes.map(|node| node.name()).collect::<Vec<_>>().join("/");
    let [key, stream] = match task.operation.is_seeded() {
        true => ["seed", "seed2"].map(|attr| task.operation.int(attr).unwrap_or(0) as u64),
        false => [fnv1a(path.as_bytes()), 0],
    };
    let position = task.executor.session.state.streams.get(&path).copied().unwrap_or(0);
    let shape = task.tensor(0)?.clone();
    let (op, shape_dtype) = (task.op(), shape.dtype());
    let mut inputs =
        vec![shape, Tensor::vector(vec![key]), Tensor::vector(vec![position, stream]), Tensor::scalar(PHILOX)];
    for bound in &task.inputs[1..] {
        inputs.push(bound.tensor()?.clone());
    }
    let stateless = match op {
        Op::RandomUniform => Op::StatelessRandomUniformV2,
        Op::RandomUniformInt => Op::StatelessRandomUniformIntV2,
        Op::RandomStandardNormal => Op::StatelessRandomNormalV2,
        _ => Op::StatelessTruncatedNormalV2,
    };
    let dtype = task.dtype(if op == Op::RandomUniformInt { "Tout" } else { "dtype" })?;
    let operation = grapline_ir::Operation::new(stateless).with("dtype", dtype).with("Tshape", shape_dtype);
    let drawn = task.kernel(&operation, &inputs)?;
    task.executor.session.state.streams.insert(path, position.wrapping_add(drawn.count() as u64 * BLOCKS_PER_ELEMENT));
    one(drawn)
}

/// FNV-1a, which no new version of a crate or of Rust can change.
fn fnv1a(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
