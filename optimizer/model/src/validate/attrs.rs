//! Checks the values of attrs against their op's signature.

use grapline_ir::{AttrValue, Operation, TensorError};
use grapline_proto::pb::{self, attr_value::Value as Kind};

use crate::{display, same::is_same_value};

/// Each error is a phrase that follows the node's name.
pub(super) fn errors(operation: &Operation, is_in_function: bool) -> Vec<String> {
    let (op, declared) = (operation.op_name(), operation.signature().map_or(&[][..], |it| &it.definition().attr));
    let default = |name| operation.signature()?.default(name);
    let mut errors = Vec::new();
    for (declared, value) in declared.iter().filter_map(|it| Some((it, operation.explicit_attr(&it.name)?))) {
        let wanted = match value {
            AttrValue::Placeholder(_) if is_in_function => None,
            _ if default(&declared.name).is_some_and(|default| is_same_value(default, value)) => None,
            _ if !has_type(value, &declared.r#type) => Some(format!("a value of the type {}", declared.r#type)),
            _ => unmet_limit(declared, value),
        };
        let name = &declared.name;
        errors.extend(
            wanted.map(|it| format!("has {} for the attr {name:?}, and {op} wants {it}", display::value(value))),
        );
    }
    if operation.op().is_const() {
        errors.extend(constant_error(operation));
    }
    errors
}

/// The attrs that the op does not declare, except TensorFlow's internal ones, which start with `_`.
pub fn undeclared(operation: &Operation) -> impl Iterator<Item = &str> {
    let is_undeclared = |name: &&str| operation.signature().is_some_and(|it| it.attrs().all(|(own, _)| own != *name));
    operation.attrs().iter().map(|attr| attr.name()).filter(|name| !name.starts_with('_')).filter(is_undeclared)
}

fn has_type(value: &AttrValue, declared: &str) -> bool {
    use AttrValue::*;
    let own = match value {
        String(_) => "string",
        Int(_) => "int",
        Float(_) => "float",
        Bool(_) => "bool",
        Type(_) => "type",
        Shape(_) => "shape",
        Tensor(_) => "tensor",
        Func(_) => "func",
        Strings(_) => "list(string)",
        Ints(_) => "list(int)",
        Floats(_) => "list(float)",
        Bools(_) => "list(bool)",
        Types(_) => "list(type)",
        Shapes(_) => "list(shape)",
        Funcs(_) => "list(func)",
        Placeholder(_) => return false,
        EmptyList => return declared.starts_with("list("),
        Opaque(opaque) => match &opaque.value {
            // Old writers leave an empty list out.
            None => return declared.starts_with("list("),
            Some(Kind::List(list)) if list.tensor.is_empty() => return false,
            Some(Kind::List(_)) => "list(tensor)",
            // A ref dtype, or a tensor without a fully defined shape and a dtype.
            Some(_) => return false,
        },
    };
    own == declared
}

/// The minimum or the allowed values that `value` violates.
fn unmet_limit(declared: &pb::op_def::AttrDef, value: &AttrValue) -> Option<String> {
    use AttrValue::*;
    let size = match value {
        Int(value) => Some(*value),
        EmptyList => Some(0),
        Strings(list) => Some(list.len() as i64),
        Ints(list) => Some(list.len() as i64),
        Floats(list) => Some(list.len() as i64),
        Bools(list) => Some(list.len() as i64),
        Types(list) => Some(list.len() as i64),
        Shapes(list) => Some(list.len() as i64),
        Funcs(list) => Some(list.len() as i64),
        _ => None,
    };
    let unit = if matches!(value, Int(_)) { "" } else { " in the list" };
    if declared.has_minimum && size.is_some_and(|size| size < declared.minimum) {
        return Some(format!("at least {}{unit}", declared.minimum));
    }
    let allowed = declared.allowed_values.as_ref()?;
    let Some(Kind::List(list)) = &allowed.value else { return None };
    let is_allowed = match value {
        Type(dtype) => list.r#type.contains(&dtype.number()),
        Types(dtypes) => dtypes.iter().all(|dtype| list.r#type.contains(&dtype.number())),
        String(text) => list.s.contains(text),
        Strings(texts) => texts.iter().all(|text| list.s.contains(text)),
        _ => true,
    };
    (!is_allowed).then(|| format!("one of {}", display::value(&allowed.clone().into())))
}

fn constant_error(operation: &Operation) -> Option<String> {
    let (value, dtype) = (operation.tensor("value")?, operation.dtype("dtype")?);
    if value.dtype() != dtype {
        return Some(format!("has the dtype {dtype}, but holds {}", display::tensor_type(value)));
    }
    let is_malformed = value.leading_values() == Err(TensorError::Malformed);
    is_malformed.then(|| format!("holds data that does not fit {}", display::tensor_type(value)))
}
