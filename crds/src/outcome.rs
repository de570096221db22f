//! The closed sets that describe where a run stands.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a run is in its life.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
}

/// How a run ended.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Ok,
    Error,
    Signalled,
    CompileError,
    TimedOut,
    OutOfMemory,
    OutOfDisk,
    Cancelled,
    Rejected,
    Unavailable,
    Lost,
}

impl Outcome {
    /// The final phase that goes with this outcome.
    pub fn phase(self) -> Phase {
        if self == Self::Ok {
            Phase::Succeeded
        } else {
            Phase::Failed
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}
