//! TensorFlow's protobuf messages, and their binary and text encodings.

mod rope;
pub mod text;
pub mod wire;

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, MessageDescriptor};

pub use grapline_yaml::did_you_mean;
pub use rope::{LazyBytes, Piece, Rope};

/// The messages as prost types. Decoding into them drops unknown fields: use [`wire`] to keep those.
#[allow(clippy::all)]
pub mod pb {
    include!(concat!(env!("OUT_DIR"), "/tensorflow.rs"));
}

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The descriptor of a message of the schema, such as `"GraphDef"`.
///
/// # Panics
/// If the schema has no such message.
pub fn descriptor(message: &'static str) -> MessageDescriptor {
    static POOL: LazyLock<DescriptorPool> =
        LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).expect("the build script checked the schema"));
    POOL.get_message_by_name(&format!("tensorflow.{message}")).expect("the schema has this message")
}
