//! From a model to a file or a folder.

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

use super::{
    Destination, FileError, Format, Location, Model, ReadOptions,
    blocks::Blocks,
    destination::{BINARY_ON_TERMINAL, Container, FOLDER_ON_STREAM},
    mapped::MappedFile,
    output_file::OutputFile,
    read::read,
    saved::{self, MetaGraph, folder},
};
use crate::os::reserve_space;

/// What came of writing a model.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Written {
    /// For a SavedModel, of the one file that holds its graphs.
    pub bytes: u64,
    /// What the format could not hold, a line each.
    pub warnings: Vec<String>,
}

/// Writes the model at `location` in the destination's format. Binary to binary gives the same bytes.
pub fn convert(location: &Location, options: &ReadOptions, destination: &Destination) -> Result<Written, FileError> {
    let (model, binary) = read(location, options)?;
    let is_same_message = model.container() == destination.format().container() && options.selection.is_everything();
    match is_same_message {
        true => model.write_message(binary.into(), destination, model.source.format == Some(destination.format())),
        false => model.write(destination),
    }
}

impl Model {
    /// Writes the model. After an error, an earlier file or folder at the destination is as it was.
    pub fn write(&self, destination: &Destination) -> Result<Written, FileError> {
        let mut written = self.write_message(self.message(destination)?, destination, false)?;
        written.warnings.extend(self.left_behind(destination.format().container()));
        Ok(written)
    }

    /// Finds out what [`Self::write`] would give, and touches no file. `out` gets the bytes that it would count.
    #[doc(hidden)]
    pub fn rehearse(&self, destination: &Destination, out: &mut dyn Write) -> Result<Written, FileError> {
        let (message, format) = (self.message(destination)?, destination.format());
        self.check_size(&message, destination)?;
        let refuse = |error| destination.location.write_error(error);
        let mut writer = Writer { format, inputs: &[], written: Written::default() };
        writer.fill_stream(message, out).map_err(refuse)?;
        let warnings = &mut writer.written.warnings;
        if format.container() == Container::SavedModel {
            if let Some(source) = &self.source.folder {
                let left_out = self.left_out(false);
                if let Location::Path(path) = &destination.location
                    && let Ok(output) = folder::Output::at(path)
                {
                    output.check_links(source, &left_out).map_err(refuse)?;
                }
                warnings.extend(folder::warnings_of_copy(source, &left_out).map_err(refuse)?);
            }
            warnings.extend(self.missing_files());
        }
        warnings.extend(self.left_behind(format.container()));
        Ok(writer.written)
    }

    fn message(&self, destination: &Destination) -> Result<Rope, FileError> {
        self.check_fits(destination)?;
        let meta_graph = |model: &Self| model.meta.as_ref().unwrap_or(&MetaGraph::default()).encode(&model.program);
        Ok(match destination.format().container() {
            Container::Graph => self.program.encode(),
            Container::MetaGraph => meta_graph(self),
            Container::SavedModel => saved::join_saved_model(self.graphs().map(meta_graph), &self.source.rest),
        })
    }

    /// Finds out, before work is spent on the model, whether the destination's format can hold it.
    #[doc(hidden)]
    pub fn check_fits(&self, destination: &Destination) -> Result<(), FileError> {
        let problem = match destination.format().container() {
            Container::SavedModel if self.container() == Container::SavedModel || self.is_frozen() => return Ok(()),
            Container::SavedModel => "its name asks for a SavedModel, which only --freeze makes of this input; \
                end the name in .pb, .pbtxt or .meta"
                .to_owned(),
            _ if self.others.is_empty() => return Ok(()),
            _ => {
                let tags = saved::tag_sets(self.meta_graphs());
                format!("it holds one graph, and the model has several; choose among {tags} with --tags")
            }
        };
        Err(destination.location.write_error(problem))
    }

    pub(super) fn container(&self) -> Container {
        self.source.format.map_or(Container::Graph, Format::container)
    }

    fn is_frozen(&self) -> bool {
        self.meta_graphs().any(|meta| meta.is_frozen)
    }

    fn left_behind(&self, container: Container) -> Option<String> {
        let warning = match (self.container(), container) {
            _ if self.is_frozen() => return None,
            (Container::SavedModel, Container::Graph) => {
                "a GraphDef holds no signatures, values of variables or assets; for one that runs alone, use --freeze"
            }
            (Container::SavedModel, Container::MetaGraph) => "a MetaGraphDef holds no values of variables or assets",
            (Container::MetaGraph, Container::Graph) => "a GraphDef holds no signatures, collections or saver",
            _ => return None,
        };
        Some(warning.to_owned())
    }

