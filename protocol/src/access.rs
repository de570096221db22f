//! The parts of the messages that are there only in an installation with the proxy.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::tunnel::Index;

/// Holds a conversation's packages.
pub const PACKAGES_DIR: &str = "/sandglass/packages";
/// The most packages that one run reports.
pub const MAX_INSTALLED: usize = 100;

/// How a sandbox reaches allowed hosts.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub struct EgressConfig {
    /// The certificate, in PEM, of the authority that signs for the hosts whose TLS the proxy ends.
    pub authority: String,
}

/// How a sandbox installs packages.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub struct PackagesConfig {
    /// See `docs/launchers.md`.
    pub installer: Vec<String>,
    /// For every process in the sandbox.
    pub env: BTreeMap<String, String>,
    /// The size of [`PACKAGES_DIR`].
    pub bytes: u64,
    /// What to install before the sandbox is ready. It begins with the first [`Access`].
    pub install: Option<Install>,
}

/// Packages to install.
#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq)]
pub struct Install {
    pub requirements: BTreeMap<Index, Vec<String>>,
    pub timeout_ms: u64,
}

/// What a sandbox needs to use the proxy. The program never sees it.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// A signed [`crate::grant::Grant`].
    pub grant: String,
    /// The proxy's ready replicas, in the order in which to try them.
    pub replicas: Vec<SocketAddr>,
    /// The mirrors that the grant opens.
    pub indexes: Vec<Index>,
    /// Whether the grant opens any host.
    pub egress: bool,
}

/// A package that a run installed, or asked for and found.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    pub name: String,
    pub version: String,
}
