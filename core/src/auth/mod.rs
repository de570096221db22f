//! Establishes who is calling, from a bearer token.
//!
//! Each kind of token names its callers differently, so that one kind can never pose as another: a Secret's
//! key cannot hold the colon that `system:serviceaccount:` and `oidc:` names have.
//!
//! LibreChat is the exception, by design: it is one of the Secret's callers, which the chart names. So that caller's
//! token is both LibreChat's API key and an administrator's way to count and erase LibreChat's users.

mod authenticator;
mod denial;
mod jwt;
mod librechat;
mod namespaces;
mod oidc;
mod pem;
mod service_accounts;
pub mod tokens;

pub use authenticator::Authenticator;
