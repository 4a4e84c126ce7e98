//! An op with values for its attrs: a node without its name and edges.

use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use grapline_proto::pb::op_def::ArgDef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Attr, AttrValue, Effect, FuncRef, Op, PartialShape, Signature, summary::Summary};
use crate::{Constant, DType};

/// An op that stock TensorFlow lacks, or a function called by its name.
#[derive(Debug)]
pub struct CustomOp {
    pub name: String,
    pub signature: Option<Arc<Signature>>,
}

/// The getters fall back on the op's defaults, and return `None` for an attr that is missing or of another type.
#[derive(Debug, Clone)]
pub struct Operation {
    op: Op,
    /// Shared by the nodes that were read with the same op and attrs, until one is edited.
    parts: Arc<Parts>,
}

#[derive(Debug, Clone, Default)]
struct Parts {
    custom: Option<Arc<CustomOp>>,
    attrs: SmallVec<[Arc<Attr>; 2]>,
    summary: OnceLock<Summary>,
}

macro_rules! getters {
    ($($getter:ident -> $result:ty { $($pattern:pat => $value:expr),* })*) => {
        $(#[inline]
        pub fn $getter(&self, name: &str) -> Option<$result> {
            match self.attr(name)? {
                $($pattern => Some($value),)*
                _ => None,
            }
        })*
    };
}

impl Operation {
    pub fn new(op: Op) -> Self {
        Self { op, parts: Arc::default() }
    }

    pub fn custom(op: Arc<CustomOp>) -> Self {
        Self { op: Op::Other, parts: Arc::new(Parts { custom: Some(op), ..Parts::default() }) }
    }

    /// A `Const` that holds `value`.
    pub fn of_constant(value: impl Into<Constant>) -> Self {
        let value = value.into();
        Self::new(Op::Const).with("dtype", value.dtype()).with("value", value)
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<AttrValue>) -> Self {
        self.set_attr(Attr::new(name, value.into()));
        self
    }

    /// The same attrs on another op.
    #[must_use]
    pub fn with_op(mut self, op: Op) -> Self {
        (self.op, self.parts_mut().custom) = (op, None);
        self
    }

    pub fn set_attr(&mut self, attr: Arc<Attr>) {
        let attrs = &mut self.parts_mut().attrs;
        match attrs.iter_mut().find(|present| present.is_named(attr.name())) {
            Some(present) => *present = attr,
            None => attrs.push(attr),
        }
    }

    /// Like [`Self::set_attr`] for each attr, in linear time.
    pub fn set_attrs(&mut self, new: &[Arc<Attr>]) {
        const FEW: usize = 32;
        if new.len() <= FEW {
            return new.iter().for_each(|attr| self.set_attr(attr.clone()));
        }
        let attrs = &mut self.parts_mut().attrs;
        let (old, mut indices) = (std::mem::take(attrs), FxHashMap::default());
        for attr in old.iter().chain(new) {
            match *indices.entry(attr.name()).or_insert(attrs.len()) {
                index if index < attrs.len() => attrs[index] = attr.clone(),
                _ => attrs.push(attr.clone()),
            }
        }
    }

    pub fn retain_attrs(&mut self, mut keep: impl FnMut(&Attr) -> bool) {
        if let Some(first) = self.attrs().iter().position(|attr| !keep(attr)) {
            let mut indices = 0..;
            self.parts_mut()
                .attrs
                .retain(|attr| indices.next().is_some_and(|at| at < first || at > first && keep(attr)));
        }
    }

    /// Drops everything but the op, without allocating. The remaining queries answer as for an unknown op.
    pub(crate) fn clear(&mut self) {
        static NOTHING: LazyLock<Operation> = LazyLock::new(|| {
            let nothing = Operation::new(Op::Other);
            nothing.summary();
            nothing
        });
        self.parts = NOTHING.parts.clone();
    }

    fn parts_mut(&mut self) -> &mut Parts {
        let parts = Arc::make_mut(&mut self.parts);
        parts.summary.take();
        parts
    }

    #[inline]
    fn summary(&self) -> &Summary {
        self.parts.summary.get_or_init(|| Summary::of(self))
    }

    #[inline]
    pub fn op(&self) -> Op {
        self.op
    }

