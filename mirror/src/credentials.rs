//! The mirror's credentials, in a mounted Secret.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;

use crate::failure::Failure;
use crate::name;

/// A Secret with the key `token`, or the keys `username` and `password`.
pub struct Credentials {
    secret: String,
    folder: PathBuf,
}

impl Credentials {
    pub fn new(secrets_dir: &Path, secret: &str) -> anyhow::Result<Self> {
        ensure!(
            name::consists_of(secret, ".-") && !secret.starts_with('.'),
            "existingSecret is not the name of a Secret"
        );
        Ok(Self {
            secret: secret.to_owned(),
            folder: secrets_dir.join(secret),
        })
    }

    /// The `Authorization` header. The Secret is read each time, so that it rotates without a restart.
    pub async fn header(&self) -> Result<HeaderValue, Failure> {
        let text = match self.read("token").await? {
            Some(token) if !token.is_empty() => format!("Bearer {token}"),
            _ => match (self.read("username").await?, self.read("password").await?) {
                (Some(username), Some(password)) => {
                    format!(
                        "Basic {}",
                        BASE64_STANDARD.encode(format!("{username}:{password}"))
                    )
                }
                _ => {
                    return Err(self.failure(
                        "is missing, or has neither `token` nor `username` and `password`",
                    ));
                }
            },
        };
        let mut header = HeaderValue::try_from(text).map_err(|_| {
            self.failure("has a `token` with a line break or control character in it")
        })?;
        header.set_sensitive(true);
        Ok(header)
    }

    async fn read(&self, key: &str) -> Result<Option<String>, Failure> {
        match tokio::fs::read_to_string(self.folder.join(key)).await {
            // A Secret that was made from a file usually ends in a line feed.
            Ok(value) => Ok(Some(value.trim_end_matches(['\r', '\n']).to_owned())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.failure(&format!("has a `{key}` that cannot be read: {error}"))),
        }
    }

    fn failure(&self, problem: &str) -> Failure {
        Failure::Credentials(format!("the Secret {} {problem}", self.secret))
    }
}
