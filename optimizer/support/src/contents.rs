//! Reads a file, undoing compression and text encodings.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use bytes::Bytes;
use encoding_rs::Encoding;
use flate2::bufread::MultiGzDecoder;
use grapline_proto::{
    text::{self, ParseError},
    wire::{self, MAX_MESSAGE_SIZE},
};

use crate::{FileError, Location, mapped::MappedFile, os, paths, stamps::Stamp};

/// A file's bytes: unzipped, and if they are text, in UTF-8 with no byte-order mark.
pub struct Contents {
    pub bytes: Bytes,
    /// The size of the file as it is stored.
    pub size: u64,
    pub stored: Bytes,
    pub mapped: Option<MappedFile>,
}

impl Contents {
    pub fn load(location: &Location) -> Result<Self, FileError> {
        let (stored, mapped) = match location {
            Location::Standard => read_all(io::stdin().lock()).map(|bytes| (bytes, None)),
            Location::Path(path) => open(path).map_err(|error| paths::with_suggestion(path, error)),
        }
        .map_err(|error| location.read_error(error))?;
        let size = stored.len() as u64;
        let bytes = unzipped(stored.clone()).and_then(as_utf8).map_err(|error| location.read_error(error))?;
        Ok(Self { bytes, size, stored, mapped })
    }

    /// The same for bytes that are in memory already.
    pub fn of(stored: &[u8]) -> io::Result<Self> {
        let stored = Bytes::copy_from_slice(stored);
        Ok(Self { bytes: as_utf8(stored.clone())?, size: stored.len() as u64, stored, mapped: None })
    }

    /// A binary message has control bytes in its tags and lengths, though it may start with a newline or a `#`.
    pub fn is_text(&self) -> bool {
        const EXAMINED: usize = 64 << 10;
        self.bytes.iter().take(EXAMINED).all(|byte| matches!(byte, b'\t'..=b'\r' | b' '..))
    }

    /// The binary encoding of a `message`, and whether the file has it as text. Binary is not checked here.
    pub fn to_binary(&self, message: &str) -> Result<(Bytes, bool), ParseError> {
        let is_invalid_text =
            || text::starts_like(message, &self.bytes) && wire::fields(&self.bytes).any(|field| field.is_err());
        // Text may have a raw control byte in a string or a comment, so it is tried in any case. Binary fails at once.
        match text::parse(message, &self.bytes) {
            Ok(binary) if self.is_text() || !binary.is_empty() => Ok((binary.into(), true)),
            Err(error) if self.is_text() || is_invalid_text() => Err(error),
            _ => Ok((self.bytes.clone(), false)),
        }
    }
}

pub fn open(path: &Path) -> io::Result<(Bytes, Option<MappedFile>)> {
    let stamp = Stamp::of(path);
    match MappedFile::new(File::open(path)?, stamp) {
        Ok(mapped) => Ok((mapped.bytes().clone(), Some(mapped))),
        Err(file) => match (file.metadata()?.len(), os::memory_cap()) {
            (size, Some(cap)) if size > cap as u64 / 2 => Err(io::Error::other(format!(
                "its {} MiB do not fit within the memory cap of {} MiB; raise that",
                size >> 20,
                cap >> 20
            ))),
            _ => Ok((read_all(file)?, None)),
        },
    }
}

fn read_all(mut reader: impl Read) -> io::Result<Bytes> {
    let (mut bytes, cap) = (Vec::new(), os::memory_cap().map_or(usize::MAX, |cap| cap / 2));
    let limit = cap.min(MAX_MESSAGE_SIZE);
    // Grow the vector manually, since doubling could exceed the limit.
    while bytes.len() < limit {
        let room = bytes.len().max(64 << 10).min(limit - bytes.len());
        bytes.reserve_exact(room);
        if reader.by_ref().take(room as u64).read_to_end(&mut bytes)? < room {
            return Ok(bytes.into());
        }
    }
    if reader.take(1).read_to_end(&mut Vec::new())? == 0 {
        return Ok(bytes.into());
    }
    let limit = if limit == cap { format!("{} MiB, half the memory cap,", cap >> 20) } else { "2 GiB".to_owned() };
    Err(io::Error::other(format!("it is past the limit of {limit} for a pipe or gzip; save it as a plain file")))
}

fn unzipped(bytes: Bytes) -> io::Result<Bytes> {
    if !bytes.starts_with(b"\x1f\x8b") {
        return Ok(bytes);
    }
    read_all(MultiGzDecoder::new(&bytes[..])).map_err(|error| match error.kind() {
        io::ErrorKind::Other => error,
        _ => io::Error::other(format!("its gzip data is truncated or damaged ({error}); fetch the file again")),
    })
}

/// Bytes without a byte-order mark are already UTF-8, or are binary.
fn as_utf8(bytes: Bytes) -> io::Result<Bytes> {
    let Some((encoding, _)) = Encoding::for_bom(&bytes) else { return Ok(bytes) };
    match encoding.decode_with_bom_removal(&bytes) {
        (text, false) => Ok(text.into_owned().into()),
        _ => Err(io::Error::other(format!(
            "it starts as {} text, but is truncated or damaged; save it again as UTF-8",
            encoding.name().trim_end_matches(['L', 'B', 'E'])
        ))),
    }
}
