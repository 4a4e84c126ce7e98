//! Types, shapes and constants: `1`, `[[0.5], [2.0]]`, `i64:[1, 2]`, `f32[2,3]:0.0`, `f32[3,3]:~`.

use grapline_eval::{self, Limits};
use grapline_ir::{Bool, Constant, DType, Op, Operation, PartialShape, Tensor};

use super::{Result, cursor::Cursor};

pub(super) fn dtype_text(dtype: DType) -> String {
    format!("{dtype:?}").to_lowercase()
}

pub(super) fn dtype(cursor: &mut Cursor) -> Result<DType> {
    let word = cursor.word()?;
    DType::ALL.iter().copied().find(|&dtype| dtype_text(dtype) == word).ok_or(format!("{word:?} is not a dtype"))
}

pub(super) fn shape(cursor: &mut Cursor) -> Result<PartialShape> {
    if cursor.eat("[*]") {
        return Ok(PartialShape(None));
    }
    cursor.expect("[")?;
    Ok(PartialShape(Some(cursor.list("]", |cursor| if cursor.eat("?") { Ok(-1) } else { cursor.number() })?)))
}

pub(super) fn shape_text(shape: &PartialShape) -> String {
    let Some(dims) = &shape.0 else { return "[*]".to_owned() };
    let sizes: Vec<_> = dims.iter().map(|&size| if size < 0 { "?".to_owned() } else { size.to_string() }).collect();
    format!("[{}]", sizes.join(","))
}

pub(super) fn starts_here(mut cursor: Cursor) -> bool {
    let is_value = |word: &str| word.parse::<f64>().is_ok() || word.parse::<bool>().is_ok();
    cursor.sees("[")
        || cursor.sees("\"")
        || cursor.clone().word().is_ok_and(is_value)
        || dtype(&mut cursor).is_ok() && (cursor.sees("[") || cursor.sees(":"))
}

pub(super) fn constant(cursor: &mut Cursor) -> Result<Constant> {
    let (mut given_dtype, mut given_shape) = (None, None);
    if dtype(&mut cursor.clone()).is_ok() {
        given_dtype = Some(dtype(cursor)?);
        if cursor.sees("[") {
            given_shape = shape(cursor)?.0.map(|dims| dims.iter().map(|&size| size as usize).collect::<Vec<_>>());
        }
        cursor.expect(":")?;
    }
    let (mut words, mut dims) = (Vec::new(), Vec::new());
    if cursor.eat("~") {
        words = arbitrary(given_shape.iter().flatten().product(), cursor.eat("+"), cursor.0.len());
    } else {
        nested(cursor, 0, &mut dims, &mut words)?;
    }
    let values = vector(given_dtype, &words)?;
    let dims = given_shape.unwrap_or(dims);
    let whole = values.reshaped(&dims).map(Constant::from);
    whole.or_else(|_| Constant::filled(&dims, &values)).map_err(|error| error.to_string())
}

/// Multiples of 1/16 that follow no pattern, from -1 to 1 or else above 0.
fn arbitrary(count: usize, is_positive: bool, seed: usize) -> Vec<String> {
    let mut state = seed as u64;
    let mut next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 59) as f64 / 16.0 + if is_positive { 0.25 } else { -1.0 }
    };
    (0..count).map(|_| format!("{:?}", next())).collect()
}

fn nested(cursor: &mut Cursor, depth: usize, dims: &mut Vec<usize>, words: &mut Vec<String>) -> Result<()> {
    if cursor.eat("[") {
        dims.resize(dims.len().max(depth + 1), 0);
        dims[depth] = cursor.list("]", |cursor| nested(cursor, depth + 1, dims, words))?.len();
    } else if cursor.sees("\"") {
        words.push(format!("\"{}", cursor.quoted()?));
    } else {
        words.push(cursor.word()?.to_owned());
    }
    Ok(())
}

fn vector(dtype: Option<DType>, words: &[String]) -> Result<Tensor> {
    fn all<T: std::str::FromStr>(words: &[String]) -> Option<Vec<T>> {
        words.iter().map(|word| word.parse().ok()).collect()
    }
    let (wide, natural) = if let Some(ints) = all::<i64>(words) {
        (Tensor::vector(ints), DType::I32)
    } else if let Some(floats) = all::<f64>(words) {
        (Tensor::vector(floats), DType::F32)
    } else if let Some(bits) = all::<bool>(words) {
        return Ok(Tensor::vector(bits.into_iter().map(Bool::from).collect()));
    } else {
        let strings = words.iter().map(|word| word.trim_start_matches('"').to_owned().into()).collect();
        return Tensor::from_strings(&[words.len()], strings).map_err(|error| error.to_string());
    };
    cast(wide, dtype.unwrap_or(natural))
}

fn cast(tensor: Tensor, dtype: DType) -> Result<Tensor> {
    let cast = Operation::new(Op::Cast).with("SrcT", tensor.dtype()).with("DstT", dtype);
    let outputs = grapline_eval::evaluate(&cast, &[tensor], Limits { max_bytes: usize::MAX / 2, max_work: u64::MAX });
    Ok(outputs.map_err(|error| error.to_string())?.remove(0))
}

/// A long constant is shown by its type and shape alone.
pub(super) fn constant_text(constant: &Constant) -> String {
    const SHOWN: usize = 12;
    let (dtype, dims) = (constant.dtype(), constant.shape());
    let full_type =
        dtype_text(dtype) + &shape_text(&PartialShape(Some(dims.iter().map(|&size| size as i64).collect())));
    let whole = constant.to_tensor(1024).ok().filter(|_| (1..=SHOWN).contains(&constant.count()));
    match (whole.and_then(words_of), constant.splat().and_then(words_of)) {
        (Some(words), _) if matches!(dtype, DType::F32 | DType::I32 | DType::Bool | DType::String) => {
            nest(&words, dims)
        }
        (Some(words), _) => format!("{}:{}", dtype_text(dtype), nest(&words, dims)),
        (None, Some(word)) => format!("{full_type}:{}", word[0]),
        _ => format!("{full_type}:{}", if constant.count() == 0 { "[]" } else { "~" }),
    }
}

fn words_of(tensor: Tensor) -> Option<Vec<String>> {
    fn each<T>(values: &[T], word: impl Fn(&T) -> String) -> Option<Vec<String>> {
        Some(values.iter().map(word).collect())
    }
    match tensor.dtype() {
        DType::String => each(tensor.strings()?, |string| format!("{:?}", String::from_utf8_lossy(string))),
        DType::Bool => each(&tensor.elements::<Bool>()?, |bit| bit.get().to_string()),
        DType::F64 => each(&tensor.to_floats()?, |value| format!("{value:?}")),
        dtype if dtype.is_float() => each(&tensor.to_floats()?, |&value| format!("{:?}", value as f32)),
        _ => each(&tensor.to_ints()?, i64::to_string),
    }
}

fn nest(words: &[String], dims: &[usize]) -> String {
    let Some((&size, inner)) = dims.split_first() else { return words[0].clone() };
    format!("[{}]", words.chunks(words.len() / size).map(|part| nest(part, inner)).collect::<Vec<_>>().join(","))
}
