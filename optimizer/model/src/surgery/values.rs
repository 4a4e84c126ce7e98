//! Parses the values of `--bind` and the shapes of `--input`.

use grapline_eval::{Limits, evaluate};
use grapline_ir::{Bool, DType, Op, Operation, PartialShape, Tensor, element_count};
use grapline_proto::did_you_mean;
use grapline_support::yaml::{Data, Item, Syntax};

/// `float32[?,3]`, of which either half may be left out.
pub(super) fn declaration(text: &str) -> Result<(Option<DType>, Option<PartialShape>), String> {
    let (name, dims) = text.split_at(text.find('[').unwrap_or(text.len()));
    let dtype = match name.trim() {
        "" if dims.is_empty() => return Err("give a dtype, a shape or both, such as float32[?,3]".to_owned()),
        "" => None,
        name => Some(DType::from_name(name).ok_or_else(|| {
            format!("{name:?} is not a dtype{}", did_you_mean(name, DType::ALL.iter().map(|dtype| dtype.name())))
        })?),
    };
    Ok((dtype, (!dims.is_empty()).then(|| shape(dims)).transpose()?))
}

fn shape(text: &str) -> Result<PartialShape, String> {
    let inner = text.trim_end()[1..].strip_suffix(']').ok_or("its shape does not end in ]")?;
    let size = |text: &str| match text.trim() {
        "?" | "-1" | "None" => Ok(-1),
        text => text.parse::<i64>().ok().filter(|&size| size >= 0).ok_or(format!("{text:?} is neither a size nor ?")),
    };
    let sizes: Vec<i64> = match inner.trim() {
        "*" => return Ok(PartialShape(None)),
        "" => Vec::new(),
        list => list.split(',').map(size).collect::<Result<_, _>>()?,
    };
    let known: Vec<_> = sizes.iter().map(|&size| usize::try_from(size).unwrap_or(1)).collect();
    element_count(&known).ok_or("its shape is too large for TensorFlow")?;
    Ok(PartialShape(Some(sizes)))
}

/// A scalar, or lists nested to any depth.
pub(super) fn tensor(text: &str, dtype: DType) -> Result<Tensor, String> {
    let root = match dtype == DType::String && !text.starts_with(['[', '"']) {
        true => Data::Text(text.to_owned()).into(),
        false => Syntax::Yaml.parse(text).map_err(|error| error.message)?,
    };
    let (mut shape, mut level) = (Vec::new(), vec![&root]);
    while let Some(Data::List(first)) = level.first().map(|item| &item.data) {
        let rows = level.iter().map(|item| match &item.data {
            Data::List(row) if row.len() == first.len() => Ok(row),
            _ => Err("its lists differ in length"),
        });
        shape.push(first.len());
        level = rows.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
    }
    elements(&level, dtype)?.reshaped(&shape).map_err(|error| error.to_string())
}

fn elements(items: &[&Item], dtype: DType) -> Result<Tensor, String> {
    fn each<T>(items: &[&Item], what: &str, read: impl Fn(&Data) -> Option<T>) -> Result<Vec<T>, String> {
        items.iter().map(|item| read(&item.data).ok_or(format!("expected {what}, not {}", item.data))).collect()
    }
    let tensor = match (dtype, integer_range(dtype), dtype.size()) {
        (DType::Bool, ..) => Ok(Tensor::vector(each(items, "true or false", |data| match data {
            Data::Bool(value) => Some(Bool::from(*value)),
            Data::Int(value @ (0 | 1)) => Some(Bool::from(*value == 1)),
            _ => None,
        })?)),
        (DType::String, ..) => {
            let texts = each(items, "text in quotes", |data| match data {
                Data::Text(text) => Some(text.clone().into()),
                _ => None,
            })?;
            Tensor::from_strings(&[items.len()], texts)
        }
        (_, Some((least, most)), Some(size)) => {
            let numbers = each(items, &format!("a whole number from {least} to {most}"), |data| match data {
                Data::Int(value) => Some(*value).filter(|value| (least..=most).contains(value)),
                _ => None,
            })?;
            let bytes: Vec<u8> = numbers.iter().flat_map(|it| it.to_le_bytes().into_iter().take(size)).collect();
            Tensor::from_bytes(dtype, &[items.len()], bytes.into())
        }
        _ if dtype.is_complex() => {
            let parts = each(items, "a number such as 1-2j", complex)?.concat();
            let parts = floats(parts, if dtype == DType::Complex64 { DType::F32 } else { DType::F64 })?;
            Tensor::from_bytes(dtype, &[items.len()], parts.bytes().cloned().unwrap_or_default())
        }
        _ => Ok(floats(each(items, "a number", real)?, dtype)?),
    };
    tensor.map_err(|error| error.to_string())
}

fn integer_range(dtype: DType) -> Option<(i128, i128)> {
    use DType::*;
    let bits = match dtype {
        I2 | U2 => 2,
        I4 | U4 => 4,
        _ if dtype.is_integer() || dtype.is_quantized() => 8 * dtype.size()?,
        _ => return None,
    };
    let is_signed = dtype.is_signed_integer() || matches!(dtype, I2 | I4 | QI8 | QI16 | QI32);
    Some(if is_signed { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) })
}

