//! Attr values, and their encoding.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use grapline_proto::{
    Piece, Rope,
    pb::{self, attr_value::Value as Kind},
    wire::{self, WireError},
};
use prost::Message;

use crate::{Constant, DType, PartialShape, Tensor};

const ENTRY_KEY: u32 = 1;
const ENTRY_VALUE: u32 = 2;
const VALUE_TENSOR: u32 = 8;

/// A function named by an attr, with values for the function's own attrs.
#[derive(Debug, Clone, PartialEq)]
pub struct FuncRef {
    pub name: String,
    pub attrs: Vec<(String, AttrValue)>,
}

/// `==` compares floats as numbers; [`AttrValue::is_same`] compares their bits.
#[derive(Debug, Clone, PartialEq)]
pub enum AttrValue {
    String(Bytes),
    Int(i64),
    Float(f32),
    Bool(bool),
    Type(DType),
    Shape(PartialShape),
    Tensor(Box<Constant>),
    Func(FuncRef),
    /// Refers to an attr of the enclosing function.
    Placeholder(String),
    /// A list with no elements, which fits a list of any type.
    EmptyList,
    Strings(Vec<Bytes>),
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    Bools(Vec<bool>),
    Types(Vec<DType>),
    Shapes(Vec<PartialShape>),
    Funcs(Vec<FuncRef>),
    /// Anything else, such as a dtype from a newer TensorFlow.
    Opaque(Box<pb::AttrValue>),
}

