//! Detects a file's format. For a file that is not a model, says what it is and what to do.

use std::path::Path;

use grapline_proto::{
    text,
    wire::{self, Payload},
};
use grapline_support::{Location, contents::Contents, paths::entries};

use crate::{Container, checkpoint, saved::folder};

const EXPORT: &str = "export the model as a SavedModel with TensorFlow first";

/// What kind of file it is, and how to fix that.
type Diagnosis = (&'static str, &'static str);

const WITH_GRAPH: &str =
    "give its .meta file or its graph as the model, with --checkpoint PREFIX; `optimize` also needs --freeze";
const TRUNCATED: Diagnosis = ("truncated or damaged", "fetch or export it again");
const CHECKPOINT: Diagnosis = ("part of a checkpoint, which has weights but no graph", WITH_GRAPH);
const ONNX: Diagnosis = ("an ONNX model", "give the TensorFlow GraphDef that it was converted from");
const OP_LIST: Diagnosis = ("an OpList", "pass it to --op-defs, together with a model");
const CONFIG: Diagnosis = ("a config", "pass it to --config, together with a model");
const ARCHIVE: Diagnosis = ("an archive", "unpack it, and give the model in it");
const ARCHIVE_MAGICS: [&[u8]; 5] = [b"PK\x03\x04", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf"];
const WEIGHTS: Diagnosis = ("a file of weights or arrays from another tool", "give a TensorFlow GraphDef");

/// The message that a file seems to hold, if it is a model.
pub(super) fn container(contents: &Contents) -> Container {
    let bytes = &contents.bytes[..];
    match text::first_word(bytes) {
        "saved_model_schema_version" | "meta_graphs" => Container::SavedModel,
        "meta_info_def" | "graph_def" | "saver_def" | "collection_def" | "signature_def" => Container::MetaGraph,
        _ if contents.is_text() || child(bytes, 1).is_some_and(is_node) => Container::Graph,
        _ if child(bytes, 2).is_some_and(is_meta_graph) => Container::SavedModel,
        _ if is_meta_graph(bytes) => Container::MetaGraph,
        _ => Container::Graph,
    }
}

/// The error for a recognized kind of file that is not a model. It follows the file's name in the message.
pub(super) fn not_a_model(location: &Location, contents: &Contents) -> Option<String> {
    let bytes = &contents.bytes[..];
    let by_content = || if contents.is_text() { by_text(bytes) } else { by_fields(bytes) };
    by_magic(bytes).or_else(|| by_name(location, contents)).or_else(by_content).map(message)
}

fn message((kind, fix): Diagnosis) -> String {
    format!("it is {kind}; {fix}")
}

fn by_magic(bytes: &[u8]) -> Option<Diagnosis> {
    let has = |offset: usize, magic: &[u8]| bytes.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    let mentions = |name: &[u8]| bytes.windows(name.len()).take(4096).any(|window| window == name);
    Some(match () {
        () if has(0, b"version https://git-lfs") => ("a Git LFS pointer", "run `git lfs pull` to fetch the model"),
        () if has(0, b"\x89HDF") => ("an HDF5 file, such as a Keras .h5 model", EXPORT),
        () if has(0, b"PK\x03\x04") && (mentions(b"keras_version") || mentions(b"config.json")) => {
            ("a Keras .keras model", EXPORT)
        }
        () if has(0, b"PK\x03\x04") && mentions(b"data.pkl") => ("a PyTorch model", WEIGHTS.1),
        () if has(4, b"TFL3") => ("a TensorFlow Lite model", ONNX.1),
        () if has(0, b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f") => {
            ("a chunked SavedModel (.cpb), which this version does not read", "save it again without chunking")
        }
        () if bytes.ends_with(checkpoint::table::MAGIC) => CHECKPOINT,
        () if has(257, b"ustar") => ARCHIVE,
        () if ARCHIVE_MAGICS.iter().any(|magic| has(0, magic)) => ARCHIVE,
        () if has(0, b"\x93NUMPY") || has(0, b"GGUF") || has(4, b"\0\0\0\0{\"") => WEIGHTS,
        () if has(12, b"\x09") && mentions(b"brain.Event") => ("a TensorBoard event log", EXPORT),
        () if has(0, b"\x7fELF") => ("a program or a shared library", WEIGHTS.1),
        () => return None,
    })
}

/// A checkpoint shard is raw numbers, and a meta graph is one long field, so only the file name identifies them.
fn by_name(location: &Location, contents: &Contents) -> Option<Diagnosis> {
    let Location::Path(path) = location else { return None };
    let extension = path.extension()?.to_str()?;
    let is_truncated = || !contents.is_text() && wire::fields(&contents.bytes).any(|field| field.is_err());
    if (extension == "meta" || folder::is_model_file(path)) && is_truncated() {
        return Some(TRUNCATED);
    }
    (extension.starts_with("data-") && extension.contains("-of-")).then_some(CHECKPOINT)
}

fn by_text(bytes: &[u8]) -> Option<Diagnosis> {
    Some(match (text::first_word(bytes), bytes.trim_ascii_start()) {
        ("model_checkpoint_path", _) => CHECKPOINT,
        ("ir_version", _) => ONNX,
        ("op", _) => OP_LIST,
        ("graph_options" | "optimizers" | "constant_folding", _) => CONFIG,
        ("item", _) => ("a label map", WEIGHTS.1),
        (_, [b'<', ..]) => ("an HTML or XML page", "if a download gave it, fetch the raw file instead"),
        (_, [b'{' | b'[', ..]) => {
            ("JSON, such as a TensorFlow.js or Keras model", "give a GraphDef in binary or protobuf text")
        }
        _ => return None,
    })
}

/// Identifies a message by its first fields, so that a truncated one is recognized too.
fn by_fields(bytes: &[u8]) -> Option<Diagnosis> {
    let starts_with_number = matches!(wire::fields(bytes).next()?.ok()?.payload, Payload::Varint(_));
    match () {
        () if starts_with_number && child(bytes, 7).and_then(|graph| child(graph, 1)).is_some() => Some(ONNX),
        () if child(bytes, 1).is_some_and(is_op_def) => Some(OP_LIST),
        () => None,
    }
}

fn is_meta_graph(message: &[u8]) -> bool {
    child(message, 2).and_then(|graph| child(graph, 1)).is_some_and(is_node)
}

fn is_node(message: &[u8]) -> bool {
    child(message, 2).is_some_and(is_identifier)
}

fn is_op_def(message: &[u8]) -> bool {
    let first_arg = child(message, 2).or_else(|| child(message, 3));
    child(message, 1).is_some_and(is_identifier) && first_arg.and_then(|arg| child(arg, 1)).is_some_and(is_identifier)
}

/// Whether this can be the name of an op.
pub(super) fn is_identifier(name: &[u8]) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-/<>".contains(byte);
    name.first().is_some_and(|&first| first.is_ascii_alphabetic() || first == b'_') && name.iter().all(is_allowed)
}

