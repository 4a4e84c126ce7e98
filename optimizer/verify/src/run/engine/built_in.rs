//! The interpreter of `grapline-execute`, as an engine.

use grapline_execute::{ErrorKind, Limits, RunError};
use grapline_ir::{Effect, Op, Operation, Tensor, Value};
use grapline_support::{human::list, os};
use rustc_hash::FxHashMap;

use super::{Cause, Computed, RaisedError, RunFailure, Session};
use crate::run::startup::Step;

/// Watching a tensor keeps it from being freed.
const MAX_WATCHED_BYTES: usize = 1 << 30;
const OTHER_ENGINE: &str = "--tensorflow DIR runs the model in TensorFlow";

/// Under a memory cap, one op may take a quarter of it, since its inputs and a second model need room too.
pub(super) fn limits() -> Limits {
    let usual = Limits::default();
    Limits { max_bytes: os::memory_cap().map_or(usual.max_bytes, |cap| usual.max_bytes.min(cap / 4)), ..usual }
}

impl Session for grapline_execute::Session<'_> {
    fn run(&mut self, step: &Step, fetches: &[Value], watched: &[Value]) -> Result<Computed, RunFailure> {
        let places: FxHashMap<_, _> = watched.iter().zip(0..).collect();
        let (mut seen, mut room) = (vec![None; watched.len()], MAX_WATCHED_BYTES);
        let mut keep = |value: Value, tensor: &Tensor| {
            if let Some((&place, left)) = places.get(&value).zip(room.checked_sub(tensor.byte_size())) {
                (seen[place], room) = (Some(tensor.clone()), left);
            }
        };
        match self.run_observed(&step.feeds, fetches, &step.targets, &mut keep) {
            Ok(outputs) => Ok(Computed { outputs, watched: seen }),
            Err(error) if error.kind == ErrorKind::Unsupported => {
                let fed: Vec<_> = step.feeds.iter().map(|(value, _)| *value).collect();
                let missing = self.missing_kernels(&fed, fetches, &step.targets);
                Err(unsupported(&error, missing.into_iter().map(|kernel| kernel.op).collect()))
            }
            Err(error) if error.kind == ErrorKind::Limit => {
                let Limits { max_bytes, max_work, .. } = limits();
                let (mebibytes, exponent) = (max_bytes.div_ceil(1 << 20), max_work.ilog2());
                let most = format!("{mebibytes} MiB for one op, and 2^{exponent} scalar operations");
                Err(RunFailure::TooLarge(format!("{error} (a run may take {most}); {OTHER_ENGINE}")))
            }
            Err(RunError { node, op, mut callers, reason, .. }) => Err(RunFailure::Raised(RaisedError {
                cause: cause(&op, &reason),
                top: callers.pop().or_else(|| Some(node.clone())),
                node: Some(node),
                op: Some(op),
                message: reason,
            })),
        }
    }
}

/// The interpreter has one kind for all the errors that a model raises, so the text has to tell them apart.
fn cause(op: &str, reason: &str) -> Cause {
    match Op::from_name(op) {
        _ if reason.ends_with("\" has no value") || reason.ends_with("not initialized") => Cause::Uninitialized,
        Some(op) if Operation::new(op).effect() == Effect::Checks => Cause::FailedCheck,
        _ => Cause::Other,
    }
}

/// Names all the unsupported ops, not just the first.
fn unsupported(error: &RunError, mut ops: Vec<String>) -> RunFailure {
    let problem = match list(&ops, 12).filter(|_| ops.contains(&error.op)) {
        Some(all) => format!("the built-in engine has no kernel for {all}"),
        None => {
            ops.insert(0, error.op.clone());
            error.to_string()
        }
    };
    RunFailure::Unsupported { ops, message: format!("{problem}; {OTHER_ENGINE}") }
}
