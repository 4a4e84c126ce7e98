//! Values of attrs and of parameters.

use std::{borrow::Cow, collections::BTreeMap};

use super::{DType, Result, Tensor, wire};

// The fields of an `AttrValue`. Those of its list have the same numbers.
const LIST: u64 = 1;
const TEXT: u64 = 2;
const INT: u64 = 3;
const FLOAT: u64 = 4;
const BOOL: u64 = 5;
const TYPE: u64 = 6;
const TENSOR: u64 = 8;

/// An optimizer's `parameter_map`.
pub type Parameters<'a> = BTreeMap<String, Attr<'a>>;

/// An `AttrValue`. Each getter returns `None` for a value of another type. Use `into()` to create one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attr<'a>(Cow<'a, [u8]>);

impl<'a> Attr<'a> {
    /// For kinds of value that have no conversion here.
    pub fn from_encoded(attr_value: impl Into<Cow<'a, [u8]>>) -> Self {
        Self(attr_value.into())
    }

    pub fn encoded(&self) -> &[u8] {
        &self.0
    }

    pub fn int(&self) -> Option<i64> {
        wire::ints(&self.0, INT).last()
    }

    pub fn float(&self) -> Option<f32> {
        wire::floats(&self.0, FLOAT).last()
    }

    pub fn bool(&self) -> Option<bool> {
        wire::ints(&self.0, BOOL).last().map(|value| value != 0)
    }

    pub fn text(&self) -> Option<&str> {
        str::from_utf8(wire::last(&self.0, TEXT)?).ok()
    }

    pub fn dtype(&self) -> Option<DType> {
        wire::ints(&self.0, TYPE).last().map(|number| DType(number as i32))
    }

    pub fn tensor(&self) -> Option<Tensor<'_>> {
        wire::last(&self.0, TENSOR).map(|proto| Tensor(proto.into()))
    }

    pub fn ints(&self) -> Option<Vec<i64>> {
        Some(wire::ints(self.list_of(INT)?, INT).collect())
    }

    pub fn texts(&self) -> Option<Vec<&str>> {
        wire::all(self.list_of(TEXT)?, TEXT).map(|bytes| str::from_utf8(bytes).ok()).collect()
    }

    fn list_of(&self, kind: u64) -> Option<&[u8]> {
        wire::last(&self.0, LIST).filter(|list| list.is_empty() || wire::last(list, kind).is_some())
    }

    /// Reads an entry of a map of attrs.
    pub(super) fn entry(entry: &'a [u8]) -> Result<(String, Self)> {
        let part = |number| wire::last(entry, number).unwrap_or_default();
        Ok((str::from_utf8(part(1))?.to_owned(), Self(part(2).into())))
    }
}

fn list(elements: impl Iterator<Item = Vec<u8>>) -> Vec<u8> {
    wire::bytes_field(LIST, &elements.flatten().collect::<Vec<_>>())
}

macro_rules! encodings {
    ($($type:ty: |$value:ident| $encoded:expr;)*) => {
        $(impl From<$type> for Attr<'_> {
            fn from($value: $type) -> Self {
                Self($encoded.into())
            }
        })*
    };
}

encodings! {
    i64: |value| wire::int_field(INT, value);
    f32: |value| wire::float_field(FLOAT, value);
    bool: |value| wire::int_field(BOOL, value.into());
    &str: |value| wire::bytes_field(TEXT, value.as_bytes());
    DType: |dtype| wire::int_field(TYPE, dtype.0.into());
    Tensor<'_>: |tensor| wire::bytes_field(TENSOR, &tensor.0);
    &[i64]: |values| list(values.iter().map(|&value| wire::int_field(INT, value)));
    &[&str]: |values| list(values.iter().map(|value| wire::bytes_field(TEXT, value.as_bytes())));
    &[DType]: |dtypes| list(dtypes.iter().map(|dtype| wire::int_field(TYPE, dtype.0.into())));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_back_as_their_own_type_only() {
        assert_eq!(Attr::from(-3).int(), Some(-3));
        assert_eq!(Attr::from(0.5).float(), Some(0.5));
        assert_eq!(Attr::from(false).bool(), Some(false));
        assert_eq!(Attr::from("é").text(), Some("é"));
        assert_eq!(Attr::from(DType::INT64).dtype(), Some(DType::INT64));
        assert_eq!(Attr::from(&[1, i64::MIN][..]).ints(), Some(vec![1, i64::MIN]));
        assert_eq!(Attr::from(&["a", ""][..]).texts(), Some(vec!["a", ""]));
        assert_eq!((Attr::from("3").int(), Attr::from(&["3"][..]).ints()), (None, None));
    }

    #[test]
    fn packed_lists_and_damaged_bytes_are_read() {
        assert_eq!(Attr::from_encoded(&b"\x0a\x05\x1a\x03\x01\x96\x01"[..]).ints(), Some(vec![1, 150]));
        assert_eq!(Attr::from_encoded(&b"\x12\x05a"[..]).text(), None);
    }
}
