//! Why a package was not served.
//!
//! Installers report most refusals as "no such version". So each is also remembered, for the sandbox to ask
//! after an install has failed.

use std::sync::{Arc, Mutex};

use serde::{Serialize, Serializer};

use crate::failure::Failure;
use crate::lock;
use crate::name::Package;

const MAX_REFUSALS: usize = 20;

#[derive(Serialize, Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    package: String,
    pub kind: Kind,
    /// A sentence for the sandbox. It holds valid names and our own words, never the mirror's.
    pub message: String,
    /// Whether the request was served all the same, with some versions left out.
    #[serde(skip)]
    partial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Unknown,
    Denied,
    TooNew,
    AgeUnknown,
    Unavailable,
}

impl Refusal {
    pub fn new(package: &Package, kind: Kind, message: String) -> Self {
        Self {
            package: package.to_string(),
            kind,
            message,
            partial: false,
        }
    }

    pub fn partial(package: &Package, kind: Kind, message: String) -> Self {
        Self {
            partial: true,
            ..Self::new(package, kind, message)
        }
    }

    pub fn failed(package: &Package, failure: &Failure) -> Self {
        if matches!(failure, Failure::NotFound) {
            return Self::new(
                package,
                Kind::Unknown,
                format!("The mirror has no package named {package}."),
            );
        }
        let message = format!(
            "The package {package} could not be fetched: {}.",
            failure.cause()
        );
        Self::new(package, Kind::Unavailable, message)
    }
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Denied => "denied",
            Self::TooNew => "too-new",
            Self::AgeUnknown => "age-unknown",
            Self::Unavailable => "unavailable",
        }
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.label())
    }
}

/// One run of one Pod. It remembers what was refused.
#[derive(Default, Debug)]
pub struct Client {
    refusals: Arc<Mutex<Vec<Refusal>>>,
}

impl Client {
    /// Keeps one refusal of each kind for a package. When the list is full, the oldest partial one goes
    /// first: a large install has many, and they must not push out the refusal that stopped it.
    pub(crate) fn record(&self, refusal: &Refusal) {
        let mut refusals = lock(&self.refusals);
        match refusals
            .iter_mut()
            .find(|old| old.package == refusal.package && old.kind == refusal.kind)
        {
            Some(_) if refusal.partial => {}
            Some(old) => old.clone_from(refusal),
            None => refusals.push(refusal.clone()),
        }
        if refusals.len() > MAX_REFUSALS {
            let least_useful = refusals.iter().position(|old| old.partial).unwrap_or(0);
            refusals.remove(least_useful);
        }
    }

    pub(crate) fn peek(&self) -> Vec<Refusal> {
        lock(&self.refusals).clone()
    }

    pub(crate) fn take(&self) -> Vec<Refusal> {
        std::mem::take(&mut lock(&self.refusals))
    }

    /// The same list, for a download that may fail after its reply has begun.
    pub(crate) fn share(&self) -> Self {
        Self {
            refusals: self.refusals.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use sandglass_protocol::tunnel::Index;

    use super::*;

    #[test]
    fn hidden_versions_never_push_out_a_refusal() {
        let package = |name: &str| Package::parse(Index::Npm, name).unwrap();
        let denied = Refusal::new(&package("bad"), Kind::Denied, String::new());
        let client = Client::default();
        for number in 0..100 {
            client.record(&Refusal::partial(
                &package(&format!("p{number}")),
                Kind::TooNew,
                String::new(),
            ));
            if number == 30 || number == 31 {
                client.record(&denied);
            }
        }
        let refusals = client.take();
        assert_eq!(refusals.len(), MAX_REFUSALS);
        assert_eq!(refusals[0], denied);
        assert!(refusals[1..].iter().all(|refusal| refusal.partial));
    }
}
