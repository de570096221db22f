//! Keeps started Pods, hands each out once, and removes every Pod in the end.
//!
//! A run that finds its pool empty waits here for the next Pod to come up. That is all that a cold start is.
//!
//! The controller is one loop. `lifecycle.rs` says what each event does to one Pod, and `decide/` what to do about
//! all Pods and all waiting runs. Both are pure functions, and `apply.rs` carries out what they give.

mod apply;
mod choice;
mod client;
mod controller;
mod decide;
mod demand;
mod gauges;
mod handle;
mod lifecycle;
mod memory;
mod message;
mod observe;
mod sizes;
mod spares;
mod start_rate;
mod state;
mod status;
mod view;

pub use self::choice::{imports, pool_key, pool_keys_for};
pub use self::client::Pools;
pub use self::controller::controller;
pub use self::handle::{PodHandle, Sandbox};
pub use self::memory::{Charge, Holder};
pub use self::message::{AcquireError, ConditionValue, PodRequest, Spare, SpareRequest};
pub use self::sizes::has_room_for_libraries;
