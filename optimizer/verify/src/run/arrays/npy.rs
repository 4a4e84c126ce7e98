//! NumPy's format for one array.

use bytes::Bytes;
use grapline_ir::{DType, Tensor, element_count};

use crate::run::numbers::{cast, retyped, storage_dtype};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const DAMAGED: &str = "it is truncated or damaged; save it again with numpy.save";

const CODES: [(&str, DType); 14] = [
    ("b1", DType::Bool),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
    ("c8", DType::Complex64),
    ("c16", DType::Complex128),
];

pub(super) fn decode(file: &Bytes) -> Result<Tensor, String> {
    let (header, data) = split(file).ok_or(DAMAGED)?;
    let (description, is_fortran, shape) = parse(&header).ok_or_else(|| match header.contains("'descr': [") {
        true => "it is an array of records; save each field as an array of its own",
        false => DAMAGED,
    })?;
    let code = description.trim_start_matches(['<', '>', '|', '=']);
    let dtype = CODES.iter().find(|(known, _)| *known == code).map(|&(_, dtype)| dtype);
    let length = code.get(1..).and_then(|digits| digits.parse::<usize>().ok());
    // The size of an element, and of the words in it that need byte swapping.
    let (size, word) = match (dtype, code.chars().next(), length) {
        (Some(dtype), _, Some(size)) => (size, storage_dtype(dtype).size().unwrap_or(1)),
        (_, Some('S' | 'V'), Some(size)) => (size, 1),
        (_, Some('U'), Some(characters)) => (characters.checked_mul(4).ok_or(DAMAGED)?, 4),
        (_, Some('O'), _) => return Err("it holds pickled objects; save strings with .astype(bytes)".into()),
        _ => return Err(format!("TensorFlow has no dtype for its {description:?}; convert it with .astype")),
    };
    let count = element_count(&shape).ok_or(DAMAGED)?;
    if count.checked_mul(size) != Some(data.len()) || size == 0 && count > 1 << 24 {
        return Err(DAMAGED.into());
    }
    let mut data = if is_fortran { to_row_major(&data, &shape, size) } else { data.to_vec() };
    if description.starts_with('>') {
        data.chunks_exact_mut(word).for_each(<[u8]>::reverse);
    }
    let tensor = match dtype {
        Some(dtype) => Tensor::from_bytes(dtype, &shape, data.into()),
        None => {
            let strings = (0..count).map(|index| string(code, &data[index * size..][..size]));
            Tensor::from_strings(&shape, strings.collect::<Option<_>>().ok_or(DAMAGED)?)
        }
    };
    tensor.map_err(|_| DAMAGED.into())
}

fn split(file: &Bytes) -> Option<(String, Bytes)> {
    let (length, rest) = match file.strip_prefix(MAGIC)? {
        [1, _, a, b, rest @ ..] => (usize::from(u16::from_le_bytes([*a, *b])), rest),
        [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]) as usize, rest),
        _ => return None,
    };
    let (header, data) = rest.split_at_checked(length)?;
    Some((String::from_utf8_lossy(header).replace('"', "'"), file.slice_ref(data)))
}

/// The header is a Python dict with three keys.
fn parse(header: &str) -> Option<(&str, bool, Vec<usize>)> {
    let value = |key: &str| Some(header.split_once(key)?.1.trim_start().strip_prefix(':')?.trim_start());
    let description = value("'descr'")?.strip_prefix('\'')?.split_once('\'')?.0;
    let sizes = value("'shape'")?.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim);
    let shape = sizes.filter(|size| !size.is_empty()).map(|size| size.trim_end_matches('L').parse().ok());
    Some((description, value("'fortran_order'")?.starts_with("True"), shape.collect::<Option<_>>()?))
}

fn to_row_major(data: &[u8], shape: &[usize], size: usize) -> Vec<u8> {
    let mut out = vec![0; data.len()];
    for (position, element) in data.chunks_exact(size.max(1)).enumerate() {
        let (_, target) = shape.iter().fold((position, 0), |(rest, at), &axis| (rest / axis, at * axis + rest % axis));
        out[target * size..][..size].copy_from_slice(element);
    }
    out
}

/// NumPy pads text with zeros. Raw bytes, `V`, are taken whole.
fn string(code: &str, element: &[u8]) -> Option<Bytes> {
    let mut bytes = match code.starts_with('U') {
        true => {
            let characters = element.as_chunks().0.iter().map(|&word| char::from_u32(u32::from_le_bytes(word)));
            characters.collect::<Option<String>>()?.into_bytes()
        }
        false => element.to_vec(),
    };
    while !code.starts_with('V') && bytes.pop_if(|byte| *byte == 0).is_some() {}
    Some(bytes.into())
}

/// `bfloat16` becomes `float32`, and a quantized type its integer.
pub(super) fn encode(tensor: &Tensor) -> Result<Vec<u8>, String> {
    let stored = match tensor.dtype() {
        DType::BF16 => cast(tensor, DType::F32),
        dtype if dtype.is_quantized() => retyped(tensor, storage_dtype(dtype), tensor.shape()),
        _ => None,
    };
    let tensor = stored.as_ref().unwrap_or(tensor);
    let (description, data) = match (tensor.strings(), CODES.iter().find(|(_, dtype)| *dtype == tensor.dtype())) {
        (Some(strings), _) => {
            let size = strings.iter().map(Bytes::len).max().unwrap_or(0).max(1);
            let padded =
                strings.iter().flat_map(|string| string.iter().copied().chain(std::iter::repeat(0)).take(size));
            (format!("|S{size}"), padded.collect())
        }
        (_, Some((code, _))) => (format!("<{code}"), tensor.bytes().cloned().unwrap_or_default()),
        _ => return Err(format!("NumPy has no {}", tensor.dtype())),
    };
    let sizes: String = tensor.shape().iter().map(|size| format!("{size}, ")).collect();
    let header = format!("{{'descr': '{description}', 'fortran_order': False, 'shape': ({sizes}), }}");
    // The data starts at a multiple of 64.
    let length = (MAGIC.len() + 4 + header.len() + 1).next_multiple_of(64) - MAGIC.len() - 4;
    let header = format!("{header:<0$}\n", length - 1);
    Ok([MAGIC, &[1, 0], &(length as u16).to_le_bytes(), header.as_bytes(), &data].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(header: &str, data: &[u8]) -> Bytes {
        [MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes(), data].concat().into()
    }

    #[test]
    fn big_endian_columns_become_little_endian_rows() {
        let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }";
        let tensor = decode(&file(header, &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6]));
        assert_eq!(tensor, Ok(Tensor::new(&[2, 3], vec![1i16, 2, 3, 4, 5, 6])));
    }

    #[test]
    fn what_is_written_is_read_and_no_part_of_it_is() {
        let strings = Tensor::from_strings(&[2], vec!["a".into(), "bcd".into()]).unwrap();
        for tensor in [strings, Tensor::scalar(1.5f32), Tensor::new::<u8>(&[0, 2], Vec::new())] {
            let whole = Bytes::from(encode(&tensor).unwrap());
            assert_eq!(decode(&whole), Ok(tensor));
            assert!((0..whole.len()).all(|length| decode(&whole.slice(..length)).is_err()));
        }
    }
}
