//! Lowers a model's precision as far as a bound on its outputs' error allows.

mod accuracy;
mod result;
mod samples;
mod search;

use grapline_execute::{NodeRef, Observer};
use grapline_ir::{Operation, Tensor};
use grapline_model::Model;
use grapline_precision::{Activations, Conversion, Layer, Placement, Precision, find_layers};
use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

use self::samples::Samples;
use crate::{
    interface,
    run::{Engine, Prepared, RunError, RunOptions, protocol::Settings},
};

pub use self::result::{Accuracy, FloatLayer, PrecisionReport};

pub struct Budget {
    pub precision: Precision,
    /// If it is infinite, a model that cannot be run is converted too.
    pub max_error: f64,
    /// Globs of the names of layers.
    pub keep_float: Vec<String>,
    pub placement: Placement,
    pub run: RunOptions,
}

/// Records which layers ran, and on what.
struct Calibration<'a> {
    layers: &'a [Layer],
    places: FxHashMap<NodeRef, usize>,
    /// For each layer, the first that has the same weights. They are converted together.
    firsts: &'a [usize],
    /// At the places of those first layers.
    seen: Vec<Option<Activations>>,
}

impl Observer for Calibration<'_> {
    fn after_kernel(&mut self, at: NodeRef, _: &Operation, inputs: &[Tensor], _: &mut [Tensor]) {
        if let Some(&place) = self.places.get(&at) {
            self.seen[self.firsts[place]].get_or_insert_default().add(&self.layers[place], &inputs[0]);
        }
    }
}

impl Budget {
    /// Converts the layers of each meta graph. Unless the report says that the bound is met, the model is of no use.
    pub fn apply(&self, model: &mut Model) -> Result<PrecisionReport, RunError> {
        let mut report = PrecisionReport {
            precision: self.precision,
            max_error: Some(self.max_error).filter(|bound| bound.is_finite()),
            is_met: true,
            accuracy: None,
            runs: 0,
            made_up_inputs: Vec::new(),
            converted_layers: 0,
            float_layers: Vec::new(),
        };
        let mut all =
            Vec::from_iter(model.graphs().map(|it| find_layers(it.program(), self.precision, &self.placement)));
        self.keep_named_layers(&mut all)?;
        let mut all = all.into_iter();
        model.try_each_graph(|model| {
            if report.is_met {
                let (conversion, is_converted) = self.choose(model, all.next().unwrap_or_default(), &mut report)?;
                conversion.apply(model.program_mut(), &is_converted);
                model.repair_colocation();
            }
            Ok::<_, RunError>(())
        })?;
        report.made_up_inputs.sort();
        report.made_up_inputs.dedup();
        Ok(report)
    }

    fn keep_named_layers(&self, all: &mut [Vec<Layer>]) -> Result<(), String> {
        for glob in &self.keep_float {
            let (pattern, mut count) = (WildMatch::new(glob), 0);
            for layer in all.iter_mut().flatten().filter(|layer| pattern.matches(&layer.name)) {
                (layer.refusal, count) = (Some("--keep-float names it"), count + 1);
            }
            if count == 0 {
                let names = Vec::from_iter(all.iter().flatten().map(|layer| format!("{:?}", layer.name)));
                let names = grapline_support::human::list(&names, 5).unwrap_or_else(|| "none".to_owned());
                return Err(format!(
                    "--keep-float {glob:?} matches the whole name of no layer; the layers are {names}"
                ));
            }
        }
        Ok(())
    }

