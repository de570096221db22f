//! What all connections share, and how it is loaded at start-up.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use sandglass_mirror::Mirror;
use sandglass_protocol::grant::GrantKey;

use crate::audit::Audit;
use crate::inspect::Authority;
use crate::metrics::Metrics;
use crate::network::Network;
use crate::pods::{Clock, Pods};
use crate::rules::RuleSets;
use crate::settings::Settings;

/// Where the proxy's files are.
pub struct Files {
    pub settings: PathBuf,
    pub grant_key: PathBuf,
    /// The folder with `tls.crt` and `tls.key`. Only rules with a credential, methods or paths need it.
    pub authority: Option<PathBuf>,
    /// The folder in which each Secret is a folder.
    pub secrets: PathBuf,
    pub cache: PathBuf,
}

pub struct Proxy {
    pub(crate) grant_key: GrantKey,
    pub(crate) pods: Pods,
    pub(crate) rules: RuleSets,
    /// Present whenever a rule needs inspection.
    pub(crate) authority: Option<Authority>,
    pub(crate) mirror: Mirror,
    pub(crate) network: Arc<dyn Network>,
    pub(crate) clock: Clock,
    pub(crate) audit: Audit,
    pub(crate) metrics: Metrics,
    pub(crate) idle_time: Duration,
    pub(crate) shutdown_time: Duration,
}

impl Proxy {
    /// Fails on any setting that is not valid. A missing credential fails only the requests that need it.
    pub fn new(files: &Files, network: Arc<dyn Network>, clock: Clock) -> anyhow::Result<Self> {
        let settings: Settings = serde_yaml::from_slice(&read(&files.settings)?)
            .with_context(|| format!("{} is not valid", files.settings.display()))?;
        let rules = RuleSets::new(&settings.rule_sets, &files.secrets)?;
        let needs_authority = rules.iter().any(|(_, rule)| rule.needs_inspection());
        let authority = needs_authority.then(|| load_authority(files)).transpose()?;
        let mirror = Mirror::new(&settings.packages, &files.secrets, &files.cache)?;
        Ok(Self {
            grant_key: GrantKey::new(&read(&files.grant_key)?)?,
            pods: Pods::new(settings.limits, clock),
            rules,
            authority,
            metrics: Metrics::new(&mirror),
            mirror,
            network,
            clock,
            audit: Audit::default(),
            idle_time: Duration::from_secs(settings.limits.idle_seconds.get().into()),
            shutdown_time: Duration::from_secs(settings.shutdown_seconds.into()),
        })
    }
}

fn load_authority(files: &Files) -> anyhow::Result<Authority> {
    let folder = files.authority.as_ref().context(
        "a rule has a credential, methods or paths, so SANDGLASS_AUTHORITY_DIR must be set",
    )?;
    Authority::new(
        &read(&folder.join("tls.crt"))?,
        &read(&folder.join("tls.key"))?,
    )
    .with_context(|| format!("the authority in {} is not valid", folder.display()))
}

fn read(file: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}
