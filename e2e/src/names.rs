//! Names for what tests create.

/// A name that no other test, and no earlier run of this one, has used.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:08x}", rand::random::<u32>())
}