impl AttrValue {
    /// Whether the two are identical to a kernel. Floats are compared bitwise.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Float(_) | Self::Floats(_) | Self::Func(_) | Self::Funcs(_), _) => {
                self.to_proto().encode_to_vec() == other.to_proto().encode_to_vec()
            }
            (Self::Opaque(_), _) => false,
            _ => self == other,
        }
    }

    pub fn may_be_list(&self) -> bool {
        use AttrValue::*;
        matches!(self, Strings(_) | Ints(_) | Floats(_) | Bools(_) | Types(_) | Shapes(_) | Funcs(_) | Opaque(_))
    }

    /// The shapes for which `is_kept` is true. `None` unless this is a list of shapes of the same length.
    pub fn filter_shapes(&self, is_kept: &[bool]) -> Option<Self> {
        let Self::Shapes(shapes) = self else { return None };
        let kept = shapes.iter().zip(is_kept).filter(|(_, is_kept)| **is_kept).map(|(shape, _)| shape.clone());
        (shapes.len() == is_kept.len()).then(|| kept.collect::<Vec<_>>().into())
    }

    /// Calls `visit` with the name of each function in the value, including those in nested attrs.
    pub fn for_each_function<'a>(&'a self, visit: &mut dyn FnMut(&'a str)) {
        let functions = match self {
            Self::Func(function) => std::slice::from_ref(function),
            Self::Funcs(functions) => functions,
            _ => return,
        };
        for function in functions {
            visit(&function.name);
            function.attrs.iter().for_each(|(_, value)| value.for_each_function(visit));
        }
    }

    pub fn to_proto(&self) -> pb::AttrValue {
        let empty = pb::attr_value::ListValue::default;
        let kind = match self {
            Self::String(value) => Kind::S(value.clone()),
            Self::Int(value) => Kind::I(*value),
            Self::Float(value) => Kind::F(*value),
            Self::Bool(value) => Kind::B(*value),
            Self::Type(dtype) => Kind::Type(dtype.number()),
            Self::Shape(shape) => Kind::Shape(shape.into()),
            Self::Tensor(constant) => {
                let (head, payload) = constant.encode();
                Kind::Tensor(pb::TensorProto::decode(bytes::Buf::chain(&head[..], payload)).unwrap_or_default())
            }
            Self::Func(function) => Kind::Func(function.into()),
            Self::Placeholder(name) => Kind::Placeholder(name.clone()),
            Self::EmptyList => Kind::List(empty()),
            Self::Strings(values) => Kind::List(List { s: values.clone(), ..empty() }),
            Self::Ints(values) => Kind::List(List { i: values.clone(), ..empty() }),
            Self::Floats(values) => Kind::List(List { f: values.clone(), ..empty() }),
            Self::Bools(values) => Kind::List(List { b: values.clone(), ..empty() }),
            Self::Types(dtypes) => Kind::List(List { r#type: dtypes.iter().map(|t| t.number()).collect(), ..empty() }),
            Self::Shapes(shapes) => Kind::List(List { shape: shapes.iter().map(Into::into).collect(), ..empty() }),
            Self::Funcs(functions) => Kind::List(List { func: functions.iter().map(Into::into).collect(), ..empty() }),
            Self::Opaque(value) => return (**value).clone(),
        };
        pb::AttrValue { value: Some(kind) }
    }
}

type List = pb::attr_value::ListValue;

impl From<pb::AttrValue> for AttrValue {
    fn from(proto: pb::AttrValue) -> Self {
        let known = match &proto.value {
            Some(Kind::S(value)) => Some(Self::String(value.clone())),
            Some(Kind::I(value)) => Some(Self::Int(*value)),
            Some(Kind::F(value)) => Some(Self::Float(*value)),
            Some(Kind::B(value)) => Some(Self::Bool(*value)),
            Some(Kind::Type(number)) => DType::from_number(*number).map(Self::Type),
            Some(Kind::Shape(shape)) => Some(Self::Shape(shape.into())),
            Some(Kind::Tensor(tensor)) => Constant::parse(tensor.encode_to_vec().into()).map(Self::from),
            Some(Kind::Func(function)) => Some(Self::Func(function.into())),
            Some(Kind::Placeholder(name)) => Some(Self::Placeholder(name.clone())),
            Some(Kind::List(list)) => from_list(list),
            None => None,
        };
        known.unwrap_or_else(|| Self::Opaque(Box::new(proto)))
    }
}

fn from_list(list: &List) -> Option<AttrValue> {
    Some(match list {
        List { func, .. } if !func.is_empty() => AttrValue::Funcs(func.iter().map(Into::into).collect()),
        List { s, .. } if !s.is_empty() => AttrValue::Strings(s.clone()),
        List { i, .. } if !i.is_empty() => AttrValue::Ints(i.clone()),
        List { f, .. } if !f.is_empty() => AttrValue::Floats(f.clone()),
        List { b, .. } if !b.is_empty() => AttrValue::Bools(b.clone()),
        List { shape, .. } if !shape.is_empty() => AttrValue::Shapes(shape.iter().map(Into::into).collect()),
        List { r#type, .. } if !r#type.is_empty() => {
            AttrValue::Types(r#type.iter().map(|&number| DType::from_number(number)).collect::<Option<_>>()?)
        }
        List { tensor, .. } if !tensor.is_empty() => return None,
        _ => AttrValue::EmptyList,
    })
}

impl From<&pb::TensorShapeProto> for PartialShape {
    fn from(proto: &pb::TensorShapeProto) -> Self {
        Self((!proto.unknown_rank).then(|| proto.dim.iter().map(|dim| dim.size.max(-1)).collect()))
    }
}

impl From<&PartialShape> for pb::TensorShapeProto {
    fn from(shape: &PartialShape) -> Self {
        let dim = shape.0.iter().flatten().map(|&size| pb::tensor_shape_proto::Dim { size, ..Default::default() });
        Self { dim: dim.collect(), unknown_rank: shape.0.is_none() }
    }
}

impl From<&pb::NameAttrList> for FuncRef {
    fn from(proto: &pb::NameAttrList) -> Self {
        let attrs = proto.attr.iter().map(|(name, value)| (name.clone(), value.clone().into()));
        Self { name: proto.name.clone(), attrs: attrs.collect() }
    }
}

impl From<&FuncRef> for pb::NameAttrList {
    fn from(function: &FuncRef) -> Self {
        let attr = function.attrs.iter().map(|(name, value)| (name.clone(), value.to_proto()));
        Self { name: function.name.clone(), attr: attr.collect() }
    }
}

macro_rules! conversions {
    ($($value:ident: $source:ty => $result:expr,)*) => {
        $(impl From<$source> for AttrValue {
            fn from($value: $source) -> Self {
                $result
            }
        })*
    };
}

conversions! {
    value: &str => Self::String(Bytes::copy_from_slice(value.as_bytes())),
    value: i64 => Self::Int(value),
    value: f32 => Self::Float(value),
    value: bool => Self::Bool(value),
    value: DType => Self::Type(value),
    value: PartialShape => Self::Shape(value),
    value: Constant => Self::Tensor(Box::new(value)),
    value: Tensor => Constant::from(value).into(),
    value: FuncRef => Self::Func(value),
    values: Vec<i64> => if values.is_empty() { Self::EmptyList } else { Self::Ints(values) },
    values: Vec<DType> => if values.is_empty() { Self::EmptyList } else { Self::Types(values) },
    values: Vec<Bytes> => if values.is_empty() { Self::EmptyList } else { Self::Strings(values) },
    values: Vec<PartialShape> => if values.is_empty() { Self::EmptyList } else { Self::Shapes(values) },
}

/// A named attr, with its encoding. One that was read from a file is written back bit for bit.
#[derive(Debug)]
pub struct Attr {
    name: Box<str>,
    value: AttrValue,
    /// The map entry is `head` followed by `payload`, so that a weight is never copied into it.
    head: Vec<u8>,
    payload: Piece,
}

impl Attr {
    pub fn new(name: &str, value: AttrValue) -> Arc<Self> {
        const DTYPE_NUMBERS: usize = 40;
        // Nearly every new node has one of these two.
        static SHARED: [[OnceLock<Arc<Attr>>; DTYPE_NUMBERS]; 2] =
            [const { [const { OnceLock::new() }; DTYPE_NUMBERS] }; 2];
        let shared = match (name, &value) {
            ("T", AttrValue::Type(dtype)) => SHARED[0].get(dtype.number() as usize),
            ("dtype", AttrValue::Type(dtype)) => SHARED[1].get(dtype.number() as usize),
            _ => None,
        };
        match shared {
            Some(shared) => shared.get_or_init(|| Self::encoded(name, value)).clone(),
            None => Self::encoded(name, value),
        }
    }

    fn encoded(name: &str, value: AttrValue) -> Arc<Self> {
        let mut head = Vec::with_capacity(48);
        wire::put_delimited(&mut head, ENTRY_KEY, name.as_bytes());
        let payload = if let AttrValue::Tensor(constant) = &value {
            let (tensor_head, payload) = constant.encode_lazily();
            let size = tensor_head.len() + payload.size();
            wire::put_header(&mut head, ENTRY_VALUE, wire::delimited_size(VALUE_TENSOR, size));
            wire::put_header(&mut head, VALUE_TENSOR, size);
            head.extend_from_slice(&tensor_head);
            payload
        } else {
            wire::put_delimited(&mut head, ENTRY_VALUE, &value.to_proto().encode_to_vec());
            Piece::default()
        };
        Arc::new(Self { name: name.into(), value, head, payload })
    }

    /// Reads an entry of an attr map.
    pub(crate) fn decode(entry: Bytes) -> Result<Self, WireError> {
        let (mut name, mut encoded): (&str, &[u8]) = ("", &[]);
        for field in wire::fields(&entry) {
            let field = field?;
            match field.number {
                ENTRY_KEY => name = field.text()?,
                ENTRY_VALUE => encoded = field.bytes()?,
                _ => {}
            }
        }
        let tensor = match wire::fields(encoded).next().transpose()? {
            Some(only) if only.number == VALUE_TENSOR && only.raw.len() == encoded.len() => {
                Constant::parse(entry.slice_ref(only.bytes()?))
            }
            _ => None,
        };
        let value = match tensor {
            Some(constant) => constant.into(),
            None => pb::AttrValue::decode(entry.slice_ref(encoded)).map_err(|_| WireError::Malformed)?.into(),
        };
        Ok(Self { name: name.into(), value, head: Vec::new(), payload: Piece::Ready(entry) })
    }

    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Names are short and mostly differ in the first byte, so calling `memcmp` would be most of the cost.
    #[inline]
    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name.len() == name.len() && self.name.bytes().zip(name.bytes()).all(|(own, other)| own == other)
    }

    #[inline]
    pub fn value(&self) -> &AttrValue {
        &self.value
    }

    pub(crate) fn entry_size(&self) -> usize {
        self.head.len() + self.payload.size()
    }

    pub(crate) fn put_entry(&self, out: &mut Rope, number: u32) {
        wire::put_header(out.tail(), number, self.entry_size());
        out.tail().extend_from_slice(&self.head);
        out.share_piece(&self.payload);
    }
}
