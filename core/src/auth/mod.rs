//! Establishes who is calling, from a bearer token.
//!
//! Each kind of token names its callers differently, so that one kind can never pose as another: a Secret's
//! key cannot hold the colon that `system:serviceaccount:` and `oidc:` names have.

mod authenticator;
mod denial;
mod jwt;
mod namespaces;
mod oidc;
mod service_accounts;
pub mod tokens;

pub use authenticator::Authenticator;
