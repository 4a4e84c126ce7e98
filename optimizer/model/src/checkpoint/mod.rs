//! Reads and writes checkpoints, in the format that TensorFlow calls a tensor bundle.

mod location;
mod objects;
mod slices;
pub mod table;
mod unwritten;

use std::{
    collections::{BTreeMap, btree_map::Entry},
    io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use bytes::Bytes;
use grapline_ir::{DType, Tensor, element_count};
use grapline_proto::{did_you_mean, pb};
use grapline_support::{FileError, Location, contents, mapped::MappedFile};
use prost::Message;

use self::{
    slices::Region,
    table::{masked, take_size},
};

pub(crate) use self::unwritten::Checksummed;
pub use self::{location::prefix, unwritten::UnwrittenCheckpoint};

const FETCH_AGAIN: &str = "fetch or save the checkpoint again";

pub struct Checkpoint {
    prefix: PathBuf,
    entries: BTreeMap<Vec<u8>, Bytes>,
    shard_count: i32,
    /// The shards that have been opened so far.
    shards: Mutex<BTreeMap<i32, (Bytes, Option<MappedFile>)>>,
}

impl Checkpoint {
    /// `path` is a prefix, one of the checkpoint's files, or a folder that has one.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let prefix = prefix(path).map_err(|problem| Location::Path(path.into()).read_error(problem))?;
        let index = prefix.with_added_extension("index");
        let refuse = |problem: &str| Location::Path(index.clone()).read_error(problem);
        let (file, _) = load(&index).map_err(|error| refuse(&error.to_string()))?;
        let damaged = || refuse(&format!("it is truncated or damaged; {FETCH_AGAIN}"));
        let mut entries = table::entries(&file).ok_or_else(damaged)?;
        let header =
            entries.remove(&[][..]).and_then(|it| pb::BundleHeaderProto::decode(it).ok()).ok_or_else(damaged)?;
        if header.endianness != 0 {
            return Err(refuse("it was written on a big-endian machine; save it again on a little-endian one"));
        }
        if header.version.is_some_and(|version| version.min_consumer > 1) {
            return Err(refuse("it is in a format from after TensorFlow 2.22; save it again with that version"));
        }
        Ok(Self { prefix, entries, shard_count: header.num_shards, shards: Mutex::default() })
    }

    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// The message for a `problem` with one of its tensors.
    pub fn error_message(&self, problem: &str) -> String {
        format!("the checkpoint {} cannot be used: {problem}", self.prefix.display())
    }

    pub(crate) fn has(&self, key: &[u8]) -> bool {
        self.entries.contains_key(key)
    }

    /// The keys of whole tensors. A slice's key starts with a zero byte.
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.keys().map(Vec::as_slice).filter(|key| !key.starts_with(&[0]))
    }

    /// The checksum of a tensor that [`Self::read`] cannot decode, such as an iterator's state.
    pub fn checksum_if_opaque(&self, key: &[u8]) -> Option<u32> {
        let (entry, dtype, _) = self.entry(key)?;
        matches!(dtype, DType::Variant | DType::Resource).then_some(entry.crc32c)
    }

    /// The mapped shards, whose bytes the tensors share.
    pub(crate) fn into_mapped_files(self) -> impl Iterator<Item = MappedFile> {
        self.shards.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().filter_map(|(_, mapped)| mapped)
    }

    /// Reads the tensor `key`, or the part that a saver's `slice` spec describes, and verifies its checksums.
    pub fn read(&self, key: &[u8], slice: &str) -> Result<Tensor, String> {
        let name = String::from_utf8_lossy(key);
        if !self.has(key) {
            let hint = did_you_mean(&name, self.entries.keys().filter_map(|key| str::from_utf8(key).ok()));
            let hint = if hint.is_empty() { "; give the one that was saved from this model" } else { &hint };
            return Err(format!("it has no tensor {name:?}{hint}"));
        }
        let damaged = || format!("its index is damaged at {name:?}; {FETCH_AGAIN}");
        let (entry, dtype, shape) = self.entry(key).ok_or_else(damaged)?;
        let wanted = match slices::parse(slice) {
            _ if slice.is_empty() => slices::whole(&shape),
            Some((expected, region)) if expected == shape => region,
            _ => {
                return Err(format!(
                    "its {name:?} has the shape {shape:?}, and the model asks for the slice {slice:?}"
                ));
            }
        };
        let mut pieces: Vec<(Region, Tensor)> = Vec::new();
        if entry.slices.is_empty() {
            pieces.push((slices::whole(&shape), self.data(&entry, dtype, &shape, &name)?));
        }
        for slice in &entry.slices {
            let region = slices::region_of(slice, &shape).ok_or_else(damaged)?;
            if region == wanted || !slices::overlap(&region, &wanted).iter().any(|range| range.is_empty()) {
                let piece = self.entry(&slices::key_of(key, slice)).ok_or_else(damaged)?.0;
                let tensor = self.data(&piece, dtype, &slices::shape_of(&region), &name)?;
                pieces.push((region, tensor));
            }
        }
        slices::assemble(&wanted, &pieces).ok_or_else(|| format!("its slices of {name:?} leave gaps or overlap"))
    }

    fn entry(&self, key: &[u8]) -> Option<(pb::BundleEntryProto, DType, Vec<usize>)> {
        let entry = pb::BundleEntryProto::decode(self.entries.get(key)?.clone()).ok()?;
        let sizes = entry.shape.iter().flat_map(|shape| &shape.dim).map(|dim| usize::try_from(dim.size).ok());
        let (dtype, shape) = (DType::from_number(entry.dtype)?, sizes.collect::<Option<Vec<_>>>()?);
        element_count(&shape).map(|_| (entry, dtype, shape))
    }

    fn data(&self, entry: &pb::BundleEntryProto, dtype: DType, shape: &[usize], name: &str) -> Result<Tensor, String> {
        if dtype.size().is_none() && dtype != DType::String {
            return Err(format!("its {name:?} is of the type {dtype}, which no constant can hold"));
        }
        let path = self.prefix.with_added_extension(format!("data-{:05}-of-{:05}", entry.shard_id, self.shard_count));
        let file = path.file_name().unwrap_or_default().display();
        let shard = self.shard(entry.shard_id, &path).map_err(|error| format!("{file} cannot be read: {error}"))?;
        let range = usize::try_from(entry.offset).ok().zip(usize::try_from(entry.size).ok());
        let Some(bytes) = range.and_then(|(offset, size)| shard.get(offset..)?.get(..size)) else {
            return Err(format!("{file} ends before {name:?} does; {FETCH_AGAIN}"));
        };
        let bytes = shard.slice_ref(bytes);
        let checked = match dtype {
            DType::String => strings(&bytes, shape),
            _ => Tensor::from_bytes(dtype, shape, bytes.clone()).ok().map(|tensor| (tensor, crc32c::crc32c(&bytes))),
        };
        let intact = checked.filter(|&(_, crc)| masked(crc) == entry.crc32c).map(|(tensor, _)| tensor);
        intact.ok_or_else(|| format!("{name:?} in {file} does not match its checksum; {FETCH_AGAIN}"))
    }

    fn shard(&self, id: i32, path: &Path) -> io::Result<Bytes> {
        Ok(match self.shards.lock().unwrap_or_else(PoisonError::into_inner).entry(id) {
            Entry::Occupied(known) => known.get().0.clone(),
            Entry::Vacant(slot) => slot.insert(load(path)?).0.clone(),
        })
    }
}

pub fn load(path: &Path) -> io::Result<(Bytes, Option<MappedFile>)> {
    // Opening a pipe would block forever.
    match path.metadata()?.is_file() {
        true => contents::open(path),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

/// Decodes a string tensor: all the lengths, their checksum, and then all the strings. The overall checksum takes each
/// length as 32 bits.
fn strings(bytes: &Bytes, shape: &[usize]) -> Option<(Tensor, u32)> {
    let mut rest = &bytes[..];
    let lengths: Vec<usize> = (0..element_count(shape)?).map(|_| take_size(&mut rest)).collect::<Option<_>>()?;
    let widened: Vec<u8> = lengths.iter().flat_map(|&length| (length as u32).to_le_bytes()).collect();
    let crc = crc32c::crc32c_append(crc32c::crc32c(&widened), rest);
    rest.split_off(..4)?;
    let strings = lengths.into_iter().map(|length| Some(bytes.slice_ref(rest.split_off(..length)?)));
    Some((Tensor::from_strings(shape, strings.collect::<Option<_>>()?).ok()?, crc))
}
