//! What must hold of any graph, tried on seeded ones. The built-in engine runs them.

use fastrand::Rng;
use grapline_execute::Session;
use grapline_ir::{CustomOps, Program, Tensor, Value};
use grapline_optimizer::{Config, Interface, Model, Numerics, Pipeline, Stop};
use grapline_passes::registry;
use grapline_proto::{pb, text};
use grapline_tests::{generated, graph_text};
use prost::{Message, bytes::Bytes};

const SEEDS: u64 = 60;

struct Sample {
    text: String,
    bytes: Bytes,
    fetches: Vec<String>,
}

/// `GRAPLINE_GRAPHS` asks for more of them.
fn samples() -> impl Iterator<Item = Sample> {
    let count = std::env::var("GRAPLINE_GRAPHS").map_or(SEEDS, |count| count.parse().unwrap());
    (0..count).map(generated::graph).map(|text| {
        let parsed = graph_text::parse(&text).unwrap();
        Sample { bytes: parsed.graph_def.into(), fetches: parsed.fetches, text }
    })
}

fn decoded(bytes: &Bytes) -> Program {
    Program::decode(bytes, &CustomOps::default()).unwrap()
}

impl Sample {
    fn optimized(&self, bytes: &Bytes, numerics: Numerics) -> Bytes {
        let (mut model, mut config) = (Model::new(decoded(bytes)), Config::default());
        config.set_numerics(numerics);
        model.preserve(&Interface::default().fetch(self.fetches.clone())).unwrap();
        let outcome = Pipeline::new(&registry(), &config).unwrap().run(&mut model);
        assert_eq!(outcome.map(|report| report.stop), Ok(Stop::Settled), "{}", self.text);
        model.program().encode().into_bytes()
    }

    /// For each way that the branches can go, with inputs that are drawn from `values`.
    fn results(&self, bytes: &Bytes, values: &[f32]) -> Vec<Tensor> {
        let (program, mut rng) = (decoded(bytes), Rng::with_seed(0));
        let value = |name: &str| Value::from(program.graph.find(name).unwrap());
        let fetches = Vec::from_iter(self.fetches.iter().map(|name| value(name)));
        let run = |way| {
            let feeds = generated::feeds(&mut rng, values, way).map(|(name, tensor)| (value(name), tensor));
            let results = Session::new(&program).run(&feeds, &fetches, &[]);
            results.unwrap_or_else(|error| panic!("{error}\n{}", self.text))
        };
        [false, true].into_iter().flat_map(run).collect()
    }

    /// `agree` is given two elements, and the largest magnitude in the original tensor.
    fn assert_same_results(&self, after: &Bytes, values: &[f32], agree: fn(f64, f64, f64) -> bool) {
        for (old, new) in self.results(&self.bytes, values).into_iter().zip(self.results(after, values)) {
            assert_eq!((old.dtype(), old.shape()), (new.dtype(), new.shape()), "{}", self.text);
            let [old, new] = [old, new].map(|tensor| tensor.to_floats().unwrap());
            let scale = old.iter().fold(1.0, |most, value| value.abs().max(most));
            let is_same = old.iter().zip(&new).all(|(&old, &new)| agree(old, new, scale));
            assert!(is_same, "{old:?} became {new:?}\n{}", self.text);
        }
    }
}

#[test]
fn binary_and_text_round_trip() {
    for Sample { text: source, bytes, .. } in samples() {
        assert_eq!(decoded(&bytes).encode().into_bytes(), bytes, "{source}");
        let mut printed = Vec::new();
        text::print("GraphDef", bytes.clone().into(), &mut printed).unwrap();
        let again = text::parse("GraphDef", &printed).unwrap();
        assert_eq!(pb::GraphDef::decode(&again[..]), pb::GraphDef::decode(bytes), "{source}");
    }
}

#[test]
fn the_same_input_gives_the_same_bytes_and_a_second_run_changes_nothing() {
    let levels = [Numerics::Exact, Numerics::Safe, Numerics::Fast];
    for (sample, numerics) in samples().zip(levels.into_iter().cycle()) {
        let once = sample.optimized(&sample.bytes, numerics);
        assert!(sample.optimized(&sample.bytes, numerics) == once, "at {numerics}:\n{}", sample.text);
        assert!(sample.optimized(&once, numerics) == once, "at {numerics}:\n{}", sample.text);
    }
}

#[test]
fn exact_numerics_keep_every_bit() {
    let (mut before, mut after) = (0, 0);
    for sample in samples() {
        let optimized = sample.optimized(&sample.bytes, Numerics::Exact);
        let is_same = |old: f64, new: f64, _| old.to_bits() == new.to_bits() || old.is_nan() && new.is_nan();
        sample.assert_same_results(&optimized, &[0.1, -0.7, 1.3, 3.0, -0.0], is_same);
        sample.assert_same_results(&optimized, &[0.3, -2.0, 0.0, -0.0, 3e38, f32::NEG_INFINITY, f32::NAN], is_same);
        before += decoded(&sample.bytes).graph.node_count();
        after += decoded(&optimized).graph.node_count();
    }
    assert!(after * 4 < before * 3, "the graphs give the rules too little to do: {before} nodes became {after}");
}

#[test]
fn other_numerics_differ_only_by_rounding() {
    for (sample, numerics) in samples().zip([Numerics::Safe, Numerics::Fast].into_iter().cycle()) {
        let is_close = |old: f64, new: f64, scale: f64| (old - new).abs() <= 1e-4 * scale;
        sample.assert_same_results(&sample.optimized(&sample.bytes, numerics), &[0.1, -0.7, 1.3, 0.0, -1.0], is_close);
    }
}
