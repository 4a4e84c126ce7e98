//! The interpreter of `grapline-execute`, as an engine.

use std::{
    cell::{Cell, RefCell},
    sync::Mutex,
};

use grapline_execute::{ErrorKind, KernelCache, Limits, NodeRef, Observer, RunError, Work};
use grapline_ir::{Effect, Op, Operation, Program, Tensor, Value};
use grapline_support::{human::list, os};
use rustc_hash::FxHashMap;

use super::{Cause, Computed, Probe, RaisedError, RunFailure, Session};
use crate::run::startup::{Startup, Step};

const MAX_CACHED_BYTES: usize = 1 << 30;
/// Watching a tensor keeps it from being freed.
const MAX_WATCHED_BYTES: usize = 1 << 30;
const OTHER_ENGINE: &str = "--tensorflow DIR runs the model in TensorFlow";

pub(crate) struct BuiltIn {
    limits: Limits,
    cache: Mutex<KernelCache>,
    /// The inputs of the runs that filled the cache.
    cached_inputs: RefCell<Vec<Tensor>>,
    /// Of all runs so far.
    work: Cell<u64>,
    /// The same, had no result been cached.
    full_work: Cell<u64>,
    largest_run: Cell<u64>,
}

impl Default for BuiltIn {
    fn default() -> Self {
        // Under a memory cap, one op may take a quarter of it, since its inputs and a second model need room too.
        let (usual, share) = (Limits::default(), os::memory_cap().map_or(usize::MAX, |cap| cap / 4));
        let limits = Limits { max_bytes: usual.max_bytes.min(share), ..usual };
        Self {
            limits,
            cache: KernelCache::new(MAX_CACHED_BYTES.min(share / 2)).into(),
            cached_inputs: RefCell::default(),
            work: Cell::new(0),
            full_work: Cell::new(0),
            largest_run: Cell::new(0),
        }
    }
}

impl BuiltIn {
    pub fn work(&self) -> u64 {
        self.work.get()
    }

    pub fn full_work(&self) -> u64 {
        self.full_work.get()
    }

    /// The most work that a run since the last call would have taken without the cache.
    pub fn take_largest_run(&self) -> u64 {
        self.largest_run.take()
    }

    /// Announces runs on these inputs. The cached results of others are unlikely to be needed again.
    pub fn expect(&self, feeds: &[Option<Tensor>]) {
        let inputs = Vec::from_iter(feeds.iter().flatten().cloned());
        if self.cached_inputs.replace(inputs.clone()) != inputs {
            self.cache.lock().into_iter().for_each(|mut cache| cache.forget_large_results());
        }
    }

    pub fn open<'a>(&'a self, program: &'a Program, startup: &'a Startup) -> Result<Box<dyn Session + 'a>, RunFailure> {
        let session = grapline_execute::Session::new(program).with_files(startup).with_cache(&self.cache);
        startup.apply(Box::new(Local { session, engine: self }))
    }

    /// For runs whose results no other run will need.
    pub fn open_uncached<'a>(
        &'a self,
        program: &'a Program,
        startup: &'a Startup,
    ) -> Result<Box<dyn Session + 'a>, RunFailure> {
        startup.apply(Box::new(Local {
            session: grapline_execute::Session::new(program).with_files(startup),
            engine: self,
        }))
    }
}

struct Local<'a> {
    session: grapline_execute::Session<'a>,
    engine: &'a BuiltIn,
}

/// Keeps the watched tensors, and passes all other events on.
struct Watcher<'a> {
    places: FxHashMap<Value, usize>,
    seen: Vec<Option<Tensor>>,
    room: usize,
    next: &'a mut dyn Observer,
}

impl Observer for Watcher<'_> {
    fn produced(&mut self, value: Value, tensor: &Tensor) {
        if let Some((&place, left)) = self.places.get(&value).zip(self.room.checked_sub(tensor.byte_size())) {
            (self.seen[place], self.room) = (Some(tensor.clone()), left);
        }
    }

    fn before_kernel(&mut self, operation: &Operation, inputs: &mut [Tensor]) {
        self.next.before_kernel(operation, inputs);
    }

    fn after_kernel(&mut self, at: NodeRef, operation: &Operation, inputs: &[Tensor], outputs: &mut [Tensor]) {
        self.next.after_kernel(at, operation, inputs, outputs);
    }

    fn branched(&mut self, at: NodeRef, selector: &Tensor, branch: usize) {
        self.next.branched(at, selector, branch);
    }
}

