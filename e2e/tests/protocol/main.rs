//! The gateway and the stdio bridge, as MCP clients meet them.

mod arguments;
mod clients;
mod compatible;
mod conformance;
mod copy;
mod http;
mod idempotency;
mod interruptions;
mod oidc;
mod results;
mod stdio;
mod support;
mod tokens;
