//! Carries sandboxes' connections to the package mirrors and to allowed hosts.
//!
//! `server` accepts a connection, and `tunnel` takes it from its first line to its audit line. On the way, `pods`
//! holds the grant and the run's limits, `rules` says whether the host is allowed, and `network` dials it.
//! The bytes then pass untouched, unless a rule has a credential, methods or paths: then `inspect` reads each request.

mod address;
mod admin;
mod audit;
mod checks;
mod credential;
pub mod handshake;
pub mod host;
mod inspect;
mod meter;
mod metrics;
mod network;
pub mod path;
mod pods;
mod proxy;
mod refusal;
mod rules;
mod server;
mod settings;
mod transport;
mod tunnel;

pub use network::{Network, SystemNetwork};
pub use pods::{Clock, system_clock};
pub use proxy::{Files, Proxy};
pub use server::serve;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
