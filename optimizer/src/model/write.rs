//! From a model to a file.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
};

use grapline_proto::{
    Rope, descriptor,
    text::{self, PrintError},
    wire::MAX_MESSAGE_SIZE,
};

use super::{
    Destination, FileError, Format, Location, Model, ReadOptions, destination::BINARY_ON_TERMINAL, mapped::MappedFile,
    output_file::Target, read::read,
};

/// What came of writing a model.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Written {
    pub bytes: u64,
    /// What the format could not hold, a line each.
    pub warnings: Vec<String>,
}

impl Model {
    /// Writes the model. After an error, an earlier file at the destination is as it was.
    pub fn write(&self, destination: &Destination) -> Result<Written, FileError> {
        write(self.program().encode(), self.source.mapped.as_ref(), destination)
    }
}

/// Writes the model at `location` in the destination's format. Binary to binary gives the same bytes.
pub fn convert(location: &Location, destination: &Destination) -> Result<Written, FileError> {
    let (Model { source, .. }, binary) = read(location, &ReadOptions::default())?;
    write(binary.into(), source.mapped.as_ref(), destination)
}

fn write(graph: Rope, input: Option<&MappedFile>, destination: &Destination) -> Result<Written, FileError> {
    let (location, format, size) = (&destination.location, destination.format(), graph.size());
    if size > MAX_MESSAGE_SIZE {
        let problem =
            format!("the graph has {size} bytes, past protobuf's limit of 2 GiB; keep its weights in variables");
        return Err(location.write_error(problem));
    }
    let mut written = Written::default();
    let result = match location {
        Location::Standard => to_stream(graph, format, &mut io::stdout().lock(), &mut written),
        Location::Path(path) => Target::of(path).and_then(|target| {
            target.write(|file| match (format, input, &target) {
                (Format::Binary, ..) if file.is_terminal() => Err(io::Error::other(BINARY_ON_TERMINAL)),
                (Format::Binary, Some(input), Target::File(_)) => {
                    written.bytes = size as u64;
                    file_to_file(graph, input, file)
                }
                _ => to_stream(graph, format, file, &mut written),
            })
        }),
    };
    match result {
        // A reader that has seen enough, such as `head`, is no failure.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(location.write_error(error)),
        _ => Ok(written),
    }
}

/// Weights that still lie in the input never pass through this process's memory.
fn file_to_file(graph: Rope, input: &MappedFile, out: &mut File) -> io::Result<()> {
    graph.into_pieces().iter().try_for_each(|piece| match input.offset_of(piece) {
        Some(offset) => input.copy(offset, piece.len(), out),
        None => out.write_all(piece),
    })
}

fn to_stream(graph: Rope, format: Format, out: &mut dyn Write, written: &mut Written) -> io::Result<()> {
    let mut out = Counting { out, bytes: &mut written.bytes };
    match format {
        Format::Binary => graph.into_pieces().iter().try_for_each(|piece| out.write_all(piece))?,
        Format::Text => {
            let losses = text::print(&descriptor("GraphDef"), graph, &mut out).map_err(|error| match error {
                PrintError::Io(error) => error,
                _ => io::Error::other(format!("the model has no text form, since {error}")),
            })?;
            written.warnings.extend(losses.iter().map(|(loss, places)| {
                let places = if *places == 1 { "1 place".to_owned() } else { format!("{places} places") };
                format!("text cannot hold {loss}, which is left out in {places}; write a .pb to keep it")
            }));
        }
    }
    out.flush()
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
