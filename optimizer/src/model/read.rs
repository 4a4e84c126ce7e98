//! From a file to a model.

use bytes::Bytes;
use grapline_ir::{CustomOps, DecodeError, Program};
use grapline_proto::{
    descriptor, pb,
    wire::{self, WireError},
};
use prost::Message;

use super::{FileError, Format, Location, Model, contents::Contents, diagnose, mapped::MappedFile};

const NOT_A_GRAPH: &str = "it is not a GraphDef, binary or text; give a graph that TensorFlow wrote";

/// What reading a model needs besides the file.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    pub(crate) custom_ops: CustomOps,
}

impl ReadOptions {
    /// Adds signatures for ops that stock TensorFlow lacks, from an `OpList`, binary or text.
    pub fn add_op_defs(&mut self, location: &Location) -> Result<(), FileError> {
        let contents = Contents::load(location)?;
        let (binary, _) = contents.to_binary(&descriptor("OpList")).map_err(|error| location.read_error(error))?;
        let is_named = |op: &pb::OpDef| diagnose::is_identifier(op.name.as_bytes());
        let list = pb::OpList::decode(binary).ok().filter(|list| !list.op.is_empty() && list.op.iter().all(is_named));
        self.custom_ops.add(list.ok_or_else(|| {
            location.read_error("it is not an OpList; give one `op { name: ... }` for each op, as text or binary")
        })?);
        Ok(())
    }
}

/// The file that a model came from.
#[derive(Debug, Clone, Default)]
pub(super) struct Source {
    pub size: u64,
    pub format: Option<Format>,
    /// Only for a binary file, whose weights can be copied straight to the output.
    pub mapped: Option<MappedFile>,
}

impl Model {
    /// Reads a `GraphDef`. Its format is told from its content.
    ///
    /// A binary file is mapped into memory, so nothing may write into it while the model lives. It may be replaced
    /// by [`Self::write`].
    pub fn read(location: &Location, options: &ReadOptions) -> Result<Self, FileError> {
        Ok(read(location, options)?.0)
    }

    /// The size in bytes of the file that the model was read from.
    pub fn source_size(&self) -> u64 {
        self.source.size
    }
}

/// The model, and the binary message that it was decoded from.
pub(super) fn read(location: &Location, options: &ReadOptions) -> Result<(Model, Bytes), FileError> {
    if let Location::Path(path) = location
        && path.is_dir()
    {
        return Err(location.read_error(diagnose::folder(path)));
    }
    let contents = Contents::load(location)?;
    let refuse = |problem: String| location.read_error(diagnose::foreign(location, &contents).unwrap_or(problem));
    let (binary, format) = contents.to_binary(&descriptor("GraphDef")).map_err(|error| refuse(error.to_string()))?;
    if binary.is_empty() {
        return Err(location.read_error("it is empty; check the download or the export that wrote it"));
    }
    let program = match (Program::decode(&binary, &options.custom_ops), format) {
        (Ok(program), Format::Binary) if !is_credible(&program, &binary) => Err(NOT_A_GRAPH.to_owned()),
        (Ok(program), _) => Ok(program),
        (Err(error), Format::Binary) => Err(explain(&error, &binary)),
        (Err(error), Format::Text) => Err(error.to_string()),
    };
    let mut model = Model::new(program.map_err(refuse)?);
    let mapped = contents.mapped.filter(|mapped| mapped.offset_of(&binary).is_some());
    model.source = Source { size: contents.size, format: Some(format), mapped };
    Ok((model, binary))
}

/// Protobuf takes nearly any bytes for a message with unknown fields, so a graph has to show that it is one.
fn is_credible(program: &Program, binary: &Bytes) -> bool {
    if program.graph.node_count() > 0 {
        return program.graph.nodes().any(|(_, node)| diagnose::is_identifier(node.op_name().as_bytes()));
    }
    let is_empty_graph = |graph: pb::GraphDef| {
        graph.encoded_len() == binary.len() && (graph.versions.is_some() || graph.library.is_some())
    };
    !program.functions().is_empty() || pb::GraphDef::decode(binary.clone()).is_ok_and(is_empty_graph)
}

/// Tells a damaged graph from bytes that never were one.
fn explain(error: &DecodeError, binary: &[u8]) -> String {
    match error {
        DecodeError::Damaged { .. } | DecodeError::Incomplete { .. } if !starts_with_node(binary) => {
            NOT_A_GRAPH.to_owned()
        }
        DecodeError::Damaged { offset, cause: WireError::Truncated } if *offset == intact_size(binary) => {
            format!("it is truncated: the field at byte {offset} runs past its end; fetch or export it again")
        }
        DecodeError::Damaged { .. } => format!("it is damaged: {error}; fetch or export it again"),
        _ => error.to_string(),
    }
}

fn intact_size(message: &[u8]) -> usize {
    wire::fields(message).flatten().map(|field| field.raw.len()).sum()
}

/// Whether a node's name and op come first, even if the rest of that node is missing.
fn starts_with_node(binary: &[u8]) -> bool {
    let Some(mut node) = binary.strip_prefix(b"\n") else { return false };
    wire::take_varint(&mut node).is_ok() && {
        let mut fields = wire::fields(node).flatten();
        let mut next_is_name = |number| {
            fields.next().is_some_and(|field| {
                field.number == number && field.text().is_ok_and(|name| !name.contains(char::is_control))
            })
        };
        next_is_name(1) && next_is_name(2)
    }
}
