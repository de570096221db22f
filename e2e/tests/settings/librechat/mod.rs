//! LibreChat's API, called as LibreChat calls it. The matrix row `librechat` runs LibreChat's own tools against it.

mod absent;
mod client;
mod credentials;
mod files;
mod keys;
mod others;
mod runs;
