//! The `environment` argument. Its values may be secrets, so no error repeats one.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

use sandglass_core::{Error, excerpt};

use super::json;
use super::{arguments::Arguments, input::Argument};

const MAX_VARIABLES: usize = 64;
const MAX_NAME_BYTES: usize = 128;
const MAX_BYTES: usize = 64 * 1024;
const EXPECTED: &str = "an object of names and string values";

pub struct Environment(pub BTreeMap<String, String>);

impl Argument<'_> for Environment {
    fn schema() -> Value {
        serde_json::json!({"type": "object"})
    }

    fn read(arguments: &Arguments, _: &str, _: &str) -> Result<Self, Error> {
        read(arguments).map(Self)
    }
}

fn read(arguments: &Arguments) -> Result<BTreeMap<String, String>, Error> {
    let malformed = || Error::invalid(format!("`environment` must be {EXPECTED}."));
    let Some(text) = arguments
        .raw_json("environment", EXPECTED)
        .map_err(|_| malformed())?
    else {
        return Ok(BTreeMap::new());
    };
    let too_many = || {
        Error::invalid(format!(
            "`environment` may hold at most {MAX_VARIABLES} variables."
        ))
    };
    if text.len() > MAX_BYTES {
        return Err(Error::invalid(format!(
            "`environment` may hold at most {} KiB.",
            MAX_BYTES / 1024
        )));
    }
    if json::lone_surrogate(text.as_bytes()).is_some() {
        return Err(Error::invalid(
            "`environment` is not valid Unicode: it has half of a UTF-16 surrogate pair.",
        ));
    }
    if !text.trim_start().starts_with('{') {
        return Err(malformed());
    }
    let fields = json::fields(text.as_bytes()).map_err(|_| too_many())?;
    if fields.len() > MAX_VARIABLES {
        return Err(too_many());
    }
    let present = fields.into_iter().filter(|(_, raw)| raw.get() != "null");
    present.map(|(name, raw)| variable(name, raw)).collect()
}

fn variable(name: String, raw: &RawValue) -> Result<(String, String), Error> {
    let refuse = |why: &str| {
        Error::invalid(format!(
            "`environment` cannot hold {:?}: {why}.",
            excerpt(&name, 60)
        ))
    };
    let portable = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.starts_with(|c: char| !c.is_ascii_digit())
        && name.len() <= MAX_NAME_BYTES;
    if !portable {
        return Err(refuse(&format!(
            "a name is up to {MAX_NAME_BYTES} letters, digits and underscores, and does not start with a digit"
        )));
    }
    let value = match raw.get().as_bytes().first() {
        Some(b'"') => serde_json::from_str(raw.get()).ok(),
        Some(b'{' | b'[') | None => None,
        Some(_) => Some(raw.get().to_owned()),
    };
    let value = value.filter(|value: &String| !value.contains('\0'));
    let value = value.ok_or_else(|| refuse("a value is a string without NUL characters"))?;
    Ok((name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(json: &str) -> Result<BTreeMap<String, String>, Error> {
        read(&Arguments::of(&format!(r#"{{"environment": {json}}}"#)))
    }

    #[test]
    fn scalars_become_their_text() {
        let read =
            environment(r#"{"A": "x\ny", "_b": 5432, "C": true, "D": null, "E": ""}"#).unwrap();
        let expected = [("A", "x\ny"), ("_b", "5432"), ("C", "true"), ("E", "")];
        assert_eq!(
            read,
            expected
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .into()
        );
    }

    #[test]
    fn an_error_names_the_cause_and_never_a_value() {
        let many: Vec<_> = (0..65).map(|n| format!(r#""V{n}": "hunter2""#)).collect();
        for (json, cause) in [
            (r#"{"A=B": "hunter2"}"#.to_owned(), "\"A=B\""),
            (r#"{"1A": "hunter2"}"#.to_owned(), "digit"),
            (r#"{"": "hunter2"}"#.to_owned(), "a name is"),
            (r#"{"A": "hunter2\u0000"}"#.to_owned(), "NUL"),
            (r#"{"A": "hunter2\ud83d"}"#.to_owned(), "surrogate"),
            (r#"{"A": ["hunter2"]}"#.to_owned(), "a string"),
            (r#""A=hunter2""#.to_owned(), "an object"),
            (r#"["hunter2"]"#.to_owned(), "an object"),
            (format!("{{{}}}", many.join(",")), "64 variables"),
            (
                format!(r#"{{"A": "{}"}}"#, "hunter2".repeat(10_000)),
                "64 KiB",
            ),
        ] {
            let error = environment(&json).unwrap_err().to_string();
            assert!(
                error.contains(cause) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
