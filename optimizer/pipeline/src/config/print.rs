//! A config as YAML that reads back as the same config.

use grapline_support::yaml::{Data, Item};
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, ReflectMessage, Value};
use serde_json::json;

use super::{Config, scalars::bytes_to_data};
use crate::Pipeline;

impl Config {
    /// Every field, as YAML that [`Self::parse`] accepts. A comment lists the settings that no field can hold.
    pub fn to_yaml(&self) -> String {
        let skips = self.skipped.iter().map(|name| format!(" --skip {}", name.escape_debug()));
        let flags: String = self
            .numerics
            .iter()
            .map(|level| format!(" --numerics {level}"))
            .chain(self.has_fixed_batch.then(|| " --fixed-batch".to_owned()))
            .chain(skips)
            .collect();
        let comment = format!("# A RewriterConfig has no field for these flags, so give them again:{flags}\n");
        (if flags.is_empty() { String::new() } else { comment }) + &self.every_field().to_yaml()
    }

    /// The `config` of a report. `pipeline` is the one built from this config.
    #[doc(hidden)]
    pub fn to_json(&self, pipeline: &Pipeline) -> serde_json::Value {
        let schedule = pipeline.schedule().map(|(pass, level)| json!({"pass": pass, "numerics": level.to_string()}));
        json!({
            "rewriter_config": self.every_field(),
            "schedule": Vec::from_iter(schedule),
            "skip": self.skipped,
            "device": self.device,
            "target": self.target.as_ref().map(|target| target.name()),
            "stop_after": self.rewrite_limit,
        })
    }

    fn every_field(&self) -> Item {
        let mut effective = self.clone();
        effective.rewriter.fail_on_optimizer_errors.get_or_insert(true);
        effective.rewriter.experimental_disable_folding_quantization_emulation.get_or_insert(true);
        message_to_item(&effective.to_message(), true)
    }
}

/// An `AttrValue` is a oneof, so only its set field is printed.
fn message_to_item(message: &DynamicMessage, with_defaults: bool) -> Item {
    let descriptor = message.descriptor();
    let with_defaults = with_defaults && descriptor.name() != "AttrValue";
    let fields = descriptor.fields().filter(|field| with_defaults || message.has_field(field));
    let entry = |field: FieldDescriptor| {
        (
            Data::Text(field.name().to_owned()).into(),
            value_to_item(&message.get_field(&field), &field.kind(), with_defaults),
        )
    };
    Data::Map(fields.map(entry).collect()).into()
}

fn value_to_item(value: &Value, kind: &Kind, with_defaults: bool) -> Item {
    Item::from(match value {
        Value::Bool(value) => Data::Bool(*value),
        Value::I32(value) => Data::Int((*value).into()),
        Value::I64(value) => Data::Int((*value).into()),
        Value::U32(value) => Data::Int((*value).into()),
        Value::U64(value) => Data::Int((*value).into()),
        // Convert through the shortest decimal form, so that 0.1 is not printed as 0.10000000149011612.
        Value::F32(value) => Data::Float(value.to_string().parse().unwrap_or(f64::from(*value))),
        Value::F64(value) => Data::Float(*value),
        Value::String(text) => Data::Text(text.clone()),
        Value::Bytes(bytes) => bytes_to_data(bytes),
        Value::EnumNumber(number) => match kind.as_enum().and_then(|values| values.get_value(*number)) {
            Some(value) => Data::Text(value.name().to_owned()),
            None => Data::Int((*number).into()),
        },
        Value::Message(message) => return message_to_item(message, with_defaults),
        Value::List(items) => Data::List(items.iter().map(|item| value_to_item(item, kind, with_defaults)).collect()),
        Value::Map(map) => {
            let kind = kind.as_message().map_or(kind.clone(), |entry| entry.map_entry_value_field().kind());
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|&(key, _)| key);
            let value_to_item = |value: &Value| value_to_item(value, &kind, with_defaults);
            Data::Map(
                entries
                    .into_iter()
                    .map(|(key, value)| (value_to_item(&key.clone().into()), value_to_item(value)))
                    .collect(),
            )
        }
    })
}
