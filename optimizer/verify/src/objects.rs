//! Compares the object graph's functions, which `tf.saved_model.load` runs. The top graph may hold other copies.

use std::mem::replace;

use grapline_ir::Op;
use grapline_model::Model;
use grapline_support::human::list;

use crate::{
    Outcome, STEERING_WORK, Verification, Verifier,
    repeats::Repeats,
    run::{
        Endpoint, Engine, Entry, Given,
        call_objects::{Caller, Trace, traces},
        entry::signature_entries,
        state::{reaches, writes_state},
    },
    runs::{self, Compared, Effort},
    sequence::Call,
    verdict::Verdict,
};

/// Not counting the signatures. Keras saves several for each layer, and each costs as much as a signature.
const MAX_FUNCTIONS: usize = 16;

impl Verifier {
    /// Whether the object graph's functions are the only entry points.
    pub(super) fn has_only_objects(&self, graph: &Model) -> bool {
        graph.object_graph().is_some()
            && signature_entries(graph).is_empty()
            && !self.options.run.interface.has_fetches()
    }

    /// A function that cannot be compared gives only a note, if the model has another entry point.
    pub(super) fn compare_objects(
        &self,
        models: [&Model; 2],
        engine: &Engine,
        repeats: &mut Repeats,
        all: &mut Verification,
    ) -> Result<(), String> {
        let is_only_entry = self.has_only_objects(models[0]);
        let [ours, theirs] = models.map(traces);
        if ours.is_empty() || models[1].object_graph().is_none() {
            let problem =
                "the model has no signature, and the two have no function in common; name outputs with --fetch";
            all.conclude(if is_only_entry {
                Err(Verdict::inconclusive(problem.to_owned(), Vec::new()))
            } else {
                Ok(())
            });
            return Ok(());
        }
        let (chosen, far) = ours.split_at(ours.len().min(ours.partition_point(|it| it.is_signature) + MAX_FUNCTIONS));
        let mut callers = models.map(|model| Caller::new(model, self.options.run.checkpoint.as_deref()));
        let (mut added, mut problems) = (Vec::new(), Vec::new());
        let skipped = |trace: &Trace, why: &str| {
            Verdict::inconclusive(format!("the function {:?} was not compared: {why}", trace.path), Vec::new())
        };
        for trace in chosen {
            match partner(trace, &ours, &theirs) {
                Some(other) => match callers[0].add(trace).zip(callers[1].add(other)) {
                    Some(endpoints) => added.push((trace, endpoints)),
                    None => problems.push(skipped(trace, "it takes or has captured an object that cannot be supplied")),
                },
                None if is_only_entry || trace.is_signature => {
                    all.conclude(Err(Verdict::of_interfaces(&format!("the function {:?} is gone", trace.path))));
                    return Ok(());
                }
                None => problems.push(skipped(trace, "the second model lacks it")),
            }
        }
        let (mut calls, nothing) = (Vec::<Call>::new(), Given::default());
        let mut has_large_writer = false;
        // The signatures share one budget, and the other functions another.
        let counts =
            [false, true].map(|kind| added.iter().filter(|(trace, _)| trace.is_signature == kind).count() as u64);
        for (trace, (before, after)) in added {
            let entries = [callers[0].entry(trace, before), callers[1].entry(trace, after)];
            let [was, is] = entries.each_ref().map(|entry| types(entry, trace.is_signature));
            if was != is {
                let problem = format!("the function {:?} was {was}, and is {is}", trace.path);
                all.conclude(Err(Verdict::of_interfaces(&problem)));
                return Ok(());
            } else if !trace.is_signature && entries.iter().any(writes_files) {
                problems.push(skipped(trace, "it writes files"));
                continue;
            }
            let steering_work = STEERING_WORK / 4 / counts[usize::from(trace.is_signature)];
            let effort =
                Effort { steering_work, is_minor: !trace.is_signature && !is_only_entry, repeats: Some(repeats) };
            let given = if is_only_entry || trace.is_signature { &self.given } else { &nothing };
            let Compared { summary, verdict, feeds, is_large, is_repeat } =
                match runs::compare(entries.clone(), given, engine, &self.options, effort) {
                    Err(problem) if !is_only_entry => {
                        Compared { verdict: Some(skipped(trace, &problem)), ..Compared::default() }
                    }
                    compared => compared?,
                };
            all.absorb(summary);
            match verdict {
                None => {
                    // In the calls that follow each other, one large function that writes stands for all.
                    let writes = || writes_state(entries[0].model.program(), entries[0].roots());
                    let is_minor = !trace.is_signature && !is_only_entry;
                    if !is_minor || !is_repeat && (!is_large || writes() && !replace(&mut has_large_writer, true)) {
                        calls.push(Call { entries, feeds });
                    }
                }
                Some(verdict) if verdict.outcome == Outcome::Mismatch => {
                    all.conclude(Err(verdict));
                    return Ok(());
                }
                Some(verdict) => problems.push(Verdict { ops: verdict.ops, ..skipped(trace, &verdict.problem) }),
            }
        }
        if is_only_entry {
            // This rejects an input array that no function takes.
            let mut entries = Vec::from_iter(calls.iter().map(|call| call.entries[0].clone()));
            self.given.complete(&mut entries, &[]).or_else(|it| if problems.is_empty() { Err(it) } else { Ok(()) })?;
        }
        // The signatures have had the whole sequence in the top graph.
        problems.extend(super::sequence::compare(&calls, has_large_writer, engine, &self.options)?.err());
        for verdict in problems {
            match is_only_entry || verdict.outcome == Outcome::Mismatch {
                true => all.conclude(Err(verdict)),
                false => all.note(verdict.problem),
            }
        }
        if let Some(names) = list(&Vec::from_iter(far.iter().map(|trace| format!("{:?}", trace.path))), 3) {
            all.note(format!("only the {MAX_FUNCTIONS} functions nearest the root object were compared, not {names}"));
        }
        Ok(())
    }
}

/// The trace of the other model that the same call selects.
fn partner<'a>(trace: &Trace, ours: &[Trace], theirs: &'a [Trace<'a>]) -> Option<&'a Trace<'a>> {
    let is_only = |all: &[Trace]| all.iter().filter(|it| it.path == trace.path).count() == 1;
    let are_only = is_only(ours) && is_only(theirs);
    theirs.iter().find(|it| it.path == trace.path && (are_only || it.takes_the_same(trace)))
}

/// As in `(float32, int32) -> (float32)`.
fn types(entry: &Entry, has_keys: bool) -> String {
    let dtype =
        |endpoint: &Endpoint| entry.graph().dtype_of(endpoint.value).map(|it| it.to_string()).unwrap_or_default();
    let input = |endpoint: &Endpoint| {
        if has_keys { format!("{}: {}", endpoint.name, dtype(endpoint)) } else { dtype(endpoint) }
    };
    let (inputs, outputs) = (entry.inputs.iter().map(input), entry.outputs.iter().map(dtype));
    format!("({}) -> ({})", Vec::from_iter(inputs).join(", "), Vec::from_iter(outputs).join(", "))
}

/// Such a function is not called, since the user did not ask for it and its path would be random.
fn writes_files(entry: &Entry) -> bool {
    let writes =
        |op: Op| op.is_save() || matches!(op, Op::WriteFile | Op::MergeV2Checkpoints | Op::CreateSummaryFileWriter);
    reaches(entry.model.program(), entry.roots(), |_, node| writes(node.op()))
}
