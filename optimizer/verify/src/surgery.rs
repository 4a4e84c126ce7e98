//! Checks `--bind`, `--input` and `--rename`: the model as it was read is fed what they say, and must agree with the
//! edited one. Names are resolved here anew, so that a mistake of the surgery's is not repeated.

use std::collections::BTreeSet;

use grapline_ir::{Constant, Op, Tensor, Value};
use grapline_model::{Edits, Model};

use crate::{
    Outcome, RunError, STEERING_WORK, Verification, Verifier, VerifyOptions,
    run::{
        Endpoint, Entry,
        call_objects::{Caller, traces},
        entry::{signature_entries, signature_entry, tensor_named},
    },
    runs::{self, Effort},
    verdict::Verdict,
};

impl Verifier {
    /// The result has only notes and a problem. `edits_objects` is false if the object graph is about to be dropped.
    #[doc(hidden)]
    pub fn check_surgery(
        &self,
        original: &Model,
        edited: &Model,
        edits: &Edits,
        edits_objects: bool,
    ) -> Result<Verification, RunError> {
        let mut all = self.nothing_compared();
        for (graph, edited) in original.graphs().zip(edited.graphs()) {
            for entry in self.entries(edited, edited, &mut Vec::new())?.into_iter().filter(|entry| !entry.is_optional) {
                let own = entry.signature.and_then(|key| signature_entry(graph, key)?.ok());
                self.compare_edited(&own.unwrap_or_else(|| Entry::empty(graph)), entry, edits, &mut all)?;
            }
            let [ours, theirs] = [graph, edited].map(traces);
            let mut callers = [graph, edited].map(|model| Caller::new(model, self.options.run.checkpoint.as_deref()));
            for trace in ours.iter().filter(|trace| trace.is_signature && edits_objects) {
                let Some(other) = theirs.iter().find(|other| other.path == trace.path) else { continue };
                if let Some((before, after)) = callers[0].add(trace).zip(callers[1].add(other)) {
                    self.compare_edited(
                        &callers[0].entry(trace, before),
                        callers[1].entry(other, after),
                        edits,
                        &mut all,
                    )?;
                }
            }
        }
        Ok(all)
    }

    /// `own` is the entry of the same signature in the original, or an empty one.
    fn compare_edited(
        &self,
        own: &Entry,
        mut edited: Entry,
        edits: &Edits,
        all: &mut Verification,
    ) -> Result<(), String> {
        let (Ok(engine), Outcome::Passed) = (&self.engine, all.outcome) else { return Ok(()) };
        // One that only hides a shape from TensorFlow's import is not meant to be fed.
        let (graph, is_new) = (edited.graph(), |name: &str| own.graph().find(name).is_none());
        edited.inputs.retain(|input| {
            let node = &graph[input.value.node];
            input.is_key
                || !(node.op() == Op::PlaceholderWithDefault
                    && node.name().contains("/former_shape")
                    && is_new(node.name()))
        });
        let original = match (Original { own, edits }).entry_for(&edited) {
            Ok(original) => original,
            Err(problem) => {
                all.conclude(Err(Verdict::of_interfaces(&problem)));
                return Ok(());
            }
        };
        let options = VerifyOptions { outputs_only: true, draws_inputs_for_second: true, ..self.options.clone() };
        match runs::compare([original, edited], &self.given, engine, &options, Effort::full(STEERING_WORK / 8))?.verdict
        {
            Some(Verdict { outcome: Outcome::Inconclusive, problem, .. }) => {
                all.note(format!("--bind, --input and --rename were not checked: {problem}"));
            }
            verdict => all.conclude(verdict.map_or(Ok(()), Err)),
        }
        Ok(())
    }
}

struct Original<'a, 'm> {
    own: &'a Entry<'m>,
    edits: &'a Edits<'a>,
}

