//! One warm-up request, and whether it suits the signatures.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use grapline_ir::{Constant, DType, Tensor};
use grapline_proto::{did_you_mean, pb, wire::MAX_MESSAGE_SIZE};
use prost::Message;

use super::{
    Signatures,
    messages::{Input, Log, ModelSpec, PredictLog, PredictRequest, PredictionLog},
};
use crate::saved::{DEFAULT_KEY, partial_shape};

/// The one input of a signature for Classify or Regress.
const EXAMPLES: &str = "inputs";
const CLASSIFY_OUTPUTS: &[&str] = &["classes", "scores"];
const REGRESS_OUTPUTS: &[&str] = &["outputs"];

#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    /// `None` for a kind that TensorFlow Serving does not replay.
    log: Option<Log>,
    encoded: Bytes,
}

/// What a request asks of one signature.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub signature: String,
    pub inputs: BTreeMap<String, Tensor>,
    /// Empty for all of them.
    pub outputs: Vec<String>,
    /// For Classify and Regress: the keys of which the signature's outputs must be.
    method_outputs: Option<&'static [&'static str]>,
}

impl Request {
    pub(super) fn decode(encoded: Bytes) -> Option<Self> {
        Some(Self { log: PredictionLog::decode(encoded.clone()).ok()?.log, encoded })
    }

    pub(super) fn encoded(&self) -> &[u8] {
        &self.encoded
    }

    pub fn predict(call: &Call) -> Self {
        let encode = |tensor: &Tensor| {
            let (head, payload) = Constant::from(tensor.clone()).encode();
            [&head[..], &payload].concat()
        };
        let request = PredictRequest {
            model_spec: ModelSpec { signature_name: call.signature.clone(), ..ModelSpec::default() },
            inputs: call.inputs.iter().map(|(key, tensor)| (key.clone(), encode(tensor))).collect(),
            output_filter: call.outputs.clone(),
            request_options: None,
        };
        Self::of(Log::Predict(PredictLog { request }))
    }

    fn of(log: Log) -> Self {
        let message = PredictionLog { log: Some(log) };
        Self { encoded: message.encode_to_vec().into(), log: message.log }
    }

    /// Keeps the bytes, with the fields that we do not model, unless the log has changed.
    fn with(self, log: Log) -> Self {
        if self.log.as_ref() == Some(&log) { self } else { Self::of(log) }
    }

    /// The error says why TensorFlow Serving would refuse it for any model.
    pub fn calls(&self) -> Result<Vec<Call>, String> {
        match self.log.as_ref().ok_or("it is not for Predict, Classify, Regress or MultiInference")? {
            Log::Predict(PredictLog { request }) => {
                let decode = |(key, proto): (&String, &Vec<u8>)| {
                    let tensor =
                        Constant::parse(proto.clone().into()).and_then(|it| it.to_tensor(MAX_MESSAGE_SIZE).ok());
                    Ok((key.clone(), tensor.ok_or_else(|| format!("its input {key:?} is not a valid tensor"))?))
                };
                let inputs = request.inputs.iter().map(decode).collect::<Result<_, String>>()?;
                Ok(vec![Call {
                    outputs: request.output_filter.clone(),
                    ..Call::new(key_of(&request.model_spec), inputs)
                }])
            }
            Log::Classify(log) => {
                Ok(vec![Call::of_examples(&log.request.model_spec, &log.request.input, CLASSIFY_OUTPUTS)?])
            }
            Log::Regress(log) => {
                Ok(vec![Call::of_examples(&log.request.model_spec, &log.request.input, REGRESS_OUTPUTS)?])
            }
            Log::MultiInference(log) => {
                let outputs =
                    |method: &str| if method.ends_with("/classify") { CLASSIFY_OUTPUTS } else { REGRESS_OUTPUTS };
                let tasks = log.request.tasks.iter();
                tasks
                    .map(|task| Call::of_examples(&task.model_spec, &log.request.input, outputs(&task.method_name)))
                    .collect()
            }
        }
    }

    /// Without its calls of other signatures. `None` if it has no other calls.
    pub(super) fn within(self, signatures: &Signatures) -> Option<Self> {
        let has = |spec: &ModelSpec| signatures.contains_key(key_of(spec));
        let Some(mut log) = self.log.clone() else { return Some(self) };
        let is_kept = match &mut log {
            Log::Predict(log) => has(&log.request.model_spec),
            Log::Classify(log) | Log::Regress(log) => has(&log.request.model_spec),
            Log::MultiInference(log) => {
                log.request.tasks.retain(|task| has(&task.model_spec));
                !log.request.tasks.is_empty()
            }
        };
        is_kept.then(|| self.with(log))
    }

