//! Generates string inputs that the ops which parse them accept.

use std::io::Write;

use bytes::Bytes;
use flate2::{Compression, Crc, write::ZlibEncoder};
use grapline_ir::{DType, Graph, Node, Op, Program, Value};
use grapline_proto::wire::put_delimited;

use super::hints::constant_behind;
use crate::run::numbers::Random;

/// What a string is read as.
#[derive(Debug, Clone)]
pub(super) enum Text {
    Number,
    /// A `tf.train.Example`.
    Example(Vec<Feature>),
    Wav,
    Png,
    /// Words with spaces between them.
    Sentence,
}

#[derive(Debug, Clone)]
pub(super) struct Feature {
    key: Bytes,
    dtype: DType,
    count: usize,
}

impl Text {
    pub fn read_by(graph: &Graph, node: &Node, index: usize) -> Option<Self> {
        Some(match node.op() {
            _ if index > 0 => return None,
            Op::StringToNumber => Self::Number,
            Op::ParseExample | Op::ParseExampleV2 | Op::ParseSingleExample => Self::Example(features(graph, node)?),
            Op::DecodeWav => Self::Wav,
            // Each of these decodes any of the formats.
            Op::DecodePng | Op::DecodeJpeg | Op::DecodeImage => Self::Png,
            Op::StringSplit | Op::StringSplitV2 | Op::StringLower | Op::StaticRegexReplace => Self::Sentence,
            _ => return None,
        })
    }
}

/// The short string constants that the model passes to its tables, which are likely to be keys.
pub(super) fn vocabulary(program: &Program) -> Vec<Bytes> {
    const LIMIT: usize = 1000;
    const MAX_BYTES: usize = 64;
    let mut words = Vec::from(["a", "b", "the", "1", "word"].map(Bytes::from));
    for graph in program.graphs() {
        let is_key = |node: &Node| {
            let mut readers = node.uses().iter().map(|used| &graph[used.node]);
            // A dense table's inputs are its empty and deleted keys.
            !readers.clone().any(|it| it.op_name().starts_with("MutableDenseHashTable"))
                && readers.any(|it| it.op_name().contains("Table") || it.op().is_call())
        };
        let constants = graph.nodes().filter(|(_, node)| is_key(node)).filter_map(|(_, node)| node.constant());
        let tensors = constants.filter(|it| it.dtype() == DType::String).filter_map(|it| it.leading_values().ok());
        for tensor in tensors {
            let short = tensor.strings().unwrap_or_default().iter().filter(|word| word.len() <= MAX_BYTES);
            words.extend(short.take(LIMIT).cloned());
        }
    }
    words
}

/// `numbers`, if there are any, are the integers to use in numeric strings and examples.
pub(super) fn make(text: Option<&Text>, words: &[Bytes], numbers: &[i64], random: &mut Random) -> Bytes {
    let word = |random: &mut Random| words[random.below(words.len())].clone();
    match text {
        None => word(random),
        Some(Text::Number) if numbers.is_empty() => random.below(100).to_string().into(),
        Some(Text::Number) => numbers[random.below(numbers.len())].to_string().into(),
        Some(Text::Sentence) => Vec::from_iter((0..=random.below(4)).map(|_| word(random))).join(&b' ').into(),
        Some(Text::Example(features)) => example(features, words, numbers, random).into(),
        Some(Text::Wav) => wav(random).into(),
        Some(Text::Png) => png(random).into(),
    }
}

