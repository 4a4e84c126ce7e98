//! Generates string inputs that the ops which parse them accept.

use std::io::Write;

use base64::{Engine, engine::general_purpose::URL_SAFE};
use bytes::Bytes;
use flate2::{Compression, Crc, write::ZlibEncoder};
use grapline_ir::{DType, Graph, Node, Op, PartialShape, Program, Value};
use grapline_proto::wire::put_delimited;

use super::hints::constant_behind;
use crate::run::numbers::{Random, from_numbers};

/// What a string is read as.
#[derive(Debug, Clone)]
pub(super) enum Text {
    Number,
    /// A `tf.train.Example`.
    Example(Vec<Feature>),
    /// A `tf.train.SequenceExample`, with the features of its context and of each step.
    SequenceExample([Vec<Feature>; 2]),
    /// The dtype of each field, and the delimiter.
    Csv(Vec<DType>, String),
    /// Some numbers of this dtype, as their bytes.
    Raw(DType, usize),
    Base64(Option<Box<Text>>),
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
    text: Option<Text>,
}

impl Text {
    pub fn read_by(graph: &Graph, node: &Node, index: usize) -> Option<Self> {
        Some(match node.op() {
            _ if index > 0 => return None,
            Op::StringToNumber => Self::Number,
            Op::ParseExample | Op::ParseExampleV2 | Op::ParseSingleExample => Self::Example(features(graph, node)?),
            Op::ParseSequenceExampleV2 => Self::SequenceExample(sequence_features(graph, node)?),
            Op::DecodeCSV => Self::Csv(node.dtypes("OUT_TYPE")?.to_vec(), node.text("field_delim")?.to_owned()),
            Op::DecodeRaw => Self::Raw(node.dtype("out_type")?, reshaped_count(graph, node).unwrap_or(16)),
            Op::DecodeBase64 => Self::Base64(Self::of_output(graph, node, 0).map(Box::new)),
            Op::DecodeWav => Self::Wav,
            // Each of these decodes any of the formats.
            Op::DecodePng | Op::DecodeJpeg | Op::DecodeImage => Self::Png,
            Op::StringSplit | Op::StringSplitV2 | Op::StringLower | Op::StaticRegexReplace => Self::Sentence,
            _ => return None,
        })
    }

    /// What the strings that a parser returns are read as in turn. Only the simple kinds, so that this ends.
    fn of_output(graph: &Graph, parser: &Node, port: usize) -> Option<Self> {
        let mut pending = Vec::from_iter(parser.uses().iter().filter(|&&it| graph.value_read_by(it).port() == port));
        for _ in 0..64 {
            let used = pending.pop()?;
            match graph[used.node].op() {
                Op::StringToNumber
                | Op::DecodeRaw
                | Op::DecodeWav
                | Op::DecodePng
                | Op::DecodeJpeg
                | Op::DecodeImage => {
                    return Self::read_by(graph, &graph[used.node], used.index());
                }
                op if op.moves_data() => pending.extend(graph[used.node].uses()),
                _ => {}
            }
        }
        None
    }
}

/// How many elements the `Reshape` after a node takes, with 1 for an unknown size.
fn reshaped_count(graph: &Graph, node: &Node) -> Option<usize> {
    let reader = |node: &Node| node.uses().first().map(|used| &graph[used.node]);
    let reshape = std::iter::successors(reader(node), |it| reader(it)).take(4).find(|it| it.op() == Op::Reshape)?;
    Some(element_count(&constant_behind(graph, *reshape.inputs().get(1)?)?.to_tensor(256).ok()?.to_ints()?))
}

fn element_count(sizes: &[i64]) -> usize {
    sizes.iter().map(|size| size.unsigned_abs() as usize).fold(1, usize::saturating_mul).min(1 << 20)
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
        Some(Text::Example(features)) => feature_map(1, features, |it| feature(it, words, numbers, random)).into(),
        Some(Text::SequenceExample([context, lists])) => {
            let (context, steps) =
                (feature_map(1, context, |it| feature(it, words, numbers, random)), 1 + random.below(4));
            let list = |it: &Feature| (0..steps).flat_map(|_| field(1, &feature(it, words, numbers, random))).collect();
            [context, feature_map(2, lists, list)].concat().into()
        }
        Some(Text::Csv(dtypes, delimiter)) => {
            let cell = |&dtype: &DType| make((dtype != DType::String).then_some(&Text::Number), words, numbers, random);
            Vec::from_iter(dtypes.iter().map(cell)).join(delimiter.as_bytes()).into()
        }
        Some(&Text::Raw(dtype, count)) => {
            let largest = if dtype.is_float() { 1.0 } else { 127.0 };
            let values = (0..count).map(|_| random.between(0.0, largest)).collect();
            from_numbers(dtype, &[count], values).and_then(|it| it.bytes().cloned()).unwrap_or_default()
        }
        Some(Text::Base64(inner)) => URL_SAFE.encode(make(inner.as_deref(), words, numbers, random)).into(),
        Some(Text::Wav) => wav(random).into(),
        Some(Text::Png) => png(random).into(),
    }
}

