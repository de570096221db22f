//! The `packages` section of the proxy's settings.

use sandglass_protocol::tunnel::Index;
use serde::Deserialize;

/// Which mirrors there are, and what may be installed from them.
#[derive(Deserialize, Clone, Debug)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    cache_mb: u32,
    pypi: Option<IndexSettings>,
    npm: Option<IndexSettings>,
}

/// One mirror. An empty string means none.
#[derive(Deserialize, Clone, Debug, Default)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct IndexSettings {
    pub url: String,
    pub existing_secret: String,
    pub ca_bundle: String,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub minimum_age_days: u16,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cache_mb: 2048,
            pypi: None,
            npm: None,
        }
    }
}

impl Settings {
    /// The indexes that have a mirror.
    pub(crate) fn indexes(&self) -> impl Iterator<Item = (Index, &IndexSettings)> {
        [(Index::Pypi, &self.pypi), (Index::Npm, &self.npm)]
            .into_iter()
            .filter_map(|(index, settings)| Some((index, settings.as_ref()?)))
            .filter(|(_, settings)| !settings.url.is_empty())
    }

    pub(crate) fn cache_bytes(&self) -> u64 {
        u64::from(self.cache_mb) << 20
    }
}
