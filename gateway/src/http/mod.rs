//! What all doors share: connections, the checks of a request's host and token, file transfers, probes and metrics.

pub mod connections;
pub mod download;
mod extract;
pub mod health;
pub mod hosts;
mod identity;
pub mod metrics;
pub mod oauth;
mod range;
mod refusal;
mod request_limits;
mod status;
pub mod upload;

pub use self::{
    extract::{Admitted, Authenticated},
    identity::{CONVERSATION_HEADER, USER_HEADER},
    refusal::Refusal,
    request_limits::{RequestLimits, RequestPermit},
    status::status_of,
};
