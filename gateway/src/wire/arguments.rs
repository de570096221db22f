//! Reads tool arguments the way models write them.
//!
//! Clients send numbers and objects as strings, and unused options as `null`, `""` or `0`. Only the top
//! level is coerced. Values stay slices of the request body until they are asked for, so a large upload is
//! not copied and a large integer is not rounded.

use std::{borrow::Cow, collections::BTreeMap};

use bytes::Bytes;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use sandglass_core::{Error, excerpt};

use super::json;

/// Names that other code-execution servers use for the same argument, in the same unit.
pub const SPELLINGS: &[(&str, &[&str])] = &[
    ("stdin", &["stdin_input", "input"]),
    ("code", &["entrypoint_code"]),
    ("conversation_id", &["conversationId"]),
    ("network", &["enableNetworking"]),
    ("memory_mb", &["memoryLimit"]),
];

/// The arguments of one call. Every reader accepts all [`SPELLINGS`] of a name, and ignores other keys.
#[derive(Clone, Default)]
pub struct Arguments(BTreeMap<String, Bytes>);

/// Borrows from the input when the string has no escapes, which a bare `Cow` does not.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Arguments {
    /// Takes a JSON object, or a string that holds one.
    pub fn parse(json: &Bytes) -> Result<Self, Error> {
        let invalid = |cause| {
            let cause = json::lone_surrogate(json).unwrap_or(cause);
            Error::invalid(format!("The arguments must be a JSON object: {cause}."))
        };
        let json = match unquote(json).map_err(invalid)? {
            None => return Ok(Self::default()),
            Some(Cow::Borrowed(text)) => json.slice_ref(text.as_bytes()),
            Some(Cow::Owned(text)) => Bytes::from(text),
        };
        let fields = json::fields(&json).map_err(|error| invalid(error.to_string()))?;
        Ok(Self(
            fields
                .into_iter()
                .map(|(name, raw)| (name, json.slice_ref(raw.get().as_bytes())))
                .collect(),
        ))
    }

    /// Forgets an argument, as if it had not been sent.
    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Gives an argument a value, as if that had been sent.
    pub fn set_text(&mut self, name: &str, text: &str) {
        self.0.insert(
            name.into(),
            serde_json::Value::from(text).to_string().into(),
        );
    }

    /// A string, where `""` counts as absent. A number or boolean counts as its text.
    pub fn text(&self, name: &str) -> Result<Option<Cow<'_, str>>, Error> {
        self.read(name, "a string", |raw| {
            Ok(text(raw)?.filter(|text| !text.is_empty()))
        })
    }

    /// A string, for the few arguments where `""` means something.
    pub fn text_or_empty(&self, name: &str) -> Result<Option<Cow<'_, str>>, Error> {
        self.read(name, "a string", text)
    }

    /// A positive number, rounded up, where 0 counts as absent.
    pub fn count(&self, name: &str) -> Result<Option<u64>, Error> {
        self.at_least(1, name)
    }

    /// The same, for the few arguments where 0 means something.
    pub fn count_or_zero(&self, name: &str) -> Result<Option<u64>, Error> {
        self.at_least(0, name)
    }

    fn at_least(&self, least: u64, name: &str) -> Result<Option<u64>, Error> {
        self.read(name, "a positive number", |raw| {
            let Some(text) = unquote(raw)? else {
                return Ok(None);
            };
            match text.trim().parse::<f64>() {
                Ok(number) if number.is_finite() && number >= 0.0 => {
                    Ok(Some(number.ceil() as u64).filter(|count| *count >= least))
                }
                _ => Err(got(raw)),
            }
        })
    }

    /// A boolean, false when absent.
    pub fn flag(&self, name: &str) -> Result<bool, Error> {
        let flag = self.read(name, "true or false", |raw| {
            match unquote(raw)?.as_deref() {
                None => Ok(None),
                Some(text) if text == "1" || text.eq_ignore_ascii_case("true") => Ok(Some(true)),
                Some(text) if text == "0" || text.eq_ignore_ascii_case("false") => Ok(Some(false)),
                Some(_) => Err(got(raw)),
            }
        })?;
        Ok(flag.unwrap_or(false))
    }

    /// An object or array, as the JSON text that the caller wrote. An empty one counts as absent.
    pub fn raw_json(&self, name: &str, expected: &str) -> Result<Option<Cow<'_, str>>, Error> {
        self.read(name, expected, |raw| {
            let Some(text) = unquote(raw)? else {
                return Ok(None);
            };
            json::check_depth(text.as_bytes()).map_err(|error| error.to_string())?;
            let value = serde_json::from_str::<&RawValue>(&text)
                .map_err(|_| got(raw))?
                .get();
            match value.strip_prefix(['{', '[']) {
                Some(rest) if rest.trim_start().len() == 1 => Ok(None),
                Some(_) => Ok(Some(text)),
                None if value == "0" => Ok(None),
                None => Err(got(raw)),
            }
        })
    }

    /// An object or array of a known shape, which `expected` describes.
    pub fn json<T: DeserializeOwned>(
        &self,
        name: &str,
        expected: &str,
    ) -> Result<Option<T>, Error> {
        let Some(text) = self.raw_json(name, expected)? else {
            return Ok(None);
        };
        serde_json::from_str(&text).map_err(|error| {
            wrong(
                name,
                expected,
                &excerpt(&error.to_string(), 200),
                text.as_bytes(),
            )
        })
    }

    fn read<'a, T: PartialEq>(
        &'a self,
        name: &str,
        expected: &str,
        convert: impl Fn(&'a [u8]) -> Result<Option<T>, String>,
    ) -> Result<Option<T>, Error> {
        let others = SPELLINGS
            .iter()
            .filter(|(usual, _)| *usual == name)
            .flat_map(|(_, others)| *others);
        let mut found: Option<(&str, T)> = None;
        for spelling in std::iter::once(name).chain(others.copied()) {
            let Some(raw) = self.0.get(spelling) else {
                continue;
            };
            let value = convert(raw).map_err(|cause| wrong(spelling, expected, &cause, raw))?;
            match (&found, value) {
                (Some((first, earlier)), Some(value)) if *earlier != value => {
                    return Err(Error::invalid(format!(
                        "`{first}` and `{spelling}` are the same argument and disagree. Send only `{first}`."
                    )));
                }
                (None, Some(value)) => found = Some((spelling, value)),
                _ => {}
            }
        }
        Ok(found.map(|(_, value)| value))
    }
}