impl Session for Local<'_> {
    fn run_probed(
        &mut self,
        step: &Step,
        fetches: &[Value],
        watched: &[Value],
        probe: Probe,
    ) -> Result<Computed, RunFailure> {
        let (places, seen) = (watched.iter().copied().zip(0..).collect(), vec![None; watched.len()]);
        let mut watcher = Watcher { places, seen, room: MAX_WATCHED_BYTES, next: probe.observer };
        let usual = self.engine.limits;
        // A run that may do little work has no use for a large tensor.
        let lower = |max_work: u64| Limits {
            max_work: max_work.min(usual.max_work),
            max_bytes: usual.max_bytes.min((max_work as usize).saturating_mul(8)),
            ..usual
        };
        self.session.set_limits(probe.max_work.map_or(usual, lower));
        let outcome = self.session.run_observed(&step.feeds, fetches, &step.targets, &mut watcher);
        let Work { done, saved } = self.session.last_work();
        self.engine.work.update(|work| work + done);
        self.engine.full_work.update(|work| work + done + saved);
        self.engine.largest_run.update(|largest| largest.max(done + saved));
        match outcome {
            Ok(outputs) => Ok(Computed { outputs, watched: watcher.seen }),
            Err(error) if error.kind == ErrorKind::Unsupported => {
                let fed: Vec<_> = step.feeds.iter().map(|(value, _)| *value).collect();
                let missing = self.session.missing_kernels(&fed, fetches, &step.targets);
                Err(unsupported(&error, missing.into_iter().map(|kernel| kernel.op).collect()))
            }
            Err(error) if error.kind == ErrorKind::Limit => {
                let Limits { max_bytes, max_work, .. } = usual;
                let (mebibytes, exponent) = (max_bytes.div_ceil(1 << 20), max_work.ilog2());
                let most = format!("{mebibytes} MiB for one op, and 2^{exponent} scalar operations");
                Err(RunFailure::TooLarge(format!("{error} (a run may take {most}); {OTHER_ENGINE}")))
            }
            Err(RunError { node, op, mut callers, reason, input_shapes, progress, .. }) => {
                Err(RunFailure::Raised(RaisedError {
                    cause: cause(&op, &reason),
                    top: callers.pop().or_else(|| Some(node.to_string())),
                    node: Some(node.into()),
                    op: Some(op.into()),
                    message: match &input_shapes[..] {
                        [_, ..] if reason.contains("shape") || reason.contains("axis") => {
                            format!("{reason} (it got {input_shapes:?})")
                        }
                        _ => reason,
                    },
                    progress,
                }))
            }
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
    let problem = match list(&ops, 12).filter(|_| ops.contains(&error.op.to_string())) {
        Some(all) => format!("the built-in engine has no kernel for {all}{}", why_lacking(&ops)),
        None => {
            ops.insert(0, error.op.to_string());
            error.to_string()
        }
    };
    RunFailure::Unsupported { ops, message: format!("{problem}; {OTHER_ENGINE}") }
}

/// Names the kinds of op that need TensorFlow by design.
fn why_lacking(ops: &[String]) -> String {
    let has = |is_kind: fn(&str) -> bool| ops.iter().any(|op| is_kind(op));
    let kinds = [
        ("StableHLO", has(|op| op == "XlaCallModule")),
        ("tf.data", has(|op| Op::from_name(op).is_some() && (op.contains("Dataset") || op.contains("Iterator")))),
        ("custom ops", has(|op| Op::from_name(op).is_none())),
    ];
    let kinds = Vec::from_iter(kinds.into_iter().filter(|&(_, is_used)| is_used).map(|(kind, _)| kind.to_owned()));
    list(&kinds, 3).map(|kinds| format!(", since only TensorFlow runs {kinds}")).unwrap_or_default()
}
