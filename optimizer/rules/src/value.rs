//! What an expression evaluates to.

use std::{borrow::Cow, fmt, rc::Rc};

use grapline_ir::{AttrValue, Bool, DType, PartialShape, Tensor, Value};
use grapline_rewrite::{
    Miss, Operand, OrMiss, ensure,
    util::{constants, ops},
};
use grapline_rule_syntax::Literal;
use grapline_shapes::Dim;

#[derive(Debug, Clone)]
pub(crate) enum Val {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Cow<'static, str>),
    DType(DType),
    /// A size that is not known until the model runs.
    Symbol(Dim),
    List(Rc<[Val]>),
    /// An output of a node of the graph, or of the replacement.
    Tensor(Operand),
    /// The result of `const`.
    Computed(Rc<Tensor>),
    /// An attr that can only be compared and copied.
    Attr(Rc<AttrValue>),
}

pub(crate) const UNKNOWN_SIZE: Miss = Miss("a size is not known");

impl From<&Literal> for Val {
    fn from(literal: &Literal) -> Self {
        match literal {
            Literal::Bool(truth) => Self::Bool(*truth),
            Literal::Int(number) => Self::Int(*number),
            Literal::Float(number) => Self::Float(*number),
            Literal::Text(text) => Self::Text(text.clone().into()),
            Literal::DType(number) => {
                Self::DType(DType::from_number((*number).into()).expect("a test holds the tables equal"))
            }
            Literal::List(all) => all.iter().map(Self::from).collect(),
        }
    }
}

impl From<&AttrValue> for Val {
    fn from(attr: &AttrValue) -> Self {
        let text = |bytes: &[u8]| str::from_utf8(bytes).ok().map(|text| Self::Text(text.to_owned().into()));
        let plain = match attr {
            AttrValue::Bool(truth) => Some(Self::Bool(*truth)),
            AttrValue::Int(number) => Some(Self::Int(*number)),
            AttrValue::Float(number) => Some(Self::Float((*number).into())),
            AttrValue::Type(dtype) => Some(Self::DType(*dtype)),
            AttrValue::String(bytes) => text(bytes),
            AttrValue::EmptyList => Some(Self::List(Rc::default())),
            AttrValue::Ints(all) | AttrValue::Shape(PartialShape(Some(all))) => {
                Some(all.iter().copied().map(Self::Int).collect())
            }
            AttrValue::Floats(all) => Some(all.iter().map(|&number| Self::Float(number.into())).collect()),
            AttrValue::Types(all) => Some(all.iter().copied().map(Self::DType).collect()),
            AttrValue::Strings(all) => all.iter().map(|bytes| text(bytes)).collect(),
            _ => None,
        };
        plain.unwrap_or_else(|| Self::Attr(attr.clone().into()))
    }
}

impl From<Value> for Val {
    fn from(value: Value) -> Self {
        Self::Tensor(value.into())
    }
}

impl From<Dim> for Val {
    fn from(dim: Dim) -> Self {
        dim.known().map_or(Self::Symbol(dim), Self::Int)
    }
}

impl FromIterator<Val> for Val {
    fn from_iter<I: IntoIterator<Item = Val>>(all: I) -> Self {
        Self::List(all.into_iter().collect())
    }
}

/// A number as a constant of this dtype holds it, unless it would overflow, vanish or lose a fraction.
pub(crate) fn rounded(number: f64, dtype: DType) -> Option<f64> {
    const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let stored = match dtype {
        DType::F64 => number,
        DType::F32 => (number as f32).into(),
        DType::F16 => half::f16::from_f32(number as f32).into(),
        DType::BF16 => half::bf16::from_f32(number as f32).into(),
        _ => Some(number + 0.0).filter(|it| it.fract() == 0.0 && it.abs() < EXACT_INTEGERS)?,
    };
    ((stored == 0.0) == (number == 0.0) && stored.is_finite() == number.is_finite()).then_some(stored)
}

impl Val {
    pub fn is_known(&self) -> bool {
        self.list().map_or(!matches!(self, Self::Symbol(_)), |all| all.iter().all(Self::is_known))
    }

    pub fn truth(&self) -> Result<bool, Miss> {
        if let Self::Bool(truth) = self { Ok(*truth) } else { Err(Miss("a value is neither true nor false")) }
    }

    pub fn int(&self) -> Result<i64, Miss> {
        match self {
            Self::Int(number) => Ok(*number),
            Self::Symbol(_) => Err(UNKNOWN_SIZE),
            _ => Err(Miss("a value is not a whole number")),
        }
    }