impl<'m> Original<'_, 'm> {
    /// An entry with the same inputs and outputs as `edited`, in their order, and with the bound values as constants.
    fn entry_for(&self, edited: &Entry) -> Result<Entry<'m>, String> {
        let find = |kind: &str, endpoints: &[Endpoint], keyed: &[Endpoint]| {
            let find = |endpoint: &Endpoint| {
                let by_key = keyed.iter().find(|it| endpoint.is_key && self.new_key(&it.name) == endpoint.name);
                let value = by_key.map(|it| it.value).or_else(|| self.tensor_for(edited, endpoint.value));
                let value = value.ok_or_else(|| format!("there is a new {kind}, {:?}", endpoint.name))?;
                Ok(Endpoint { value, ..endpoint.clone() })
            };
            endpoints.iter().map(find).collect::<Result<Vec<_>, String>>()
        };
        let kept = BTreeSet::from_iter(edited.outputs.iter().map(|output| output.name.as_str()));
        if let Some(lost) = self.own.outputs.iter().map(|it| self.new_key(&it.name)).find(|key| !kept.contains(&**key))
        {
            return Err(format!("the output {lost:?}{} is gone", edited.of_title()));
        }
        let mut entry = Entry { inputs: find("input", &edited.inputs, &self.own.inputs)?, ..self.own.clone() };
        entry.outputs = find("output", &edited.outputs, &self.own.outputs)?;
        if !edited.is_function {
            entry.targets = find("op", &edited.targets, &self.own.targets)?;
        }
        for &(name, text) in &self.edits.binds {
            for value in self.tensors_named(name) {
                if entry.inputs.iter().any(|input| input.value == value) {
                    return Err(format!("the bound {name:?} is still an input{}", edited.of_title()));
                }
                entry.constants.extend(self.bound(value, text).map(|tensor| (value, tensor)));
            }
        }
        Ok(entry)
    }

    /// A component of a sparse or composite tensor follows its key.
    fn new_key(&self, key: &str) -> String {
        let renamed = self.edits.renames.iter().find_map(|&(old, new)| {
            let is_renamed_tensor = |it: &Endpoint| {
                it.name == key && self.edits.renames_keys_with_tensors && self.tensors_named(old) == [it.value]
            };
            match key.strip_prefix(old) {
                Some(part) if part.is_empty() || part.starts_with('/') && self.is_key(old) => {
                    Some(format!("{new}{part}"))
                }
                _ => self.own.inputs.iter().chain(&self.own.outputs).any(is_renamed_tensor).then(|| new.to_owned()),
            }
        });
        renamed.unwrap_or_else(|| key.to_owned())
    }

    fn is_key(&self, name: &str) -> bool {
        let mut signatures = self.own.model.meta.iter().flat_map(|meta| meta.signatures());
        signatures.any(|(_, it)| it.inputs.contains_key(name) || it.outputs.contains_key(name))
    }

    /// What a flag's name stands for: a key, or else a tensor.
    fn tensors_named(&self, name: &str) -> Vec<Value> {
        let signatures = if self.own.signature.is_some() { Vec::new() } else { signature_entries(self.own.model) };
        let entries = signatures.iter().flatten().chain([self.own]);
        let keyed = entries.flat_map(|entry| entry.inputs.iter().chain(&entry.outputs)).filter(|it| it.name == name);
        let mut values = Vec::from_iter(keyed.map(|endpoint| endpoint.value).take(1));
        if !self.is_key(name) {
            let value = tensor_named(self.own.graph(), name);
            // The function of a signature has its own placeholders.
            let signatures = signature_entries(self.own.model).into_iter().flatten().filter(|_| self.own.is_function);
            let keys = Vec::from_iter(
                signatures.flat_map(|it| it.inputs).filter(|it| Some(it.value) == value).map(|it| it.name),
            );
            values =
                self.own.inputs.iter().filter(|it| keys.contains(&it.name)).map(|it| it.value).chain(value).collect();
        }
        values
    }

    /// The original tensor that a tensor of the edited graph stands for.
    fn tensor_for(&self, edited: &Entry, value: Value) -> Option<Value> {
        let (graph, name) = (self.own.graph(), edited.graph()[value.node].name());
        let renamed = self.edits.renames.iter().find(|&&(_, new)| new == name);
        let by_name = |name: &str| tensor_named(graph, &format!("{name}:{}", value.port()));
        // A placeholder for another output than the first is named after its port.
        let mut cuts = self.edits.inputs.iter().flat_map(|cut| self.tensors_named(cut));
        renamed
            .and_then(|&(old, _)| self.tensors_named(old).pop())
            .or_else(|| {
                cuts.find(|cut| {
                    name.starts_with(&format!("{}_{}", graph[cut.node].name(), cut.port()))
                        && graph.find(name).is_none()
                })
            })
            .or_else(|| by_name(name))
            .or_else(|| by_name(name.strip_suffix("/source")?))
    }

    /// A scalar stands for a tensor of the fully known shape that is filled with it.
    fn bound(&self, value: Value, text: &str) -> Option<Tensor> {
        let (program, node) = (self.own.model.program(), &self.own.graph()[value.node]);
        let tensor = Edits::value(text, self.own.graph().dtype_of(value)?)?;
        let sizes = match node.op().is_placeholder() {
            true => node.declared_shape(program.graph.producer_version()).map(<[i64]>::to_vec),
            false => crate::run::inputs::ProgramShapes::of(program).shape_of(Some(value)),
        };
        match sizes.and_then(|sizes| sizes.into_iter().map(|size| size.try_into().ok()).collect::<Option<Vec<usize>>>())
        {
            Some(sizes) if tensor.rank() == 0 => Constant::filled(&sizes, &tensor).ok()?.to_tensor(usize::MAX).ok(),
            _ => Some(tensor),
        }
    }
}
