//! Tensors in `.npy` and `.npz` files.

mod npy;

use std::{
    io::{self, Cursor, Read, Write},
    path::Path,
};

use bytes::Bytes;
use grapline_ir::Tensor;
use grapline_support::{FileError, Location, OutputFile};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

/// NumPy drops the zeros at the end of a string. An array whose name has this added gives the true lengths.
const LENGTHS: &str = ":lengths";

pub(crate) enum Arrays {
    One(Tensor),
    Named(Vec<(String, Tensor)>),
}

/// The format is detected from the content.
pub(crate) fn read(path: &Path) -> Result<Arrays, FileError> {
    let arrays = std::fs::read(path).map_err(|error| error.to_string()).and_then(|bytes| match bytes {
        _ if bytes.starts_with(npy::MAGIC) => npy::decode(&bytes.into()).map(Arrays::One),
        _ if bytes.starts_with(b"PK") => unzip(&bytes).map(Arrays::Named),
        _ => Err("it is neither a .npy nor a .npz file; write one with numpy.save or numpy.savez".to_owned()),
    });
    arrays.map_err(|problem| Location::Path(path.into()).read_error(problem))
}

fn unzip(bytes: &[u8]) -> Result<Vec<(String, Tensor)>, String> {
    /// The same limit as for a gzipped model.
    const MAX_BYTES: u64 = 1 << 31;
    let damaged = |error: &dyn std::fmt::Display| format!("it is truncated or damaged ({error}); save it again");
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(&error))?;
    let mut arrays = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(|error| damaged(&error))?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        if member.size() > MAX_BYTES {
            return Err(format!("its {name:?} is past the limit of 2 GiB; save that as a .npy file"));
        }
        let mut data = Vec::new();
        member.take(MAX_BYTES).read_to_end(&mut data).map_err(|error| damaged(&error))?;
        let tensor = npy::decode(&Bytes::from(data)).map_err(|problem| format!("in its {name:?}: {problem}"))?;
        arrays.push((name.strip_suffix(".npy").unwrap_or(&name).to_owned(), tensor));
    }
    for (name, lengths) in Vec::from_iter(arrays.extract_if(.., |(name, _)| name.ends_with(LENGTHS))) {
        let strings = arrays.iter_mut().find(|(own, _)| name.strip_suffix(LENGTHS) == Some(own));
        let padded = strings.and_then(|(_, strings)| Some((with_lengths(strings, &lengths, bytes.len())?, strings)));
        let (padded, strings) =
            padded.ok_or_else(|| format!("its {name:?} does not have the lengths of an array of strings"))?;
        *strings = padded;
    }
    Ok(arrays)
}

/// No string grows past `max_length`.
fn with_lengths(strings: &Tensor, lengths: &Tensor, max_length: usize) -> Option<Tensor> {
    let pad = |(string, length): (&Bytes, i64)| {
        let zeros = usize::try_from(length).ok().filter(|&length| length <= max_length)?.checked_sub(string.len())?;
        Some(Bytes::from([&string[..], &vec![0; zeros]].concat()))
    };
    Tensor::from_strings(
        strings.shape(),
        strings.strings()?.iter().zip(lengths.to_ints()?).map(pad).collect::<Option<_>>()?,
    )
    .ok()
}

fn lengths_to_save((name, tensor): &(String, Tensor)) -> Option<(String, Tensor)> {
    let strings = tensor.strings().filter(|strings| strings.iter().any(|string| string.ends_with(&[0])))?;
    Some((format!("{name}{LENGTHS}"), Tensor::new(tensor.shape(), strings.iter().map(|it| it.len() as i64).collect())))
}

/// A file that outputs can be saved in.
pub struct ArrayFile {
    location: Location,
    target: OutputFile,
    is_archive: bool,
}

impl ArrayFile {
    /// Checks early that the file can be written.
    pub fn new(path: &Path) -> Result<Self, FileError> {
        let location = Location::Path(path.into());
        let is_archive = match path.extension().and_then(|extension| extension.to_str()) {
            Some("npz") => true,
            Some("npy") => false,
            _ => return Err(location.write_error("end its name in .npz, or in .npy for one output")),
        };
        let target = OutputFile::of(path).and_then(|target| target.check().map(|()| target));
        Ok(Self { target: target.map_err(|error| location.write_error(error))?, location, is_archive })
    }

    /// After an error, an existing file is unchanged.
    pub fn write(&self, arrays: &[(String, Tensor)]) -> Result<(), FileError> {
        let bytes = match arrays {
            _ if self.is_archive => zip(arrays),
            [(_, only)] => npy::encode(only).map_err(io::Error::other),
            _ => Err(io::Error::other(format!("it holds one array, and there are {}; write a .npz", arrays.len()))),
        };
        let written = bytes.and_then(|bytes| self.target.write(|file| file.write_all(&bytes)));
        written.map_err(|error| self.location.write_error(error))
    }
}

fn zip(arrays: &[(String, Tensor)]) -> io::Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, tensor) in arrays.iter().chain(&Vec::from_iter(arrays.iter().filter_map(lengths_to_save))) {
        let data = npy::encode(tensor).map_err(|problem| io::Error::other(format!("for {name:?}, {problem}")))?;
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        archive.start_file(format!("{name}.npy"), options.large_file(data.len() >= u32::MAX as usize))?;
        archive.write_all(&data)?;
    }
    Ok(archive.finish()?.into_inner())
}
