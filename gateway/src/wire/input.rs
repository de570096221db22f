//! Declares a tool's input once, for both its schema and its parser.
//!
//! A derived `Deserialize` would not do. Whether `""` or `0` means "not given" depends on the argument's type,
//! and an error has to name the argument.

use std::borrow::Cow;

use sandglass_core::Error;
use sandglass_crds::AdditionalFile;
use serde_json::{Value, json};

use super::arguments::Arguments;

/// Declares a struct with `read` and `schema`. A field's doc comment is its description. A field without one
/// is accepted, but is left out of the schema.
macro_rules! input {
    (struct $name:ident$(<$life:lifetime>)? { $($(#[doc = $doc:literal])* $field:ident: $kind:ty,)* }) => {
        struct $name$(<$life>)? {
            $($field: $kind,)*
        }

        impl$(<$life>)? $name$(<$life>)? {
            fn read(arguments: &$($life)? $crate::wire::arguments::Arguments) -> Result<Self, sandglass_core::Error> {
                use $crate::wire::input::Argument;
                Ok(Self { $($field: Argument::read(arguments, stringify!($field), concat!($($doc),*).trim())?,)* })
            }

            fn schema() -> $crate::wire::schema::Schema {
                use $crate::wire::input::Argument;
                let mut schema = $crate::wire::schema::Schema::default();
                let fields = [$((stringify!($field), concat!($($doc),*), <$kind>::schema(), <$kind>::IS_REQUIRED),)*];
                for (name, description, mut property, is_required) in fields {
                    if !description.is_empty() {
                        property["description"] = description.trim().into();
                        schema.add(name, property, is_required);
                    }
                }
                schema
            }
        }
    };
}
pub(crate) use input;

/// The type of a field in an `input!`.
pub trait Argument<'a>: Sized {
    const IS_REQUIRED: bool = false;

    /// Without a description.
    fn schema() -> Value;

    fn read(arguments: &'a Arguments, name: &str, description: &str) -> Result<Self, Error>;
}

/// A string that is not empty. It borrows from the request where it can.
pub type Text<'a> = Cow<'a, str>;

/// A string that may be empty.
pub struct Verbatim<'a>(pub Cow<'a, str>);

/// A number for which 0 does not mean "not given".
pub struct OrZero(pub u64);

/// An object with keys of the caller's choice, as the JSON text that it sent.
pub struct RawObject(pub Option<String>);

/// Implements [`Argument`] for an optional type, given its JSON type and how to read it.
macro_rules! optional {
    ($kind:ty, $json_type:literal, |$arguments:ident, $name:ident| $read:expr) => {
        impl<'a> Argument<'a> for $kind {
            fn schema() -> Value {
                json!({"type": $json_type})
            }

            fn read($arguments: &'a Arguments, $name: &str, _: &str) -> Result<Self, Error> {
                $read
            }
        }
    };
}

optional!(Option<Text<'a>>, "string", |arguments, name| arguments
    .text(name));
optional!(Option<Verbatim<'a>>, "string", |arguments, name| Ok(
    arguments.text_or_empty(name)?.map(Verbatim)
));
optional!(Option<u64>, "integer", |arguments, name| arguments
    .count(name));
optional!(Option<OrZero>, "integer", |arguments, name| Ok(arguments
    .count_or_zero(name)?
    .map(OrZero)));
optional!(bool, "boolean", |arguments, name| arguments.flag(name));
optional!(RawObject, "object", |arguments, name| Ok(Self(
    arguments.raw_json(name, "an object")?.map(String::from)
)));

impl<'a> Argument<'a> for Text<'a> {
    const IS_REQUIRED: bool = true;

    fn schema() -> Value {
        json!({"type": "string"})
    }

    fn read(arguments: &'a Arguments, name: &str, description: &str) -> Result<Self, Error> {
        arguments
            .text(name)?
            .ok_or_else(|| missing(name, description))
    }
}

impl<'a> Argument<'a> for Verbatim<'a> {
    const IS_REQUIRED: bool = true;

    fn schema() -> Value {
        json!({"type": "string"})
    }

    fn read(arguments: &'a Arguments, name: &str, description: &str) -> Result<Self, Error> {
        arguments
            .text_or_empty(name)?
            .map(Self)
            .ok_or_else(|| missing(name, description))
    }
}

impl Argument<'_> for Vec<AdditionalFile> {
    fn schema() -> Value {
        let properties = json!({
            "filename": {"type": "string", "description": "Its path, relative to the working directory."},
            "content": {"type": "string", "description": "Its text."},
        });
        let file = json!({"type": "object", "description": "A file.", "properties": properties, "required": ["filename", "content"]});
        json!({"type": "array", "items": file})
    }

    fn read(arguments: &Arguments, name: &str, _: &str) -> Result<Self, Error> {
        let shape = "an array of objects, each with a string `filename` and `content`";
        Ok(arguments.json(name, shape)?.unwrap_or_default())
    }
}

impl Argument<'_> for Vec<String> {
    fn schema() -> Value {
        json!({"type": "array", "items": {"type": "string", "description": "One item."}})
    }

    fn read(arguments: &Arguments, name: &str, _: &str) -> Result<Self, Error> {
        // Models also send a list of one as its only item.
        if let Ok(Some(item)) = arguments.text(name)
            && item.starts_with(|first: char| first.is_alphabetic() || first == '@')
            && !matches!(&*item, "null" | "true" | "false")
        {
            return Ok(vec![item.into()]);
        }
        let items: Option<Self> = arguments.json(name, "an array of strings")?;
        Ok(items
            .into_iter()
            .flatten()
            .filter(|item| !item.trim().is_empty())
            .collect())
    }
}

fn missing(name: &str, description: &str) -> Error {
    Error::invalid(format!("`{name}` is required. {description}"))
}
