//! What the operator and the in-Pod supervisor say to each other.

pub mod frame;
pub mod protocol;
