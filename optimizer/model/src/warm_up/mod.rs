//! The requests that TensorFlow Serving replays when it loads a SavedModel. If one fails, so does the load.

mod messages;
mod records;
mod request;

use std::{collections::BTreeMap, fs, io};

use bytes::Bytes;
use grapline_proto::pb::{self, tensor_info::Encoding};

pub use self::request::{Call, Request};
use crate::{
    Model,
    saved::{folder::WARM_UP, value_of},
};

/// TensorFlow Serving refuses a model with more.
pub const MAX_REQUESTS: usize = 1000;

pub type Signatures = BTreeMap<String, pb::SignatureDef>;

/// The meta graph that TensorFlow Serving loads by default, or else the first.
pub fn served(model: &Model) -> &Model {
    model.graphs().find(|graph| graph.tags() == ["serve"]).unwrap_or(model)
}

/// With the dtypes that their inputs have in the graph, since those count where a signature declares another.
pub fn signatures(model: &Model) -> Signatures {
    let (model, graph) = (served(model), &served(model).program().graph);
    let mut signatures = model.meta.as_ref().map(|meta| meta.def.signature_def.clone()).unwrap_or_default();
    for info in signatures.values_mut().flat_map(|signature| signature.inputs.values_mut()) {
        if let Some(Encoding::Name(tensor)) = &info.encoding
            && let Some(dtype) = value_of(graph, tensor).and_then(|value| graph.dtype_of(value))
        {
            info.dtype = dtype.number();
        }
    }
    signatures
}

/// The model's requests, as edited so far. The error says what is wrong with their file.
pub fn requests(model: &Model) -> Result<Vec<Request>, String> {
    let bytes = match (&model.source.new_warm_up, &model.source.folder) {
        (Some(edited), _) => return Ok(edited.clone()),
        (None, Some(folder)) => fs::read(folder.join(WARM_UP)),
        (None, None) => Ok(Vec::new()),
    };
    let requests = match bytes {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
        Err(error) => Err(error.to_string()),
        Ok(bytes) => records::split(&bytes.into()).and_then(|records| {
            let decode =
                |(record, number)| Request::decode(record).ok_or(format!("record {number} is not a PredictionLog"));
            records.into_iter().zip(1..).map(decode).collect()
        }),
    };
    requests.map_err(|problem| format!("{WARM_UP} cannot be read: {problem}"))
}

pub(crate) fn encode(requests: &[Request]) -> Bytes {
    records::join(requests.iter().map(Request::encoded))
}

/// Leaves the file as it is if `edit` changes nothing, or if it is damaged.
fn edit(model: &mut Model, edit: impl Fn(Request, &Signatures) -> Option<Request>) {
    let Some(old) = requests(model).ok().filter(|old| !old.is_empty()) else { return };
    let signatures = signatures(model);
    let new = Vec::from_iter(old.iter().filter_map(|request| edit(request.clone(), &signatures)));
    if new != old {
        model.source.new_warm_up = Some(new);
    }
}

pub(crate) fn drop_unselected(model: &mut Model) {
    edit(model, Request::within);
}

/// `renamed` has the new name of each old key.
pub(crate) fn follow_surgery(model: &mut Model, renamed: &BTreeMap<String, String>) {
    edit(model, |request, signatures| Some(request.rekeyed(renamed, signatures)));
}
