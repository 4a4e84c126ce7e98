//! Encodes a model and decodes it again, so that verification sees what a consumer will.

use grapline_ir::Program;
use grapline_proto::text;
use grapline_support::FileError;

use crate::{
    Container, Destination, Model, ReadOptions,
    read::{ReadError, decode_meta_graphs},
    saved::split_saved_model,
};

pub(crate) fn as_written(model: &Model, destination: &Destination) -> Result<Model, FileError> {
    let (format, mut bytes) = (destination.format(), Vec::new());
    model.dry_run(destination, &mut bytes)?;
    let refuse = |problem: String| destination.location.write_error(format!("it could not be read again: {problem}"));
    if format.is_text() {
        bytes = text::parse(format.container().message(), &bytes).map_err(|error| refuse(error.to_string()))?;
    }
    let mut options = ReadOptions::default();
    options.custom_ops = model.program.custom_ops().clone();
    let decoded = match (format.container(), bytes.into()) {
        (Container::Graph, bytes) => Program::decode(&bytes, &options.custom_ops)
            .map(Model::new)
            .map_err(|error| ReadError::File(error.to_string())),
        (Container::MetaGraph, bytes) => decode_meta_graphs(&[bytes], &options),
        (Container::SavedModel, bytes) => {
            split_saved_model(&bytes).map_err(ReadError::File).and_then(|(all, _)| decode_meta_graphs(&all, &options))
        }
    };
    let mut decoded = decoded.map_err(|(ReadError::File(problem) | ReadError::Graph(problem))| refuse(problem))?;
    decoded.others.iter_mut().for_each(|other| other.source = model.source.clone());
    let meta = decoded.meta.take().or_else(|| model.meta_in(format));
    Ok(Model { source: model.source.clone(), meta, ..decoded })
}
