//! Builds the flat, plainly typed schemas that every client accepts.
//!
//! Derived schemas use `$ref`, `anyOf`, type arrays and formats, each of which some client refuses.

use rmcp::model::JsonObject;
use serde_json::{Value, json};

/// An object schema. Optional means absent from `required`, never nullable.
#[derive(Clone, Default)]
pub struct Schema {
    properties: JsonObject,
    required: Vec<&'static str>,
}

impl Schema {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn required(mut self, name: &'static str, property: Value) -> Self {
        self.required.push(name);
        self.optional(name, property)
    }

    pub fn optional(mut self, name: &'static str, property: Value) -> Self {
        self.properties.insert(name.to_owned(), property);
        self
    }

    /// A property that only some installations offer.
    pub fn optional_if(self, offered: bool, name: &'static str, property: Value) -> Self {
        if offered { self.optional(name, property) } else { self }
    }

    /// This object as a property of another, or as the items of an array.
    pub fn described(self, description: &str) -> Value {
        let mut schema = self.build();
        schema.insert("description".to_owned(), description.into());
        Value::Object(schema)
    }

    pub fn build(self) -> JsonObject {
        let mut schema = JsonObject::new();
        schema.insert("type".to_owned(), "object".into());
        schema.insert("properties".to_owned(), self.properties.into());
        if !self.required.is_empty() {
            schema.insert("required".to_owned(), self.required.into());
        }
        schema
    }
}

pub fn string(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

/// One of `choices`. An empty `enum` is not a valid schema, so with no choices it is any string.
pub fn choice(description: &str, choices: &[impl AsRef<str>]) -> Value {
    let mut schema = string(description);
    if !choices.is_empty() {
        schema["enum"] = choices.iter().map(AsRef::as_ref).collect();
    }
    schema
}

pub fn integer(description: &str) -> Value {
    json!({"type": "integer", "description": description})
}

pub fn integer_between(description: &str, minimum: u64, maximum: u64) -> Value {
    json!({"type": "integer", "description": description, "minimum": minimum, "maximum": maximum})
}

pub fn boolean(description: &str) -> Value {
    json!({"type": "boolean", "description": description})
}

pub fn array(description: &str, items: Value) -> Value {
    json!({"type": "array", "description": description, "items": items})
}

/// An object whose keys the caller chooses.
pub fn map(description: &str) -> Value {
    json!({"type": "object", "description": description})
}
