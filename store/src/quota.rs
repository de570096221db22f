//! The limits that a commit is held to.

use sandglass_crds::{Allowances, Limits, MIB, Principal};

use crate::{Error, Result, usage_cache::Usage};

const MIN_NAME_BYTES: u64 = 16 * MIB;
const NAME_BYTES_PER_FILE: u64 = 256;
const MIN_SLACK_BYTES: u64 = 1024 * MIB;
const MIN_USER_SLACK_BYTES: u64 = 256 * MIB;

/// `storageMb` of a caller, and of one of its users if that is lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StorageLimits {
    pub caller_mb: u32,
    pub user_mb: Option<u32>,
}

impl StorageLimits {
    pub fn of(allowances: &Allowances, principal: &Principal) -> Self {
        let caller_mb = allowances.of(&principal.tenant).storage_mb;
        let own_mb = allowances.of_principal(principal).storage_mb;
        Self {
            caller_mb,
            user_mb: (own_mb < caller_mb).then_some(own_mb),
        }
    }
}

/// The limits on all that one owner stores, and the errors for passing them.
#[derive(Clone, Copy)]
pub(crate) struct OwnerQuota {
    pub most: Usage,
    content_error: fn(u64) -> Error,
    footprint_error: fn(u64) -> Error,
}

impl OwnerQuota {
    /// `usage` includes `growth`.
    pub fn check(&self, usage: Usage, growth: Usage) -> Result<()> {
        if growth.content > 0 && usage.content > self.most.content {
            return Err((self.content_error)(self.most.content));
        }
        if usage.footprint > self.most.footprint {
            return Err((self.footprint_error)(self.most.footprint));
        }
        Ok(())
    }
}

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
    /// Over all workspaces of one user, where that is less than `caller_bytes`.
    pub user_bytes: Option<u64>,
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
            user_bytes: None,
            output_bytes: u64::from(limits.saved_output_mb) * MIB,
        }
    }

    /// Like [`Self::new`], for an owner that may be a user.
    pub fn within(limits: &Limits, storage: StorageLimits) -> Self {
        Self {
            user_bytes: storage.user_mb.map(|mb| u64::from(mb) * MIB),
            ..Self::new(limits, storage.caller_mb)
        }
    }

    pub(crate) fn of_caller(&self) -> OwnerQuota {
        OwnerQuota {
            most: Usage {
                content: self.caller_bytes,
                footprint: self.caller_footprint_bytes,
            },
            content_error: Error::CallerBytes,
            footprint_error: Error::CallerFootprint,
        }
    }

    pub(crate) fn of_user(&self) -> Option<OwnerQuota> {
        self.user_bytes.map(|content| OwnerQuota {
            most: Usage {
                content,
                footprint: content + MIN_USER_SLACK_BYTES.max(content / 2),
            },
            content_error: Error::UserBytes,
            footprint_error: Error::UserFootprint,
        })
    }

    /// The limit on a workspace's names and link targets together. They take no space in blobs, but every
    /// reader of the manifest holds them in memory.
    pub(crate) fn name_bytes(&self) -> u64 {
        MIN_NAME_BYTES.max(self.workspace_files.saturating_mul(NAME_BYTES_PER_FILE))
    }
}
