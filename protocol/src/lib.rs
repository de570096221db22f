//! What the operator and the in-Pod supervisor say to each other: the messages, and the frames that carry them.

pub mod frame;
mod messages;

pub use messages::*;
