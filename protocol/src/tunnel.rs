//! A sandbox's connection to the proxy.
//!
//! The supervisor sends one [`Open`] and the proxy one [`Answer`], each as a line of JSON. After
//! [`Answer::Connected`] the connection carries the program's bytes. After any other answer it ends.

use std::net::{Ipv4Addr, SocketAddr};

use serde::{Deserialize, Serialize};

/// The longest that either line may be, with its line feed.
pub const MAX_LINE_BYTES: usize = 16 * 1024;

/// A kind of package index.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[serde(rename_all = "lowercase")]
pub enum Index {
    Pypi,
    Npm,
}

impl Index {
    pub const ALL: [Self; 2] = [Self::Pypi, Self::Npm];

    /// Where programs in a sandbox find its mirror. Lock files record this, so it must not change.
    pub fn address(self) -> SocketAddr {
        let port = match self {
            Self::Pypi => 61401,
            Self::Npm => 61402,
        };
        (Ipv4Addr::new(127, 0, 0, 2), port).into()
    }

    /// [`Self::address`] as a URL without a path.
    pub fn url(self) -> String {
        format!("http://{}", self.address())
    }
}

/// The first line from the supervisor.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub struct Open {
    /// A signed [`crate::grant::Grant`].
    pub grant: String,
    pub purpose: Purpose,
}

/// What a connection is for. A `host` is the program's own text, which the proxy must validate.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Asks which ports of a host the grant opens. The proxy does not resolve the name.
    Lookup { host: String },
    /// A TCP stream to a host.
    Connect { host: String, port: u16 },
    /// HTTP/1.1 to the proxy's view of a package index.
    Mirror(Index),
    /// Only shows a newer grant, so that the Pod's open connections last.
    Renew,
}

/// The first line from the proxy.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// To a [`Purpose::Lookup`].
    Ports(Vec<u16>),
    /// To a [`Purpose::Connect`] or a [`Purpose::Mirror`].
    Connected,
    /// To a [`Purpose::Renew`].
    Renewed,
    /// The cause, for the caller to read. It is a clause that names neither the host nor a secret, such as
    /// "no rule allows this host".
    Refused(String),
}
