//! Why a Pod did not become a sandbox.

use crate::text::clip;

const MAX_MESSAGE_CHARS: usize = 2000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StartFailure {
    pub reason: Reason,
    pub message: String,
}

/// These are the reasons of a Runner's `Ready` condition, so their names are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The quota or the nodes are full. It may pass by itself.
    NoCapacity,
    /// The API server does not take the Pod, or an exec into it.
    PodRefused,
    ImageUnavailable,
    StartFailed,
    IsolationFailed,
}

impl Reason {
    pub fn because(self, message: impl AsRef<str>) -> StartFailure {
        StartFailure {
            reason: self,
            message: clip(message.as_ref(), MAX_MESSAGE_CHARS),
        }
    }
}
