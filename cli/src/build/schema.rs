//! The JSON schema of `grapline.yaml`, for editors. It follows from the flags of `optimize`.

use clap::Arg;
use grapline_support::human;
use serde_json::{Map, Value, json};

use crate::{
    commands::optimize,
    keywords::{Keywords, is_repeatable, key_of, takes_pairs},
};

pub fn text() -> String {
    let path = |description: &str| json!({"description": description, "type": ["string", "null"]});
    let number = json!({"type": "integer", "minimum": 0});
    let mut keys = Map::from_iter(Keywords::of::<optimize::Args>().flags().map(|flag| (key_of(flag), of_flag(flag))));
    let own = json!({
        "path": path("A model, or several with * and ?"),
        "out": path("Where it goes. {name} and {version} stand for the model's"),
        "policy": path("A policy that the output must meet before it is written"),
        "baseline": path("The model that the policy compares with [default: the previous output]"),
        "versions": {
            "description": "Which of the numbered folders below the path to build",
            "anyOf": [{"enum": ["latest", "all", null]}, number, {"type": "array", "items": number}],
        },
    });
    keys.extend(own.as_object().cloned().unwrap_or_default());
    human::json(&json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "grapline.yaml",
        "type": "object",
        "required": ["version", "models"],
        "additionalProperties": false,
        "properties": {
            "version": {"const": 1},
            "defaults": {"$ref": "#/definitions/model"},
            "models": {"type": "array", "minItems": 1, "items": {"$ref": "#/definitions/model"}},
        },
        "definitions": {"model": {"type": "object", "additionalProperties": false, "properties": keys}},
    }))
}

fn of_flag(flag: &Arg) -> Value {
    let description = flag.get_help().map(ToString::to_string).unwrap_or_default().replace(". May be repeated", "");
    let choices = Vec::from_iter(flag.get_possible_values().iter().map(|choice| Value::from(choice.get_name())));
    let is_number = flag.get_value_names().is_some_and(|names| ["N", "X", "SECONDS"].contains(&&*names[0]));
    let types = match () {
        () if !flag.get_action().takes_values() => vec!["boolean", "null"],
        () if !choices.is_empty() => {
            return json!({"description": description, "enum": ([choices, vec![Value::Null]].concat())});
        }
        () if takes_pairs(flag) => vec!["string", "array", "object", "null"],
        () if is_repeatable(flag) => vec!["string", "array", "null"],
        () if is_number => vec!["number", "null"],
        () => vec!["string", "null"],
    };
    json!({"description": description, "type": types})
}
