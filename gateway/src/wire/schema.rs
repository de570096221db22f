//! Flat, plainly typed schemas, which every client accepts.
//!
//! Some client refuses each of `$ref`, `anyOf`, type arrays and formats, so those are taken out.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

type JsonObject = Map<String, Value>;

/// The schema of a tool's input or output. Optional means absent from `required`, never nullable.
///
/// It starts from a type, and is then narrowed to what one installation offers. Naming a property that the type
/// does not have panics, which the tests of the tool table would show.
#[derive(Default)]
pub struct Schema {
    properties: JsonObject,
    required: Vec<String>,
}

impl Schema {
    pub fn of<T: JsonSchema>() -> Self {
        let generator = SchemaSettings::default()
            .with(|settings| settings.inline_subschemas = true)
            .into_generator();
        Self::of_object(plain(generator.into_root_schema_for::<T>().as_value()))
    }

    fn of_object(mut schema: Value) -> Self {
        Self {
            properties: serde_json::from_value(schema["properties"].take()).unwrap_or_default(),
            required: serde_json::from_value(schema["required"].take()).unwrap_or_default(),
        }
    }

    pub fn add(&mut self, name: &str, property: Value, is_required: bool) {
        self.properties.insert(name.into(), property);
        self.required.extend(is_required.then(|| name.into()));
    }

    /// Leaves out all but these properties.
    pub fn only(mut self, names: &[&str]) -> Self {
        self.properties = names
            .iter()
            .map(|name| ((*name).into(), self.property(name).take()))
            .collect();
        self.required.retain(|name| names.contains(&name.as_str()));
        self
    }

    /// Leaves these optional properties out, unless the installation offers them.
    pub fn offer_if(mut self, is_offered: bool, names: &[&str]) -> Self {
        for name in names {
            self.property(name);
            if !is_offered {
                self.properties.remove(*name);
            }
        }
        self
    }

    /// Leaves out whichever of these properties it has.
    pub fn without(mut self, names: &[&str]) -> Self {
        self.properties
            .retain(|name, _| !names.contains(&name.as_str()));
        self.required.retain(|name| !names.contains(&name.as_str()));
        self
    }

    /// Adds the properties of `other`.
    pub fn and(mut self, other: Self) -> Self {
        self.properties.extend(other.properties);
        self.required.extend(other.required);
        self
    }

    pub fn require(mut self, name: &str) -> Self {
        self.property(name);
        self.required.push(name.into());
        self
    }

    /// Narrows the object that a property holds.
    pub fn within(mut self, name: &str, narrow: impl FnOnce(Self) -> Self) -> Self {
        let property = self.property(name);
        for (keyword, value) in narrow(Self::of_object(property.clone())).build() {
            property[keyword] = value;
        }
        self
    }

    pub fn rename(mut self, name: &str, new_name: &str) -> Self {
        let property = self.property(name).take();
        self.properties.remove(name);
        self.properties.insert(new_name.into(), property);
        self
    }

    /// Replaces a property's description.
    pub fn describe(mut self, name: &str, description: &str) -> Self {
        self.property(name)["description"] = description.into();
        self
    }

    /// Adds a sentence to a property's description.
    pub fn explain(mut self, name: &str, sentence: &str) -> Self {
        let description = &mut self.property(name)["description"];
        *description = format!("{} {sentence}", description.as_str().unwrap_or_default()).into();
        self
    }

    /// An empty `enum` is not a valid schema, so with no choices the property stays any string.
    pub fn one_of(mut self, name: &str, choices: &[String]) -> Self {
        let property = self.property(name);
        if !choices.is_empty() {
            property["enum"] = choices.into();
        }
        self
    }

    pub fn between(mut self, name: &str, minimum: u64, maximum: u64) -> Self {
        let property = self.property(name);
        property["minimum"] = minimum.into();
        property["maximum"] = maximum.into();
        self
    }

    pub fn build(self) -> JsonObject {
        let mut schema = JsonObject::new();
        schema.insert("type".into(), "object".into());
        schema.insert("properties".into(), self.properties.into());
        if !self.required.is_empty() {
            schema.insert("required".into(), self.required.into());
        }
        schema
    }

    fn property(&mut self, name: &str) -> &mut Value {
        self.properties
            .get_mut(name)
            .unwrap_or_else(|| panic!("the schema has no property {name}"))
    }
}

/// A derived schema with only the keywords that every client takes.
fn plain(derived: &Value) -> Value {
    let mut schema = json!({});
    for (keyword, value) in derived.as_object().into_iter().flatten() {
        schema[keyword] = match (keyword.as_str(), value) {
            // An `Option` adds "null" after the real type.
            ("type", Value::Array(types)) => types.first().cloned().unwrap_or_default(),
            ("description", Value::String(text)) => text.replace('\n', " ").into(),
            ("properties", Value::Object(properties)) => properties
                .iter()
                .map(|(name, property)| (name.clone(), plain(property)))
                .collect(),
            ("items", _) => plain(value),
            ("type" | "enum" | "required", _) => value.clone(),
            _ => continue,
        };
    }
    schema
}
