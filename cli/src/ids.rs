//! Puts the ids of users and conversations into requests. One that would arrive as another id is refused.

use anyhow::{Context, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::HeaderValue;

const MAX_BYTES: usize = 256;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// `--user` is taken: it is the kubeconfig's, as in kubectl.
#[derive(clap::Args)]
pub struct EndUser {
    /// One of the application's own users, as `Sandglass-User` names them.
    #[arg(long, value_name = "ID", value_parser = parse)]
    pub end_user: Option<String>,
}

/// Reads an id from the command line. An empty one is usually a variable that was not set.
pub fn parse(text: &str) -> Result<String, String> {
    if (1..=MAX_BYTES).contains(&text.len()) {
        Ok(text.into())
    } else {
        Err(format!("an id has 1 to {MAX_BYTES} bytes"))
    }
}

/// One segment of a URL's path. The `url` crate's own escaping would drop tabs and line breaks.
pub fn segment(id: &str) -> anyhow::Result<String> {
    // Clients and proxies resolve these, also when they are escaped.
    ensure!(
        !matches!(id, "." | ".."),
        "a URL cannot carry the id {id:?}"
    );
    Ok(utf8_percent_encode(id, ESCAPED).to_string())
}

pub fn header(id: &str) -> anyhow::Result<HeaderValue> {
    // HTTP drops the blanks around a value.
    HeaderValue::from_bytes(id.as_bytes())
        .ok()
        .filter(|_| id.trim_matches([' ', '\t']) == id)
        .with_context(|| format!("an HTTP header cannot carry the id {id:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_stays_one_segment_or_is_refused() {
        for (id, expected) in [
            ("../a", "..%2Fa"),
            ("%2E", "%252E"),
            ("a b?c#d\\", "a%20b%3Fc%23d%5C"),
            (".\t.\n", ".%09.%0A"),
            ("...", "..."),
            ("é", "%C3%A9"),
        ] {
            assert_eq!(segment(id).unwrap(), expected);
        }
        assert!(segment(".").is_err() && segment("..").is_err());
    }

    #[test]
    fn a_header_takes_only_an_id_that_arrives_unchanged() {
        assert_eq!(
            header("Zoë ../%").unwrap().as_bytes(),
            "Zoë ../%".as_bytes()
        );
        for id in ["ana ", "\tana", "a\nb", "\x1b[2J"] {
            assert!(header(id).is_err(), "{id:?}");
        }
    }
}