fn constant_strings(graph: &Graph, values: &[Value]) -> Option<Vec<Bytes>> {
    let tensors = values.iter().map(|&value| constant_behind(graph, value)?.to_tensor(1 << 20).ok());
    let tensors: Vec<_> = tensors.collect::<Option<_>>()?;
    Some(Vec::from_iter(tensors.iter().flat_map(|it| it.strings().unwrap_or_default()).cloned()))
}

fn features(graph: &Graph, node: &Node) -> Option<Vec<Feature>> {
    let [sparse, dense, ragged] =
        ["sparse_types", "Tdense", "ragged_value_types"].map(|it| node.dtypes(it).unwrap_or_default());
    let keys = match node.op() {
        Op::ParseExample => constant_strings(graph, node.inputs().get(2..2 + sparse.len() + dense.len())?)?,
        Op::ParseExampleV2 => constant_strings(graph, node.inputs().get(2..5)?)?,
        _ => [node.strings("sparse_keys")?, node.strings("dense_keys")?].concat(),
    };
    let mut all = described(keys, [sparse, dense, ragged], node.shapes("dense_shapes"));
    // Each sparse feature has three outputs, and the dense ones follow.
    for (feature, port) in all.iter_mut().skip(sparse.len()).take(dense.len()).zip(3 * sparse.len()..) {
        feature.text = Text::of_output(graph, node, port);
    }
    Some(all)
}

fn sequence_features(graph: &Graph, node: &Node) -> Option<[Vec<Feature>; 2]> {
    let part = |keys, dtypes: [&str; 3], shapes| {
        let keys = constant_strings(graph, node.inputs().get(keys)?)?;
        Some(described(keys, dtypes.map(|it| node.dtypes(it).unwrap_or_default()), node.shapes(shapes)))
    };
    let context = ["context_sparse_types", "Tcontext_dense", "context_ragged_value_types"];
    let lists = ["feature_list_sparse_types", "feature_list_dense_types", "feature_list_ragged_value_types"];
    Some([part(2..5, context, "context_dense_shapes")?, part(5..8, lists, "feature_list_dense_shapes")?])
}

/// In each op the keys of sparse features come first, then the dense ones, and then the ragged ones.
fn described(keys: Vec<Bytes>, dtypes: [&[DType]; 3], dense_shapes: Option<&[PartialShape]>) -> Vec<Feature> {
    let count = |index: usize| {
        let sizes = index.checked_sub(dtypes[0].len()).and_then(|index| dense_shapes?.get(index)?.0.as_deref());
        element_count(sizes.unwrap_or_default())
    };
    let all = keys.into_iter().zip(dtypes.concat()).enumerate();
    all.map(|(index, (key, dtype))| Feature { key, dtype, count: count(index), text: None }).collect()
}

fn field(number: u32, payload: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    put_delimited(&mut out, number, payload);
    out
}

/// The field `number` of an example, which maps each key to a message.
fn feature_map(number: u32, features: &[Feature], mut value: impl FnMut(&Feature) -> Vec<u8>) -> Vec<u8> {
    let entries = features.iter().flat_map(|it| field(1, &[field(1, &it.key), field(2, &value(it))].concat()));
    field(number, &Vec::from_iter(entries))
}

fn feature(
    Feature { dtype, count, text, .. }: &Feature,
    words: &[Bytes],
    numbers: &[i64],
    random: &mut Random,
) -> Vec<u8> {
    let values = (0..*count).flat_map(|_| match dtype {
        DType::F32 => (random.between(0.0, 1.0) as f32).to_le_bytes().to_vec(),
        DType::I64 if numbers.is_empty() => vec![random.below(2) as u8],
        DType::I64 => {
            let mut out = Vec::new();
            prost::encoding::encode_varint(numbers[random.below(numbers.len())] as u64, &mut out);
            out
        }
        _ => field(1, &make(text.as_ref(), words, numbers, random)),
    });
    let values: Vec<_> = values.collect();
    match dtype {
        DType::F32 => field(2, &field(1, &values)),
        DType::I64 => field(3, &field(1, &values)),
        _ => field(1, &values),
    }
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
