//! Rows that need more than a default installation. `cargo xtask test matrix` builds that, and runs them one at a time.

mod languages;
mod librechat;
mod long_runs;
mod slim;
mod upgrade;
