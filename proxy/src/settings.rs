//! The settings file, as the chart writes it. [`crate::rules`] validates the rules.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    pub limits: Limits,
    /// How long open connections may go on after SIGTERM.
    pub shutdown_seconds: u32,
    #[serde(default)]
    pub packages: sandglass_mirror::Settings,
    #[serde(default)]
    pub rule_sets: BTreeMap<String, Vec<RuleSettings>>,
}

/// The limits of one replica.
#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    pub connections: NonZeroU32,
    pub connections_per_run: NonZeroU32,
    /// Counts both directions.
    pub mb_per_run: NonZeroU32,
    pub idle_seconds: NonZeroU32,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct RuleSettings {
    pub hosts: Vec<String>,
    pub ports: Vec<NonZeroU16>,
    /// Empty for any method.
    pub methods: Vec<String>,
    /// Empty for any path.
    pub paths: Vec<String>,
    pub allow_private: bool,
    pub allow_plain_http: bool,
    /// Authorities in PEM that are trusted beside the system's.
    pub ca_bundle: String,
    pub credential: Option<CredentialSettings>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CredentialSettings {
    pub secret: String,
    pub key: String,
    /// `Authorization` if absent.
    pub header: Option<String>,
    #[serde(default)]
    pub prefix: String,
}
