//! Compares the gradients of two trainable SavedModels, as `tf.saved_model.load` and a `GradientTape` give them.

mod python;

use std::{collections::BTreeMap, ffi::OsString, path::Path};

use grapline_ir::{Op, Tensor};
use grapline_model::{Container, Destination, Format, Model};
use grapline_pipeline::{PluginOptions, plugin::libraries};
use grapline_rewrite::Numerics;

use self::python::Python;
use crate::{
    Verification, VerifyOptions,
    distance::Distance,
    elements::difference,
    random_ops::is_random,
    run::{
        ArrayFile, Entry, Feeds,
        arrays::{self, Arrays},
        numbers::to_numbers,
        state::{for_each_reached, reaches},
    },
    sequence::Call,
    tolerance::Tolerances,
    verdict::Verdict,
};

/// Sets of inputs for each signature.
const RUNS: usize = 2;
const MAX_CALLS: usize = 16;
/// A gradient that should be 0 is rounding error, of the order of this fraction of the largest gradient.
const NOISE_FLOOR: f64 = 1e-2;

/// The gradients of one call, by `variable NAME` or `input KEY`; or the error that Python raised.
type Gradients = Result<BTreeMap<String, Tensor>, String>;

pub(super) fn compare(models: [&Model; 2], calls: &[Call], options: &VerifyOptions, all: &mut Verification) {
    let is_trainable = |model: &&Model| {
        model.container() == Container::SavedModel
            && !model.has_frozen_weights()
            && (model.has_variables() || model.object_graph().is_some())
    };
    let hosting = options.run.hosting.as_ref().filter(|it| it.tensorflow.is_some());
    let Some(hosting) = hosting.filter(|_| !options.is_frozen && models.iter().all(is_trainable)) else { return };
    let signatures = calls.iter().filter(|call| call.entries[0].signature.is_some());
    let runs = signatures.flat_map(|call| call.feeds.iter().take(RUNS).map(|feeds| (&call.entries, feeds)));
    let runs = Vec::from_iter(runs.take(MAX_CALLS));
    if runs.is_empty() {
        return;
    }
    let gradients = match compute(models, &runs, hosting, options) {
        Ok(gradients) => gradients,
        Err(reason) => return all.note(format!("gradients were not compared: {reason}")),
    };
    let tolerances = Tolerances::of(models[0].program(), options);
    for ((entries, _), gradients) in runs.into_iter().zip(gradients) {
        let title = entries[0].of_title();
        let skipped = match gradients {
            _ if reaches(models[0].program(), entries[0].roots(), |_, node| is_random(node)) => {
                "it has random ops".to_owned()
            }
            [Err(error), _] => format!("the first model raises {error}"),
            [_, Err(error)] if has_new_custom_op(entries) => {
                format!("the second model has a custom or fused op, and raises {error}")
            }
            [_, Err(error)] => {
                let problem =
                    format!("the gradient{title} can be taken in the first model, and the second raises {error}");
                return all.conclude(Err(Verdict::mismatch(problem, None)));
            }
            [Ok(ours), Ok(theirs)] if !ours.keys().eq(theirs.keys()) => {
                "the models have different variables".to_owned()
            }
            [Ok(ours), Ok(theirs)] => {
                all.gradients += ours.len();
                let problem = first_difference(&entries[0], [&ours, &theirs], &tolerances, options.numerics);
                all.conclude(problem.map_or(Ok(()), |problem| Err(Verdict::mismatch(problem, None))));
                continue;
            }
        };
        all.note(format!("gradients{title} were not compared: {skipped}"));
    }
}

fn first_difference(
    entry: &Entry,
    [ours, theirs]: [&BTreeMap<String, Tensor>; 2],
    tolerances: &Tolerances,
    numerics: Numerics,
) -> Option<String> {
    let magnitudes = ours.values().filter_map(to_numbers).flatten().map(f64::abs);
    let floor = NOISE_FLOOR * magnitudes.filter(|it| it.is_finite()).fold(0.0, f64::max);
    ours.iter().zip(theirs.values()).find_map(|((source, a), b)| {
        let tolerance = tolerances.of_gradient(entry, a.dtype());
        let distance = Distance::between(a, b, numerics);
        (!tolerance.allows(&Distance { scale: distance.scale.max(floor), ..distance })).then(|| {
            let (kind, name) = source.split_once(' ').unwrap_or_default();
            format!(
                "the gradient{} for the {kind} {name:?} {}",
                entry.of_title(),
                difference([a, b], &distance, tolerance.relative)
            )
        })
    })
}

/// Such an op is there because the user asked for it, and TensorFlow has no gradient for it.
fn has_new_custom_op(entries: &[Entry; 2]) -> bool {
    let [ours, theirs] = entries.each_ref().map(|entry| {
        let (program, mut has_one) = (entry.model.program(), false);
        for_each_reached(program, entry.roots(), |_, node| {
            has_one |= match node.op() {
                Op::Other => program.function(node.op_name()).is_none(),
                op => op.name().starts_with('_') && !op.is_arg_or_retval(),
            };
        });
        has_one
    });
    theirs && !ours
}

fn compute(
    models: [&Model; 2],
    runs: &[(&[Entry; 2], &Feeds)],
    hosting: &PluginOptions,
    options: &VerifyOptions,
) -> Result<Vec<[Gradients; 2]>, String> {
    let python = hosting.tensorflow.as_deref().and_then(Python::of);
    let python = python.ok_or("that needs the tensorflow package of a Python installation as --tensorflow")?;
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let path = |name: String| folder.path().join(name);
    for (side, model) in models.into_iter().enumerate() {
        let destination = Destination::new((&path(side.to_string())).into(), Some(Format::SavedModel));
        destination
            .and_then(|it| model.single_graph(Format::SavedModel).write(&it))
            .map_err(|error| error.to_string())?;
    }
    for (number, ([entry, _], feeds)) in runs.iter().enumerate() {
        let key = Tensor::from_strings(&[], vec![entry.signature.unwrap_or_default().to_owned().into()]);
        let inputs = entry.inputs.iter().zip(*feeds).filter(|(input, _)| input.is_key);
        let inputs = inputs.filter_map(|(input, tensor)| Some((input.name.clone(), tensor.clone()?)));
        let arrays = Vec::from_iter(inputs.chain(key.map(|key| (".signature".to_owned(), key))));
        let file = ArrayFile::new(&path(format!("inputs-{number:02}.npz")));
        file.and_then(|file| file.write(&arrays)).map_err(|error| error.to_string())?;
    }
    let plugins = options.run.plugins.iter().flat_map(|path| libraries(path).unwrap_or_default());
    let plugins = plugins.filter_map(|path| std::path::absolute(path).ok()).map(OsString::from);
    let arguments = Vec::from_iter([models[0].tags().join(",").into()].into_iter().chain(plugins));
    python.run(folder.path(), &arguments, hosting.timeout)?;
    Ok((0..runs.len())
        .map(|number| [0, 1].map(|side| read(&path(format!("gradients-{side}-{number:02}.npz")))))
        .collect())
}

fn read(path: &Path) -> Gradients {
    let Ok(Arrays::Named(arrays)) = arrays::read(path) else {
        return Err("an error that could not be read".to_owned());
    };
    let arrays = BTreeMap::from_iter(arrays);
    match arrays.get(".error").and_then(|error| error.strings()?.first()) {
        Some(error) => Err(String::from_utf8_lossy(error).into_owned()),
        None => Ok(arrays),
    }
}
