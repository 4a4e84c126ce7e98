//! Substitutes a call's attr values for the placeholder attrs in a generic function's nodes.

use super::{Attr, AttrValue, FuncRef, Operation};

type Bindings = [(String, AttrValue)];

impl Operation {
    /// `None` if there is nothing to bind.
    pub fn bound(&self, bindings: &Bindings) -> Option<Self> {
        if bindings.is_empty() {
            return None;
        }
        let mut bound = None;
        for attr in self.attrs() {
            if matches!(attr.value(), AttrValue::Placeholder(_) | AttrValue::Func(_) | AttrValue::Funcs(_)) {
                let value = attr.value().substituted(bindings);
                bound.get_or_insert_with(|| self.clone()).set_attr(Attr::new(attr.name(), value));
            }
        }
        bound
    }
}

impl AttrValue {
    fn substituted(&self, bindings: &Bindings) -> Self {
        let function = |function: &FuncRef| FuncRef {
            name: function.name.clone(),
            attrs: function.attrs.iter().map(|(name, value)| (name.clone(), value.substituted(bindings))).collect(),
        };
        match self {
            Self::Placeholder(wanted) => {
                bindings.iter().find(|(name, _)| name == wanted).map_or(self, |(_, bound)| bound).clone()
            }
            Self::Func(one) => Self::Func(function(one)),
            Self::Funcs(all) => Self::Funcs(all.iter().map(function).collect()),
            _ => self.clone(),
        }
    }

    /// Whether a callee's attr may be bound to this. A function with attrs could double in size at each call depth.
    pub fn is_bindable(&self) -> bool {
        match self {
            Self::Placeholder(_) => false,
            Self::Func(function) => function.attrs.is_empty(),
            Self::Funcs(functions) => functions.iter().all(|function| function.attrs.is_empty()),
            _ => true,
        }
    }
}
