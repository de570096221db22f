//! What all doors share: connections, the checks of a request's host and token, probes and metrics.

pub mod connections;
mod extract;
pub mod health;
pub mod hosts;
pub mod metrics;
pub mod oauth;
mod refusal;
mod status;

pub use self::{extract::Authenticated, refusal::Refusal, status::status_of};
