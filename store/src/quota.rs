//! The limits that a commit is held to.

use sandglass_crds::{Limits, MIB};

const MIN_NAME_BYTES: u64 = 16 * MIB;
const NAME_BYTES_PER_FILE: u64 = 256;
const MIN_SLACK_BYTES: u64 = 1024 * MIB;

/// A commit that passes a limit fails, unless it moves towards it: one can always delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    pub workspace_bytes: u64,
    /// Counts symbolic links and empty folders too.
    pub workspace_files: u64,
    /// Over all workspaces of the caller, or of the namespace for runs without one. Includes saved outputs.
    pub caller_bytes: u64,
    /// All the space that the caller takes in the store: also manifests, and replaced or deleted content that has
    /// not been collected yet.
    pub caller_footprint_bytes: u64,
    /// The size of one saved output.
    pub output_bytes: u64,
}

impl Quota {
    /// `storage_mb` is from the caller's allowance.
    pub fn new(limits: &Limits, storage_mb: u32) -> Self {
        let caller_bytes = u64::from(storage_mb) * MIB;
        Self {
            workspace_bytes: u64::from(limits.workspace_mb) * MIB,
            workspace_files: limits.workspace_files.into(),
            caller_bytes,
            caller_footprint_bytes: caller_bytes + MIN_SLACK_BYTES.max(caller_bytes / 2),
            output_bytes: u64::from(limits.saved_output_mb) * MIB,
        }
    }

    /// The limit on a workspace's names and link targets together. They take no space in blobs, but every
    /// reader of the manifest holds them in memory.
    pub(crate) fn name_bytes(&self) -> u64 {
        MIN_NAME_BYTES.max(self.workspace_files.saturating_mul(NAME_BYTES_PER_FILE))
    }
}
