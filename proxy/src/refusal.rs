//! Every cause for which the proxy refuses a connection or cuts one off.

use std::io;

use sandglass_protocol::grant::GrantError;

use crate::host::HostError;

/// The text is for the caller to read, so it names no host, address or secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the connection did not start with a valid first line")]
    BadOpen,
    #[error(transparent)]
    Grant(#[from] GrantError),
    #[error("the run's newest grant does not cover the connection")]
    Withdrawn,
    #[error(transparent)]
    InvalidHost(#[from] HostError),
    #[error("no rule allows this host")]
    Host,
    #[error("no rule allows port {0} of this host")]
    Port(u16),
    #[error("this run may not install packages")]
    Packages,
    #[error("no mirror is set up for this kind of package")]
    NoMirror,
    #[error("the host has a private address, and its rule does not have allowPrivate")]
    PrivateAddress,
    #[error("the host has a loopback, link-local or metadata address, which no rule can allow")]
    ForbiddenAddress,
    #[error("the name could not be resolved")]
    Unresolved,
    #[error("the host could not be reached ({0})")]
    Unreachable(io::ErrorKind),
    #[error("the proxy has too many connections open (proxy.limits.connections)")]
    Busy,
    #[error(
        "the run has {0} connections open, which is its limit (proxy.limits.connectionsPerRun)"
    )]
    Connections(u32),
    #[error("the run has transferred {0} MiB, which is its limit (proxy.limits.mbPerRun)")]
    Bytes(u32),
    #[error("the connection was idle for too long (proxy.limits.idleSeconds)")]
    Idle,
    #[error("the proxy is shutting down")]
    Shutdown,
}

impl Refusal {
    /// The cause in one word, for metrics and audit lines.
    pub fn reason(self) -> &'static str {
        match self {
            Self::BadOpen => "bad_open",
            Self::Grant(GrantError::NotSigned) => "no_grant",
            Self::Grant(GrantError::Expired) => "grant_expired",
            Self::Grant(GrantError::OtherPod) => "other_pod",
            Self::Withdrawn => "grant_withdrawn",
            Self::InvalidHost(_) => "invalid_host",
            Self::Host => "host",
            Self::Port(_) => "port",
            Self::Packages => "packages",
            Self::NoMirror => "no_mirror",
            Self::PrivateAddress => "private_address",
            Self::ForbiddenAddress => "forbidden_address",
            Self::Unresolved => "unresolved",
            Self::Unreachable(_) => "unreachable",
            Self::Busy => "busy",
            Self::Connections(_) => "connection_limit",
            Self::Bytes(_) => "byte_limit",
            Self::Idle => "idle",
            Self::Shutdown => "shutdown",
        }
    }
}
