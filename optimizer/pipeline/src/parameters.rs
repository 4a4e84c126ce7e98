//! The `parameter_map` of an entry of `custom_optimizers`.

use std::collections::BTreeMap;

use grapline_proto::pb::{self, attr_value::Value};
use grapline_rewrite::PassError;

/// The parameters of one pass. Each getter returns `None` for a missing key, and fails on a value of another type.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Parameters(pub(super) BTreeMap<String, pb::AttrValue>);

impl Parameters {
    pub fn bool(&self, key: &str) -> Result<Option<bool>, PassError> {
        self.get(key, "true or false", |value| if let Value::B(value) = value { Some(*value) } else { None })
    }

    pub fn int(&self, key: &str) -> Result<Option<i64>, PassError> {
        self.get(key, "an integer", |value| if let Value::I(value) = value { Some(*value) } else { None })
    }

    pub fn float(&self, key: &str) -> Result<Option<f32>, PassError> {
        self.get(key, "a number", |value| match *value {
            Value::F(value) => Some(value),
            Value::I(value) => Some(value as f32),
            _ => None,
        })
    }

    pub fn text(&self, key: &str) -> Result<Option<&str>, PassError> {
        self.get(key, "text", |value| if let Value::S(bytes) = value { str::from_utf8(bytes).ok() } else { None })
    }

    fn get<'a, T>(
        &'a self,
        key: &str,
        wanted: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, PassError> {
        let mismatch = || PassError::new(format!("the parameter {key:?} must be {wanted}"));
        self.0.get(key).map(|attr| attr.value.as_ref().and_then(read).ok_or_else(mismatch)).transpose()
    }
}
