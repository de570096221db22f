//! The whole proxy in this process, between a test that plays the sandbox and servers that it starts on loopback.
#![allow(clippy::unwrap_used, reason = "the helpers of tests fail as tests do")]

mod grants;
mod harness;
mod hosts;
mod inspection;
mod limits;
mod operations;
mod servers;
