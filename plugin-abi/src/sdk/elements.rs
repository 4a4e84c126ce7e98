//! A constant's elements, in any dtype and either of TensorFlow's encodings.

use std::borrow::Cow;

use super::{DType, Tensor, tensor::CONTENT, wire};

const FLOAT_VALUES: u64 = 5;
const STRING_VALUES: u64 = 8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    Unsigned,
    /// With so many bits of exponent.
    Float(u32),
    Complex,
}

/// The bytes of an element, their meaning, and the field of a `TensorProto` that lists such elements.
fn layout(dtype: DType) -> Option<(usize, Kind, u64)> {
    use Kind::*;
    Some(match dtype {
        DType::FLOAT => (4, Float(8), FLOAT_VALUES),
        DType::DOUBLE => (8, Float(11), 6),
        DType::INT8 | DType::QINT8 => (1, Signed, 7),
        DType::UINT8 | DType::QUINT8 => (1, Unsigned, 7),
        DType::INT16 | DType::QINT16 => (2, Signed, 7),
        DType::UINT16 | DType::QUINT16 => (2, Unsigned, 7),
        DType::INT32 | DType::QINT32 => (4, Signed, 7),
        DType::COMPLEX64 => (8, Complex, 9),
        DType::INT64 => (8, Signed, 10),
        DType::BOOL => (1, Unsigned, 11),
        DType::COMPLEX128 => (16, Complex, 12),
        DType::HALF => (2, Float(5), 13),
        DType::BFLOAT16 => (2, Float(8), 13),
        DType::UINT32 => (4, Unsigned, 16),
        DType::UINT64 => (8, Unsigned, 17),
        _ => return None,
    })
}

impl Tensor<'_> {
    /// Rounds floats to the dtype. `None` unless it is real, holds the numbers, and `dims` fit their count.
    pub fn from_numbers(dtype: DType, dims: &[i64], numbers: &[f64]) -> Option<Self> {
        let (size, kind, _) = layout(dtype).filter(|_| count_of(dims) == Some(numbers.len()))?;
        let mut content = Vec::with_capacity(size * numbers.len());
        for &number in numbers {
            let bits = match (kind, size) {
                (Kind::Float(_), 8) => number.to_bits(),
                (Kind::Float(_), 4) => (number as f32).to_bits().into(),
                (Kind::Float(exponent), _) => to_16_bits(number, exponent),
                _ => Some(number as i128 as u64)
                    .filter(|&bits| decode(bits & u64::MAX >> (64 - 8 * size.min(8)), size, kind) == Some(number))?,
            };
            content.extend(&bits.to_le_bytes()[..size]);
        }
        Some(Self::new(dtype, dims, &content))
    }

    /// Every element, row-major and little-endian, for any dtype but strings. Large weights are not copied.
    pub fn content(&self) -> Option<Cow<'_, [u8]>> {
        let (size, kind, field) = layout(self.dtype())?;
        let length = count_of(&self.dims())?.checked_mul(size)?;
        if let Some(content @ [_, ..]) = wire::last(&self.0, CONTENT) {
            return (content.len() == length).then_some(content.into());
        }
        let mut content: Vec<u8> = match kind {
            Kind::Float(_) | Kind::Complex if size > 2 => wire::all(&self.0, field).flatten().copied().collect(),
            _ => wire::ints(&self.0, field).flat_map(|int| int.to_le_bytes().into_iter().take(size)).collect(),
        };
        // A short list is padded with its last value.
        let last = content.rchunks_exact(size).next().map_or(vec![0; size], <[u8]>::to_vec);
        content.truncate(length);
        content.try_reserve_exact(length - content.len()).ok()?;
        content.extend(last.iter().cycle().take(length - content.len()));
        Some(content.into())
    }

    /// Every element of a real or boolean tensor. Integers beyond 2^53 are rounded.
    pub fn numbers(&self) -> Option<Vec<f64>> {
        let (size, kind, _) = layout(self.dtype()).filter(|&(_, kind, _)| kind != Kind::Complex)?;
        self.content()?.chunks_exact(size).map(|bytes| decode(little_endian(bytes), size, kind)).collect()
    }

    /// Every element of an `INT32` or `INT64` tensor.
    pub fn ints(&self) -> Option<Vec<i64>> {
        match self.dtype() {
            DType::INT32 => {
                Some(self.content()?.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it).into()).collect())
            }
            DType::INT64 => Some(self.content()?.as_chunks().0.iter().map(|&it| i64::from_le_bytes(it)).collect()),
            _ => None,
        }
    }

    /// Every element of a `FLOAT` tensor.
    pub fn floats(&self) -> Option<Vec<f32>> {
        let content = (self.dtype() == DType::FLOAT).then(|| self.content())??;
        Some(content.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
    }

    /// Every element of a `STRING` tensor that lists them, as constants in a graph do.
    pub fn strings(&self) -> Option<Vec<&[u8]>> {
        let is_listed = self.dtype() == DType::STRING && wire::last(&self.0, CONTENT).is_none_or(<[u8]>::is_empty);
        let (count, mut strings) =
            (count_of(&self.dims()).filter(|_| is_listed)?, Vec::from_iter(wire::all(&self.0, STRING_VALUES)));
        strings.try_reserve_exact(count.saturating_sub(strings.len())).ok()?;
        strings.resize(count, strings.last().copied().unwrap_or_default());
        Some(strings)
    }
}