    pub fn number(&self) -> Result<f64, Miss> {
        match self {
            Self::Float(number) => Ok(*number),
            Self::Int(number) => Ok(*number as f64),
            Self::Bool(truth) => Ok((*truth).into()),
            Self::Symbol(_) => Err(UNKNOWN_SIZE),
            _ => Err(Miss("a value is not a number; value(c) gives that of a constant")),
        }
    }

    pub fn dtype(&self) -> Result<DType, Miss> {
        if let Self::DType(dtype) = self { Ok(*dtype) } else { Err(Miss("a value is not a dtype")) }
    }

    pub fn list(&self) -> Result<&[Self], Miss> {
        if let Self::List(all) = self { Ok(all) } else { Err(Miss("a value is not a list")) }
    }

    pub fn matched(&self) -> Result<Value, Miss> {
        if let Self::Tensor(Operand::Existing(value)) = self {
            Ok(*value)
        } else {
            Err(Miss("a value is not a matched tensor"))
        }
    }

    /// An error if that depends on a size that is not known.
    pub fn equals(&self, other: &Self) -> Result<bool, Miss> {
        Ok(match (self, other) {
            (Self::Symbol(a), Self::Symbol(b)) if a == b => true,
            (Self::Symbol(_), _) | (_, Self::Symbol(_)) => return Err(UNKNOWN_SIZE),
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::DType(a), Self::DType(b)) => a == b,
            (Self::Tensor(a), Self::Tensor(b)) => a == b,
            (Self::Computed(a), Self::Computed(b)) => a == b,
            (Self::Attr(a), Self::Attr(b)) => a.is_same(b),
            (Self::List(a), Self::List(b)) => a.len() == b.len() && all(a.iter().zip(&**b).map(|(a, b)| a.equals(b)))?,
            _ => self
                .number()
                .ok()
                .zip(other.number().ok())
                .map(|(a, b)| a == b)
                .or_miss("it compares values of two kinds")?,
        })
    }

    /// `kind` is the attr's type in the op's signature. Without one, the value decides.
    pub fn to_attr(&self, kind: Option<&str>) -> Result<AttrValue, Miss> {
        const WRONG: Miss = Miss("an attr's value is of the wrong type");
        let each = |list: &[Self]| list.iter().map(Self::int).collect::<Result<Vec<_>, _>>();
        Ok(match (self, kind) {
            (Self::Attr(attr), _) => (**attr).clone(),
            (&Self::Bool(truth), None | Some("bool")) => truth.into(),
            (&Self::Int(number), None | Some("int")) => number.into(),
            (Self::Int(_) | Self::Float(_), None | Some("float")) => (self.number()? as f32).into(),
            (Self::Text(text), None | Some("string")) => AttrValue::from(&**text),
            (&Self::DType(dtype), None | Some("type")) => dtype.into(),
            (Self::List(sizes), Some("shape")) => PartialShape(Some(each(sizes)?)).into(),
            (Self::List(list), _) => {
                let kind = kind
                    .map(|kind| kind.strip_prefix("list(")?.strip_suffix(')'))
                    .map(|it| it.ok_or(WRONG))
                    .transpose()?;
                let attrs = list.iter().map(|element| element.to_attr(kind)).collect::<Result<Vec<_>, _>>()?;
                macro_rules! list_of {
                    ($one:ident, $list:ident) => {{
                        let each = attrs
                            .iter()
                            .map(|it| if let AttrValue::$one(it) = it { Some(it.to_owned()) } else { None });
                        each.collect::<Option<_>>().map(AttrValue::$list)
                    }};
                }
                let joined = attrs.is_empty().then_some(AttrValue::EmptyList).or_else(|| list_of!(Int, Ints));
                let joined = joined.or_else(|| list_of!(Float, Floats)).or_else(|| list_of!(String, Strings));
                joined.or_else(|| list_of!(Type, Types)).or_else(|| list_of!(Bool, Bools)).ok_or(WRONG)?
            }
            (Self::Symbol(_), _) => return Err(UNKNOWN_SIZE),
            _ => return Err(WRONG),
        })
    }

    /// A number, a string or nested lists of them, as a constant.
    pub fn to_tensor(&self, dtype: DType) -> Result<Tensor, Miss> {
        const UNFIT: &str = "a number does not fit the dtype of its operand";
        let (mut shape, mut level) = (Vec::new(), vec![self]);
        while let Some(Self::List(first)) = level.first() {
            let rows = level.iter().map(|row| row.list().ok().filter(|row| row.len() == first.len()));
            shape.push(first.len());
            level = rows
                .collect::<Option<Vec<_>>>()
                .or_miss("a list's rows differ in length")?
                .into_iter()
                .flatten()
                .collect();
        }
        if dtype == DType::String {
            let text = |value: &&Self| if let Self::Text(text) = value { Some(text.to_string().into()) } else { None };
            let strings = level.iter().map(text).collect::<Option<_>>().or_miss("an operand should be a string")?;
            return Tensor::from_strings(&shape, strings).or_miss(UNFIT);
        }
        let ints = level.iter().map(|value| value.int()).collect::<Result<Vec<_>, _>>();
        if let (Ok(ints), DType::I32 | DType::I64) = (ints, dtype) {
            return Tensor::from_ints(dtype, &shape, &ints).or_miss(UNFIT);
        }
        let stored_as = if dtype.is_complex() { DType::F64 } else { dtype };
        let numbers = level.iter().map(|value| rounded(value.number()?, stored_as).or_miss(UNFIT));
        let wide = Tensor::new(&shape, numbers.collect::<Result<Vec<_>, _>>()?);
        let tensor = constants::compute(&ops::cast(DType::F64, dtype), std::slice::from_ref(&wide)).or_miss(UNFIT)?;
        let is_whole = || constants::compute(&ops::cast(dtype, DType::F64), std::slice::from_ref(&tensor)) == Ok(wide);
        ensure(dtype.is_float() || dtype.is_complex() || is_whole(), UNFIT).map(|()| tensor)
    }

    /// A tensor's elements, in order.
    pub fn elements_of(tensor: &Tensor) -> Result<Rc<[Self]>, Miss> {
        let floats = || Some(tensor.to_floats()?.into_iter().map(Self::Float).collect());
        let ints = || Some(tensor.to_ints()?.into_iter().map(Self::Int).collect());
        let bools = || Some(tensor.elements::<Bool>()?.iter().map(|bit| Self::Bool(bit.get())).collect());
        ints().or_else(floats).or_else(bools).or_miss("a constant does not hold real numbers")
    }
}

