//! The `content` of an upload: base64 as tools and people really produce it.

use std::borrow::Cow;

use base64::{
    DecodeError, Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

use sandglass_core::Error;

const PADDING_OPTIONAL: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Accepts line breaks, missing padding and data URLs. Spaces within a line are refused: skipping them would
/// turn a sentence that was sent here by mistake into a file of garbage.
pub fn decode(content: &str) -> Result<Vec<u8>, Error> {
    let mut encoded = content.trim_start_matches('\u{feff}').trim();
    if encoded
        .get(..5)
        .is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"))
    {
        let (header, data) = encoded
            .split_once(',')
            .ok_or_else(|| invalid("a data URL needs a comma"))?;
        if !header
            .rsplit(';')
            .next()
            .is_some_and(|last| last.trim().eq_ignore_ascii_case("base64"))
        {
            return Ok(percent_encoding::percent_decode_str(data).collect());
        }
        encoded = data;
    }
    let joined: Cow<str> = if encoded.contains(['\r', '\n']) {
        encoded.split(['\r', '\n']).map(str::trim).collect()
    } else {
        encoded.into()
    };
    PADDING_OPTIONAL
        .decode(&*joined)
        .map_err(|error| match error {
            DecodeError::InvalidByte(offset, byte) => {
                let found = joined
                    .get(offset..)
                    .and_then(|rest| rest.chars().next())
                    .unwrap_or(byte.into());
                invalid(&format!("it has {found:?} at position {offset}"))
            }
            _ => invalid("it is cut short or ends wrongly"),
        })
}

fn invalid(cause: &str) -> Error {
    Error::invalid(format!(
        "`content` is not valid base64: {cause}. To upload plain text, send it as `text`."
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_forms_are_accepted() {
        for content in [
            "YSxiCg==",
            "YSxiCg",
            "YSxi\nCg==\n",
            " YSxi\r\n  Cg=\r\n=",
            "data:text/csv;charset=utf-8;base64,YSxiCg==",
            "DATA:;BASE64,YSxi\nCg",
            "data:text/csv,a,b%0A",
        ] {
            assert_eq!(decode(content).unwrap(), b"a,b\n", "{content:?}");
        }
        assert_eq!(decode("").unwrap(), b"");
    }

    #[test]
    fn anything_else_is_an_error_that_says_why() {
        for (content, cause) in [
            ("some text here", "' ' at position"),
            ("a,b\n1,2", "',' at position"),
            ("YSñi", "'ñ' at position 2"),
            ("YS-_", "'-' at position 2"),
            ("YQ==YQ==", "'='"),
            ("YSxiC", "cut short"),
            ("data:text/csv;base64", "needs a comma"),
        ] {
            let error = decode(content).unwrap_err().to_string();
            assert!(
                error.contains("not valid base64") && error.contains(cause),
                "{content:?}: {error}"
            );
        }
    }
}
