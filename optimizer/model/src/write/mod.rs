//! Writes a model to a file, a folder or standard output.

mod blocks;
mod destination;
mod new_files;
mod provenance;
mod reread;
mod saved_model;

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    path::Path,
};

use grapline_proto::{
    Rope,
    text::{self, PrintError},
    wire::MAX_MESSAGE_SIZE,
};
use grapline_support::{
    FileError, Location,
    mapped::MappedFile,
    os::reserve_space,
    output_file::{self, Access, OutputFile},
};

use self::{
    blocks::Blocks,
    destination::{BINARY_ON_TERMINAL, FOLDER_ON_STREAM},
    provenance::{check_unchanged, mask, missing_files, note_written, sources},
    saved_model::{Output, Sources},
};
use crate::{
    Model, ReadOptions,
    read::read,
    saved::{self, MetaGraph},
};

pub use self::destination::{Container, Destination, Format};
pub use self::new_files::FolderFile;
pub(crate) use self::{new_files::files_beside_graphs, reread::as_written};

/// The result of [`Model::write`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Written {
    /// The size written. For a SavedModel, only that of the file that holds its graphs.
    pub bytes: u64,
    /// The size of the checkpoint that holds a frozen model's large weights.
    pub checkpoint_bytes: u64,
    /// What the format could not hold, one line each.
    pub warnings: Vec<String>,
    /// Other information for the user, one line each.
    pub notes: Vec<String>,
}

/// Writes the model at `location` in the destination's format. Binary to binary gives the same bytes.
pub fn convert(location: &Location, options: &ReadOptions, destination: &Destination) -> Result<Written, FileError> {
    let (model, binary) = read(location, options)?;
    let is_same_message = model.container() == destination.format().container() && options.selection.is_everything();
    match is_same_message {
        true => write_message(&model, binary.into(), destination, model.source.format == Some(destination.format())),
        false => model.write(destination),
    }
}

pub(crate) fn write(model: &Model, destination: &Destination) -> Result<Written, FileError> {
    let mut written = write_message(model, message(model, destination)?, destination, false)?;
    written.warnings.extend(format_loss_warning(model, destination.format().container()));
    Ok(written)
}

pub(crate) fn dry_run(model: &Model, destination: &Destination, out: &mut dyn Write) -> Result<Written, FileError> {
    let (message, format) = (message(model, destination)?, destination.format());
    check_size(model, &message, destination)?;
    let refuse = |error| destination.location.write_error(error);
    let mut writer = Writer { format, inputs: &[], written: Written::default() };
    writer.fill_stream(message, out).map_err(refuse)?;
    let mut written = writer.written;
    if format.container() == Container::SavedModel {
        let output = match &destination.location {
            Location::Path(path) if destination.is_named => Some(Output::at(path).map_err(refuse)?),
            _ => None,
        };
        let sources = sources(model, format, false).map_err(refuse)?;
        Output::dry_run(output.as_ref(), &sources, &mut written).map_err(refuse)?;
        written.warnings.extend(missing_files(model));
        written.checkpoint_bytes = sources.new_checkpoint_size();
    }
    written.warnings.extend(format_loss_warning(model, format.container()));
    Ok(written)
}

fn message(model: &Model, destination: &Destination) -> Result<Rope, FileError> {
    model.check_fits(destination)?;
    let meta_graph = |model: &Model| model.meta.as_ref().unwrap_or(&MetaGraph::default()).encode(&model.program);
    Ok(match destination.format().container() {
        Container::Graph => model.program.encode(),
        Container::MetaGraph => meta_graph(model),
        Container::SavedModel => saved::join_saved_model(model.graphs().map(meta_graph), &model.source.rest),
    })
}

pub(crate) fn check_fits(model: &Model, destination: &Destination) -> Result<(), FileError> {
    let problem = match destination.format().container() {
        Container::SavedModel if model.container() == Container::SavedModel || model.is_frozen() => return Ok(()),
        Container::SavedModel => "its name implies a SavedModel, which needs --freeze for this input; \
            end the name in .pb, .pbtxt or .meta"
            .to_owned(),
        _ if !model.source.new_checkpoint.is_empty() => {
            "the model's weights are in a checkpoint, which only a SavedModel folder holds".to_owned()
        }
        _ if model.others.is_empty() => return Ok(()),
        _ => {
            let tags = saved::tag_sets(model.meta_graphs());
            format!("it holds one graph, and the model has several; choose among {tags} with --tags")
        }
    };
    Err(destination.location.write_error(problem))
}

fn format_loss_warning(model: &Model, container: Container) -> Option<String> {
    let warning = match (model.container(), container) {
        _ if model.is_frozen() => return None,
        (Container::SavedModel, Container::Graph) => {
            "a GraphDef holds no signatures, values of variables or assets; for one that runs alone, use --freeze"
        }
        (Container::SavedModel, Container::MetaGraph) => "a MetaGraphDef holds no values of variables or assets",
        (Container::MetaGraph, Container::Graph) => "a GraphDef holds no signatures, collections or saver",
        _ => return None,
    };
    Some(warning.to_owned())
}