    fn choose(
        &self,
        model: &Model,
        layers: Vec<Layer>,
        report: &mut PrecisionReport,
    ) -> Result<(Conversion, Vec<bool>), RunError> {
        let (layers, refused): (Vec<_>, Vec<_>) = layers.into_iter().partition(|layer| layer.refusal.is_none());
        report.float_layers.extend(refused.iter().map(|it| float_layer(it, it.refusal.unwrap_or_default(), None)));
        let places = layers.iter().map(|it| NodeRef { function: it.function, node: it.node }).zip(0..).collect();
        let mut first_of = FxHashMap::default();
        let firsts =
            Vec::from_iter(layers.iter().zip(0..).map(|(it, at)| *first_of.entry(it.weights_key()).or_insert(at)));
        let mut calibration = Calibration { layers: &layers, places, firsts: &firsts, seen: vec![None; layers.len()] };
        let engine = Engine::built_in();
        let samples = match (!layers.is_empty()).then(|| Samples::of(model, &self.run, &engine, &mut calibration)) {
            Some(Err(RunError::Unrunnable(_))) if self.max_error.is_infinite() => Vec::new(),
            samples => samples.transpose()?.unwrap_or_default(),
        };
        let (seen, count) = (calibration.seen, layers.len());
        let measured = Vec::from_iter((0..count).filter(|&at| seen[at].is_some()));
        let (twins, unseen) = (twins(&layers, &measured), Activations::default());
        let twins = Vec::from_iter(firsts.iter().map(|&first| twins[first]));
        let seen = Vec::from_iter(firsts.iter().map(|&first| seen[first].as_ref().unwrap_or(&unseen)));
        let conversion = Conversion::new(self.precision, layers, &seen);
        let spread =
            |is_converted: &[bool]| Vec::from_iter(twins.iter().map(|at| at.is_some_and(|at| is_converted[at])));

        let (mut is_converted, mut shares) = (vec![self.max_error.is_infinite(); count], Vec::new());
        if !measured.is_empty() {
            let samples_count = samples.len();
            let choice = search::choose(measured.len(), self.max_error, |is_converted, runs| {
                let each = samples.iter().map(|samples| {
                    let mut program = samples.prepared.program.clone();
                    conversion.apply(&mut program, &spread(is_converted));
                    samples.accuracy(&samples.prepared, &program, &engine, runs.div_ceil(samples_count))
                });
                each.reduce(|a, b| Ok(a?.worst(b?))).expect("a layer ran")
            })?;
            report.is_met = choice.is_converted.contains(&true);
            report.accuracy = report.accuracy.take().into_iter().chain([choice.accuracy]).reduce(Accuracy::worst);
            report.runs += samples.iter().map(Samples::count).sum::<usize>();
            report.made_up_inputs.extend(samples.iter().flat_map(|samples| samples.made_up.clone()));
            is_converted.iter_mut().zip(spread(&choice.is_converted)).for_each(|(it, is_chosen)| *it |= is_chosen);
            shares = choice.shares;
        }
        for ((layer, &is_converted), twin) in conversion.layers().iter().zip(&is_converted).zip(twins) {
            let reason = if twin.is_some() { "--max-error would be exceeded" } else { "no input reached it" };
            let share = twin.and_then(|at| shares.get(at).copied());
            report.float_layers.extend((!is_converted).then(|| float_layer(layer, reason, share)));
            report.converted_layers += usize::from(is_converted);
        }
        Ok((conversion, is_converted))
    }

    /// Measures a converted model as it will be written, in TensorFlow if the options name one. The inputs are those on
    /// which the model was converted from `float`.
    pub fn measure(&self, float: &Model, converted: &Model) -> Result<Option<Accuracy>, RunError> {
        let engine = Engine::start(&self.run, Settings::NoRewrites)?;
        let (engine, mut all) = (engine.map_err(|stop| RunError::Unrunnable(stop.to_string()))?, Vec::new());
        for graph in float.graphs() {
            let other = interface::graph_for(graph, converted)?;
            for mut samples in Samples::of(graph, &self.run, &engine, &mut ())? {
                let entry = interface::entry_for(&samples.prepared.entry, other)?;
                let mut prepared = Prepared::new(entry, graph, &self.run, &engine.restored)?;
                if engine.is_tensorflow() {
                    samples.pin_random_ops(&mut prepared, &engine, self.run.seed)?;
                }
                all.push(samples.accuracy(&prepared, &prepared.program, &engine, usize::MAX)?);
            }
        }
        Ok(all.into_iter().reduce(Accuracy::worst))
    }
}

/// For each layer, the place among the `measured` ones of itself, or of an inlined copy of it. Python runs a trainable
/// model's functions, where the signatures that were measured run such copies.
fn twins(layers: &[Layer], measured: &[usize]) -> Vec<Option<usize>> {
    let mut by_ending = FxHashMap::default();
    for (place, layer) in measured.iter().map(|&at| &layers[at]).enumerate() {
        for (slash, _) in layer.name.match_indices('/') {
            let key = (&layer.name[slash + 1..], layer.op, &layer.weight_shape);
            by_ending.entry(key).and_modify(|found| *found = None).or_insert(Some(place));
        }
    }
    let twin = |(at, layer): (usize, &Layer)| {
        let inlined = || *by_ending.get(&(&*layer.name, layer.op, &layer.weight_shape))?;
        measured.binary_search(&at).ok().or_else(|| layer.function.and_then(|_| inlined()))
    };
    layers.iter().enumerate().map(twin).collect()
}

fn float_layer(layer: &Layer, reason: &str, error: Option<f64>) -> FloatLayer {
    FloatLayer { name: layer.name.clone(), op: layer.op.name().to_owned(), reason: reason.to_owned(), error }
}