    /// With the new keys, and without the inputs that its signature no longer has.
    pub(super) fn rekeyed(self, renamed: &BTreeMap<String, String>, signatures: &Signatures) -> Self {
        let new_key = |key: &String| renamed.get(key).unwrap_or(key).clone();
        let Some(Log::Predict(PredictLog { mut request })) = self.log.clone() else {
            // Classify and Regress have fixed keys, and Predict takes any.
            let Ok([mut call]) = <[Call; 1]>::try_from(self.calls().unwrap_or_default()) else { return self };
            let is_renamed = renamed.contains_key(EXAMPLES)
                || call.method_outputs.into_iter().flatten().any(|&key| renamed.contains_key(key));
            let is_broken = is_renamed && call.problem(signatures).is_some();
            call.inputs = call.inputs.iter().map(|(key, tensor)| (new_key(key), tensor.clone())).collect();
            return if is_broken { Self::predict(&call) } else { self };
        };
        let Some(signature) = signatures.get(key_of(&request.model_spec)) else { return self };
        request.inputs = request.inputs.into_iter().map(|(key, tensor)| (new_key(&key), tensor)).collect();
        request.inputs.retain(|key, _| signature.inputs.contains_key(key));
        request.output_filter = request.output_filter.iter().map(new_key).collect();
        self.with(Log::Predict(PredictLog { request }))
    }
}

fn key_of(spec: &ModelSpec) -> &str {
    if spec.signature_name.is_empty() { DEFAULT_KEY } else { &spec.signature_name }
}

impl Call {
    pub fn new(signature: &str, inputs: BTreeMap<String, Tensor>) -> Self {
        Self { signature: signature.to_owned(), inputs, outputs: Vec::new(), method_outputs: None }
    }

    fn of_examples(spec: &ModelSpec, input: &Input, outputs: &'static [&'static str]) -> Result<Self, String> {
        let lists = input.example_list.iter().chain(&input.example_list_with_context);
        // Two encoded messages in a row decode as their merge.
        let merged =
            lists.flat_map(|list| list.examples.iter().map(|it| Bytes::from([&list.context[..], it].concat())));
        let examples = Vec::from_iter(merged);
        let tensor = Tensor::from_strings(&[examples.len()], examples).ok().filter(|tensor| tensor.count() > 0);
        let inputs = BTreeMap::from([(EXAMPLES.to_owned(), tensor.ok_or("it has no examples")?)]);
        Ok(Self { method_outputs: Some(outputs), ..Self::new(key_of(spec), inputs) })
    }

    /// Why TensorFlow Serving would refuse it before it runs. It does not compare shapes.
    pub fn problem(&self, signatures: &Signatures) -> Option<String> {
        let name = &self.signature;
        let Some(pb::SignatureDef { inputs, outputs, defaults, .. }) = signatures.get(name) else {
            return Some(format!("there is no signature {name:?}{}", did_you_mean(name, signatures.keys())));
        };
        let lacks = |role: &str, key: &str| format!("the signature {name:?} has no {role} {key:?}");
        let wrong_input = self.inputs.iter().find_map(|(key, tensor)| match inputs.get(key) {
            None => Some(lacks("input", key) + &did_you_mean(key, inputs.keys())),
            Some(info) => {
                let wanted = DType::from_number(info.dtype).filter(|&dtype| dtype != tensor.dtype())?;
                Some(format!("its {key:?} is {}, and the signature {name:?} takes {wanted}", tensor.dtype()))
            }
        });
        let missing = inputs.keys().find(|&key| !self.inputs.contains_key(key) && !defaults.contains_key(key));
        let mut seen = BTreeSet::new();
        let twice = self.outputs.iter().find(|&key| !seen.insert(key));
        let misnamed = self.method_outputs.filter(|wanted| outputs.keys().any(|key| !wanted.contains(&key.as_str())));
        wrong_input
            .or(missing.map(|key| format!("it lacks the input {key:?} of the signature {name:?}")))
            .or(self.outputs.iter().find(|&key| !outputs.contains_key(key)).map(|key| lacks("output", key)))
            .or(twice.map(|key| format!("it asks for {key:?} twice")))
            .or(misnamed.map(|wanted| format!("its method needs a signature whose outputs are among {wanted:?}")))
    }

    /// The inputs whose shape is not the declared one, each with that. The first size counts only if the batch size does.
    pub fn misshapen(&self, signatures: &Signatures, batch_counts: bool) -> Vec<(&str, Vec<i64>)> {
        let declared = |key: &str| partial_shape(&signatures.get(&self.signature)?.inputs.get(key)?.tensor_shape).0;
        let fits = |tensor: &Tensor, sizes: &[i64]| {
            tensor.rank() == sizes.len()
                && sizes
                    .iter()
                    .zip(tensor.shape())
                    .skip((!batch_counts).into())
                    .all(|(&size, &own)| size < 0 || size as usize == own)
        };
        self.inputs
            .iter()
            .filter_map(|(key, tensor)| Some((key.as_str(), declared(key).filter(|it| !fits(tensor, it))?)))
            .collect()
    }
}
