//! Interpreters that are kept between calls. Restarts are in the `faults` suite, and expiry in `settings`.

mod languages;
mod lifecycle;
mod notebook;
mod repeats;
