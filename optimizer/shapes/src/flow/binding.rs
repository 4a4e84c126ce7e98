//! Gives the attrs of a generic function's nodes the values that a call binds.

use grapline_ir::{Attr, AttrValue, FuncRef, Operation};

type Bindings = [(String, AttrValue)];

/// `None` if there is nothing to bind.
pub(super) fn bind(operation: &Operation, bindings: &Bindings) -> Option<Operation> {
    if bindings.is_empty() {
        return None;
    }
    let mut bound = None;
    for attr in operation.attrs() {
        if matches!(attr.value(), AttrValue::Placeholder(_) | AttrValue::Func(_) | AttrValue::Funcs(_)) {
            let value = substitute(attr.value(), bindings);
            bound.get_or_insert_with(|| operation.clone()).set_attr(Attr::new(attr.name(), value));
        }
    }
    bound
}

fn substitute(value: &AttrValue, bindings: &Bindings) -> AttrValue {
    let function = |function: &FuncRef| FuncRef {
        name: function.name.clone(),
        attrs: function.attrs.iter().map(|(name, value)| (name.clone(), substitute(value, bindings))).collect(),
    };
    match value {
        AttrValue::Placeholder(wanted) => {
            bindings.iter().find(|(name, _)| name == wanted).map_or(value, |(_, bound)| bound).clone()
        }
        AttrValue::Func(one) => AttrValue::Func(function(one)),
        AttrValue::Funcs(all) => AttrValue::Funcs(all.iter().map(function).collect()),
        _ => value.clone(),
    }
}

/// Whether a callee may be given this value. Functions with attrs could nest and double at every level of calls.
pub(super) fn is_bindable(value: &AttrValue) -> bool {
    match value {
        AttrValue::Placeholder(_) => false,
        AttrValue::Func(function) => function.attrs.is_empty(),
        AttrValue::Funcs(functions) => functions.iter().all(|function| function.attrs.is_empty()),
        _ => true,
    }
}
