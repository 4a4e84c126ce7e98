//! A seeded mutation fuzzer for every parser in the project. Its target and number determine each input.

mod bytes;
mod index;
mod messages;
mod seeds;
mod trials;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
};

use fastrand::Rng;
use grapline_proto::descriptor;
use seeds::Seed;
use tempfile::TempDir;

use crate::cases::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Target {
    /// A binary model, which is read, checked, optimized and written
    Graph,
    /// The same in text
    Text,
    /// A TensorProto, which is decoded, encoded and folded
    Tensor,
    /// A checkpoint's index, which a model is frozen with
    Checkpoint,
    /// A config, a policy or a target profile
    Config,
    /// The graph that a plugin returns
    Plugin,
}

pub struct Fuzzer {
    target: Target,
    seeds: Vec<Seed>,
    scratch: TempDir,
}

/// A seed after mutation.
pub struct Input<'a> {
    seed: &'a Seed,
    pub bytes: Vec<u8>,
}

impl Input<'_> {
    pub fn origin(&self) -> &str {
        &self.seed.origin
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Accepted,
    Refused,
    /// A panic, a failed pass or a violated invariant.
    Finding(String),
}

impl Fuzzer {
    /// The models in the folders `more` are seeds too.
    pub fn new(target: Target, more: &[PathBuf]) -> Result<Self> {
        Ok(Self { target, seeds: seeds::of(target, more)?, scratch: TempDir::new()? })
    }

    pub fn input(&self, number: u64) -> Input<'_> {
        let rng = &mut Rng::with_seed(number);
        let seed = pick(rng, &self.seeds);
        let mut bytes = seed.bytes.clone();
        for _ in 0..*pick(rng, &[1, 1, 1, 2, 2, 3, 5]) {
            let donor = pick(rng, &self.seeds);
            bytes = match seed.message {
                _ if rng.u8(..12) == 0 => bytes::mutate(rng, &bytes),
                _ if self.target == Target::Checkpoint => index::mutate(rng, &bytes, &donor.bytes),
                Some(message) => {
                    let donors = if donor.message == seed.message { vec![&donor.bytes[..]] } else { Vec::new() };
                    messages::mutate(rng, &descriptor(message), &bytes, &donors)
                }
                None => bytes::mutate_text(rng, &bytes, &donor.bytes),
            };
        }
        Input { seed, bytes }
    }

    pub fn judge(&self, input: &Input) -> Verdict {
        let trial = || trials::run(self.target, input, self.scratch.path());
        match catch_unwind(AssertUnwindSafe(trial)) {
            Ok(Ok(true)) => Verdict::Accepted,
            Ok(Ok(false)) => Verdict::Refused,
            Ok(Err(error)) => Verdict::Finding(error.to_string()),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Verdict::Finding(format!("it panicked: {}", text.unwrap_or_default()))
            }
        }
    }
}

fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

/// Mostly small, as axes, counts and enums are, or else at the edge of a type.
fn interesting_number(rng: &mut Rng) -> i64 {
    match rng.u8(..4) {
        0 => (1i64 << pick(rng, &[7, 8, 16, 20, 24, 28, 30, 31, 32, 40, 62, 63])).wrapping_sub(rng.i64(0..2)),
        1 => *pick(rng, &[-1, i32::MIN.into(), rng.clone().i64(..), rng.clone().i64(0..128)]),
        _ => rng.i64(-3..11),
    }
}