/// As a rule file would have it.
pub fn attr_text(attr: &AttrValue) -> String {
    Val::from(attr).to_string()
}

/// False if any is, even where another is not known.
pub(crate) fn all(tests: impl IntoIterator<Item = Result<bool, Miss>>) -> Result<bool, Miss> {
    let mut outcome = Ok(true);
    for test in tests {
        if test == Ok(false) {
            return test;
        }
        outcome = outcome.and(test);
    }
    outcome
}

/// True if any is, even where another is not known.
pub(crate) fn any(tests: impl IntoIterator<Item = Result<bool, Miss>>) -> Result<bool, Miss> {
    all(tests.into_iter().map(|test| test.map(|truth| !truth))).map(|truth| !truth)
}

impl fmt::Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 12;
        match self {
            Self::Bool(truth) => truth.fmt(f),
            Self::Int(number) => number.fmt(f),
            &Self::Float(number) if f64::from(number as f32) == number => write!(f, "{:?}", number as f32),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::DType(dtype) => dtype.fmt(f),
            Self::Symbol(_) => f.write_str("?"),
            Self::List(all) => {
                let shown = Vec::from_iter(all.iter().take(SHOWN).map(Self::to_string)).join(", ");
                write!(f, "[{shown}{}]", if all.len() > SHOWN { ", ..." } else { "" })
            }
            Self::Tensor(_) | Self::Computed(_) => f.write_str("a tensor"),
            Self::Attr(_) => f.write_str("another value"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compiler_numbers_dtypes_as_tensorflow_does() {
        for (name, number) in grapline_rule_syntax::DTYPES.into_iter().zip(1..) {
            assert_eq!(DType::from_number(number).map(DType::name), Some(name));
        }
    }

    #[test]
    fn a_number_that_its_dtype_cannot_hold_is_no_constant() {
        assert_eq!(Val::Int(255).to_tensor(DType::U8), Ok(Tensor::scalar(255u8)));
        for (number, dtype) in
            [(256.0, DType::U8), (-1.0, DType::U8), (0.5, DType::I32), (1e-10, DType::F16), (1e5, DType::F16)]
        {
            assert!(Val::Float(number).to_tensor(dtype).is_err(), "{number} as {dtype}");
        }
    }
}
