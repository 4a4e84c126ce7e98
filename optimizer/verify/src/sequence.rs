//! Calls the signatures in turn, in one session of each model, since one may read what another wrote.

use grapline_ir::Tensor;

use crate::{
    VerifyOptions,
    distance::Distance,
    pair::Pair,
    run::{Cause, Engine, Entry, Feeds, RunFailure, Session, state::writes_state},
    trial::difference,
    verdict::Verdict,
};

/// An entry point of both models, with the inputs on which they agreed when it was called alone.
pub(super) struct Call<'a> {
    pub entries: [Entry<'a>; 2],
    pub feeds: Vec<Feeds>,
}

/// The calls belong to one meta graph. The outer error is a usage error.
pub(super) fn compare(calls: &[Call], engine: &Engine, options: &VerifyOptions) -> Result<Result<(), Verdict>, String> {
    let calls = Vec::from_iter(calls.iter().filter(|call| !call.feeds.is_empty()));
    let Some(first) = calls.first() else { return Ok(Ok(())) };
    // A `GraphDef`'s runs have already shared one session.
    if calls.len() == 1 && first.feeds.len() > 1 && first.entries[0].model.meta.is_none() {
        return Ok(Ok(()));
    }
    let whole = [0, 1].map(|side| {
        let mut whole = Entry::empty(first.entries[side].model);
        for entry in calls.iter().map(|call| &call.entries[side]) {
            whole.outputs.extend(entry.outputs.iter().cloned());
            whole.targets.extend(entry.targets.iter().cloned());
        }
        whole
    });
    let writes = |entries: &[Entry; 2]| entries.iter().any(|it| writes_state(it.model.program(), it.roots()));
    let any_writes = writes(&whole);
    let writers = Vec::from_iter(calls.iter().copied().filter(|call| any_writes && writes(&call.entries)));
    if writers.is_empty() {
        return Ok(Ok(()));
    }
    let (pair, turns) = (Pair::new(whole, engine, options)?, schedule(&calls, &writers));
    Ok(play(&pair, &turns, 1).map_err(|verdict| match play(&pair, &turns, 0) {
        Ok(()) => verdict.allowing_for(&pair.random_ops),
        Err(_) => verdict.of_nondeterministic_model(),
    }))
}

/// The order of the calls, each with the index of its set of inputs.
fn schedule<'c, 'a>(calls: &[&'c Call<'a>], writers: &[&'c Call<'a>]) -> Vec<(&'c Call<'a>, usize)> {
    const MAX_PAIRS: usize = 128;
    // The first inputs come again, to look up what was stored under them.
    let sets = (0..calls.iter().map(|call| call.feeds.len()).max().unwrap_or(0)).chain([0]);
    let rounds = sets.flat_map(|set| calls.iter().map(move |&call| (call, set)));
    // In a round, one writer may undo what another did before any call has read it.
    let pairs = writers.iter().flat_map(|&writer| calls.iter().map(move |&call| [(writer, 0), (call, 0)]));
    rounds.chain(pairs.take(if writers.len() > 1 { MAX_PAIRS } else { 0 }).flatten()).collect()
}

/// Compares the first model with the one on the side `other`.
fn play(pair: &Pair, turns: &[(&Call, usize)], other: usize) -> Result<(), Verdict> {
    let mut sessions: [Option<Box<dyn Session>>; 2] = [None, None];
    for (number, &(call, set)) in turns.iter().enumerate() {
        let (entry, feeds) = (&call.entries[0], &call.feeds[set % call.feeds.len()]);
        let mut run = |at: usize, side: usize| -> Result<Vec<Tensor>, RunFailure> {
            let (prepared, entry) = (&pair.sides[side], &call.entries[side]);
            let session = sessions[at].take().map_or_else(|| prepared.open(pair.engine), Ok)?;
            let fetches = Vec::from_iter(entry.outputs.iter().map(|output| output.value));
            Ok(sessions[at].insert(session).run(&prepared.step_of(entry, feeds), &fetches, &[])?.outputs)
        };
        let title = entry.title().map(|title| format!(" of {title}")).unwrap_or_default();
        let place = format!("with the state that {number} earlier calls left, in a call{title}");
        match (run(0, 0), run(1, other)) {
            (Ok(before), Ok(after)) => {
                for ((output, a), b) in entry.outputs.iter().zip(&before).zip(&after) {
                    let distance = Distance::between(a, b, pair.options.numerics);
                    let error = pair.error_of(&output.name, output.value, a, &distance);
                    if !error.passed {
                        let how = difference([a, b], &distance, &error);
                        return Err(Verdict::mismatch(format!("{place}, the output {:?} {how}", output.name), None));
                    }
                }
            }
            (Ok(_), Err(RunFailure::Raised(raise))) => return Err(Verdict::second_model_fails(&place, &raise)),
            (Err(RunFailure::Raised(raise)), Ok(_))
                if raise.cause == Cause::FailedCheck && !pair.options.checks_may_go =>
            {
                return Err(Verdict::check_was_removed(&place, &raise));
            }
            // A call that fails may have done any part of its writes.
            (Err(stop), _) if stop.depends_on_inputs() => sessions = [None, None],
            (Err(stop), _) | (_, Err(stop)) => {
                return Err(Verdict::inconclusive(format!("{place}, a model cannot be run: {stop}"), stop.ops()));
            }
        }
    }
    Ok(())
}