    fn check_size(&self, message: &Rope, destination: &Destination) -> Result<(), FileError> {
        let size = message.size();
        if size > MAX_MESSAGE_SIZE {
            let fix = if self.is_frozen() { "leave out --freeze, to keep" } else { "keep" };
            let problem =
                format!("the graph has {size} bytes, past protobuf's limit of 2 GiB; {fix} its weights in variables");
            return Err(destination.location.write_error(problem));
        }
        Ok(())
    }

    fn write_message(&self, message: Rope, destination: &Destination, is_as_read: bool) -> Result<Written, FileError> {
        self.check_size(&message, destination)?;
        let (location, format) = (&destination.location, destination.format());
        let mut writer = Writer { format, inputs: &self.source.mapped, written: Written::default() };
        let result = match (location, format.container()) {
            (Location::Standard, Container::SavedModel) => Err(io::Error::other(FOLDER_ON_STREAM)),
            (Location::Standard, _) => writer.fill_stream(message, &mut io::stdout().lock()),
            (Location::Path(path), Container::SavedModel) => self.write_folder(message, path, is_as_read, &mut writer),
            (Location::Path(path), _) => OutputFile::of(path).and_then(|target| {
                target.write(|file| match &target {
                    _ if !format.is_text() && file.is_terminal() => Err(io::Error::other(BINARY_ON_TERMINAL)),
                    OutputFile::File(path) => writer.fill_file(message, file, path.exists()),
                    OutputFile::Stream(_) => writer.fill_stream(message, file),
                })
            }),
        };
        match result {
            // A reader that has seen enough, such as `head`, is no failure.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(location.write_error(error)),
            _ => Ok(writer.written),
        }
    }

    /// The entries of the input's folder that are not copied.
    fn left_out(&self, is_as_read: bool) -> Vec<&'static str> {
        let mut left_out = vec![folder::BINARY_FILE, folder::TEXT_FILE, folder::CHUNKED_FILE];
        left_out.extend((!is_as_read).then_some(folder::FINGERPRINT));
        left_out.extend(self.source.is_without_debug_files.then_some(folder::DEBUG));
        if self.is_frozen() {
            left_out.extend([folder::VARIABLES, folder::KERAS_METADATA]);
        }
        left_out
    }

    fn write_folder(&self, message: Rope, path: &Path, is_as_read: bool, writer: &mut Writer) -> io::Result<()> {
        let left_out = self.left_out(is_as_read);
        let name = if writer.format.is_text() { folder::TEXT_FILE } else { folder::BINARY_FILE };
        let fill = |new: &Path| writer.fill_file(message, &mut File::create_new(new.join(name))?, false);
        let warnings = folder::Output::at(path)?.write(self.source.folder.as_deref(), &left_out, fill)?;
        writer.written.warnings.extend(warnings.into_iter().chain(self.missing_files()));
        Ok(())
    }

    /// What the graphs load, and was not in the input's folder to be copied.
    fn missing_files(&self) -> Vec<String> {
        let assets = self.meta_graphs().flat_map(MetaGraph::assets).map(|(_, file)| file);
        let assets =
            assets.filter(|file| self.source.folder.as_ref().and_then(|it| folder::asset_path(it, file)).is_none());
        let mut missing: Vec<_> = assets.map(|file| format!("the asset {file:?}")).collect();
        if self.source.folder.is_none() && self.meta_graphs().any(|meta| meta.def.saver_def.is_some()) {
            missing.push("the checkpoint".to_owned());
        }
        missing.iter().map(|file| format!("{file} is not in a folder of the input, so the output lacks it")).collect()
    }
}

struct Writer<'a> {
    format: Format,
    inputs: &'a [MappedFile],
    written: Written,
}

impl Writer<'_> {
    fn fill_file(&mut self, message: Rope, out: &mut File, is_replacement: bool) -> io::Result<()> {
        if self.format.is_text() {
            return self.fill_stream(message, out);
        }
        self.written.bytes = message.size() as u64;
        // ext4 guards a file that replaces another against a power cut only if its space is not allocated yet.
        if !is_replacement {
            reserve_space(out, self.written.bytes);
        }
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
                _ => io::Error::other(format!("the model has no text form, since {error}")),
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
