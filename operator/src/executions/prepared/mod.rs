//! Pods that are made ready for one conversation while its model thinks: its size, its files and packages, and the
//! image's libraries that it imported. Such a Pod has had no code, so it still serves one run.
//!
//! Nothing here has to be right for a result to be. A run reads its workspace from the store as always, and sends
//! the Pod whatever differs from the snapshot that the Pod was given. A new leader starts with none.
//!
//! A [`Wish`] says what to prepare, `registry.rs` has one entry for each, and `worker.rs` fills its Pod.

mod hints;
mod need;
mod pod;
mod registry;
mod services;
mod wish;
mod worker;

pub use self::hints::follow_hints;
pub use self::need::Need;
pub use self::pod::{Contents, PreparedPod};
pub use self::registry::PreparedPods;
pub use self::services::Services;
pub use self::wish::Wish;
