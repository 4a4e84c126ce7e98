//! Converts YAML and JSON scalars to protobuf values.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use grapline_proto::did_you_mean;
use grapline_support::yaml::Data;
use prost_reflect::{EnumDescriptor, Kind, Value};

/// The key under which YAML holds bytes that are not text.
const BASE64: &str = "base64";

/// How a `bytes` field is encoded as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BytesAs {
    /// In a plain parameter.
    Text,
    /// In an `AttrValue` in JSON, following protobuf's JSON mapping.
    Base64,
    /// In an `AttrValue` in YAML, which may have been written by hand or converted from JSON.
    TextUnlessAmbiguous,
}

/// Converts `data` to a value of this kind. An error is a phrase to append to the field's name.
pub(super) fn convert(kind: &Kind, data: &Data, bytes_as: BytesAs) -> Result<Value, String> {
    let (value, wanted) = match kind {
        Kind::Enum(values) => return enum_value(values, data),
        Kind::Bool => (boolean(data).map(Value::Bool), "true or false"),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => (integer(data).map(Value::I32), "a 32-bit integer"),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => (integer(data).map(Value::I64), "a 64-bit integer"),
        Kind::Uint32 | Kind::Fixed32 => (integer(data).map(Value::U32), "an unsigned 32-bit integer"),
        Kind::Uint64 | Kind::Fixed64 => (integer(data).map(Value::U64), "an unsigned 64-bit integer"),
        Kind::Float => {
            let fitting = float(data).filter(|&wide| wide.is_finite() == (wide as f32).is_finite());
            (fitting.map(|wide| Value::F32(wide as f32)), "a 32-bit float")
        }
        Kind::Double => (float(data).map(Value::F64), "a number"),
        Kind::String => (text(data).map(|text| Value::String(text.to_owned())), "text"),
        Kind::Bytes if bytes_as == BytesAs::TextUnlessAmbiguous && text(data).is_some_and(is_ambiguous) => {
            return Err(format!("may mean {data} as text or as base64; write the plain value, or {{base64: {data}}}"));
        }
        Kind::Bytes => {
            let wanted = if bytes_as == BytesAs::Base64 { "base64 in JSON" } else { "text" };
            (bytes(data, bytes_as).map(|bytes| Value::Bytes(bytes.into())), wanted)
        }
        Kind::Message(_) => (None, "a map of fields"),
    };
    value.ok_or_else(|| format!("takes {wanted}, not {data}"))
}

/// Bytes as [`convert`] reads them from YAML.
pub(super) fn bytes_to_data(bytes: &[u8]) -> Data {
    match str::from_utf8(bytes) {
        Ok(text) if !is_ambiguous(text) => Data::Text(text.to_owned()),
        _ => Data::Map(vec![(Data::Text(BASE64.into()).into(), Data::Text(STANDARD.encode(bytes)).into())]),
    }
}

/// Whether `text` is also the base64 of some text.
fn is_ambiguous(text: &str) -> bool {
    let decoded = STANDARD.decode(text).unwrap_or_default();
    !decoded.is_empty() && decoded.iter().all(|byte| (b' '..=b'~').contains(byte))
}

/// Whether the enum has this number. TensorFlow accepts any count of iterations, though only two have names.
fn is_in_enum(values: &EnumDescriptor, number: i32) -> bool {
    values.get_value(number).is_some() || number > 0 && is_count(values)
}

fn is_count(values: &EnumDescriptor) -> bool {
    values.name() == "NumIterationsType"
}

pub(super) fn enum_value(values: &EnumDescriptor, data: &Data) -> Result<Value, String> {
    let switch = boolean(data).filter(|_| values.name() == "Toggle").map(|is_on| if is_on { "ON" } else { "OFF" });
    let name = switch.or(text(data)).unwrap_or_default();
    let named = values.values().find(|value| value.name().eq_ignore_ascii_case(name)).map(|value| value.number());
    let number = integer(data).or(named).filter(|&number| is_in_enum(values, number));
    number.map(Value::EnumNumber).ok_or_else(|| {
        let mut names: Vec<_> = values.values().map(|value| value.name().to_owned()).collect();
        let hint = did_you_mean(name, &names);
        names.extend(is_count(values).then(|| "a count".to_owned()));
        match names.as_slice() {
            [others @ .., last] if others.len() < 8 => {
                format!("takes {} or {last}, not {data}{hint}", others.join(", "))
            }
            _ => format!("takes a {}, not {data}{hint}", values.name()),
        }
    })
}

fn text(data: &Data) -> Option<&str> {
    if let Data::Text(text) = data { Some(text) } else { None }
}

/// YAML 1.1 reads a bare `on` or `no` as a boolean and YAML 1.2 as text, so both must mean the same.
fn boolean(data: &Data) -> Option<bool> {
    match data {
        Data::Bool(value) => Some(*value),
        Data::Int(value @ (0 | 1)) => Some(*value == 1),
        _ => match text(data)?.to_ascii_lowercase().as_str() {
            "true" | "on" | "yes" => Some(true),
            "false" | "off" | "no" => Some(false),
            _ => None,
        },
    }
}

/// Protobuf's JSON mapping writes 64-bit integers as strings.
fn integer<T: TryFrom<i128>>(data: &Data) -> Option<T> {
    let wide = match *data {
        Data::Int(value) => value,
        Data::Float(value) if value.fract() == 0.0 => value as i128,
        _ => text(data)?.parse().ok()?,
    };
    wide.try_into().ok()
}

fn float(data: &Data) -> Option<f64> {
    match *data {
        Data::Int(value) => Some(value as f64),
        Data::Float(value) => Some(value),
        _ => text(data)?.parse().ok(),
    }
}

fn bytes(data: &Data, bytes_as: BytesAs) -> Option<Vec<u8>> {
    let encoded = match data {
        Data::Text(text) if bytes_as != BytesAs::Base64 => return Some(text.clone().into_bytes()),
        Data::Map(entries) => match entries.as_slice() {
            [(key, value)] if text(&key.data) == Some(BASE64) => &value.data,
            _ => return None,
        },
        _ => data,
    };
    // Protobuf's JSON allows both alphabets, padded or not.
    STANDARD_NO_PAD.decode(text(encoded)?.trim_end_matches('=').replace('-', "+").replace('_', "/")).ok()
}
