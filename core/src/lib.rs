//! What the gateway does, apart from any wire format.
//!
//! A door, such as MCP or the file links, turns its requests into calls of [`auth::Authenticator`],
//! [`runs::Runs`], [`workspaces::Workspaces`] and [`Erasures`], and turns each [`Error`] into its own kind of reply.

pub mod auth;
mod caller;
mod catalog;
mod erasures;
mod error;
pub mod mounted;
mod offer;
mod preparations;
pub mod runs;
pub mod settings;
pub mod terminal;
mod text;
pub mod workspaces;

pub use crate::{
    caller::{BaseUrl, Caller, MAX_ID_BYTES, Requester},
    catalog::Catalog,
    erasures::{Erased, Erasures},
    error::{Error, ErrorKind},
    offer::Offer,
    preparations::Preparations,
    text::excerpt,
};
