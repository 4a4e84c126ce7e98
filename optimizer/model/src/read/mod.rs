//! Reads a model from a file, a folder or standard input.

mod diagnose;

use std::path::PathBuf;

use bytes::Bytes;
use grapline_ir::{CustomOps, DecodeError, Program};
use grapline_proto::{
    pb,
    wire::{self, WireError},
};
use grapline_support::{FileError, Location, Stamps, contents::Contents, mapped::MappedFile, paths};
use prost::Message;

use crate::{
    Container, Format, Model,
    files::files_of_model,
    saved::{self, MetaGraph, Selection, folder},
    warm_up,
};

const NOT_A_GRAPH: &str =
    "it is not a GraphDef, a MetaGraphDef or a SavedModel, binary or text; give a model that TensorFlow wrote";

/// Options for [`Model::read`].
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    #[doc(hidden)]
    pub custom_ops: CustomOps,
    pub(crate) selection: Selection,
    keeps_stored_bytes: bool,
}

impl ReadOptions {
    /// Reads only the meta graph with exactly these tags. By default all are read; `[""]` selects an untagged one.
    pub fn set_tags(&mut self, tags: impl IntoIterator<Item: Into<String>>) {
        self.selection.tags = tags.into_iter().map(Into::into).collect();
    }

    /// Keeps only the signatures with these keys. By default all are kept.
    pub fn set_signatures(&mut self, keys: impl IntoIterator<Item: Into<String>>) {
        self.selection.signatures = keys.into_iter().map(Into::into).collect();
    }

    /// See [`Model::stored_bytes`].
    #[doc(hidden)]
    pub fn keep_stored_bytes(&mut self) {
        self.keeps_stored_bytes = true;
    }

