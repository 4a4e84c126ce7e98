//! Remembers the results of large kernel calls. A model and its optimized form mostly make the same ones.

use std::hash::{Hash, Hasher};

use grapline_ir::{Op, Operation, Tensor};
use rustc_hash::{FxHashMap, FxHasher};

/// A call with less work is quicker to repeat than to look up.
const MIN_WORK: u64 = 1 << 14;
/// Calls whose inputs differ in a few elements share a key.
const MAX_PER_KEY: usize = 4;

/// A result is reused only if the op, its attrs and every byte of its inputs are the same.
pub struct KernelCache {
    recent: Calls,
    /// Dropped when `recent` is full.
    older: Calls,
    /// One copy of each large constant or restored tensor, so that comparing two reads no bytes.
    weights: FxHashMap<u64, Vec<Tensor>>,
    /// The same by address. The tensor at that address is kept, so that no other can take its place.
    weights_by_address: FxHashMap<usize, [Tensor; 2]>,
    recent_bytes: usize,
    max_bytes: usize,
}

type Calls = FxHashMap<u64, Vec<Call>>;

struct Call {
    operation: Operation,
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
    work: u64,
}

impl KernelCache {
    pub fn new(max_bytes: usize) -> Self {
        let (recent, older, weights, weights_by_address) = Default::default();
        Self { recent, older, weights, weights_by_address, recent_bytes: 0, max_bytes }
    }

    /// Drops the results if they take much memory. Reusing that memory is quicker than getting more.
    pub fn forget_large_results(&mut self) {
        const SMALL_BYTES: usize = 32 << 20;
        if self.recent_bytes > SMALL_BYTES || !self.older.is_empty() {
            (self.recent, self.older, self.recent_bytes) = Default::default();
        }
    }

    /// An equal tensor, which shares its bytes with all equal weights. `weight` must not be a temporary copy.
    pub(crate) fn intern(&mut self, weight: Tensor) -> Tensor {
        let (Some(bytes), Some(key)) = (weight.bytes(), key(Op::Const, std::slice::from_ref(&weight))) else {
            return weight;
        };
        let address = bytes.as_ptr() as usize;
        if let Some([_, interned]) = self.weights_by_address.get(&address).filter(|[known, _]| *known == weight) {
            return interned.clone();
        }
        let similar = self.weights.entry(key).or_default();
        let interned =
            similar.iter().rev().take(MAX_PER_KEY).find(|known| **known == weight).cloned().unwrap_or_else(|| {
                similar.push(weight.clone());
                weight.clone()
            });
        self.weights_by_address.insert(address, [weight, interned.clone()]);
        interned
    }

    /// The outputs, and the work that they took.
    pub(crate) fn get(&mut self, operation: &Operation, inputs: &[Tensor]) -> Option<(Vec<Tensor>, u64)> {
        let key = key(operation.op(), inputs)?;
        let is_wanted = |call: &Call| call.operation.computes_the_same_as(operation) && call.inputs == inputs;
        if let Some(call) = self.recent.get(&key).and_then(|calls| calls.iter().rfind(|it| is_wanted(it))) {
            return Some((call.outputs.clone(), call.work));
        }
        let calls = self.older.get_mut(&key)?;
        let call = calls.remove(calls.iter().position(is_wanted)?);
        let result = (call.outputs.clone(), call.work);
        self.add(key, call);
        Some(result)
    }

    pub(crate) fn insert(&mut self, operation: &Operation, inputs: &[Tensor], outputs: &[Tensor], work: u64) {
        if let Some(key) = key(operation.op(), inputs).filter(|_| work >= MIN_WORK) {
            self.add(
                key,
                Call { operation: operation.clone(), inputs: inputs.to_vec(), outputs: outputs.to_vec(), work },
            );
        }
    }

    fn add(&mut self, key: u64, call: Call) {
        if self.recent_bytes > self.max_bytes / 2 {
            (self.older, self.recent_bytes) = (std::mem::take(&mut self.recent), 0);
        }
        // Most inputs are weights, or the outputs of other calls here.
        self.recent_bytes += call.outputs.iter().map(Tensor::byte_size).sum::<usize>().max(call.inputs[0].byte_size());
        let calls = self.recent.entry(key).or_default();
        if calls.len() == MAX_PER_KEY {
            calls.remove(0);
        }
        calls.push(call);
    }
}

/// A hash of the op and of samples of its inputs. `None` if they are small.
fn key(op: Op, inputs: &[Tensor]) -> Option<u64> {
    const MIN_ELEMENTS: usize = 1 << 12;
    const SAMPLES: usize = 8;
    inputs.iter().any(|input| input.count() >= MIN_ELEMENTS).then(|| {
        let mut hasher = FxHasher::default();
        op.hash(&mut hasher);
        for input in inputs {
            input.shape().hash(&mut hasher);
            let parts = input.bytes().into_iter().flat_map(|bytes| bytes.chunks(bytes.len() / SAMPLES + 1));
            parts.for_each(|part| hasher.write(&part[..part.len().min(32)]));
        }
        hasher.finish()
    })
}