fn wrong(name: &str, expected: &str, cause: &str, raw: &[u8]) -> Error {
    Error::invalid(match json::lone_surrogate(raw) {
        Some(cause) => format!("`{name}` is not valid Unicode: {cause}."),
        None => format!("`{name}` must be {expected}: {cause}."),
    })
}

fn got(raw: &[u8]) -> String {
    format!(
        "got {}",
        excerpt(&String::from_utf8_lossy(&raw[..raw.len().min(256)]), 40)
    )
}

fn text(raw: &[u8]) -> Result<Option<Cow<'_, str>>, String> {
    match raw.first() {
        Some(b'{' | b'[') => Err(got(raw)),
        Some(b'n') | None => Ok(None),
        Some(b'"') => serde_json::from_slice(raw)
            .map(|Text(text)| Some(text))
            .map_err(|e| e.to_string()),
        Some(_) => Ok(Some(String::from_utf8_lossy(raw))),
    }
}

/// The JSON text of a value that may have been sent inside a string. Blank and `null` are absent.
fn unquote(raw: &[u8]) -> Result<Option<Cow<'_, str>>, String> {
    let json = if raw.starts_with(b"\"") {
        text(raw)?
    } else {
        Some(String::from_utf8_lossy(raw))
    };
    Ok(json.filter(|json| !matches!(json.trim(), "" | "null")))
}