fn features(graph: &Graph, node: &Node) -> Option<Vec<Feature>> {
    let strings = |values: &[Value]| {
        let tensors = values.iter().map(|&value| constant_behind(graph, value)?.to_tensor(1 << 20).ok());
        let tensors: Vec<_> = tensors.collect::<Option<_>>()?;
        Some(Vec::from_iter(tensors.iter().flat_map(|it| it.strings().unwrap_or_default()).cloned()))
    };
    let types = |name| node.dtypes(name).unwrap_or_default();
    let (sparse, dense, ragged) = (types("sparse_types"), types("Tdense"), types("ragged_value_types"));
    // In each op the keys come in this order.
    let keys = match node.op() {
        Op::ParseExample => strings(node.inputs().get(2..2 + sparse.len() + dense.len())?)?,
        Op::ParseExampleV2 => strings(node.inputs().get(2..5)?)?,
        _ => [node.strings("sparse_keys")?, node.strings("dense_keys")?].concat(),
    };
    let shapes = node.shapes("dense_shapes").unwrap_or_default();
    let count = |index: usize| {
        let sizes = index.checked_sub(sparse.len()).and_then(|index| shapes.get(index)?.0.as_ref());
        let sizes = sizes.into_iter().flatten().map(|size| size.unsigned_abs() as usize);
        sizes.fold(1, usize::saturating_mul).min(1 << 20)
    };
    let all = keys.into_iter().zip(sparse.iter().chain(dense).chain(ragged)).enumerate();
    Some(all.map(|(index, (key, &dtype))| Feature { key, dtype, count: count(index) }).collect())
}

fn example(features: &[Feature], words: &[Bytes], numbers: &[i64], random: &mut Random) -> Vec<u8> {
    let field = |number, payload: &[u8]| {
        let mut out = Vec::new();
        put_delimited(&mut out, number, payload);
        out
    };
    let mut entries = Vec::new();
    for Feature { key, dtype, count } in features {
        let values = (0..*count).flat_map(|_| match dtype {
            DType::F32 => (random.between(0.0, 1.0) as f32).to_le_bytes().to_vec(),
            DType::I64 if numbers.is_empty() => vec![random.below(2) as u8],
            DType::I64 => {
                let mut out = Vec::new();
                prost::encoding::encode_varint(numbers[random.below(numbers.len())] as u64, &mut out);
                out
            }
            _ => field(1, &make(None, words, numbers, random)),
        });
        let values: Vec<_> = values.collect();
        let feature = match dtype {
            DType::F32 => field(2, &field(1, &values)),
            DType::I64 => field(3, &field(1, &values)),
            _ => field(1, &values),
        };
        entries.extend(field(1, &[field(1, key), field(2, &feature)].concat()));
    }
    field(1, &entries)
}

/// A second of noise, as a WAV file with one channel of 16 bits.
fn wav(random: &mut Random) -> Vec<u8> {
    const RATE: u32 = 16_000;
    let samples: Vec<u8> = (0..RATE).flat_map(|_| (random.next() as i16 / 2).to_le_bytes()).collect();
    let [whole, format, rate, bytes] = [36 + 2 * RATE, 16, RATE, 2 * RATE].map(u32::to_le_bytes);
    [b"RIFF", &whole[..], b"WAVEfmt ", &format, &[1, 0, 1, 0], &rate, &bytes, &[2, 0, 16, 0], b"data", &bytes, &samples]
        .concat()
}

/// Noise in colour, as a PNG file.
fn png(random: &mut Random) -> Vec<u8> {
    const SIDE: u32 = 64;
    const ROW: u32 = 1 + 3 * SIDE;
    let chunk = |body: &[u8]| {
        let mut crc = Crc::new();
        crc.update(body);
        [&(body.len() as u32 - 4).to_be_bytes(), body, &crc.sum().to_be_bytes()].concat()
    };
    // Each row starts with its filter, which is none.
    let rows: Vec<u8> = (0..SIDE * ROW).map(|at| if at % ROW == 0 { 0 } else { random.next() as u8 }).collect();
    let mut encoder = ZlibEncoder::new(b"IDAT".to_vec(), Compression::none());
    let data = encoder.write_all(&rows).and_then(|()| encoder.finish()).expect("writing to memory does not fail");
    let header = [b"IHDR", &SIDE.to_be_bytes()[..], &SIDE.to_be_bytes(), &[8, 2, 0, 0, 0]].concat();
    [b"\x89PNG\r\n\x1a\n".to_vec(), chunk(&header), chunk(&data), chunk(b"IEND")].concat()
}
