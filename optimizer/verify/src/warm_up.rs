//! Replays, repairs and makes up the warm-up requests of TensorFlow Serving.

use std::collections::BTreeSet;

use grapline_ir::{DType, Tensor};
use grapline_model::{
    Interface, Model,
    saved::{folder::WARM_UP, parts},
    warm_up::{self, Call, MAX_REQUESTS, Request},
};
use grapline_support::human::counted;

use crate::run::{
    Engine, Entry, Given, RunError, RunFailure, RunOptions,
    entry::{signature_entries, signature_entry},
    protocol::Settings,
    run_entry,
    state::writes_state,
};

/// How many different requests are run. The rest are held only to their signature.
const MAX_REPLAYS: usize = 100;

#[derive(Debug, Default)]
pub struct Remarks {
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// Returns what would keep TensorFlow Serving from loading the model, and what could not be checked.
pub fn check(model: &Model, options: &RunOptions) -> (Vec<String>, Vec<String>) {
    let requests = match warm_up::requests(model) {
        Ok(requests) if requests.is_empty() => return Default::default(),
        Ok(requests) => requests,
        Err(problem) => return (vec![problem], Vec::new()),
    };
    let (mut findings, mut warnings, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    let too_many = format!("it has {}, and the limit is {MAX_REQUESTS}", counted(requests.len() as u64, "request"));
    findings.extend((requests.len() > MAX_REQUESTS).then_some(too_many));
    let (replayer, signatures) = (Replayer::new(model, options, Engine::built_in()), &warm_up::signatures(model));
    for (request, number) in requests.iter().zip(1..) {
        let calls = request.calls().unwrap_or_else(|problem| {
            findings.push(format!("request {number}: {problem}"));
            Vec::new()
        });
        for call in calls {
            if let Some(problem) = call.problem(signatures) {
                findings.push(format!("request {number}: {problem}"));
            } else if let Some((key, declared)) = call.misshapen(signatures, false).first() {
                let shape = call.inputs[*key].shape();
                findings.push(format!(
                    "request {number}: its {key:?} has the shape {shape:?}, and the signature declares {declared:?}"
                ));
            } else if !call.misshapen(signatures, true).is_empty() {
                warnings.push(format!(
                    "the warm-up requests of {:?} have another batch size than it declares, and were not run",
                    call.signature
                ));
            } else if seen.contains(&call) {
                continue;
            } else if seen.len() == MAX_REPLAYS {
                warnings.push(format!("only the first {MAX_REPLAYS} different warm-up requests were run"));
            } else {
                match replayer.run(&call) {
                    Ok(_) => {}
                    Err(RunFailure::Raised(error)) => {
                        findings.push(format!("request {number}: {}", RunFailure::Raised(error)))
                    }
                    Err(stop) => {
                        warnings.push(format!("the warm-up requests of {:?} were not run: {stop}", call.signature))
                    }
                }
                seen.push(call);
            }
        }
    }
    warnings.dedup();
    (findings, warnings)
}

/// How far [`repair`] goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scrutiny {
    /// Keys, dtypes and shapes, but for the batch size.
    Signature,
    /// The requests are run too.
    Replay,
    /// They must have the declared batch size too.
    EditedInputs,
}

/// Makes each request suit the model as it is now, or drops it.
pub fn repair(model: &mut Model, options: &RunOptions, scrutiny: Scrutiny) -> Remarks {
    let old = match warm_up::requests(model) {
        Ok(old) if old.is_empty() => return Remarks::default(),
        Ok(old) => old,
        Err(problem) => {
            return Remarks { warnings: vec![format!("{problem}; --warm-up replaces it")], notes: Vec::new() };
        }
    };
    let (replayer, signatures) = (Replayer::new(model, options, Engine::built_in()), &warm_up::signatures(model));
    let (mut new, mut remarks, mut known_to_run, mut remade) = (Vec::new(), Remarks::default(), BTreeSet::new(), 0);
    for (request, number) in old.iter().zip(1..) {
        let mut suits = |call: &Call| {
            let shapes = Vec::from_iter(call.inputs.iter().map(|(key, it)| (key.clone(), it.shape().to_vec())));
            let kind = (call.signature.clone(), shapes);
            let is_trusted = scrutiny == Scrutiny::Signature || number > MAX_REPLAYS && known_to_run.contains(&kind);
            let suits = call.problem(signatures).is_none()
                && call.misshapen(signatures, scrutiny == Scrutiny::EditedInputs).is_empty()
                && (is_trusted || !matches!(replayer.run(call), Err(RunFailure::Raised(_))));
            known_to_run.extend(suits.then_some(kind));
            suits
        };
        let remake = |call: &Call| replayer.repaired(call).map(|call| Request::predict(&call));
        let repaired = request.calls().and_then(|calls| match calls.iter().all(&mut suits) {
            true => Ok(vec![request.clone()]),
            false => calls.iter().map(remake).collect::<Result<_, _>>().inspect(|_| remade += 1),
        });
        match repaired {
            Ok(requests) => new.extend(requests),
            Err(problem) => remarks.warnings.push(format!("warm-up request {number} is left out: {problem}")),
        }
    }
    if new.len() > MAX_REQUESTS {
        remarks.warnings.push(format!(
            "only the first {MAX_REQUESTS} warm-up requests are kept, since TensorFlow Serving takes no more"
        ));
        new.truncate(MAX_REQUESTS);
    }
    remarks.notes.extend((remade > 0).then(|| {
        format!("{} did not suit the signature, and got resized or made-up inputs", counted(remade, "warm-up request"))
    }));
    if new != old {
        model.source.new_warm_up = Some(new);
    }
    remarks
}

/// Replaces the requests with those of `options.inputs`. Without any, adds one for each signature that has none.
pub fn write(model: &mut Model, options: &RunOptions) -> Result<Remarks, RunError> {
    let given = Given::read(&options.inputs)?;
    let engine = Engine::start(options, Settings::NoRewrites)?.map_err(|it| RunError::Unrunnable(it.to_string()))?;
    let (replayer, mut remarks) = (Replayer::new(model, options, engine), Remarks::default());
    let mut entries = Vec::from_iter(signature_entries(replayer.model).into_iter().flatten());
    given.complete(&mut entries, &[])?;
    let mut requests = warm_up::requests(model).ok().filter(|_| given.set_count() == 0).unwrap_or_default();
    let covered = BTreeSet::from_iter(requests.iter().flat_map(Request::calls).flatten().map(|call| call.signature));
    let (kept, mut from_inputs) = (requests.len(), 0);
    for entry in entries.iter().filter(|entry| entry.signature.is_some_and(|key| !covered.contains(key))) {
        match replayer.requests_for(entry, &given) {
            Ok(made) => {
                from_inputs += given.each_for(entry).iter().map(Given::set_count).sum::<usize>();
                requests.extend(made);
            }
            Err(RunError::Unrunnable(problem)) => {
                remarks.warnings.push(format!("there is no warm-up request{}: {problem}", entry.of_title()));
            }
            Err(error) => return Err(error),
        }
    }
    if requests.is_empty() {
        let cause = remarks.warnings.pop().unwrap_or_else(|| "the model has no signature".to_owned());
        return Err(RunError::Unrunnable(format!(
            "--warm-up has nothing to write, since {cause}. No model was written"
        )));
    } else if requests.len() > MAX_REQUESTS {
        return Err(RunError::Usage(format!(
            "--warm-up would write more than {MAX_REQUESTS} requests, TensorFlow Serving's limit"
        )));
    }
    let (total, new) = (counted(requests.len() as u64, "request"), requests.len() - kept);
    remarks.notes.push(format!(
        "{WARM_UP} has {total}: {kept} kept, {from_inputs} from --inputs and {} made up",
        new - from_inputs
    ));
    model.source.new_warm_up = Some(requests);
    Ok(remarks)
}

/// The inputs of up to `most` different requests for this entry's signature, of those that suit it.
pub(crate) fn inputs_for(model: &Model, entry: &Entry, most: usize) -> Option<Given> {
    let key = entry.signature.filter(|_| !entry.is_function && entry.model.tags() == warm_up::served(model).tags())?;
    let requests = warm_up::requests(model).ok().filter(|requests| !requests.is_empty())?;
    let (signatures, mut calls) = (&warm_up::signatures(model), Vec::<Call>::new());
    for call in requests.iter().flat_map(Request::calls).flatten() {
        let suits =
            call.signature == key && call.problem(signatures).is_none() && call.misshapen(signatures, true).is_empty();
        if suits && calls.len() < most && !calls.contains(&call) {
            calls.push(call);
        }
    }
    let mut given = (!calls.is_empty()).then(|| Given::of_calls(&calls))?;
    given.add_defaults(entry);
    Some(given)
}

struct Replayer<'m> {
    model: &'m Model,
    options: RunOptions,
    engine: Engine,
}

