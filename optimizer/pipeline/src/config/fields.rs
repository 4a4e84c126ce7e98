//! Fills a protobuf message from a YAML or JSON tree, guided by its descriptor.

use std::collections::HashMap;

use grapline_proto::did_you_mean;
use grapline_support::yaml::{Data, Item};
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage, Value};

use super::{
    check_pass_name,
    scalars::{self, BytesAs},
};
use crate::Registry;

/// An error in the item that has this ordinal.
#[derive(Debug)]
pub(super) struct FieldError {
    pub ordinal: usize,
    pub message: String,
}

fn field_error(item: &Item, message: String) -> FieldError {
    FieldError { ordinal: item.ordinal, message }
}

fn wrong_type(item: &Item, name: &str, wanted: &str) -> FieldError {
    field_error(item, format!("{name} takes {wanted}, not {}", item.data))
}

pub(super) struct Filler<'a> {
    pub registry: &'a Registry,
    pub bytes_as: BytesAs,
}

impl Filler<'_> {
    /// Sets the fields that `item` names. Lists are replaced, inner messages are filled in turn, and null clears.
    pub fn fill(&self, message: &mut DynamicMessage, item: &Item, name: &str) -> Result<(), FieldError> {
        let Data::Map(entries) = &item.data else { return Err(wrong_type(item, name, "a map of fields")) };
        let mut given: Vec<FieldDescriptor> = Vec::new();
        for (key, value) in entries {
            let field = find_field(&message.descriptor(), key)?;
            let (name, oneof) = (field.name(), field.containing_oneof());
            if given.contains(&field) {
                return Err(field_error(key, format!("{name} is given twice; remove one")));
            }
            if let Some(conflicting) = given.iter().find(|other| oneof.is_some() && other.containing_oneof() == oneof) {
                return Err(field_error(
                    key,
                    format!("{name} cannot be given together with {}; remove one", conflicting.name()),
                ));
            }
            if value.data == Data::Null {
                message.clear_field(&field);
            } else if field.is_map() {
                message.set_field(&field, self.map(&field, value)?);
            } else if field.is_list() {
                message.set_field(&field, self.list(&field, value)?);
            } else if field.kind().as_message().is_none() {
                message.set_field(&field, self.value(&field, value, name)?);
            } else if let Value::Message(inner) = message.get_field_mut(&field) {
                self.fill(inner, value, name)?;
            }
            given.push(field);
        }
        Ok(())
    }

    fn list(&self, field: &FieldDescriptor, item: &Item) -> Result<Value, FieldError> {
        let names: Vec<_>;
        let items = match &item.data {
            Data::List(items) => items,
            Data::Text(text) if field.kind() == Kind::String => {
                let split = text.split(',').map(str::trim).filter(|name| !name.is_empty());
                names = split.map(|name| Item { data: Data::Text(name.to_owned()), ..*item }).collect();
                &names
            }
            _ => std::slice::from_ref(item),
        };
        let name = format!("an entry of {}", field.name());
        items.iter().map(|item| self.value(field, item, &name)).collect::<Result<_, _>>().map(Value::List)
    }

    fn map(&self, field: &FieldDescriptor, item: &Item) -> Result<Value, FieldError> {
        let (Data::Map(entries), Kind::Message(entry)) = (&item.data, field.kind()) else {
            return Err(wrong_type(item, field.name(), "a map"));
        };
        let mut map = HashMap::new();
        for (key, value) in entries {
            let name = format!("{} in {}", key.data, field.name());
            let map_key = self.value(&entry.map_entry_key_field(), key, &format!("a key of {}", field.name()))?;
            let value = self.value(&entry.map_entry_value_field(), value, &name)?;
            if map_key.into_map_key().and_then(|map_key| map.insert(map_key, value)).is_some() {
                return Err(field_error(key, format!("{name} is given twice; remove one")));
            }
        }
        Ok(Value::Map(map))
    }

    /// One value of the field's type.
    fn value(&self, field: &FieldDescriptor, item: &Item, name: &str) -> Result<Value, FieldError> {
        let Kind::Message(descriptor) = field.kind() else {
            let value = scalars::convert(&field.kind(), &item.data, self.bytes_as);
            let value = value.map_err(|problem| field_error(item, format!("{name} {problem}")))?;
            if let (true, Some(pass)) = (holds_pass_names(field), value.as_str()) {
                check_pass_name(pass, self.registry).map_err(|problem| field_error(item, problem))?;
            }
            return Ok(value);
        };
        let mut message = DynamicMessage::new(descriptor.clone());
        if descriptor.name() == "AttrValue" && !matches!(item.data, Data::Map(_)) {
            Self { bytes_as: BytesAs::Text, ..*self }.fill(&mut message, &to_attr_value(item, name)?, name)?;
        } else {
            self.fill(&mut message, item, name)?;
        }
        if descriptor.name() == "CustomGraphOptimizer" && !message.has_field_by_name("name") {
            return Err(field_error(item, format!("{name} has no name")));
        }
        Ok(Value::Message(message))
    }
}

fn holds_pass_names(field: &FieldDescriptor) -> bool {
    matches!(
        field.full_name(),
        "tensorflow.RewriterConfig.optimizers" | "tensorflow.RewriterConfig.CustomGraphOptimizer.name"
    )
}

/// Converts a plain scalar or list to an `AttrValue`: `3` becomes `{i: 3}`.
fn to_attr_value(item: &Item, name: &str) -> Result<Item, FieldError> {
    let wrap = |key: &str, value| Item { data: Data::Map(vec![(Data::Text(key.into()).into(), value)]), ..*item };
    let member = |item: &Item| match item.data {
        Data::Bool(_) => Ok("b"),
        Data::Int(_) => Ok("i"),
        Data::Float(_) => Ok("f"),
        Data::Text(_) => Ok("s"),
        _ => Err(wrong_type(item, name, "a boolean, a number, text, a list of one of those or an AttrValue")),
    };
    let Data::List(items) = &item.data else { return Ok(wrap(member(item)?, item.clone())) };
    let mut common = None;
    for element in items {
        common = match (common, member(element)?) {
            (Some("i"), "f") | (Some("f"), "i") => Some("f"),
            (Some(earlier), own) if earlier != own => return Err(wrong_type(element, name, "values of one type")),
            (_, own) => Some(own),
        };
    }
    Ok(wrap("list", wrap(common.unwrap_or("s"), item.clone())))
}

fn find_field(message: &MessageDescriptor, key: &Item) -> Result<FieldDescriptor, FieldError> {
    let Data::Text(name) = &key.data else {
        return Err(field_error(key, format!("expected the name of a field, not {}", key.data)));
    };
    message.get_field_by_name(name).or_else(|| message.get_field_by_json_name(name)).ok_or_else(|| {
        field_error(key, format!("{} has no field {}{}", message.name(), key.data, field_hint(message, name)))
    })
}

/// Suggests a field, in camel case if `name` is. Users often write a pass's name for its toggle's.
pub(super) fn field_hint(message: &MessageDescriptor, name: &str) -> String {
    let name = super::Slot::of(name).map_or(name, |slot| slot.field);
    let is_camel_case = name.contains(char::is_uppercase) && !name.contains('_');
    did_you_mean(name, message.fields().map(|it| if is_camel_case { it.json_name() } else { it.name() }.to_owned()))
}
