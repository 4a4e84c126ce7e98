//! Performs all the runs for one entry point of two models.

use grapline_support::human::list;

use crate::{
    Verification,
    pair::Pair,
    run::{Attempt, Feeds, Given, Inputs, Keys},
    trial::Trial,
    verdict::Verdict,
};

/// The results so far, the verdict, and the inputs on which the models agreed.
pub(super) type Compared = (Verification, Result<(), Verdict>, Vec<Feeds>);

/// An error is a usage error, such as an input of the wrong shape.
pub(super) fn compare(pair: &Pair, given: &Given) -> Result<Compared, String> {
    let [before, after] = &pair.sides;
    let mut inputs = Inputs::new(&before.entry, given, pair.options.run.seed)?;
    inputs.aim_at_differences(&after.entry);
    if given.set_count() == 0 || !inputs.generated().is_empty() {
        inputs.keys = Keys::of(&pair.sides, pair.engine);
    }
    let mut trial = Trial::new(pair);
    trial.summary.notes.extend(before.note());
    if pair.random_ops.count > 0 {
        trial.summary.notes.push("random ops were made to produce the same numbers in both models".to_owned());
    }
    let verdict = run_all(pair, &mut inputs, &mut trial, given.set_count());
    Ok((trial.summary, verdict.map_err(|verdict| verdict.allowing_for(&pair.random_ops)), trial.agreed))
}

fn run_all(pair: &Pair, inputs: &mut Inputs, trial: &mut Trial, given_sets: usize) -> Result<(), Verdict> {
    let entry = &pair.sides[0].entry;
    let signature = entry.title().map(|title| format!(" of {title}")).unwrap_or_default();
    let (mut failures, mut uninformative_runs) = (Vec::new(), 0);
    let runs = pair.options.runs.map_or_else(|| inputs.default_runs(), |runs| runs.get());
    for run in 0..runs {
        let place = format!("in run {}{signature}", run + 1);
        match inputs.attempt(run, |feeds| trial.run(feeds, &place))? {
            Attempt::Ran => {}
            Attempt::AllNan | Attempt::Empty => uninformative_runs += 1,
            Attempt::Stopped(stop) => {
                let stop = stop.with_advice(!inputs.generated().is_empty());
                let through = entry.title().map(|title| format!(" through {title}")).unwrap_or_default();
                let verdict =
                    Verdict::inconclusive(format!("the first model cannot be run{through}: {stop}"), stop.ops());
                // If a whole search has failed, another would too.
                let is_hopeless = failures.len() == run && run + 1 >= given_sets;
                if is_hopeless || !stop.depends_on_inputs() {
                    return Err(verdict);
                }
                failures.push((format!("nothing was compared {place}, since in the first model {stop}"), verdict));
            }
        }
    }
    if runs < given_sets {
        trial.summary.notes.push(format!("only the first {runs} of the {given_sets} sets of inputs were run"));
    }
    if trial.summary.runs == 0 {
        if let Some((mut verdict, errors)) = trial.rounding_only.pop() {
            trial.record(errors);
            verdict.problem.push_str(
                ". No step differs by more than rounding, which this model magnifies in every run; allow for that with \
                 --rtol, or optimize with --numerics exact",
            );
            return Err(verdict);
        } else if let Some(feeds) = &trial.all_nan {
            let source = pair.sides[0].source_of_nans(pair.engine, feeds).map(|id| &entry.graph()[id]);
            let from =
                source.map(|node| format!(", from the {} {:?} on", node.op_name(), node.name())).unwrap_or_default();
            let problem =
                format!("all the outputs{signature} are NaN{from}; give inputs that suit the model with --inputs");
            return Err(Verdict::inconclusive(problem, source.iter().map(|node| node.op_name().to_owned()).collect()));
        } else if let (0, Some((_, verdict))) = (uninformative_runs, failures.first()) {
            return Err(verdict.clone());
        }
        trial.summary.runs = uninformative_runs;
    }
    let notes = &mut trial.summary.notes;
    notes.extend(failures.into_iter().map(|(note, _)| note));
    notes.extend(inputs.one_sided().map(|(name, truth)| format!("{name:?} was {truth} in every run that counts")));
    if !trial.rounding_only.is_empty() {
        notes.push(format!(
            "{} of the runs{signature} did not count: no step differs by more than rounding, but the model magnifies that \
             past the tolerance",
            trial.rounding_only.len()
        ));
    }
    let blank = entry.outputs.iter().zip(&trial.has_numbers).filter(|(_, has)| !**has);
    let blank = list(&Vec::from_iter(blank.map(|(endpoint, _)| format!("{:?}", endpoint.name))), 4);
    notes.extend(blank.map(|names| format!("no run gave anything but NaN or an empty tensor for {names}")));
    Ok(())
}
