//! Tensors as text.

use grapline_ir::{DType, Tensor};

use super::numbers::{storage_dtype, to_numbers};

/// A longer tensor shows only the first and last elements of each axis.
const MAX_ELEMENTS: usize = 1000;
const EDGE_ITEMS: usize = 3;

/// Such as `float32[2,3]`.
pub fn tensor_type(tensor: &Tensor) -> String {
    format!("{}{:?}", tensor.dtype(), tensor.shape()).replace(' ', "")
}

/// The elements in brackets, one row on each line. The only control characters are newlines.
pub fn tensor_text(tensor: &Tensor) -> String {
    let mut text = String::new();
    match tensor.count() {
        0 => text.push_str("[]"),
        count => write_axis(&mut text, tensor.shape(), 0, 0, count > MAX_ELEMENTS, &element_formatter(tensor)),
    }
    text
}

/// Returns a function that formats the element at an index.
pub(crate) fn element_formatter(tensor: &Tensor) -> impl Fn(usize) -> String {
    let (numbers, integers) = (to_numbers(tensor).unwrap_or_default(), tensor.to_ints());
    let dtype = tensor.dtype();
    let float = move |number: f64| {
        if storage_dtype(dtype) == DType::F64 { format!("{number:?}") } else { format!("{:?}", number as f32) }
    };
    move |at| match (tensor.strings(), &integers, numbers.get(at)) {
        (Some(strings), ..) => format!("\"{}\"", strings[at].escape_ascii()),
        (_, Some(integers), _) => integers[at].to_string(),
        (.., None) => "?".to_owned(),
        _ if dtype.is_complex() => format!("({}, {})", float(numbers[2 * at]), float(numbers[2 * at + 1])),
        (.., Some(&number)) if dtype == DType::Bool => (number != 0.0).to_string(),
        (.., Some(&number)) if dtype.is_float() => float(number),
        (.., Some(number)) => number.to_string(),
    }
}

fn write_axis(
    text: &mut String,
    shape: &[usize],
    axis: usize,
    row: usize,
    is_long: bool,
    format_item: &dyn Fn(usize) -> String,
) {
    let Some(&size) = shape.get(axis) else { return text.push_str(&format_item(row)) };
    let gap = if axis + 1 == shape.len() { ", ".to_owned() } else { format!(",\n{}", " ".repeat(axis + 1)) };
    let skipped = if is_long && size > 2 * EDGE_ITEMS { EDGE_ITEMS..size - EDGE_ITEMS } else { size..size };
    text.push('[');
    for index in (0..skipped.start).chain(skipped.end..size) {
        text.push_str(if index > 0 { &gap } else { "" });
        if index == skipped.end {
            text.push_str(&format!("...{gap}"));
        }
        write_axis(text, shape, axis + 1, row * size + index, is_long, format_item);
    }
    text.push(']');
}