    pub fn op_name(&self) -> &str {
        self.parts.custom.as_ref().map_or(self.op.name(), |custom| &custom.name)
    }

    #[inline]
    pub fn signature(&self) -> Option<&Signature> {
        match &self.parts.custom {
            Some(custom) => custom.signature.as_deref(),
            None => self.op.signature(),
        }
    }

    /// The effect of the op itself. A call counts as [`Effect::Writes`] here, whatever its functions do.
    #[inline]
    pub fn effect(&self) -> Effect {
        self.summary().effect
    }

    /// Whether it has a nonzero seed, and so produces the same random numbers each time the model is loaded.
    #[inline]
    /// Whether the op and its attrs are the same. Those that start with `_` are only annotations.
    pub fn computes_the_same_as(&self, other: &Self) -> bool {
        let has_attrs_of = |a: &Self, b: &Self| {
            let mut attrs = a.attrs().iter().filter(|attr| !attr.name().starts_with('_'));
            attrs.all(|attr| b.attr(attr.name()).is_some_and(|value| value.is_same(attr.value())))
        };
        self.op_name() == other.op_name() && has_attrs_of(self, other) && has_attrs_of(other, self)
    }

    pub fn is_seeded(&self) -> bool {
        self.summary().is_seeded
    }

    /// Whether it has an attr that starts with `_`, other than `_output_shapes`. Few nodes do.
    #[inline]
    pub fn has_internal_attrs(&self) -> bool {
        self.summary().has_internal_attrs
    }

    /// The value of a `Const`, if it matches the `dtype` attr.
    #[inline]
    pub(crate) fn constant_value(&self) -> Option<&Constant> {
        match self.attrs()[usize::from(self.summary().value_attr?)].value() {
            AttrValue::Tensor(value) => Some(value),
            _ => None,
        }
    }

    /// The attrs that are set explicitly, excluding defaults.
    #[inline]
    pub fn attrs(&self) -> &[Arc<Attr>] {
        &self.parts.attrs
    }

    /// An attr that is set explicitly. It does not fall back on the default.
    #[inline]
    pub fn explicit_attr(&self, name: &str) -> Option<&AttrValue> {
        self.attrs().iter().find(|attr| attr.is_named(name)).map(|attr| attr.value())
    }

    #[inline]
    pub fn attr(&self, name: &str) -> Option<&AttrValue> {
        self.explicit_attr(name).or_else(|| self.signature()?.default(name))
    }

