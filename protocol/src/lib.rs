//! What our programs say to each other: the operator to the in-Pod supervisor in [`frame`]s, and the supervisor to
//! the proxy through a [`tunnel`], for which the operator signs a [`grant`].

mod access;
pub mod frame;
pub mod grant;
mod messages;
pub mod tunnel;

pub use access::*;
pub use messages::*;