impl<'m> Replayer<'m> {
    fn new(model: &'m Model, options: &RunOptions, engine: Engine) -> Self {
        let options = RunOptions { interface: Interface::default(), ..options.clone() };
        Self { model: warm_up::served(model), options, engine }
    }

    /// Returns the call with all the inputs that it ran on: the missing ones are made up.
    fn run(&self, call: &Call) -> Result<Call, RunFailure> {
        let entry = signature_entry(self.model, &call.signature).and_then(Result::ok);
        let mut entry =
            entry.ok_or_else(|| RunFailure::Failed(format!("there is no signature {:?}", call.signature)))?;
        entry.outputs.retain(|output| call.outputs.is_empty() || call.outputs.contains(&output.name));
        let ran = run_entry(entry, Given::of_calls(std::slice::from_ref(call)), &self.options, &self.engine);
        let mut complete = Call::new(&call.signature, ran.map_err(RunFailure::Failed)??.inputs.into_iter().collect());
        complete.outputs.clone_from(&call.outputs);
        Ok(complete)
    }

    /// Keeps as much of the call's data as still runs.
    fn repaired(&self, call: &Call) -> Result<Call, String> {
        let signatures = &warm_up::signatures(self.model);
        let Some(signature) = signatures.get(&call.signature) else {
            return Err(call.problem(signatures).unwrap_or_default());
        };
        let mut fitting = Call::new(&call.signature, call.inputs.clone());
        fitting
            .inputs
            .retain(|key, it| signature.inputs.get(key).is_some_and(|info| info.dtype == it.dtype().number()));
        fitting.outputs = Vec::from_iter(BTreeSet::from_iter(
            call.outputs.iter().filter(|&key| signature.outputs.contains_key(key)).cloned(),
        ));
        let (mut with_resized, mut batches) = (fitting.clone(), None);
        for (key, declared) in call.misshapen(signatures, true) {
            let new = fitting.inputs.remove(key).and_then(|tensor| resized(&tensor, &declared));
            batches = batches
                .or(new.as_ref().and_then(|new| Some([*call.inputs[key].shape().first()?, *new.shape().first()?])));
            with_resized.inputs.remove(key);
            with_resized.inputs.extend(new.map(|tensor| (key.to_owned(), tensor)));
        }
        // The other inputs may have to follow a new batch size.
        let mut rebatched = with_resized.clone();
        for (tensor, [old, new]) in rebatched.inputs.values_mut().zip(batches.into_iter().cycle()) {
            let sizes = [vec![new as i64], vec![-1; tensor.rank().saturating_sub(1)]].concat();
            *tensor = resized(tensor, &sizes).filter(|_| tensor.shape()[0] == old).unwrap_or_else(|| tensor.clone());
        }
        let bare = Call::new(&call.signature, Default::default());
        let made = [rebatched, fitting, bare]
            .iter()
            .fold(self.run(&with_resized), |made, next| made.or_else(|_| self.run(next)));
        let made = made.map_err(|stop| format!("it does not suit the signature, and no other inputs run: {stop}"))?;
        made.problem(signatures).map_or(Ok(made), Err)
    }

