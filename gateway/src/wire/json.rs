//! Looks at a caller's JSON without building a tree of it, which could take thirty times its size.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserializer,
    de::{Error, MapAccess, Visitor},
};
use serde_json::value::RawValue;

/// Low enough that every language's JSON parser takes what passes.
pub const MAX_DEPTH: usize = 64;
/// The most keys in a message, its parameters or its arguments. Values inside those are not counted.
const MAX_FIELDS: usize = 128;
const MAX_NAME_BYTES: usize = 256;

/// The members of an object, each as the text that was sent.
pub type Fields<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Debug, thiserror::Error)]
#[error("JSON may be nested at most {MAX_DEPTH} levels deep")]
pub struct TooDeep;

/// Scans brackets only, so it also works on text that is not valid JSON.
pub fn check_depth(json: &[u8]) -> Result<(), TooDeep> {
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' | b'[' if depth == MAX_DEPTH => return Err(TooDeep),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// Splits an object into its members.
pub fn fields(json: &[u8]) -> serde_json::Result<Fields<'_>> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let fields = deserializer.deserialize_any(FieldsVisitor)?;
    deserializer.end()?;
    Ok(fields)
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    // The default would quote the whole string in its error.
    fn visit_str<E: Error>(self, _: &str) -> Result<Self::Value, E> {
        Err(E::custom("expected an object, not a string"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Fields::new();
        while let Some((name, value)) = map.next_entry::<String, _>()? {
            if fields.len() == MAX_FIELDS || name.len() > MAX_NAME_BYTES {
                return Err(A::Error::custom(format_args!(
                    "at most {MAX_FIELDS} keys of at most {MAX_NAME_BYTES} bytes are accepted"
                )));
            }
            fields.insert(name, value);
        }
        Ok(fields)
    }
}

/// Why `json` is not text, if it escapes one half of a UTF-16 surrogate pair without the other.
pub fn lone_surrogate(json: &[u8]) -> Option<String> {
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(distance) = memchr::memchr(b'\\', json.get(at..)?) {
        at += distance;
        match (unit(at), unit(at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at += 12,
            (Some(half @ 0xd800..=0xdfff), _) => {
                return Some(format!(
                    "it has \\u{half:04x}, which is half of a UTF-16 surrogate pair, as when an emoji is cut in two. \
                     Send the whole character, or leave it out"
                ));
            }
            _ => at += 2,
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_counts_brackets_outside_strings() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(check_depth(nested(MAX_DEPTH).as_bytes()).is_ok());
        assert!(check_depth(nested(MAX_DEPTH + 1).as_bytes()).is_err());
        assert!(check_depth(format!(r#"["\"{}"]"#, "[".repeat(500)).as_bytes()).is_ok());
        assert!(check_depth(format!(r#"["\\",{}]"#, nested(MAX_DEPTH)).as_bytes()).is_err());
    }

    #[test]
    fn an_object_has_a_bounded_number_of_fields() {
        let object = |count| {
            format!(
                "{{{}}}",
                (0..count)
                    .map(|n| format!(r#""k{n}":0"#))
                    .collect::<Vec<_>>()
                    .join(",")
            )
        };
        assert_eq!(
            fields(object(MAX_FIELDS).as_bytes()).unwrap().len(),
            MAX_FIELDS
        );
        assert!(fields(object(MAX_FIELDS + 1).as_bytes()).is_err());
    }

    #[test]
    fn only_half_a_surrogate_pair_is_reported() {
        for json in [
            r#""\ud83d""#,
            r#""a\ud83d b""#,
            r#""\ud83d\ude00\ude00""#,
            r#""\\\ud83d\u0041""#,
        ] {
            assert!(lone_surrogate(json.as_bytes()).is_some(), "{json}");
        }
        for json in [r#""\ud83d\ude00""#, r#""\\ud83d""#, r#""\u00e9\n""#, "\\"] {
            assert_eq!(lone_surrogate(json.as_bytes()), None, "{json}");
        }
    }
}
