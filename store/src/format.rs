//! The versions of the manifest, and what they can hold.

/// The newest format. Raise it for any change that an older reader would misread or drop when it writes.
pub(crate) const FORMAT: u32 = 2;
/// The format of a manifest with no symbolic links and no epoch, which a server that has been rolled back can still read.
pub(crate) const FIRST_FORMAT: u32 = 1;
/// The longest target that Linux gives a symbolic link.
pub const MAX_LINK_TARGET_BYTES: usize = 4095;