    /// Adds signatures for ops that stock TensorFlow lacks, from an `OpList`, binary or text.
    pub fn add_op_defs(&mut self, location: &Location) -> Result<(), FileError> {
        let contents = Contents::load(location)?;
        let (binary, _) = contents.to_binary("OpList").map_err(|error| location.read_error(error))?;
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
pub struct Source {
    pub size: u64,
    pub format: Option<Format>,
    pub path: Option<PathBuf>,
    pub(crate) stored: Option<Bytes>,
    pub(crate) stamps: Stamps,
    /// The size of its message in the binary format.
    pub message_size: usize,
    /// The binary files whose weights can be copied straight to the output.
    pub(crate) mapped: Vec<MappedFile>,
    /// A SavedModel's folder, unless its file was read from outside one.
    pub folder: Option<PathBuf>,
    /// Whether to leave that folder's debug info out of the output.
    pub(crate) is_without_debug_files: bool,
    /// The checkpoint that replaces that folder's, if it is not empty.
    pub new_checkpoint: std::sync::Arc<crate::checkpoint::UnwrittenCheckpoint>,
    /// Whether the output's `saved_model_config.pb` is to turn Grappler off.
    pub(crate) is_without_grappler: bool,
    /// The warm-up requests that replace that folder's.
    pub new_warm_up: Option<Vec<crate::warm_up::Request>>,
    /// The fields of a `SavedModel` other than its meta graphs.
    pub(crate) rest: Vec<Bytes>,
}

/// The model, and the binary message that it was decoded from.
pub(crate) fn read(location: &Location, options: &ReadOptions) -> Result<(Model, Bytes), FileError> {
    let stamps = Stamps::of(&location.path().map(files_of_model).unwrap_or_default());
    let outcome = decode_file(location, options);
    // A file that changed while it was read explains any decoding error.
    stamps.check()?;
    let (mut model, binary) = outcome?;
    (model.source.stamps, model.source.message_size) = (stamps, binary.len());
    Ok((model, binary))
}

fn decode_file(location: &Location, options: &ReadOptions) -> Result<(Model, Bytes), FileError> {
    let location = &match location {
        Location::Path(path) if path.is_dir() => {
            Location::Path(folder::model_file(path).ok_or_else(|| location.read_error(diagnose::folder(path)))?)
        }
        Location::Path(path) if let Some(problem) = diagnose::checkpoint_prefix(path) => {
            return Err(location.read_error(problem));
        }
        _ => location.clone(),
    };
    let contents = Contents::load(location)?;
    let container = diagnose::container(&contents);
    let refuse = |problem: String| match container {
        Container::Graph => location.read_error(diagnose::not_a_model(location, &contents).unwrap_or(problem)),
        _ => location.read_error(problem),
    };
    let (binary, is_text) = contents.to_binary(container.message()).map_err(|error| refuse(error.to_string()))?;
    if binary.is_empty() {
        return Err(location.read_error("it is empty; check the download or the export that wrote it"));
    }
    let mut source = Source { size: contents.size, format: Some(container.format(is_text)), ..Source::default() };
    let model = match container {
        Container::Graph => decode_graph(&binary, is_text, options),
        Container::MetaGraph => decode_meta_graphs(std::slice::from_ref(&binary), options),
        Container::SavedModel => {
            saved::split_saved_model(&binary).map_err(ReadError::File).and_then(|(meta_graphs, rest)| {
                source.rest = rest;
                decode_meta_graphs(&meta_graphs, options)
            })
        }
    };
    let mut model = model.map_err(|error| match error {
        ReadError::File(problem) => refuse(diagnose::excess_nesting(&binary).unwrap_or(problem)),
        ReadError::Graph(problem) => {
            let mut error = refuse(problem.clone());
            error.graph_error = Some(problem);
            error
        }
    })?;
    if container == Container::Graph && !options.selection.is_everything() {
        return Err(
            location.read_error("it is a GraphDef, which has no tags or signatures; leave out --tags and --signature")
        );
    }
    if let Location::Path(path) = location {
        let is_in_folder = container == Container::SavedModel && folder::is_model_file(path);
        source.folder = is_in_folder.then(|| paths::folder_of(path).to_owned());
        source.path = Some(path.clone());
    }
    for other in &mut model.others {
        (other.source.folder, other.source.path) = (source.folder.clone(), source.path.clone());
    }
    source.mapped.extend(contents.mapped.filter(|mapped| mapped.offset_of(&binary).is_some()));
    source.stored = options.keeps_stored_bytes.then_some(contents.stored);
    model.source = source;
    if !options.selection.signatures.is_empty() {
        warm_up::drop_unselected(&mut model);
    }
    Ok((model, binary))
}

/// Why a message could not be decoded as a model.
pub(crate) enum ReadError {
    File(String),
    /// The file is intact, but its graph is invalid.
    Graph(String),
}

impl ReadError {
    fn new(error: &DecodeError, problem: String) -> Self {
        match error {
            DecodeError::InFunction(_, error) => Self::new(error, problem),
            DecodeError::Cycle(_) | DecodeError::DuplicateNode(_) | DecodeError::DuplicateFunction(_) => {
                Self::Graph(problem)
            }
            _ => Self::File(problem),
        }
    }
}

fn decode_graph(binary: &Bytes, is_text: bool, options: &ReadOptions) -> Result<Model, ReadError> {
    match Program::decode(binary, &options.custom_ops) {
        Ok(program) if is_text || looks_like_graph(&program, binary) => Ok(Model::new(program)),
        Ok(_) => Err(ReadError::File(NOT_A_GRAPH.to_owned())),
        Err(error) if is_text => Err(ReadError::new(&error, error.to_string())),
        Err(error) => Err(ReadError::new(&error, explain(&error, binary))),
    }
}

pub(crate) fn decode_meta_graphs(messages: &[Bytes], options: &ReadOptions) -> Result<Model, ReadError> {
    let mut meta_graphs =
        messages.iter().map(MetaGraph::decode).collect::<Result<Vec<_>, _>>().map_err(ReadError::File)?;
    options.selection.apply(&mut meta_graphs).map_err(ReadError::File)?;
    let mut models = meta_graphs.into_iter().map(|(mut meta, graph)| {
        let program = Program::decode(&graph, &meta.custom_ops(&options.custom_ops));
        let program = program.map_err(|error| ReadError::new(&error, format!("in its graph, {error}")))?;
        meta.note_contexts(&program.graph);
        meta.note_captures(&program.graph);
        Ok(Model { meta: Some(meta), ..Model::new(program) })
    });
    let first = models
        .next()
        .ok_or_else(|| ReadError::File("it is a SavedModel without a graph; export it again".to_owned()))??;
    Ok(Model { others: models.collect::<Result<_, _>>()?, ..first })
}

/// Protobuf accepts nearly any bytes as a message with unknown fields, so decoding alone proves little.
fn looks_like_graph(program: &Program, binary: &Bytes) -> bool {
    if program.graph.node_count() > 0 {
        return program.graph.nodes().any(|(_, node)| diagnose::is_identifier(node.op_name().as_bytes()));
    }
    let is_empty_graph = |graph: pb::GraphDef| {
        graph.encoded_len() == binary.len() && (graph.versions.is_some() || graph.library.is_some())
    };
    !program.functions().is_empty() || pb::GraphDef::decode(binary.clone()).is_ok_and(is_empty_graph)
}

/// Tells a corrupt graph from a file that never was one.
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
