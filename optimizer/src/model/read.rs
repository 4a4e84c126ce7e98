//! From a file to a model.

use std::{fs, io};

use bytes::Bytes;
use grapline_ir::{CustomOps, Program};
use grapline_proto::{descriptor, pb, text};
use prost::Message;

use super::{FileError, Location, Model};

/// What reading a model needs besides the file.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    custom_ops: CustomOps,
}

impl ReadOptions {
    /// Adds signatures for ops that stock TensorFlow lacks, from an `OpList`, binary or text.
    pub fn add_op_defs(&mut self, location: &Location) -> Result<(), FileError> {
        let list = pb::OpList::decode(load(location, "OpList")?).map_err(|error| location.read_error(error))?;
        self.custom_ops.add(list);
        Ok(())
    }
}

/// The file that a model came from.
#[derive(Debug, Clone, Default)]
pub(super) struct Source {
    size: u64,
}

fn load(location: &Location, message: &'static str) -> Result<Bytes, FileError> {
    let mut bytes = Vec::new();
    match location {
        Location::Standard => io::copy(&mut io::stdin(), &mut bytes).map(drop),
        Location::Path(path) => fs::read(path).map(|read| bytes = read),
    }
    .map_err(|error| location.read_error(error))?;
    Ok(text::parse(&descriptor(message), &bytes).unwrap_or(bytes).into())
}

impl Model {
    /// Reads a `GraphDef`, binary or text.
    pub fn read(location: &Location, options: &ReadOptions) -> Result<Self, FileError> {
        let bytes = load(location, "GraphDef")?;
        let program = Program::decode(&bytes, &options.custom_ops).map_err(|error| location.read_error(error))?;
        let mut model = Self::new(program);
        model.source = Source { size: bytes.len() as u64 };
        Ok(model)
    }

    /// The size in bytes of the file that the model was read from.
    pub fn source_size(&self) -> u64 {
        self.source.size
    }

    /// What in the model limits the work that can be done on it, a line each.
    pub fn warnings(&self) -> Vec<String> {
        let unknown = self.program().unknown_ops();
        Vec::from_iter((!unknown.is_empty()).then(|| format!("unknown ops: {unknown:?}; see --op-defs")))
    }
}
