//! The inputs, outputs and attrs that an op or a function takes.

use std::sync::Arc;

use grapline_proto::pb;
use rustc_hash::FxHashMap;

use super::{AttrValue, Effect, Op, effect};
use crate::DType;

/// A custom op whose `OpDef` has this attr, with the default `true`, has no effect. TensorFlow allows no such name.
const PURE: &str = "_pure";

#[derive(Debug, Clone)]
pub struct Signature {
    definition: pb::OpDef,
    /// One for each attr of the definition.
    defaults: Vec<Option<AttrValue>>,
    effect: Effect,
    has_ref_output: bool,
}

impl Signature {
    /// The signature of a custom op or a function. It may have any effect, unless it declares itself pure.
    pub fn new(mut definition: pb::OpDef) -> Self {
        let is_true = |attr: pb::op_def::AttrDef| attr.default_value.map(AttrValue::from) == Some(true.into());
        let is_declared_pure = definition.attr.extract_if(.., |attr| attr.name == PURE).last().is_some_and(is_true);
        let is_pure = is_declared_pure
            && !definition.is_stateful
            && !definition.input_arg.iter().chain(&definition.output_arg).any(|arg| arg.is_ref);
        let defaults = definition.attr.iter().map(|attr| attr.default_value.clone().map(AttrValue::from)).collect();
        let has_ref_output = definition.output_arg.iter().any(|arg| arg.is_ref);
        Self { definition, defaults, effect: if is_pure { Effect::Pure } else { Effect::Writes }, has_ref_output }
    }

    pub(super) fn of_stock_op(op: Op, definition: pb::OpDef) -> Self {
        Self { effect: effect::of_stock_op(op, &definition), ..Self::new(definition) }
    }

    pub fn definition(&self) -> &pb::OpDef {
        &self.definition
    }

    pub fn default(&self, attr: &str) -> Option<&AttrValue> {
        self.attrs().find(|(name, _)| *name == attr)?.1
    }

    /// Each declared attr, with its default.
    pub fn attrs(&self) -> impl Iterator<Item = (&str, Option<&AttrValue>)> {
        self.definition.attr.iter().zip(&self.defaults).map(|(attr, default)| (attr.name.as_str(), default.as_ref()))
    }

    /// Whether a type attr may have this value.
    pub fn allows(&self, attr: &str, dtype: DType) -> bool {
        let declared = self.definition.attr.iter().find(|declared| declared.name == attr);
        match declared.and_then(|declared| declared.allowed_values.as_ref()?.value.as_ref()) {
            Some(pb::attr_value::Value::List(list)) => list.r#type.contains(&dtype.number()),
            _ => declared.is_some(),
        }
    }

    pub(super) fn effect(&self) -> Effect {
        self.effect
    }

    pub fn has_ref_output(&self) -> bool {
        self.has_ref_output
    }
}

/// Signatures of ops that stock TensorFlow lacks, by name.
#[derive(Debug, Clone, Default)]
pub struct CustomOps(FxHashMap<String, Arc<Signature>>);

impl CustomOps {
    /// Adds the ops of `list`. A stock op keeps its own signature.
    pub fn add(&mut self, list: pb::OpList) {
        for definition in list.op.into_iter().filter(|definition| Op::from_name(&definition.name).is_none()) {
            self.0.insert(definition.name.clone(), Arc::new(Signature::new(definition)));
        }
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Signature>> {
        self.0.get(name)
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Signature>> {
        self.0.values()
    }
}
