//! Why a package was not served.
//!
//! Installers report most refusals as "no such version". So each is also remembered, for the sandbox to ask
//! after an install has failed.

use serde::{Serialize, Serializer};

use crate::failure::Failure;
use crate::name::Package;

#[derive(Serialize, Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub package: String,
    pub kind: Kind,
    /// A sentence for the sandbox. It holds valid names and our own words, never the mirror's.
    pub message: String,
    /// Whether the request was served all the same, with some versions left out.
    pub partial: bool,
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