fn real(data: &Data) -> Option<f64> {
    match data {
        Data::Int(value) => Some(*value as f64),
        Data::Float(value) => Some(*value),
        // Accepts `nan` and `-inf`, but not a number that overflows.
        Data::Text(text) => text.parse().ok().filter(|it: &f64| it.is_finite() || !text.contains(char::is_numeric)),
        _ => None,
    }
}

fn complex(data: &Data) -> Option<[f64; 2]> {
    let Data::Text(text) = data else { return Some([real(data)?, 0.0]) };
    let Some(text) = text.strip_suffix('j') else { return Some([real(data)?, 0.0]) };
    let mut signs = text.rmatch_indices(['+', '-']).map(|(at, _)| at);
    match signs.find(|&at| at > 0 && !text[..at].ends_with(['e', 'E'])) {
        Some(at) => Some([text[..at].parse().ok()?, text[at..].parse().ok()?]),
        None => Some([0.0, text.parse().ok()?]),
    }
}

fn floats(numbers: Vec<f64>, dtype: DType) -> Result<Tensor, String> {
    let cast = Operation::new(Op::Cast).with("SrcT", DType::F64).with("DstT", dtype);
    let limits = Limits { max_bytes: usize::MAX, max_work: u64::MAX };
    let rounded = evaluate(&cast, &[Tensor::vector(numbers.clone())], limits).ok().and_then(|it| it.into_iter().next());
    let rounded = rounded.ok_or(format!("a value of {dtype} cannot be written"))?;
    let mut pairs = numbers.iter().zip(rounded.to_floats().unwrap_or_default());
    match pairs.find(|(number, rounded)| number.is_finite() && !rounded.is_finite()) {
        Some((number, _)) => Err(format!("{number:?} is too large for {dtype}")),
        None => Ok(rounded),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_each_kind_of_dtype_are_read() {
        let bytes = |text, dtype| tensor(text, dtype).unwrap().bytes().unwrap().to_vec();
        assert_eq!(
            tensor("[[1, -2.5e0], [inf, 0]]", DType::F32),
            Ok(Tensor::new(&[2, 2], vec![1.0, -2.5, f32::INFINITY, 0.0]))
        );
        assert_eq!(tensor("18446744073709551615", DType::U64), Ok(Tensor::scalar(u64::MAX)));
        assert_eq!(tensor("[[], []]", DType::I32), Ok(Tensor::new::<i32>(&[2, 0], vec![])));
        assert_eq!(bytes("[True, 0]", DType::Bool), [1, 0]);
        assert_eq!(bytes("[-128, 127]", DType::QI8), [0x80, 0x7f]);
        assert_eq!(bytes("1", DType::F16), [0x00, 0x3c]);
        assert_eq!(bytes("[1e-1-2j, 3, -4j]", DType::Complex64), bytes("[0.1, -2, 3, 0, 0, -4]", DType::F32));
        assert_eq!(tensor("a: 007 #b", DType::String).unwrap().strings().unwrap(), ["a: 007 #b"]);
        assert_eq!(tensor("[a, \"1,\\n\"]", DType::String).unwrap().strings().unwrap(), ["a", "1,\n"]);
    }

    #[test]
    fn a_value_that_the_dtype_cannot_hold_is_refused() {
        for (text, dtype, expected) in [
            ("256", DType::U8, "expected a whole number from 0 to 255, not 256"),
            ("1.5", DType::I32, "not 1.5"),
            ("2", DType::Bool, "expected true or false, not 2"),
            ("", DType::F32, "expected a number, not nothing"),
            ("70000", DType::F16, "70000.0 is too large for float16"),
            ("1e999", DType::F64, "expected a number"),
            ("[[1], [2, 3]]", DType::I32, "its lists differ in length"),
            ("[1, [2]]", DType::I32, "not a list"),
            ("[1.50]", DType::String, "expected text in quotes"),
            ("0", DType::Variant, "a value of variant cannot be written"),
        ] {
            let error = tensor(text, dtype).unwrap_err();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    #[test]
    fn either_half_of_a_declaration_may_be_left_out() {
        let shape = |sizes: &[i64]| Some(PartialShape(Some(sizes.to_vec())));
        assert_eq!(declaration("int64[?, -1, 3]"), Ok((Some(DType::I64), shape(&[-1, -1, 3]))));
        assert_eq!(declaration("[]"), Ok((None, shape(&[]))));
        assert_eq!(declaration("[*]"), Ok((None, Some(PartialShape(None)))));
        assert_eq!(declaration("bool"), Ok((Some(DType::Bool), None)));
        for bad in ["", "flaot32[1]", "[1", "[", "[1,]", "[-2]", "[9999999999,9999999999]"] {
            assert!(declaration(bad).is_err(), "{bad}");
        }
    }
}