#[cfg(test)]
impl Arguments {
    /// Arguments from JSON text that is known to be an object.
    pub fn of(json: &str) -> Self {
        Self::parse(&Bytes::copy_from_slice(json.as_bytes())).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_arrive_in_many_forms() {
        for (value, expected) in [
            ("15", Some(15)),
            ("15.0", Some(15)),
            (r#"" 15 ""#, Some(15)),
            ("0.2", Some(1)),
            ("1e30", Some(u64::MAX)),
            ("0", None),
            ("null", None),
            (r#""""#, None),
        ] {
            assert_eq!(
                Arguments::of(&format!(r#"{{"n": {value}}}"#))
                    .count("n")
                    .unwrap(),
                expected,
                "{value}"
            );
        }
        for value in [r#""soon""#, "-1", "true", "[1]", r#""NaN""#, "1e999"] {
            let error = Arguments::of(&format!(r#"{{"n": {value}}}"#))
                .count("n")
                .unwrap_err();
            assert_eq!(
                error.to_string(),
                format!("`n` must be a positive number: got {value}.")
            );
        }
    }

    #[test]
    fn text_is_exact_and_borrowed_when_it_can_be() {
        let arguments = Arguments::of(
            r#"{"a": "null", "b": " \n", "c": 2.0, "d": "", "e": {}, "f": "\ud800"}"#,
        );
        assert!(matches!(
            arguments.text("a").unwrap(),
            Some(Cow::Borrowed("null"))
        ));
        assert_eq!(arguments.text("b").unwrap().unwrap(), " \n");
        assert_eq!(arguments.text("c").unwrap().unwrap(), "2.0");
        assert_eq!(arguments.text("d").unwrap(), None);
        assert_eq!(arguments.text_or_empty("d").unwrap().unwrap(), "");
        assert!(arguments.text("e").is_err());
        assert!(
            arguments
                .text("f")
                .unwrap_err()
                .to_string()
                .contains("\\ud800, which is half of a UTF-16")
        );
    }

    #[test]
    fn spellings_may_repeat_but_not_disagree() {
        let same = Arguments::of(r#"{"stdin": null, "input": "x", "stdin_input": "x"}"#);
        assert_eq!(same.text("stdin").unwrap().unwrap(), "x");
        let error =
            Arguments::of(r#"{"network": "False", "enableNetworking": true}"#).flag("network");
        assert!(
            error
                .unwrap_err()
                .to_string()
                .contains("`network` and `enableNetworking`")
        );
    }

    #[test]
    fn only_the_top_level_is_coerced() {
        let arguments = Arguments::of(
            r#"{"a": {"n":18446744073709551629,"f":2.0}, "b": "{\"zip\":\"00420\"}", "c": { }, "d": "{oops"}"#,
        );
        let raw = |name| arguments.raw_json(name, "an object");
        assert_eq!(
            raw("a").unwrap().unwrap(),
            r#"{"n":18446744073709551629,"f":2.0}"#
        );
        assert_eq!(raw("b").unwrap().unwrap(), r#"{"zip":"00420"}"#);
        assert_eq!(raw("c").unwrap(), None);
        assert!(raw("d").is_err());
    }

    #[test]
    fn nesting_inside_a_string_is_bounded_too() {
        let deep = format!(r#"{{"v": "{}{}"}}"#, "[".repeat(1000), "]".repeat(1000));
        assert!(
            Arguments::of(&deep)
                .raw_json("v", "an object")
                .unwrap_err()
                .to_string()
                .contains("nested")
        );
    }

    #[test]
    fn the_arguments_themselves_may_be_a_string() {
        assert_eq!(
            Arguments::of(r#""{\"code\":\"1\"}""#)
                .text("code")
                .unwrap()
                .unwrap(),
            "1"
        );
        assert!(Arguments::parse(&Bytes::from_static(b"[1]")).is_err());
    }
}