fn child(message: &[u8], number: u32) -> Option<&[u8]> {
    wire::fields(message).flatten().find(|field| field.number == number)?.bytes().ok()
}

/// The error for a folder that is not a SavedModel.
pub(super) fn folder(path: &Path) -> String {
    let entries = entries(path);
    let with_extension = |extensions: &[&str]| {
        entries.iter().find(|entry| extensions.iter().any(|extension| entry.extension() == Some(extension.as_ref())))
    };
    match with_extension(&["pb", "pbtxt", "meta"])
        .or_else(|| entries.iter().find(|it| folder::model_file(it).is_some()))
    {
        Some(model) => format!("it is a folder; did you mean {}?", model.display()),
        None if with_extension(&["index"]).is_some() => message(CHECKPOINT),
        None => "it is a folder with no model in it; give a SavedModel or a GraphDef file".to_owned(),
    }
}

/// The error for a checkpoint prefix that is given in place of a model.
pub(super) fn checkpoint_prefix(path: &Path) -> Option<String> {
    let is_prefix = !path.exists() && path.with_added_extension("index").is_file();
    is_prefix.then(|| message(("the prefix of a checkpoint", WITH_GRAPH)))
}

/// Tells a binary message that is nested too deeply from a corrupt one. prost reports both in the same way.
pub(super) fn excess_nesting(message: &[u8]) -> Option<String> {
    /// As in protobuf's own parsers.
    const MAX_DEPTH: usize = 100;
    let mut open = vec![wire::fields(message)];
    while open.len() <= MAX_DEPTH {
        match open.last_mut()?.next() {
            Some(Ok(field)) => open.extend(field.bytes().map(wire::fields)),
            _ => drop(open.pop()),
        }
    }
    Some(format!("its messages nest past the limit of {MAX_DEPTH} levels, which TensorFlow has too"))
}