fn count_of(dims: &[i64]) -> Option<usize> {
    dims.iter().try_fold(1usize, |count, &size| count.checked_mul(size.try_into().ok()?))
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte))
}

fn decode(bits: u64, size: usize, kind: Kind) -> Option<f64> {
    Some(match (kind, size) {
        (Kind::Unsigned, _) => bits as f64,
        (Kind::Signed, _) => ((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)) as f64,
        (Kind::Float(_), 8) => f64::from_bits(bits),
        (Kind::Float(_), 4) => f32::from_bits(bits as u32).into(),
        (Kind::Float(exponent), _) => from_16_bits(bits, exponent),
        (Kind::Complex, _) => return None,
    })
}

/// The bits of the fraction, and the power of two of the least normal number.
fn format_of(exponent_bits: u32) -> (i32, i32) {
    (15 - exponent_bits as i32, 2 - (1 << (exponent_bits - 1)))
}

fn from_16_bits(bits: u64, exponent_bits: u32) -> f64 {
    let (width, least) = format_of(exponent_bits);
    let (exponent, fraction) = ((bits as i32 & 0x7fff) >> width, bits as i32 & ((1 << width) - 1));
    let magnitude = match (exponent == (1 << exponent_bits) - 1, fraction) {
        (true, 0) => f64::INFINITY,
        (true, _) => f64::NAN,
        _ => f64::from(fraction + (exponent.min(1) << width)) * 2f64.powi(least + exponent.max(1) - 1 - width),
    };
    if bits & 0x8000 == 0 { magnitude } else { -magnitude }
}

fn to_16_bits(number: f64, exponent_bits: u32) -> u64 {
    let (width, least) = format_of(exponent_bits);
    let power = (((number.to_bits() >> 52) as i32 & 0x7ff) - 1023).clamp(least, 128);
    // A fraction that rounds up carries into the exponent.
    let bits = f64::from((power - least) << width) + (number.abs() * 2f64.powi(width - power)).round_ties_even();
    let infinity = ((1 << exponent_bits) - 1) << width;
    let magnitude = if number.is_nan() { 0x7fff } else { (bits as u64).min(infinity) };
    magnitude | u64::from(number.is_sign_negative()) << 15
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_and_short_lists_give_every_element() {
        let tensor = Tensor::new(DType::INT32, &[2], &[1, 0, 0, 0, 255, 255, 255, 255]);
        assert_eq!((tensor.dims(), tensor.ints(), tensor.floats()), (vec![2], Some(vec![1, -1]), None));
        assert_eq!(Tensor::new(DType::INT32, &[2], &[1, 0, 0, 0]).ints(), None);

        let mut tensor = Tensor::new(DType::FLOAT, &[3], &[]);
        assert_eq!(tensor.floats(), Some(vec![0.0; 3]));
        tensor.0.to_mut().extend([1.0, 2.0].into_iter().flat_map(|value| wire::float_field(FLOAT_VALUES, value)));
        assert_eq!(tensor.floats(), Some(vec![1.0, 2.0, 2.0]));
    }

    #[test]
    fn every_16_bit_float_survives_a_round_trip() {
        for (bits, exponent) in (0..1 << 16).flat_map(|bits| [(bits, 5), (bits, 8)]) {
            let number = from_16_bits(bits, exponent);
            assert!(number.is_nan() || to_16_bits(number, exponent) == bits, "{bits:#x}");
            assert!(number.is_nan() || exponent == 5 || number == f32::from_bits((bits as u32) << 16).into());
        }
        assert_eq!(
            [1.0, 65504.0, 65520.0, 0.1, -6e-8].map(|it| to_16_bits(it, 5)),
            [0x3c00, 0x7bff, 0x7c00, 0x2e66, 0x8001]
        );
    }

    #[test]
    fn integers_must_fit_their_dtype() {
        let read_back = |dtype, number| Some(Tensor::from_numbers(dtype, &[], &[number])?.numbers()?[0]);
        assert_eq!([read_back(DType::INT8, -128.0), read_back(DType::UINT8, 255.0)], [Some(-128.0), Some(255.0)]);
        assert_eq!(
            [read_back(DType::INT8, 128.0), read_back(DType::UINT8, -1.0), read_back(DType::INT64, 0.5)],
            [None; 3]
        );
    }
}
