//! Measures how fast models start and run in stock TensorFlow.

mod result;
mod server;

use std::{collections::BTreeMap, convert::Infallible, num::NonZero, time::Duration};

use grapline_model::Model;

use self::server::{ONCE, Server};
use crate::{
    interface,
    run::{
        Attempt, Feeds, Given, Inputs, Prepared, RunError, RunFailure, RunOptions, only_entry,
        protocol::{Cost, Repetition},
    },
};

pub use self::result::{BenchInput, Benchmark, Figure, Latency, Measurement, OpTime, Speedup};

/// How many fresh processes each model starts in. The median counts.
const STARTS: usize = 3;
/// The models take short turns, so that a change in the machine's load affects both.
const TURNS: usize = 9;
const TURN: Repetition = Repetition { duration: Duration::from_millis(100), is_profiled: false };

/// What [`bench()`] runs, and where. `run.hosting` must name a TensorFlow.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct BenchOptions {
    pub run: RunOptions,
    /// TensorFlow's threads within an op, and between ops. By default it chooses.
    pub threads: Option<NonZero<usize>>,
}

/// Each set of inputs is timed by itself.
const MAX_WARM_UP_REQUESTS: usize = 3;

/// Measures the fetches of `before`, or else its default signature, and the same of `after`. Results are not compared.
pub fn bench(before: &Model, after: Option<&Model>, options: &BenchOptions) -> Result<Benchmark, RunError> {
    let mut given = Given::read(&options.run.inputs)?;
    let mut entries = [only_entry(before, &options.run)?];
    given.complete(&mut entries, &[])?;
    let [entry] = entries;
    given.add_defaults(&entry);
    let requests = (options.run.inputs.is_empty())
        .then(|| crate::warm_up::inputs_for(before, &entry, MAX_WARM_UP_REQUESTS))
        .flatten();
    let note = requests.as_ref().map(|it| format!("the inputs are {} of the model's warm-up requests", it.set_count()));
    let given = requests.unwrap_or(given);
    let other = after.map(|after| interface::entry_for(&entry, interface::graph_for(before, after)?)).transpose();
    let other = other.map_err(|problem| format!("the second model cannot take the first one's place: {problem}"))?;
    let prepare = |entry| Prepared::new(entry, before, &options.run, &Default::default());
    let models: Vec<_> = [entry].into_iter().chain(other).map(prepare).collect::<Result<_, _>>()?;
    let bench = Bench { models: &models, options };
    let (sets, mut notes) = bench.find_inputs(&given)?;
    notes.extend(note.into_iter().chain(models[0].note()));

    let (mut servers, mut starts) = (Vec::new(), vec![Vec::new(); models.len()]);
    for _ in 0..STARTS {
        servers.clear();
        for (side, starts) in starts.iter_mut().enumerate() {
            let server = bench.start(side)?;
            let first = server.repeat(&sets[0], ONCE).map_err(|stop| bench.failure(side, &stop))?;
            starts.push([server.load_seconds + first.seconds.iter().sum::<f64>(), first.peak_bytes as f64]);
            servers.push(server);
        }
    }
    bench.take_turns(&servers, &sets, 1, TURN)?;
    let timed = bench.take_turns(&servers, &sets, TURNS, TURN)?;
    let profiled = bench.take_turns(&servers, &sets, 2, Repetition { is_profiled: true, ..TURN })?;
    let measure = |side: usize| {
        let median = |at: usize| percentile(starts[side].iter().map(|start| start[at]).collect(), 0.5);
        Measurement {
            start_seconds: median(0),
            steady: latency(&timed[side]),
            peak_bytes: median(1) as u64,
            skips_grappler: servers[side].skips_grappler,
            ops: op_times(&profiled[side]),
        }
    };
    let (before, after) = (measure(0), after.map(|_| measure(1)));
    let speedup = after.as_ref().map(|after| Speedup {
        start: before.start_seconds / after.start_seconds,
        steady: before.steady.median_seconds / after.steady.median_seconds,
        memory: before.peak_bytes.max(1) as f64 / after.peak_bytes.max(1) as f64,
    });
    Ok(Benchmark {
        engine: format!("TensorFlow {}", servers[0].tensorflow.version),
        threads: options.threads.map(NonZero::get),
        inputs: sets.iter().map(|feeds| describe(&models[0], feeds)).collect(),
        before,
        after,
        speedup,
        notes,
    })
}

struct Bench<'a> {
    models: &'a [Prepared<'a>],
    options: &'a BenchOptions,
}

