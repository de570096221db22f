//! One Execution's life, as stages that consume each other:
//!
//! ```text
//! Admitted ─> Planned ──> Acquired ─> Claimed ─> Delivered ─> Finished
//!                ^───── the Pod was gone ──┘         ^
//!                                        Adopted ────┘  (from an earlier leader)
//! ```
//!
//! That is what makes code run at most once. Only a successful write of the claim makes a `Claim`, a `PendingJob`
//! cannot be sent without one, and `Delivered` no longer has a job to send.
//!
//! Each stage owns what must be held while it lasts. Any of them can end the run early by giving a `Finished`.

mod access;
mod acquired;
mod admitted;
mod adopted;
mod claimed;
mod common;
mod delivered;
mod drive;
mod finished;
mod job;
mod packages;
mod planned;
mod prepared_pod;
mod progress;
mod result;
mod session;
#[cfg(test)]
mod tests;

pub use self::adopted::Adopted;
pub use self::common::{Run, workspace_of};
pub use self::drive::drive;
