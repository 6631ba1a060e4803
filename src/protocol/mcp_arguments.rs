//! Makes a tool's arguments from its JSON Schema: a default or an example, or else the least that is valid.

use serde_json::{Map, Value, json};

/// A schema can refer to itself, and can ask for a value of any size.
const MOST_VALUES: usize = 1000;
const DEEPEST: usize = 16;
const LONGEST_TEXT: u64 = 1000;

pub fn arguments(schema: &Value) -> Value {
    made_by(Maker { root: schema, left: MOST_VALUES, stores: false })
}

/// Arguments that store something: no list is empty, and each free text is `{unique}`.
pub fn storing_arguments(schema: &Value) -> Value {
    made_by(Maker { root: schema, left: MOST_VALUES, stores: true })
}

fn made_by(mut maker: Maker) -> Value {
    Some(maker.value(maker.root, 0)).filter(Value::is_object).unwrap_or(json!({}))
}

struct Maker<'a> {
    root: &'a Value,
    /// How many more values it may make.
    left: usize,
    stores: bool,
}

impl Maker<'_> {
    fn value(&mut self, schema: &Value, depth: usize) -> Value {
        if self.left == 0 || depth == DEEPEST {
            return Value::Null;
        }
        self.left -= 1;
        let given = [&schema["const"], &schema["default"], &schema["examples"][0], &schema["enum"][0]];
        if let Some(value) = given.into_iter().find(|value| !value.is_null()) {
            return value.clone();
        }
        let referred = schema["$ref"].as_str().and_then(|path| self.root.pointer(path.strip_prefix('#')?));
        let mut choices = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        let choice = choices.find(|choice| choice["type"] != "null").filter(|_| schema["type"].is_null());
        if let Some(inner) = referred.or(choice) {
            return self.value(inner, depth + 1);
        }
        match type_of(schema) {
            "object" => self.object(schema, depth),
            "array" => {
                let length = schema["minItems"].as_u64().unwrap_or(0).max(self.stores.into()).min(self.left as u64);
                (0..length).map(|_| self.value(&schema["items"], depth + 1)).collect()
            }
            "integer" => json!(number(schema).ceil() as i64),
            "number" => {
                Some(number(schema)).filter(|it| it.fract() == 0.0).map_or(json!(number(schema)), |it| json!(it as i64))
            }
            "boolean" => json!(false),
            _ if self.stores && schema["format"].is_null() && schema["pattern"].is_null() => {
                json!(crate::model::UNIQUE)
            }
            _ => json!(text(schema)),
        }
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Value {
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let members = required.map(|name| (name.into(), self.value(&schema["properties"][name], depth + 1)));
        Value::Object(Map::from_iter(members))
    }
}

fn type_of(schema: &Value) -> &str {
    let listed = || schema["type"].as_array()?.iter().filter_map(Value::as_str).find(|name| *name != "null");
    schema["type"].as_str().or_else(listed).unwrap_or(if schema["properties"].is_object() { "object" } else { "" })
}

/// 1, or the nearest that the bounds allow.
fn number(schema: &Value) -> f64 {
    let (above, below) = (schema["exclusiveMinimum"].as_f64(), schema["exclusiveMaximum"].as_f64());
    let step = above.zip(below).map_or(1.0, |(above, below)| ((below - above) / 2.0).min(1.0));
    let least = schema["minimum"].as_f64().or(above.map(|bound| bound + step));
    let most = schema["maximum"].as_f64().or(below.map(|bound| bound - step));
    1.0_f64.min(most.unwrap_or(1.0)).max(least.unwrap_or(f64::MIN))
}

/// Addresses are in a domain that is reserved never to exist.
fn text(schema: &Value) -> String {
    match schema["format"].as_str() {
        Some("uri" | "url") => "https://example.invalid/".into(),
        Some("email") => "name@example.invalid".into(),
        Some("date") => "2026-01-01".into(),
        Some("date-time") => "2026-01-01T00:00:00Z".into(),
        Some("uuid") => "00000000-0000-4000-8000-000000000000".into(),
        _ => {
            let length =
                schema["maxLength"].as_u64().unwrap_or(4).min(4).max(schema["minLength"].as_u64().unwrap_or(0));
            "text".chars().cycle().take(length.min(LONGEST_TEXT) as usize).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made_for(property: Value) -> Value {
        let definitions = json!({ "Point": { "properties": { "x": { "type": "integer" } }, "required": ["x"] } });
        let properties = json!({ "a": property, "optional": { "type": "string" } });
        let made = arguments(&json!({ "properties": properties, "required": ["a"], "$defs": definitions }));
        assert_eq!(made.as_object().unwrap().len(), 1);
        made["a"].clone()
    }

    #[test]
    fn a_required_argument_is_valid_for_its_schema() {
        let expected = [
            (json!({ "type": "string", "default": "x", "examples": ["y"] }), json!("x")),
            (json!({ "type": "string", "examples": ["y"] }), json!("y")),
            (json!({ "enum": ["up", "down"] }), json!("up")),
            (json!({ "type": "string", "minLength": 6 }), json!("textte")),
            (json!({ "type": "string", "maxLength": 2 }), json!("te")),
            (json!({ "type": "string", "format": "date" }), json!("2026-01-01")),
            (json!({ "type": "integer", "exclusiveMinimum": 5 }), json!(6)),
            (json!({ "type": "integer", "minimum": -9007199254740991_i64 }), json!(1)),
            (json!({ "type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1 }), json!(0.5)),
            (json!({ "type": ["null", "boolean"] }), json!(false)),
            (json!({ "type": "array", "minItems": 2, "items": { "type": "number" } }), json!([1, 1])),
            (json!({ "anyOf": [{ "type": "null" }, { "$ref": "#/$defs/Point" }] }), json!({ "x": 1 })),
        ];
        for (schema, value) in expected {
            assert_eq!(made_for(schema.clone()), value, "{schema}");
        }
    }

    #[test]
    fn an_endless_schema_gives_a_bounded_value() {
        let endless = json!({ "type": "array", "minItems": u64::MAX, "items": { "$ref": "#" } });
        assert!(made_for(endless).to_string().len() < 100_000);
    }
}
