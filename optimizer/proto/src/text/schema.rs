//! The schema as tables that the build script fills. Decoding descriptors would take longer than a small model does.

use prost::encoding::WireType;

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

pub(super) struct Message {
    /// Its name, qualified by the messages that it is nested in.
    pub path: &'static str,
    /// Sorted by number.
    pub fields: &'static [Field],
}

pub(super) struct Field {
    pub name: &'static str,
    pub number: u32,
    pub kind: FieldKind,
    pub is_repeated: bool,
    pub is_map: bool,
    /// Whether a zero or an empty string is the same as no value.
    pub omits_default: bool,
    /// The fields of a `oneof` share a slot. Every other field has its own.
    pub slot: u32,
}

pub(super) enum FieldKind {
    /// An index into `MESSAGES`.
    Message(usize),
    String,
    Bytes,
    Number(Number),
}

/// The types whose repeated fields can be packed.
pub(super) enum Number {
    Bool,
    Enum(&'static Enum),
    Float,
    Double,
    Integer { bits: u32, is_signed: bool, coding: Coding },
}

pub(super) struct Enum {
    pub name: &'static str,
    pub values: &'static [(&'static str, i32)],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coding {
    Varint,
    ZigZag,
    Fixed,
}

impl Number {
    pub fn wire_type(&self) -> WireType {
        match self {
            Self::Float | Self::Integer { bits: 32, coding: Coding::Fixed, .. } => WireType::ThirtyTwoBit,
            Self::Double | Self::Integer { coding: Coding::Fixed, .. } => WireType::SixtyFourBit,
            _ => WireType::Varint,
        }
    }
}

impl Message {
    /// # Panics
    /// If the schema has no such message.
    pub fn named(path: &str) -> &'static Self {
        MESSAGES.iter().find(|message| message.path == path).expect("the schema has this message")
    }

    /// `name` includes the package, as in a type URL.
    pub fn with_full_name(name: &str) -> Option<&'static Self> {
        let path = name.strip_prefix("tensorflow.").or(name.starts_with("google.").then_some(name))?;
        MESSAGES.iter().find(|message| message.path == path)
    }

    pub fn name(&self) -> &'static str {
        self.path.rsplit_once('.').map_or(self.path, |(_, name)| name)
    }
}
