//! Calls the signatures in turn, in one session of each model, since one may read what another wrote.

use grapline_ir::{Tensor, Value};

use crate::{
    VerifyOptions,
    elements::{Checked, are_ill_conditioned, check_elements},
    pair::Pair,
    rounding::{self, Replay},
    run::{Cause, Engine, Entry, Feeds, RunFailure, Session, Step, state::writes_state},
    verdict::Verdict,
};

/// A call, with the index of its set of inputs.
pub(super) type Turn<'c, 'a> = (&'c Call<'a>, usize);

/// An entry point of both models, with the inputs on which they agreed when it was called alone.
pub(super) struct Call<'a> {
    pub entries: [Entry<'a>; 2],
    pub feeds: Vec<Feeds>,
}

/// The calls belong to one meta graph. If `is_brief`, the writers are called once and then the others. The outer error
/// is a usage error.
pub(super) fn compare(
    calls: &[Call],
    is_brief: bool,
    engine: &Engine,
    options: &VerifyOptions,
) -> Result<Result<(), Verdict>, String> {
    let calls = Vec::from_iter(calls.iter().filter(|call| !call.feeds.is_empty()));
    let Some(first) = calls.first() else { return Ok(Ok(())) };
    // A `GraphDef`'s runs have already shared one session.
    if calls.len() == 1 && first.feeds.len() > 1 && first.entries[0].model.meta.is_none() {
        return Ok(Ok(()));
    }
    let whole = combined(&calls);
    let writes = |entries: &[Entry; 2]| entries.iter().any(|it| writes_state(it.model.program(), it.roots()));
    let any_writes = writes(&whole);
    let writers = Vec::from_iter(calls.iter().copied().filter(|call| any_writes && writes(&call.entries)));
    if writers.is_empty() {
        return Ok(Ok(()));
    }
    tracing::debug!("Comparing a sequence of calls");
    let readers = calls.iter().filter(|&&call| !writers.iter().any(|&writer| std::ptr::eq(writer, call)));
    let turns = if is_brief {
        writers.iter().chain(readers).map(|&call| (call, 0)).collect()
    } else {
        schedule(&calls, &writers)
    };
    let pair = Pair::new(whole, engine, options)?;
    let place = |number: usize| format!("with the state that {number} earlier calls left");
    Ok(play(&pair, &turns, (1, engine), place).map_err(|verdict| match play(&pair, &turns, (0, engine), place) {
        Ok(()) => verdict.allowing_for(&pair.random_ops),
        Err(_) => verdict.of_nondeterministic_model(),
    }))
}

/// Entries with the outputs and targets of all the calls, of which there must be one.
pub(super) fn combined<'a>(calls: &[&Call<'a>]) -> [Entry<'a>; 2] {
    [0, 1].map(|side| {
        let mut whole = Entry::empty(calls[0].entries[side].model);
        for entry in calls.iter().map(|call| &call.entries[side]) {
            whole.outputs.extend(entry.outputs.iter().cloned());
            whole.targets.extend(entry.targets.iter().cloned());
        }
        whole
    })
}

fn schedule<'c, 'a>(calls: &[&'c Call<'a>], writers: &[&'c Call<'a>]) -> Vec<Turn<'c, 'a>> {
    const MAX_PAIRS: usize = 128;
    // The first inputs come again, to look up what was stored under them.
    let sets = (0..calls.iter().map(|call| call.feeds.len()).max().unwrap_or(0)).chain([0]);
    let rounds = sets.flat_map(|set| calls.iter().map(move |&call| (call, set)));
    // In a round, one writer may undo what another did before any call has read it.
    let pairs = writers.iter().flat_map(|&writer| calls.iter().map(move |&call| [(writer, 0), (call, 0)]));
    rounds.chain(pairs.take(if writers.len() > 1 { MAX_PAIRS } else { 0 }).flatten()).collect()
}

/// Compares the first model with the one on the side `other`, in its engine. `place` is given the number of a turn.
pub(super) fn play(
    pair: &Pair,
    turns: &[Turn],
    (other, other_engine): (usize, &Engine),
    place: impl Fn(usize) -> String,
) -> Result<(), Verdict> {
    let (mut sessions, mut first_turn): ([Option<Box<dyn Session>>; 2], _) = ([None, None], 0);
    for (number, turn) in turns.iter().enumerate() {
        let mut run = |at: usize, side: usize, engine| -> Result<Vec<Tensor>, RunFailure> {
            let session = sessions[at].take().map_or_else(|| pair.sides[side].open(engine), Ok)?;
            let (step, fetches) = request(pair, turn, side);
            Ok(sessions[at].insert(session).run(&step, &fetches, &[])?.outputs)
        };
        pair.engine.built_in.expect(&turn.0.feeds[turn.1 % turn.0.feeds.len()]);
        let entry = &turn.0.entries[0];
        let place = format!("{}, in a call{}", place(number), entry.of_title());
        let is_in_step = match (run(0, 0, pair.engine), run(1, other, other_engine)) {
            (Ok(before), Ok(after)) => {
                let outputs = entry.outputs.iter().zip(before.iter().zip(&after));
                let mut results =
                    Vec::from_iter(outputs.map(|(it, tensors)| Checked::new(pair, &it.name, it.value, tensors.into())));
                let replay = |side: usize| {
                    let calls = Vec::from_iter(turns[first_turn..=number].iter().map(|turn| request(pair, turn, side)));
                    Replay {
                        side,
                        program: &pair.sides[side].program,
                        first_kept: calls.len() - 1,
                        calls,
                        watched: &[],
                    }
                };
                check_elements(pair, &mut results, || replay(0));
                let is_rounding = || {
                    are_ill_conditioned(pair, &results, &replay(0))
                        || rounding::excuses(pair, [0, other].map(replay), false)
                };
                match results.iter().find(|it| !it.error.passed) {
                    Some(_) if pair.may_round() && is_rounding() => false,
                    Some(it) => {
                        let problem = format!("{place}, the output {:?} {}", it.error.name, it.difference());
                        return Err(Verdict::mismatch(problem, None));
                    }
                    None => true,
                }
            }
            (Ok(_), Err(RunFailure::Raised(raise))) => return Err(Verdict::second_model_fails(&place, &raise)),
            (Err(RunFailure::Raised(raise)), Ok(_))
                if raise.cause == Cause::FailedCheck && !pair.options.checks_may_go =>
            {
                return Err(Verdict::check_was_removed(&place, &raise));
            }
            // A call that fails may have done any part of its writes.
            (Err(stop), _) if stop.depends_on_inputs() => false,
            (Err(stop), _) | (_, Err(stop)) => {
                return Err(Verdict::inconclusive(format!("{place}, a model cannot be run: {stop}"), stop.ops()));
            }
        };
        if !is_in_step {
            sessions = [None, None];
        }
        if !is_in_step || !pair.has_state() {
            first_turn = number + 1;
        }
    }
    Ok(())
}

fn request(pair: &Pair, &(call, set): &Turn, side: usize) -> (Step, Vec<Value>) {
    let entry = &call.entries[side];
    let step = pair.sides[side].step_of(entry, &call.feeds[set % call.feeds.len()]);
    (step, entry.outputs.iter().map(|output| output.value).collect())
}