    fn requests_for(&self, entry: &Entry, given: &Given) -> Result<Vec<Request>, RunError> {
        let (signatures, key) = (&warm_up::signatures(self.model), entry.signature.unwrap_or_default());
        let is_dense = |infos| parts(infos).iter().all(|part| infos.contains_key(&part.key));
        if !is_dense(&signatures[key].inputs) || !is_dense(&signatures[key].outputs) {
            return Err(RunError::Unrunnable("Predict takes no sparse or ragged tensors".to_owned()));
        } else if writes_state(self.model.program(), entry.roots()) {
            return Err(RunError::Unrunnable("it would change the model's state".to_owned()));
        }
        let request = |set: Given| {
            let ran = run_entry(entry.clone(), set, &self.options, &self.engine)?;
            let call = Call::new(
                key,
                ran.map_err(|stop| RunError::Unrunnable(stop.to_string()))?.inputs.into_iter().collect(),
            );
            call.problem(signatures).map_or_else(|| Ok(Request::predict(&call)), |it| Err(RunError::Unrunnable(it)))
        };
        given.each_for(entry).into_iter().map(request).collect()
    }
}

/// Crops or repeats the tensor along each axis whose declared size differs.
fn resized(tensor: &Tensor, declared: &[i64]) -> Option<Tensor> {
    const MAX_ELEMENTS: usize = 1 << 26;
    let old = Some(tensor.shape()).filter(|old| old.len() == declared.len() && tensor.count() > 0)?;
    let new = Vec::from_iter(old.iter().zip(declared).map(|(&own, &size)| usize::try_from(size).unwrap_or(own)));
    let source = |mut at: usize| {
        let (mut offset, mut stride) = (0, 1);
        for (old, new) in old.iter().zip(&new).rev() {
            (offset, stride, at) = (offset + at % new % old * stride, stride * old, at / new);
        }
        offset
    };
    let sources = (0..grapline_ir::element_count(&new).filter(|&count| count <= MAX_ELEMENTS)?).map(source);
    if tensor.dtype() == DType::String {
        let strings = tensor.strings()?;
        return Tensor::from_strings(&new, sources.map(|at| strings[at].clone()).collect()).ok();
    }
    let (bytes, size) = (tensor.bytes()?, tensor.dtype().size()?);
    Tensor::from_bytes(tensor.dtype(), &new, sources.flat_map(|at| &bytes[at * size..][..size]).copied().collect()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resizing_crops_and_repeats() {
        let tensor = Tensor::new(&[2, 2], vec![1, 2, 3, 4]);
        assert_eq!(resized(&tensor, &[1, 3]), Some(Tensor::new(&[1, 3], vec![1, 2, 1])));
        assert_eq!(resized(&tensor, &[3, -1]), Some(Tensor::new(&[3, 2], vec![1, 2, 3, 4, 1, 2])));
        assert_eq!(resized(&tensor, &[4]), None);
    }
}
