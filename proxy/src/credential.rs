//! A rule's credential. It is read from its mounted Secret for each request, so it rotates without a restart.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use http::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use tokio::io::AsyncReadExt;

use crate::inspect::headers;
use crate::settings::CredentialSettings;

const MAX_VALUE_BYTES: usize = 16 * 1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Where a credential is, and which header carries it.
pub struct Credential {
    secret: String,
    key: String,
    file: PathBuf,
    header: HeaderName,
    prefix: String,
}

/// Names the Secret and the key, and never the value.
#[derive(Debug, thiserror::Error)]
#[error("the key {key} of the Secret {secret} {problem}")]
pub struct CredentialError {
    secret: String,
    key: String,
    problem: Problem,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum Problem {
    #[error("does not exist")]
    Missing,
    #[error("cannot be read ({0})")]
    Unreadable(io::ErrorKind),
    #[error("is empty")]
    Empty,
    #[error("is not one line of at most {MAX_VALUE_BYTES} printable ASCII characters")]
    Invalid,
}

impl Credential {
    pub fn new(settings: &CredentialSettings, secrets_dir: &Path) -> anyhow::Result<Self> {
        for name in [&settings.secret, &settings.key] {
            ensure!(
                Path::new(name).file_name() == Some(name.as_ref()),
                "{name:?} is not the name of a Secret or of a key"
            );
        }
        let header = match &settings.header {
            None => AUTHORIZATION,
            Some(name) => name
                .parse()
                .with_context(|| format!("{name:?} is not a header's name"))?,
        };
        ensure!(
            !headers::is_reserved(&header),
            "the header {header} cannot carry a credential"
        );
        ensure!(
            is_printable(settings.prefix.as_bytes()),
            "the prefix must be printable ASCII"
        );
        Ok(Self {
            secret: settings.secret.clone(),
            key: settings.key.clone(),
            file: secrets_dir.join(&settings.secret).join(&settings.key),
            header,
            prefix: settings.prefix.clone(),
        })
    }

    pub async fn read(&self) -> Result<CredentialHeader, CredentialError> {
        let header = match self.read_file().await {
            Ok(content) => self.header_from(&content),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Problem::Missing),
            Err(error) => Err(Problem::Unreadable(error.kind())),
        };
        header.map_err(|problem| CredentialError {
            secret: self.secret.clone(),
            key: self.key.clone(),
            problem,
        })
    }

    async fn read_file(&self) -> io::Result<Vec<u8>> {
        let file = tokio::fs::File::open(&self.file).await?;
        let mut content = Vec::with_capacity(1024);
        file.take(MAX_VALUE_BYTES as u64 + 1)
            .read_to_end(&mut content)
            .await?;
        Ok(content)
    }

    fn header_from(&self, content: &[u8]) -> Result<CredentialHeader, Problem> {
        let secret = content.strip_prefix(BYTE_ORDER_MARK).unwrap_or(content);
        let secret = secret.trim_ascii();
        if secret.is_empty() {
            return Err(Problem::Empty);
        }
        if content.len() > MAX_VALUE_BYTES || !is_printable(secret) {
            return Err(Problem::Invalid);
        }
        let mut value = HeaderValue::from_bytes(&[self.prefix.as_bytes(), secret].concat())
            .map_err(|_| Problem::Invalid)?;
        value.set_sensitive(true);
        Ok(CredentialHeader {
            name: self.header.clone(),
            value,
            prefix_bytes: self.prefix.len(),
        })
    }
}

fn is_printable(text: &[u8]) -> bool {
    text.iter().all(|byte| (b' '..=b'~').contains(byte))
}

/// A credential's present value. It has no `Debug` or `Display`, so it cannot reach a log by accident.
pub struct CredentialHeader {
    name: HeaderName,
    value: HeaderValue,
    prefix_bytes: usize,
}

impl CredentialHeader {
    /// Replaces whatever the program sent under that name.
    pub fn add_to(&self, request: &mut HeaderMap) {
        request.insert(&self.name, self.value.clone());
    }

    /// Drops the headers that repeat the secret, with or without its prefix.
    pub fn remove_echoes(&self, response: &mut HeaderMap) {
        let secret = &self.value.as_bytes()[self.prefix_bytes..];
        let has_secret = |text: &[u8]| text.windows(secret.len()).any(|part| part == secret);
        let echoes: Vec<_> = response
            .iter()
            .filter(|(_, value)| has_secret(value.as_bytes()))
            .map(|(name, _)| name.clone())
            .collect();
        for name in echoes {
            response.remove(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_trimmed_and_must_fit_a_header() {
        let settings =
            serde_yaml::from_str("{secret: api, key: token, prefix: 'Bearer '}").unwrap();
        let credential = Credential::new(&settings, Path::new("secrets")).unwrap();
        for (content, expected) in [
            ("abc", Ok("Bearer abc")),
            ("\u{feff}abc\r\n", Ok("Bearer abc")),
            ("\n", Err(Problem::Empty)),
            ("abc\r\nHost: other", Err(Problem::Invalid)),
            ("a\0b\0c\0", Err(Problem::Invalid)),
            (&"a".repeat(MAX_VALUE_BYTES + 1), Err(Problem::Invalid)),
        ] {
            let value = credential
                .header_from(content.as_bytes())
                .map(|it| it.value);
            assert!(value.iter().all(HeaderValue::is_sensitive));
            assert_eq!(value, expected.map(HeaderValue::from_static));
        }
    }
}
