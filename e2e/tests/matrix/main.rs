//! Rows that need more than a default installation. `cargo xtask test matrix` builds that, and runs them one at a time.

mod agents;
mod backends;
mod chaos;
mod in_flight;
mod languages;
mod librechat;
mod long_runs;
mod nodes;
mod oidc;
mod old_kubernetes;
mod published;
mod slim;
mod systrap;
mod traefik;
mod upgrade;
