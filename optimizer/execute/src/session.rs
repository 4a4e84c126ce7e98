//! A loaded model, and the state that it keeps between runs.

use std::{
    collections::hash_map::Entry,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use grapline_ir::{NodeId, Program, Tensor, Value};
use rustc_hash::FxHashMap;

use crate::{
    KernelCache, MissingKernel, Observer, RunError, coverage,
    datum::Datum,
    error::raised,
    executor::Executor,
    ops::{FunctionPlans, State},
    plan::Plan,
    schedule::Request,
};

/// The budget of one run. All limits are counts, so a run ends the same way on every machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The bytes that one op may allocate, or one list may hold.
    pub max_bytes: usize,
    /// A rough count of scalar operations, over all ops.
    pub max_work: u64,
    /// The total iterations of all loops.
    pub max_iterations: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_bytes: u32::MAX as usize, max_work: 1 << 37, max_iterations: 1 << 20 }
    }
}

/// In the units of [`Limits::max_work`].
#[derive(Debug, Clone, Copy, Default)]
pub struct Work {
    pub done: u64,
    /// What the results that came from the cache had taken.
    pub saved: u64,
}

/// The files that a model may read. The engine itself does no I/O. An `Err` holds a message for the user.
pub trait Files: Sync {
    /// For `RestoreV2`: a tensor of the checkpoint, or the part of it that a saver's `slice` describes.
    fn saved_tensor(&self, key: &[u8], slice: &str) -> Result<Tensor, String>;

    /// The contents of a vocabulary file. The model chooses `path`, so this should reject all but the model's assets.
    fn asset(&self, path: &[u8]) -> Result<Bytes, String>;
}

pub struct Session<'p> {
    pub(crate) program: &'p Program,
    pub(crate) limits: Limits,
    pub(crate) files: Option<&'p dyn Files>,
    pub(crate) state: State,
    pub(crate) function_plans: FunctionPlans<'p>,
    pub(crate) cache: Option<&'p Mutex<KernelCache>>,
    plans: FxHashMap<PlanKey, Arc<Plan<'p>>>,
    last_work: Work,
}

/// The feeds, fetches and targets of a run.
type PlanKey = (Vec<Value>, Vec<Value>, Vec<NodeId>);

impl<'p> Session<'p> {
    /// Variables and tables start uninitialized.
    pub fn new(program: &'p Program) -> Self {
        let (limits, state, function_plans, plans) = Default::default();
        Self { program, limits, files: None, state, function_plans, cache: None, plans, last_work: Work::default() }
    }

    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    #[must_use]
    pub fn with_files(self, files: &'p dyn Files) -> Self {
        Self { files: Some(files), ..self }
    }

    /// Sessions that share a cache reuse each other's results.
    #[must_use]
    pub fn with_cache(self, cache: &'p Mutex<KernelCache>) -> Self {
        Self { cache: Some(cache), ..self }
    }

    pub(crate) fn intern(&self, weight: Tensor) -> Tensor {
        match self.cache.and_then(|cache| cache.lock().ok()) {
            Some(mut cache) => cache.intern(weight),
            None => weight,
        }
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
    }

    /// Of the last run, even if it failed.
    pub fn last_work(&self) -> Work {
        self.last_work
    }

    /// The ops that this run may need and that have no kernel, sorted by name. Nothing is run, so a run may still hit
    /// an unsupported dtype or attr.
    pub fn missing_kernels(&self, feeds: &[Value], fetches: &[Value], targets: &[NodeId]) -> Vec<MissingKernel> {
        coverage::missing_kernels(self.program, &Request { feeds, fetches, targets })
    }

    /// Returns a tensor for each fetch. Runs only the nodes that the fetches and targets need.
    pub fn run(
        &mut self,
        feeds: &[(Value, Tensor)],
        fetches: &[Value],
        targets: &[NodeId],
    ) -> Result<Vec<Tensor>, RunError> {
        self.run_observed(feeds, fetches, targets, &mut ())
    }

    pub fn run_observed(
        &mut self,
        feeds: &[(Value, Tensor)],
        fetches: &[Value],
        targets: &[NodeId],
        observer: &mut dyn Observer,
    ) -> Result<Vec<Tensor>, RunError> {
        let graph = &self.program.graph;
        for (value, tensor) in feeds {
            if let Some(dtype) = graph.dtype_of(*value).filter(|&dtype| dtype != tensor.dtype()) {
                return Err(raised(format!("it is {dtype}, and is fed {}", tensor.dtype())).at(&graph[value.node]));
            }
        }
        let (fed, given): (Vec<_>, Vec<_>) = feeds.iter().map(|(value, it)| (*value, Datum::from(it.clone()))).unzip();
        let plan = match self.plans.entry((fed.clone(), fetches.to_vec(), targets.to_vec())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                new.insert(Arc::new(Plan::new(graph, None, &Request { feeds: &fed, fetches, targets }, &[])?)).clone()
            }
        };
        let mut executor = Executor::new(self, observer);
        let (results, work) = (executor.execute(&plan, given), executor.work());
        self.last_work = work;
        self.state.arrays.clear();
        let tensor =
            |(result, fetch): (Datum, &Value)| result.tensor().cloned().map_err(|it| it.at(&graph[fetch.node]));
        results?.into_iter().zip(fetches).map(tensor).collect()
    }
}
