//! Turns an output into its JSON.

use serde_json::Value;

/// An output as JSON. Output schemas have no nullable types, so what is unknown is left out.
pub fn without_nulls(output: &impl serde::Serialize) -> Value {
    fn remove_nulls(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.values_mut().for_each(remove_nulls);
            }
            Value::Array(items) => items.iter_mut().for_each(remove_nulls),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(output).expect("an output is plain data");
    remove_nulls(&mut value);
    value
}
