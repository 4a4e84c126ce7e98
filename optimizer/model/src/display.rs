//! Formats attrs, shapes and tensors as short text for messages.

use grapline_ir::{AttrValue, Constant, DType, FuncRef, Tensor};
use grapline_proto::pb::attr_value::Value as Kind;
use grapline_support::human;

pub fn list<T>(items: &[T], shown: usize, format_item: impl Fn(&T) -> String) -> String {
    let mut parts: Vec<_> = items.iter().take(shown).map(format_item).collect();
    parts.extend((items.len() > shown).then(|| format!("and {} more", human::count((items.len() - shown) as u64))));
    format!("[{}]", parts.join(", "))
}

pub fn shape(sizes: Option<&[i64]>) -> String {
    let size = |&size: &i64| if size < 0 { "?".to_owned() } else { size.to_string() };
    sizes.map_or("[*]".to_owned(), |sizes| format!("[{}]", Vec::from_iter(sizes.iter().map(size)).join(",")))
}

pub fn dtype(number: i32) -> String {
    DType::from_number(number).map_or_else(|| format!("dtype {number}"), |dtype| dtype.to_string())
}

pub fn value(value: &AttrValue) -> String {
    const SHOWN: usize = 8;
    match value {
        AttrValue::String(text) => string(text),
        AttrValue::Int(value) => value.to_string(),
        AttrValue::Float(value) => format!("{value:?}"),
        AttrValue::Bool(value) => value.to_string(),
        AttrValue::Type(dtype) => dtype.to_string(),
        AttrValue::Shape(sizes) => shape(sizes.0.as_deref()),
        AttrValue::Tensor(constant) => tensor(constant),
        AttrValue::Func(named) => function(named),
        AttrValue::Placeholder(name) => format!("${name}"),
        AttrValue::EmptyList => "[]".to_owned(),
        AttrValue::Strings(texts) => list(texts, SHOWN, |text| string(text)),
        AttrValue::Ints(values) => list(values, SHOWN, i64::to_string),
        AttrValue::Floats(values) => list(values, SHOWN, |value| format!("{value:?}")),
        AttrValue::Bools(values) => list(values, SHOWN, bool::to_string),
        AttrValue::Types(dtypes) => list(dtypes, SHOWN, DType::to_string),
        AttrValue::Shapes(shapes) => list(shapes, SHOWN, |sizes| shape(sizes.0.as_deref())),
        AttrValue::Funcs(functions) => list(functions, SHOWN, function),
        AttrValue::Opaque(opaque) => match opaque.value {
            None => "no value".to_owned(),
            Some(Kind::Type(number)) => dtype(number),
            Some(Kind::Tensor(_)) => "a tensor without a dtype or a fully defined shape of at most 254 axes".to_owned(),
            Some(_) => "a list of tensors or unknown dtypes".to_owned(),
        },
    }
}

fn function(function: &FuncRef) -> String {
    match &function.attrs[..] {
        [] => function.name.clone(),
        attrs => format!("{}{}", function.name, list(attrs, 4, |(name, bound)| format!("{name}={}", value(bound)))),
    }
}

fn string(bytes: &[u8]) -> String {
    const LONGEST: usize = 120;
    match str::from_utf8(bytes) {
        _ if bytes.len() > LONGEST => format!("a string of {}", human::bytes(bytes.len() as u64)),
        Ok(text) => format!("{text:?}"),
        Err(_) => format!("\"{}\"", bytes.escape_ascii()),
    }
}

/// Such as `float32[3,3]`.
pub fn tensor_type(constant: &Constant) -> String {
    format!("{}[{}]", constant.dtype(), Vec::from_iter(constant.shape().iter().map(usize::to_string)).join(","))
}

/// Its dtype and shape, and its values if there are few.
pub fn tensor(constant: &Constant) -> String {
    tensor_type(constant) + &few_values(constant).map(|values| format!(" {values}")).unwrap_or_default()
}

pub fn few_values(constant: &Constant) -> Option<String> {
    const FEW: usize = 4;
    const MAX_BYTES: usize = 1024;
    let tensor = Some(constant).filter(|it| (1..=FEW).contains(&it.count()))?.to_tensor(MAX_BYTES).ok()?;
    let values = elements(&tensor)?.join(", ");
    Some(if tensor.rank() == 0 { values } else { format!("[{values}]") })
}

fn elements(tensor: &Tensor) -> Option<Vec<String>> {
    Some(match tensor.dtype() {
        DType::String => tensor.strings()?.iter().map(|text| string(text)).collect(),
        DType::Bool => tensor.bytes()?.iter().map(|&byte| (byte != 0).to_string()).collect(),
        DType::F64 => tensor.to_floats()?.iter().map(|value| format!("{value:?}")).collect(),
        dtype if dtype.is_float() => tensor.to_floats()?.iter().map(|&value| format!("{:?}", value as f32)).collect(),
        _ => tensor.to_ints()?.iter().map(i64::to_string).collect(),
    })
}
