//! Finds the RewriterConfig in a message, which may be one, or a ConfigProto or GraphOptions that holds one.

use grapline_proto::{descriptor, pb::RewriterConfig};
use grapline_support::yaml::Data;
use prost_reflect::{DynamicMessage, Kind, MessageDescriptor, ReflectMessage, Value};

use super::{fields::field_hint, scalars};

/// The fields that lead to the RewriterConfig, outermost first.
const PATH: [&str; 2] = ["graph_options", "rewrite_options"];
const NOT_A_CONFIG: &str =
    "this is not a valid RewriterConfig, ConfigProto or GraphOptions in YAML, JSON, text proto or binary";

fn candidates() -> [MessageDescriptor; 3] {
    ["RewriterConfig", "ConfigProto", "GraphOptions"].map(descriptor)
}

/// The message type that has a field of this name, or else of a similar name. The three have no field name in common.
pub(super) fn with_field(name: &str) -> MessageDescriptor {
    let all = candidates();
    let exact = all.iter().find(|it| it.get_field_by_name(name).or(it.get_field_by_json_name(name)).is_some());
    exact.or_else(|| all.iter().find(|it| !field_hint(it, name).is_empty())).unwrap_or(&all[0]).clone()
}

/// Binary has no field names, so pick the message type that leaves the fewest unknown fields and invalid enum values.
pub(super) fn decode(bytes: &[u8]) -> Result<DynamicMessage, String> {
    let readings = candidates().into_iter().filter_map(|message| DynamicMessage::decode(message, bytes).ok());
    let best = readings.filter(|message| message.fields().next().is_some() || message.unknown_fields().count() == 0);
    let rank = |message: &DynamicMessage| {
        let SchemaViolations { unknown_fields, bad_enums } = SchemaViolations::of(message);
        (unknown_fields.len() + bad_enums.len(), open(message).is_none())
    };
    best.min_by_key(rank).ok_or_else(|| NOT_A_CONFIG.to_owned())
}

/// The RewriterConfig, if there is one.
fn open(message: &DynamicMessage) -> Option<&DynamicMessage> {
    match message.fields().find(|(field, _)| PATH.contains(&field.name())) {
        Some((_, Value::Message(inner))) => open(inner),
        _ => is_rewriter_config(message).then_some(message),
    }
}

fn is_rewriter_config(message: &DynamicMessage) -> bool {
    message.descriptor().name() == "RewriterConfig"
}

/// The RewriterConfig, and warnings about everything else in `message`.
pub(super) fn unwrap(message: &DynamicMessage) -> Result<(RewriterConfig, Vec<String>), String> {
    let name = message.descriptor().name().to_owned();
    let mut warnings = Vec::new();
    let others = other_fields(message);
    if !others.is_empty() {
        warnings.push(format!(
            "only the rewrite_options of a {name} are used, so these are ignored: {}",
            others.join(", ")
        ));
    }
    let Some(rewriter) = open(message) else { return Ok((RewriterConfig::default(), warnings)) };
    let unknown = SchemaViolations::of(rewriter).unknown_fields;
    warnings.extend(unknown.iter().map(|field| format!("{field} is from another TensorFlow version, and is ignored")));
    Ok((rewriter.transcode_to().map_err(|error| error.to_string())?, warnings))
}

fn other_fields(message: &DynamicMessage) -> Vec<String> {
    let mut names = Vec::new();
    if !is_rewriter_config(message) {
        for (field, value) in message.fields() {
            match value {
                Value::Message(inner) if PATH.contains(&field.name()) => {
                    names.extend(other_fields(inner).iter().map(|name| format!("{}.{name}", field.name())));
                }
                _ => names.push(field.name().to_owned()),
            }
        }
        names.extend(message.unknown_fields().map(|field| format!("field {}", field.number())));
    }
    names
}

/// The first field of the RewriterConfig with an invalid enum value, and an error message for it.
pub(super) fn bad_enum(message: &DynamicMessage) -> Option<(String, String)> {
    SchemaViolations::of(open(message)?).bad_enums.into_iter().next()
}

/// Fields and enum values that decode without an error but are not in the schema.
#[derive(Default)]
struct SchemaViolations {
    unknown_fields: Vec<String>,
    bad_enums: Vec<(String, String)>,
}

impl SchemaViolations {
    fn of(message: &DynamicMessage) -> Self {
        let (mut found, mut pending) = (Self::default(), vec![message]);
        while let Some(message) = pending.pop() {
            let owner = message.descriptor();
            let unknown = message.unknown_fields().map(|field| format!("field {} of {}", field.number(), owner.name()));
            found.unknown_fields.extend(unknown);
            for (field, value) in message.fields() {
                let items = match value {
                    Value::List(items) => items.iter().collect(),
                    Value::Map(entries) => {
                        let mut entries = Vec::from_iter(entries);
                        entries.sort_unstable_by_key(|&(key, _)| key);
                        entries.into_iter().map(|(_, value)| value).collect()
                    }
                    _ => vec![value],
                };
                pending.extend(items.iter().filter_map(|item| item.as_message()));
                let (name, Kind::Enum(values)) = (field.name(), field.kind()) else { continue };
                for number in items.into_iter().filter_map(Value::as_enum_number) {
                    let problem = scalars::enum_value(&values, &Data::Int(number.into()));
                    found.bad_enums.extend(problem.err().map(|it| (name.to_owned(), format!("{name} {it}"))));
                }
            }
        }
        found
    }
}
