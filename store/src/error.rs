//! What can go wrong, in words that are fit to show to a caller.

use std::{io, iter::successors};

use sandglass_crds::MIB;

use crate::format::{FORMAT, MAX_LINK_TARGET_BYTES};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the workspace would hold more than its limit of {}", size(*.0))]
    WorkspaceBytes(u64),
    #[error("the workspace would hold more than its limit of {0} files and folders")]
    WorkspaceFiles(u64),
    #[error("the workspace's names and link targets would be longer than their limit of {} in all", size(*.0))]
    NameBytes(u64),
    #[error("a symbolic link's target must have 1 to {MAX_LINK_TARGET_BYTES} bytes, and no NUL")]
    LinkTarget,
    #[error("this caller's workspaces would hold more than their storage limit of {}", size(*.0))]
    CallerBytes(u64),
    #[error(
        "this caller's files, with the versions of them that were replaced or deleted lately, would take more than \
         {}; those versions are removed within an hour",
        size(*.0)
    )]
    CallerFootprint(u64),
    #[error("this user's workspaces would hold more than their storage limit of {}", size(*.0))]
    UserBytes(u64),
    #[error(
        "this user's files, with the versions of them that were replaced or deleted lately, would take more than \
         {}; those versions are removed within an hour",
        size(*.0)
    )]
    UserFootprint(u64),
    #[error("a saved output may be at most {}", size(*.0))]
    OutputBytes(u64),
    #[error("a file of {declared} bytes was announced, but {received} bytes arrived")]
    WrongSize { declared: u64, received: u64 },
    #[error("file data arrived out of order: {0}")]
    OutOfOrder(&'static str),
    #[error("the write took so long that it can no longer be confirmed; send it again")]
    TooSlow,
    #[error("too many writes to this workspace at once; try again")]
    Contended,
    #[error("another call changed the file meanwhile; try again")]
    Conflict,
    #[error("the conversation was erased meanwhile")]
    Erased,
    #[error(
        "the workspace has storage format {0} and this version reads up to {FORMAT}; upgrade Sandglass"
    )]
    Format(u32),
    #[error("the workspace's manifest is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("the file store's volume is full; an administrator must enlarge it")]
    Full,
    #[error("{0}")]
    Configuration(String),
    /// The cause may name buckets and paths, so it is left to `source()`, for logs.
    #[error("the file store failed")]
    Backend(#[source] object_store::Error),
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        match io_kind(&error) {
            Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => Self::Full,
            _ => Self::Backend(error),
        }
    }
}

impl Error {
    /// Whether a limit was reached, which the caller can mend by deleting files or writing less.
    pub fn is_limit(&self) -> bool {
        matches!(
            self,
            Self::WorkspaceBytes(_)
                | Self::WorkspaceFiles(_)
                | Self::NameBytes(_)
                | Self::CallerBytes(_)
                | Self::CallerFootprint(_)
                | Self::UserBytes(_)
                | Self::UserFootprint(_)
                | Self::OutputBytes(_)
        )
    }

    /// The message with the back end's own cause. For logs, not for callers.
    pub fn detail(&self) -> String {
        match self {
            Self::Backend(cause) => format!("{self}: {cause}"),
            _ => self.to_string(),
        }
    }

    pub(crate) fn io(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Backend(object_store::Error::Generic {
            store: "sandglass",
            source: Box::new(cause),
        })
    }
}

/// The operating system's error, if one is among the causes.
pub(crate) fn io_kind(error: &object_store::Error) -> Option<io::ErrorKind> {
    successors(std::error::Error::source(error), |cause| cause.source())
        .find_map(|cause| cause.downcast_ref::<io::Error>())
        .map(io::Error::kind)
}

fn size(bytes: u64) -> String {
    if bytes >= MIB && bytes.is_multiple_of(MIB) {
        format!("{} MiB", bytes / MIB)
    } else {
        format!("{bytes} bytes")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_volume_is_told_from_other_failures() {
        let from = |kind: io::ErrorKind| {
            Error::from(object_store::Error::Generic {
                store: "volume",
                source: Box::new(io::Error::from(kind)),
            })
        };
        assert!(matches!(from(io::ErrorKind::StorageFull), Error::Full));
        assert!(matches!(
            from(io::ErrorKind::PermissionDenied),
            Error::Backend(_)
        ));
    }
}
