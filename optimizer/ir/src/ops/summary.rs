//! Cached properties of an operation that passes query often. Each would otherwise search the attrs by name.

use super::{AttrValue, Effect, Op, Operation, Signature};
use crate::DType;

#[derive(Debug, Clone, Copy)]
pub(super) struct Summary {
    pub input_count: Option<u32>,
    pub output_count: Option<u32>,
    pub first_output_type: Option<DType>,
    pub effect: Effect,
    /// The index of a constant's `value` among the attrs.
    pub value_attr: Option<u16>,
    pub lacks_attr: bool,
    pub may_output_refs: bool,
    pub names_functions: bool,
    pub is_seeded: bool,
    pub has_internal_attrs: bool,
}

impl Summary {
    #[cold]
    pub fn of(operation: &Operation) -> Self {
        let (signature, attrs) = (operation.signature(), operation.attrs());
        let count = |args| u32::try_from(operation.total_length(args)?).ok();
        let is_value = |attr: &std::sync::Arc<super::Attr>| match attr.value() {
            AttrValue::Tensor(value) => attr.is_named("value") && operation.dtype("dtype") == Some(value.dtype()),
            _ => false,
        };

        Self {
            input_count: signature.and_then(|signature| count(&signature.definition().input_arg)),
            output_count: signature.and_then(|signature| count(&signature.definition().output_arg)),
            first_output_type: operation.find_output_type(0),
            effect: signature.map_or(Effect::Writes, Signature::effect),
            value_attr: operation.op().is_const().then(|| attrs.iter().position(is_value)?.try_into().ok()).flatten(),
            lacks_attr: operation.find_missing_attr().is_some(),
            may_output_refs: signature.is_none_or(Signature::has_ref_output),
            names_functions: operation.op() == Op::Other && !operation.op_name().is_empty()
                || attrs.iter().any(|attr| matches!(attr.value(), AttrValue::Func(_) | AttrValue::Funcs(_))),
            is_seeded: ["seed", "seed2"].iter().any(|seed| operation.int(seed).is_some_and(|seed| seed != 0)),
            has_internal_attrs: attrs
                .iter()
                .any(|attr| attr.name().starts_with('_') && !attr.is_named(super::OUTPUT_SHAPES)),
        }
    }
}
