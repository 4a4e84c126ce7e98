//! All the runs of one way to call two models.

use grapline_support::human::list;

use crate::{
    Verification,
    pair::Pair,
    run::{
        inputs::{Attempt, Given, Inputs, Keys},
        prepared::Feeds,
    },
    trial::Trial,
    verdict::Verdict,
};

/// The account so far, the verdict, and inputs on which the models agree.
pub(super) type Compared = (Verification, Result<(), Verdict>, Vec<Feeds>);

/// The error is one of usage.
pub(super) fn compare(pair: &Pair, given: &Given) -> Result<Compared, String> {
    let [before, after] = &pair.sides;
    let mut inputs = Inputs::new(&before.entry, given, pair.options.run.seed)?;
    inputs.aim_at_differences(&after.entry);
    if given.set_count() == 0 || !inputs.made_up().is_empty() {
        inputs.keys = Keys::of(&pair.sides, pair.engine);
    }
    let mut trial = Trial::new(pair);
    trial.account.notes.extend(before.note());
    if pair.draws.count > 0 {
        trial.account.notes.push("random ops were made to draw the same numbers in both models".to_owned());
    }
    let verdict = run_all(pair, &mut inputs, &mut trial, given.set_count());
    Ok((trial.account, verdict.map_err(|verdict| verdict.allowing_for(&pair.draws)), trial.agreed))
}

fn run_all(pair: &Pair, inputs: &mut Inputs, trial: &mut Trial, given_sets: usize) -> Result<(), Verdict> {
    let entry = &pair.sides[0].entry;
    let signature = entry.title().map(|title| format!(" of {title}")).unwrap_or_default();
    let (mut failures, mut hollow_runs) = (Vec::new(), 0);
    let runs = pair.options.runs.map_or_else(|| inputs.default_runs(), |runs| runs.get());
    for run in 0..runs {
        let place = format!("in run {}{signature}", run + 1);
        match inputs.attempt(run, |feeds| trial.run(feeds, &place))? {
            Attempt::Ran => {}
            Attempt::AllNan | Attempt::Empty => hollow_runs += 1,
            Attempt::Stopped(stop) => {
                let stop = stop.with_advice(!inputs.made_up().is_empty());
                let through = entry.title().map(|title| format!(" through {title}")).unwrap_or_default();
                let verdict =
                    Verdict::inconclusive(format!("the first model cannot be run{through}: {stop}"), stop.ops());
                // Where a whole search has failed, another would too.
                let is_hopeless = failures.len() == run && run + 1 >= given_sets;
                if is_hopeless || !stop.depends_on_inputs() {
                    return Err(verdict);
                }
                failures.push((format!("nothing was compared {place}, since in the first model {stop}"), verdict));
            }
        }
    }
    if runs < given_sets {
        trial.account.notes.push(format!("only the first {runs} of the {given_sets} sets of inputs were run"));
    }
    if trial.account.runs == 0 {
        if let Some((mut verdict, errors)) = trial.set_aside.pop() {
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
        } else if let (0, Some((_, verdict))) = (hollow_runs, failures.first()) {
            return Err(verdict.clone());
        }
        trial.account.runs = hollow_runs;
    }
    let notes = &mut trial.account.notes;
    notes.extend(failures.into_iter().map(|(note, _)| note));
    notes.extend(inputs.one_sided().map(|(name, truth)| format!("{name:?} was {truth} in every run that counts")));
    if !trial.set_aside.is_empty() {
        notes.push(format!(
            "{} of the runs{signature} did not count: no step differs by more than rounding, but the model magnifies that \
             past the tolerance",
            trial.set_aside.len()
        ));
    }
    let blank = entry.outputs.iter().zip(&trial.has_numbers).filter(|(_, has)| !**has);
    let blank = list(&Vec::from_iter(blank.map(|(end, _)| format!("{:?}", end.name))), 4);
    notes.extend(blank.map(|names| format!("no run gave anything but NaN or an empty tensor for {names}")));
    Ok(())
}