    getters! {
        int -> i64 { AttrValue::Int(value) => *value }
        float -> f32 { AttrValue::Float(value) => *value }
        flag -> bool { AttrValue::Bool(value) => *value }
        dtype -> DType { AttrValue::Type(value) => *value }
        bytes -> &Bytes { AttrValue::String(value) => value }
        shape -> &PartialShape { AttrValue::Shape(value) => value }
        tensor -> &Constant { AttrValue::Tensor(value) => value }
        func -> &FuncRef { AttrValue::Func(value) => value }
        ints -> &[i64] { AttrValue::Ints(values) => values, AttrValue::EmptyList => &[] }
        floats -> &[f32] { AttrValue::Floats(values) => values, AttrValue::EmptyList => &[] }
        dtypes -> &[DType] { AttrValue::Types(values) => values, AttrValue::EmptyList => &[] }
        strings -> &[Bytes] { AttrValue::Strings(values) => values, AttrValue::EmptyList => &[] }
        shapes -> &[PartialShape] { AttrValue::Shapes(values) => values, AttrValue::EmptyList => &[] }
        funcs -> &[FuncRef] { AttrValue::Funcs(values) => values, AttrValue::EmptyList => &[] }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.bytes(name)?).ok()
    }

    /// The sizes that a placeholder declares, with -1 for an unknown one; `None` for an unknown rank.
    pub fn declared_shape(&self, producer_version: i32) -> Option<&[i64]> {
        const LAST_WITH_EMPTY_FOR_UNKNOWN: i32 = 21;
        let empty_is_unknown = self.op == Op::Placeholder && producer_version <= LAST_WITH_EMPTY_FOR_UNKNOWN;
        self.shape("shape")?.0.as_deref().filter(|sizes| !(sizes.is_empty() && empty_is_unknown))
    }

    #[inline]
    pub fn names_functions(&self) -> bool {
        self.summary().names_functions
    }

    /// Calls `visit` with each name that may refer to a function: those in attrs, and a custom op's own.
    #[inline]
    pub fn for_each_function<'a>(&'a self, visit: &mut dyn FnMut(&'a str)) {
        if !self.names_functions() {
            return;
        }
        if let Some(custom) = &self.parts.custom {
            visit(&custom.name);
        }
        self.attrs().iter().for_each(|attr| attr.value().for_each_function(visit));
    }

    /// The first attr that has neither a value nor a default.
    #[inline]
    pub fn missing_attr(&self) -> Option<&str> {
        if self.summary().lacks_attr { self.find_missing_attr() } else { None }
    }

    pub(super) fn find_missing_attr(&self) -> Option<&str> {
        let mut declared = self.signature()?.attrs();
        declared.find(|(name, default)| default.is_none() && self.explicit_attr(name).is_none()).map(|(name, _)| name)
    }

    #[inline]
    pub fn input_count(&self) -> Option<usize> {
        Some(self.summary().input_count? as usize)
    }

    #[inline]
    pub fn output_count(&self) -> Option<usize> {
        Some(self.summary().output_count? as usize)
    }

    pub fn input_type(&self, index: usize) -> Option<DType> {
        let (arg, offset) = self.input_arg(index)?;
        self.type_of(arg, offset)
    }

    #[inline]
    pub fn output_type(&self, port: usize) -> Option<DType> {
        if port == 0 { self.summary().first_output_type } else { self.find_output_type(port) }
    }

    pub(super) fn find_output_type(&self, port: usize) -> Option<DType> {
        let (arg, offset) = self.output_arg(port)?;
        self.type_of(arg, offset)
    }

    /// Whether the output may be a reference to a variable's buffer. True for an unknown op.
    #[inline]
    pub fn may_output_ref(&self, port: usize) -> bool {
        self.summary().may_output_refs && self.output_arg(port).is_none_or(|(arg, _)| arg.is_ref)
    }

    /// The `OpDef` argument that an input belongs to, and the input's index within it.
    pub fn input_arg(&self, index: usize) -> Option<(&ArgDef, usize)> {
        self.locate(&self.signature()?.definition().input_arg, index)
    }

    /// The `OpDef` argument that an output belongs to, and the output's index within it.
    pub fn output_arg(&self, port: usize) -> Option<(&ArgDef, usize)> {
        self.locate(&self.signature()?.definition().output_arg, port)
    }

    /// The inverse of [`Self::output_arg`].
    pub(crate) fn output_port(&self, arg_name: &str, offset: usize) -> Option<usize> {
        let args = &self.signature()?.definition().output_arg;
        let position = args.iter().position(|arg| arg.name == arg_name)?;
        (offset < self.length_of(&args[position])?).then_some(())?;
        self.total_length(&args[..position])?.checked_add(offset)
    }

    pub(super) fn total_length(&self, args: &[ArgDef]) -> Option<usize> {
        args.iter().try_fold(0usize, |total, arg| total.checked_add(self.length_of(arg)?))
    }

    fn locate<'a>(&self, args: &'a [ArgDef], mut index: usize) -> Option<(&'a ArgDef, usize)> {
        for arg in args {
            match index.checked_sub(self.length_of(arg)?) {
                Some(later) => index = later,
                None => return Some((arg, index)),
            }
        }
        None
    }

    #[inline]
    fn length_of(&self, arg: &ArgDef) -> Option<usize> {
        /// Far above any real list, and low enough that allocating per output is safe.
        const MAX_LENGTH: usize = 1 << 20;
        if !arg.number_attr.is_empty() {
            usize::try_from(self.int(&arg.number_attr)?).ok().filter(|&length| length <= MAX_LENGTH)
        } else if !arg.type_list_attr.is_empty() {
            Some(self.dtypes(&arg.type_list_attr)?.len())
        } else {
            Some(1)
        }
    }

    fn type_of(&self, arg: &ArgDef, offset: usize) -> Option<DType> {
        if !arg.type_attr.is_empty() {
            self.dtype(&arg.type_attr)
        } else if !arg.type_list_attr.is_empty() {
            self.dtypes(&arg.type_list_attr)?.get(offset).copied()
        } else {
            DType::from_number(arg.r#type)
        }
    }
}
