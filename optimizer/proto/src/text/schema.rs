//! Descriptors, flattened into tables that are quick to ask once for each field of a large file.

use prost::encoding::WireType;
use prost_reflect::{EnumDescriptor, Kind, MessageDescriptor};

/// A message, at index 0, and every message that it may hold.
pub(super) struct Schema(pub Vec<Message>);

pub(super) struct Message {
    pub descriptor: MessageDescriptor,
    /// Sorted by number.
    pub fields: Vec<Field>,
}

pub(super) struct Field {
    pub name: String,
    pub number: u32,
    pub kind: FieldKind,
    pub is_repeated: bool,
    pub is_map: bool,
    /// Whether a zero or an empty string is the same as no value.
    pub omits_default: bool,
    /// Fields with the same slot displace each other: those of a `oneof`. Any other field has its own.
    pub slot: u32,
}

pub(super) enum FieldKind {
    /// An index into the schema.
    Message(usize),
    String,
    Bytes,
    Number(Number),
}

/// The types whose repeated fields can be packed.
pub(super) enum Number {
    Bool,
    Enum(EnumDescriptor),
    Float,
    Double,
    Integer { bits: u32, is_signed: bool, coding: Coding },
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

impl Schema {
    pub fn of(root: &MessageDescriptor) -> Self {
        let (mut found, mut messages) = (vec![root.clone()], Vec::new());
        while let Some(descriptor) = found.get(messages.len()).cloned() {
            let fields = descriptor.fields().map(|field| Field {
                name: field.name().to_owned(),
                number: field.number(),
                kind: kind_of(field.kind(), &mut found),
                is_repeated: field.is_list() || field.is_map(),
                is_map: field.is_map(),
                omits_default: !(field.supports_presence() || field.is_list() || descriptor.is_map_entry()),
                slot: field.containing_oneof().and_then(|oneof| oneof.fields().next()).unwrap_or(field).number(),
            });
            let mut fields: Vec<_> = fields.collect();
            fields.sort_by_key(|field| field.number);
            messages.push(Message { descriptor, fields });
        }
        Self(messages)
    }
}

fn kind_of(kind: Kind, found: &mut Vec<MessageDescriptor>) -> FieldKind {
    let integer = |bits, is_signed, coding| Number::Integer { bits, is_signed, coding };
    FieldKind::Number(match kind {
        Kind::Message(message) => {
            let known = found.iter().position(|other| *other == message);
            return FieldKind::Message(known.unwrap_or_else(|| {
                found.push(message);
                found.len() - 1
            }));
        }
        Kind::String => return FieldKind::String,
        Kind::Bytes => return FieldKind::Bytes,
        Kind::Bool => Number::Bool,
        Kind::Enum(values) => Number::Enum(values),
        Kind::Float => Number::Float,
        Kind::Double => Number::Double,
        Kind::Int32 => integer(32, true, Coding::Varint),
        Kind::Int64 => integer(64, true, Coding::Varint),
        Kind::Uint32 => integer(32, false, Coding::Varint),
        Kind::Uint64 => integer(64, false, Coding::Varint),
        Kind::Sint32 => integer(32, true, Coding::ZigZag),
        Kind::Sint64 => integer(64, true, Coding::ZigZag),
        Kind::Fixed32 => integer(32, false, Coding::Fixed),
        Kind::Fixed64 => integer(64, false, Coding::Fixed),
        Kind::Sfixed32 => integer(32, true, Coding::Fixed),
        Kind::Sfixed64 => integer(64, true, Coding::Fixed),
    })
}
