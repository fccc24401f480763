//! The JSON Schema of the rule file, generated from what the parser itself uses: the sections'
//! types, the built-in rules and each rule's actions.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::layer::BUILT_IN;
use super::read::TOOL_RULES;

use super::{Agent, Operator, Room, Server, Test, Upstream};
use crate::parse::keys_of;
use crate::policy::{OnBlock, OnUnknown, RefusalStyle};
use crate::verdict::Severity;
use crate::{Channel, Mode, RuleId, parse_duration};

/// In draft 7, which is what editors for TOML read.
pub fn generate() -> Value {
    let every_rule = || BUILT_IN.keys();
    let message_rules = || every_rule().filter(|key| !TOOL_RULES.contains(&key.as_str()));
    let channel = with_rules(table(Map::new()), message_rules());
    let channels = Channel::ALL.iter().map(|known| (known.name().to_owned(), channel.clone()));

    let file = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Outwarden rule file",
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "server": derived::<Server>(),
            "operator": derived::<Operator>(),
            "upstream": by_name(derived::<Upstream>()),
            "channel": table(channels.collect()),
            "agent": by_name(with_rules(derived::<Agent>(), every_rule())),
            "room": by_name(with_rules(derived::<Room>(), message_rules())),
            "test": { "type": "array", "items": derived::<Test>() },
        },
        "definitions": members(&BUILT_IN, &[]),
    });
    with_rules(file, every_rule())
}

fn with_rules<'a>(mut scope: Value, keys: impl Iterator<Item = &'a String>) -> Value {
    for key in keys {
        scope["properties"][key] = json!({ "$ref": format!("#/definitions/{key}") });
    }
    scope
}

fn members(defaults: &toml::Table, path: &[&str]) -> Map<String, Value> {
    let member = |(key, default): (&String, &toml::Value)| {
        let schema = match default {
            toml::Value::Table(defaults) => rule_or_group(defaults, &[path, &[key]].concat()),
            _ => setting(key, default),
        };
        (key.clone(), schema)
    };
    defaults.iter().map(member).collect()
}

fn rule_or_group(defaults: &toml::Table, path: &[&str]) -> Value {
    let mut keys = members(defaults, path);
    let Some(rule) = RuleId::named(&path.join(".")) else { return table(keys) };
    let actions: Vec<_> = rule.actions().iter().map(|action| action.name()).collect();
    let action = json!({ "enum": actions, "default": defaults["action"] });
    keys.insert("action".to_owned(), action.clone());
    json!({ "title": rule.name(), "anyOf": [action, table(keys)] })
}

fn setting(key: &str, default: &toml::Value) -> Value {
    let mut schema = match (key, default) {
        ("mode", _) => derived::<OneOf<Mode>>(),
        ("answer", _) => derived::<OneOf<RefusalStyle>>(),
        ("on_unknown", _) => derived::<OneOf<OnUnknown>>(),
        ("on_block", _) => derived::<OneOf<OnBlock>>(),
        ("severity", _) => derived::<OneOf<Severity>>(),
        (_, toml::Value::String(text)) if parse_duration(text).is_ok() => json!({
            "description": "A length of time with its unit, such as \"90s\" or \"2m\".",
            "type": "string",
            "pattern": "[0-9].*[A-Za-z:]",
        }),
        (_, toml::Value::Integer(_)) => json!({ "type": "integer", "minimum": 0 }),
        (_, toml::Value::Float(_)) => json!({ "type": "number", "minimum": 0 }),
        // JSON has the same names for strings, booleans and arrays.
        _ => json!({ "type": default.type_str() }),
    };
    schema["default"] = json!(default);
    schema
}

fn table(keys: Map<String, Value>) -> Value {
    json!({ "type": "object", "additionalProperties": false, "properties": keys })
}

fn by_name(member: Value) -> Value {
    json!({
        "type": "object",
        "propertyNames": { "pattern": "^[A-Za-z0-9._-]{1,64}$" },
        "additionalProperties": member,
    })
}

fn derived<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(forbid_null));
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// TOML has no null, so an editor should not offer one.
fn forbid_null(schema: &mut Schema) {
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    for (key, null) in [("type", json!("null")), ("enum", Value::Null)] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| *choice != null);
        }
    }
}

pub(super) fn string_or_list(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": ["string", "array"], "items": { "type": "string" } })
}

pub(super) fn string_or_integer(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": ["string", "integer"] })
}

/// The schema of the enum `T` as serde reads it. A derived schema would omit aliases.
pub(super) struct OneOf<T>(PhantomData<T>);

impl<T: DeserializeOwned> JsonSchema for OneOf<T> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<T>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": keys_of::<T>() })
    }
}
