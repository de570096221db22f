//! Interpreters that are kept between calls. Restarts and expiry are in the `faults` suite.

mod languages;
mod lifecycle;
mod notebook;