impl<'a> Bench<'a> {
    fn start(&self, side: usize) -> Result<Server<'a>, RunError> {
        Server::start(&self.models[side], self.options)?.map_err(|stop| self.failure(side, &stop))
    }

    fn failure(&self, side: usize, stop: &RunFailure) -> RunError {
        let model = if self.models.len() == 1 { "the model" } else { ["the first model", "the second model"][side] };
        RunError::Unrunnable(format!("{model} cannot be run: {stop}"))
    }

    /// Each given set, completed with inputs on which the first model runs, and a note if any were made up.
    fn find_inputs(&self, given: &Given) -> Result<(Vec<Feeds>, Vec<String>), RunError> {
        let mut inputs = Inputs::new(&self.models[0].entry, given, self.options.run.seed)?;
        let (server, mut sets) = (self.start(0)?, Vec::new());
        for set in 0..given.set_count().max(1) {
            let Ok(attempt) = inputs.attempt::<Infallible>(set, |feeds| {
                let ran = server.repeat(feeds, ONCE).map(|_| sets.push(feeds.clone()));
                Ok(ran.map_or_else(Attempt::Stopped, |()| Attempt::Ran))
            });
            if let Attempt::Stopped(stop) = attempt {
                return Err(self.failure(0, &stop.with_advice(!inputs.generated().is_empty())));
            }
        }
        let made_up = Some(inputs.generated()).filter(|names| !names.is_empty());
        let note = |names| format!("{names:?} had random values and arbitrary sizes; give typical ones with --inputs");
        Ok((sets, made_up.map(note).into_iter().collect()))
    }

    /// For each model, the cost of all its turns on each set of inputs.
    fn take_turns(
        &self,
        servers: &[Server],
        sets: &[Feeds],
        turns: usize,
        repetition: Repetition,
    ) -> Result<Vec<Vec<Cost>>, RunError> {
        let mut costs = Vec::from_iter(servers.iter().map(|_| Vec::from_iter(sets.iter().map(|_| Cost::default()))));
        for (set, feeds) in sets.iter().enumerate() {
            for (side, server) in (0..turns).flat_map(|_| servers.iter().enumerate()) {
                let cost = server.repeat(feeds, repetition).map_err(|stop| self.failure(side, &stop))?;
                let total = &mut costs[side][set];
                total.seconds.extend(cost.seconds);
                for (op, (calls, seconds)) in cost.ops {
                    let sum = total.ops.entry(op).or_default();
                    *sum = (sum.0 + calls, sum.1 + seconds);
                }
            }
        }
        Ok(costs)
    }
}

fn percentile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get((values.len().saturating_sub(1) as f64 * share).round() as usize).copied().unwrap_or_default()
}

fn latency(sets: &[Cost]) -> Latency {
    let over_sets = |share| {
        let logs = sets.iter().map(|cost| percentile(cost.seconds.clone(), share).ln());
        (logs.sum::<f64>() / sets.len() as f64).exp()
    };
    Latency {
        median_seconds: over_sets(0.5),
        p10_seconds: over_sets(0.1),
        p90_seconds: over_sets(0.9),
        runs: sets.iter().map(|cost| cost.seconds.len()).sum(),
    }
}

fn op_times(sets: &[Cost]) -> Vec<OpTime> {
    let mut ops = BTreeMap::new();
    for cost in sets {
        let runs = (cost.seconds.len() * sets.len()) as f64;
        for (op, &(calls, seconds)) in &cost.ops {
            let time = ops.entry(op).or_insert_with(|| OpTime { op: op.clone(), calls: 0.0, seconds: 0.0 });
            (time.calls, time.seconds) = (time.calls + calls as f64 / runs, time.seconds + seconds / runs);
        }
    }
    let mut ops = Vec::from_iter(ops.into_values());
    ops.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    ops
}

fn describe(model: &Prepared, feeds: &Feeds) -> Vec<BenchInput> {
    let fed = model.entry.inputs.iter().zip(feeds).filter_map(|(input, tensor)| Some((input, tensor.as_ref()?)));
    fed.map(|(input, tensor)| BenchInput {
        name: input.name.clone(),
        dtype: tensor.dtype().to_string(),
        shape: tensor.shape().to_vec(),
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(seconds: &[f64], matmul: (u64, f64)) -> Cost {
        Cost { seconds: seconds.to_vec(), peak_bytes: 0, ops: [("MatMul".to_owned(), matmul)].into() }
    }

    #[test]
    fn each_set_of_inputs_counts_equally_however_often_it_ran() {
        let sets = [cost(&[1.0, 9.0, 1.0, 1.0, 0.5], (10, 5.0)), cost(&[4.0], (4, 3.0))];
        let Latency { median_seconds, p10_seconds, p90_seconds, runs } = latency(&sets);
        let rounded = [median_seconds, p10_seconds, p90_seconds].map(|seconds| (seconds * 100.0).round());
        assert_eq!((rounded, runs), ([200.0, 141.0, 600.0], 6));
        let [OpTime { calls, seconds, .. }] = op_times(&sets)[..] else { panic!("there is one op") };
        assert_eq!((calls, seconds), (3.0, 2.0));
    }
}
