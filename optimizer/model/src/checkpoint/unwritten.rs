//! A checkpoint in memory, which is written with its model.

use std::collections::BTreeMap;

use bytes::Bytes;
use grapline_ir::{PartialShape, Tensor};
use grapline_proto::{Rope, pb};
use prost::Message;
use rustc_hash::FxHashMap;

use super::table::{self, masked};

/// A tensor of fixed-size elements.
#[derive(Debug, Clone)]
pub(crate) struct Checksummed {
    pub tensor: Tensor,
    pub crc: u32,
    bytes: Bytes,
}

impl Checksummed {
    pub fn new(tensor: Tensor) -> Option<Self> {
        let bytes = tensor.bytes()?.clone();
        Some(Self { crc: crc32c::crc32c(&bytes), tensor, bytes })
    }

    pub fn shape(&self) -> PartialShape {
        PartialShape(Some(self.tensor.shape().iter().map(|&size| size as i64).collect()))
    }

    fn is_same(&self, other: &Self) -> bool {
        (self.tensor.dtype(), self.tensor.shape(), &self.bytes)
            == (other.tensor.dtype(), other.tensor.shape(), &other.bytes)
    }
}

#[derive(Debug, Clone, Default)]
pub struct UnwrittenCheckpoint {
    tensors: BTreeMap<String, Checksummed>,
    keys_by_crc: FxHashMap<u32, String>,
}

impl UnwrittenCheckpoint {
    pub fn is_empty(&self) -> bool {
        self.tensors.is_empty()
    }

    pub fn get(&self, key: &[u8]) -> Option<&Tensor> {
        Some(&self.tensors.get(str::from_utf8(key).ok()?)?.tensor)
    }

    /// Returns the key, which is `name` unless that is taken or an equal tensor is there already.
    pub(crate) fn add(&mut self, name: &str, value: &Checksummed) -> String {
        if let Some(key) = self.keys_by_crc.get(&value.crc).filter(|&key| self.tensors[key].is_same(value)) {
            return key.clone();
        }
        let mut keys = std::iter::once(name.to_owned()).chain((1..).map(|number| format!("{name}_{number}")));
        let key = keys.find(|key| !self.tensors.contains_key(key)).expect("numbers do not run out");
        self.keys_by_crc.insert(value.crc, key.clone());
        self.tensors.insert(key.clone(), value.clone());
        key
    }

    /// The index and the only shard, each with the extension of its file.
    pub(crate) fn encode(&self) -> [(&'static str, Rope); 2] {
        let version = Some(pb::VersionDef { producer: 1, ..Default::default() });
        let header = pb::BundleHeaderProto { num_shards: 1, version, ..Default::default() };
        let (mut entries, mut shard) = (BTreeMap::from([(&[][..], header.encode_to_vec())]), Rope::default());
        for (key, value) in &self.tensors {
            let entry = pb::BundleEntryProto {
                dtype: value.tensor.dtype().number(),
                shape: Some((&value.shape()).into()),
                offset: shard.size() as i64,
                size: value.bytes.len() as i64,
                crc32c: masked(value.crc),
                ..Default::default()
            };
            entries.insert(key.as_bytes(), entry.encode_to_vec());
            shard.share(&value.bytes);
        }
        [("index", Bytes::from(table::encode(&entries)).into()), ("data-00000-of-00001", shard)]
    }
}
