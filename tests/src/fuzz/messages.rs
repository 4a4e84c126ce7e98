//! Mutations of a binary message that follow its schema, so that most get past the reader's first checks.

use fastrand::Rng;
use grapline_proto::wire::{self, Field};
use prost::encoding::{WireType, encode_key};
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::{bytes, interesting_number, pick};

/// Changes one field, at any depth. `donors` are messages of the same type to take fields from.
pub fn mutate(rng: &mut Rng, schema: &MessageDescriptor, message: &[u8], donors: &[&[u8]]) -> Vec<u8> {
    let fields: Vec<_> = wire::fields(message).flatten().collect();
    if fields.is_empty() || rng.u8(..24) == 0 {
        let added = rng.choice(Vec::from_iter(schema.fields())).map(|field| random_field(rng, &field));
        return [message, &added.unwrap_or_default()].concat();
    }
    // The larger of two has more inside to change.
    let at = [(); 2].map(|()| rng.usize(..fields.len())).into_iter().max_by_key(|&at| fields[at].raw.len().min(16));
    let (at, donated) = (at.unwrap_or(0), donors.iter().flat_map(|donor| wire::fields(donor).flatten()));
    let field = fields[at];
    let mut alike: Vec<_> = donated.chain(fields.iter().copied()).filter(|it| it.number == field.number).collect();
    rng.shuffle(&mut alike);
    alike.truncate(8);
    let new = match (rng.u8(..24), schema.get_field(field.number)) {
        (0, _) | (_, None) => Vec::new(),
        (1, _) => field.raw.repeat(2),
        (2, _) => [field.raw, alike[0].raw].concat(),
        (3, _) => alike[0].raw.to_vec(),
        (_, Some(described)) => changed(rng, &described, field, &alike),
    };
    let start = fields[..at].iter().map(|field| field.raw.len()).sum();
    bytes::replaced(message, start..start + field.raw.len(), &new)
}

fn changed(rng: &mut Rng, described: &FieldDescriptor, field: Field, alike: &[Field]) -> Vec<u8> {
    let Ok(old) = field.bytes() else { return random_field(rng, described) };
    let new = match described.kind() {
        Kind::Message(inner) => mutate(rng, &inner, old, &Vec::from_iter(alike.iter().flat_map(Field::bytes))),
        Kind::String | Kind::Bytes if rng.bool() => return alike[0].raw.to_vec(),
        Kind::String => match rng.u8(..4) {
            0 => [b"^", old].concat(),
            1 => [old, format!(":{}", interesting_number(rng)).as_bytes()].concat(),
            2 => old.strip_prefix(b"^").unwrap_or(&old[..old.len() / 2]).to_vec(),
            _ => bytes::mutate_text(rng, old, old),
        },
        Kind::Bytes if rng.bool() => bytes::with_number(rng, old),
        Kind::Bytes | Kind::Float | Kind::Double => bytes::mutate(rng, old),
        _ => {
            let (mut rest, mut packed) = (old, Vec::new());
            let mut numbers = Vec::from_iter(std::iter::from_fn(|| wire::take_varint(&mut rest).ok()));
            let at = rng.usize(..numbers.len().max(1));
            let span = at..numbers.len().min(at + usize::from(rng.u8(..6) > 0));
            numbers.splice(span, (rng.u8(..6) > 0).then(|| interesting_number(rng) as u64));
            numbers.into_iter().for_each(|number| wire::put_varint(number, &mut packed));
            packed
        }
    };
    let mut out = Vec::new();
    wire::put_delimited(&mut out, field.number, &new);
    out
}

fn random_field(rng: &mut Rng, field: &FieldDescriptor) -> Vec<u8> {
    let real = *pick(rng, &[0.0, -0.0, 1.0, -1.0, 0.5, 1e-40, 3e38, f64::NAN, f64::INFINITY]);
    let mut out = Vec::new();
    encode_key(field.number(), field.kind().wire_type(), &mut out);
    match field.kind().wire_type() {
        WireType::Varint => wire::put_varint(interesting_number(rng) as u64, &mut out),
        WireType::ThirtyTwoBit => out.extend((real as f32).to_le_bytes()),
        WireType::SixtyFourBit => out.extend(real.to_le_bytes()),
        _ => {
            let inner = field.kind().as_message().filter(|_| rng.u8(..4) > 0).map(|it| mutate(rng, it, &[], &[]));
            let inner = inner.unwrap_or_default();
            wire::put_varint(inner.len() as u64, &mut out);
            out.extend(inner);
        }
    }
    out
}