fn check_size(model: &Model, message: &Rope, destination: &Destination) -> Result<(), FileError> {
    let size = message.size();
    if size > MAX_MESSAGE_SIZE {
        let fix = if model.is_frozen() { "write a SavedModel folder without --embed-weights, to keep" } else { "keep" };
        let problem =
            format!("the graph has {size} bytes, past protobuf's limit of 2 GiB; {fix} its weights in variables");
        return Err(destination.location.write_error(problem));
    }
    Ok(())
}

fn write_message(
    model: &Model,
    message: Rope,
    destination: &Destination,
    is_as_read: bool,
) -> Result<Written, FileError> {
    check_size(model, &message, destination)?;
    let (location, format) = (&destination.location, destination.format());
    let mut writer = Writer { format, inputs: &model.source.mapped, written: Written::default() };
    let result = match (location.path(), format.container()) {
        (None, Container::SavedModel) => Err(io::Error::other(FOLDER_ON_STREAM)),
        (None, _) => while_unchanged(model, || writer.fill_stream(message, &mut io::stdout().lock())),
        (Some(path), Container::SavedModel) => sources(model, format, is_as_read).and_then(|sources| {
            let sources = Sources { early_copy: destination.early_copy.clone(), ..sources };
            write_folder(model, message, path, &sources, &mut writer)
        }),
        (Some(path), _) => write_file(model, message, path, &mut writer),
    };
    match (result, location.path()) {
        // A reader that closes the pipe early, such as `head`, is not an error.
        (Err(error), _) if error.kind() != io::ErrorKind::BrokenPipe => {
            check_unchanged(model)?;
            return Err(error.downcast().unwrap_or_else(|error| location.write_error(error)));
        }
        (_, Some(path)) => note_written(model, path),
        (_, None) => {}
    }
    Ok(writer.written)
}

/// A write to a pipe cannot be undone, so the inputs are checked before as well as after.
fn while_unchanged(model: &Model, fill: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let check = || check_unchanged(model).map_err(io::Error::other);
    check().and_then(|()| fill()).and_then(|()| check())
}

fn write_file(model: &Model, message: Rope, path: &Path, writer: &mut Writer) -> io::Result<()> {
    match OutputFile::of(path)? {
        OutputFile::File(path) => output_file::replace(&path, &Access::at(&path, mask(model)), |file| {
            while_unchanged(model, || writer.fill_file(message, file))
        }),
        stream => stream.write(|file| match !writer.format.is_text() && file.is_terminal() {
            true => Err(io::Error::other(BINARY_ON_TERMINAL)),
            false => while_unchanged(model, || writer.fill_stream(message, file)),
        }),
    }
}

fn write_folder(model: &Model, message: Rope, path: &Path, sources: &Sources, writer: &mut Writer) -> io::Result<()> {
    let mut folder_notes = Written::default();
    let missing = missing_files(model);
    Output::at(path)?.write(sources, writer.inputs, &mut folder_notes, |file| {
        while_unchanged(model, || writer.fill_file(message, file))?;
        // A file that was deleted before it was copied would be missing from the output.
        sources.origin.iter().try_for_each(|_| model.source.stamps.check_all_there().map_err(io::Error::other))
    })?;
    writer.written.warnings.extend(folder_notes.warnings.into_iter().chain(missing));
    writer.written.notes = folder_notes.notes;
    writer.written.checkpoint_bytes = sources.new_checkpoint_size();
    Ok(())
}

struct Writer<'a> {
    format: Format,
    inputs: &'a [MappedFile],
    written: Written,
}

impl Writer<'_> {
    fn fill_file(&mut self, message: Rope, out: &mut File) -> io::Result<()> {
        if self.format.is_text() {
            return self.fill_stream(message, out);
        }
        self.written.bytes = message.size() as u64;
        reserve_space(out, self.written.bytes);
        Blocks::new(message, self.inputs).write_to_file(out)
    }

    fn fill_stream(&mut self, message: Rope, out: &mut dyn Write) -> io::Result<()> {
        let mut out = Counting { out, bytes: &mut self.written.bytes };
        if !self.format.is_text() {
            Blocks::new(message, self.inputs).write_in_order(&mut out)?;
            return out.flush();
        }
        let losses =
            text::print(self.format.container().message(), message, &mut out).map_err(|error| match error {
                PrintError::Io(error) => error,
                _ => io::Error::other(format!("the model cannot be written as text, since {error}")),
            })?;
        self.written.warnings.extend(losses.iter().map(|(loss, places)| {
            let places = if *places == 1 { "1 place".to_owned() } else { format!("{places} places") };
            format!("text cannot hold {loss}, which is left out in {places}; write a .pb to keep it")
        }));
        out.flush()
    }
}

struct Counting<'a> {
    out: &'a mut dyn Write,
    bytes: &'a mut u64,
}

impl Write for Counting<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|&taken| *self.bytes += taken as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
