//! What a benchmark measured. Its JSON is that of `grapline bench --json`.

use grapline_support::human;
use serde::Serialize;

/// The cost of one model in TensorFlow, or of two side by side.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Benchmark {
    /// Such as `TensorFlow 2.22.0`.
    pub engine: String,
    /// `None` for TensorFlow's default.
    pub threads: Option<usize>,
    /// Each set of inputs that was timed.
    pub inputs: Vec<Vec<BenchInput>>,
    pub before: Measurement,
    pub after: Option<Measurement>,
    pub speedup: Option<Speedup>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct BenchInput {
    pub name: String,
    pub dtype: String,
    pub shape: Vec<usize>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// The load and the first run, in a fresh process.
    pub start_seconds: f64,
    pub steady: Latency,
    /// Up to the first answer, beyond what TensorFlow takes without a model.
    pub peak_bytes: u64,
    /// Whether the model's `saved_model_config.pb` turns Grappler off.
    pub skips_grappler: bool,
    /// The costliest first.
    pub ops: Vec<OpTime>,
}

/// Percentiles of the time of one run. With several sets of inputs, each is a geometric mean over the sets.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct Latency {
    pub median_seconds: f64,
    pub p10_seconds: f64,
    pub p90_seconds: f64,
    pub runs: usize,
}

/// What all the nodes of one op take in a mean run, after TensorFlow's own rewrites.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct OpTime {
    pub op: String,
    pub calls: f64,
    pub seconds: f64,
}

/// Before over after, so above 1 is a gain.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct Speedup {
    pub start: f64,
    pub steady: f64,
    pub memory: f64,
}

/// A row of a summary, with a value and a text for each model.
pub struct Figure {
    pub label: &'static str,
    pub values: Vec<f64>,
    pub texts: Vec<String>,
    pub speedup: Option<String>,
}

impl Benchmark {
    /// The first model, and the second if there is one.
    pub fn measurements(&self) -> impl Iterator<Item = &Measurement> {
        [&self.before].into_iter().chain(&self.after)
    }

    /// The time to the first answer, the steady time and the memory.
    #[doc(hidden)]
    pub fn figures(&self) -> [Figure; 3] {
        let figure = |label,
                      value: fn(&Measurement) -> f64,
                      show: fn(&Measurement) -> String,
                      gain: fn(Speedup) -> f64| Figure {
            label,
            values: self.measurements().map(value).collect(),
            texts: self.measurements().map(show).collect(),
            speedup: self.speedup.map(|speedup| format!("{:.2}x", gain(speedup))),
        };
        let spread = |it: &Measurement| {
            let Latency { median_seconds, p10_seconds, p90_seconds, .. } = it.steady;
            let [median, low, high] = [median_seconds, p10_seconds, p90_seconds].map(human::seconds);
            format!("{median} ({low} to {high})")
        };
        [
            figure("first answer", |it| it.start_seconds, |it| human::seconds(it.start_seconds), |it| it.start),
            figure("steady run", |it| it.steady.median_seconds, spread, |it| it.steady),
            figure("peak memory", |it| it.peak_bytes as f64, |it| human::bytes(it.peak_bytes), |it| it.memory),
        ]
    }

    /// Each op with its seconds before and after, the costliest first.
    pub fn ops(&self) -> Vec<(&str, [f64; 2])> {
        let mut ops = std::collections::BTreeMap::<&str, [f64; 2]>::new();
        for (side, measurement) in self.measurements().enumerate() {
            measurement.ops.iter().for_each(|time| ops.entry(&time.op).or_default()[side] = time.seconds);
        }
        let mut ops = Vec::from_iter(ops);
        ops.sort_by(|(_, a), (_, b)| b[0].max(b[1]).total_cmp(&a[0].max(a[1])));
        ops
    }

    /// The engine, the threads and the inputs, as a sentence.
    pub fn sentence(&self) -> String {
        let threads = self
            .threads
            .map_or_else(|| "its default threads".to_owned(), |count| human::counted(count as u64, "thread"));
        let inputs = match &self.inputs[..] {
            [only] => {
                let each = only.iter().map(|BenchInput { name, dtype, shape }| format!("{name:?} {dtype}{shape:?}"));
                human::list(&Vec::from_iter(each), 4).unwrap_or_else(|| "no inputs".to_owned())
            }
            sets => format!("{} sets of inputs", sets.len()),
        };
        format!("Measured in {} with {threads}, on {inputs}.", self.engine)
    }
}
