//! Interpreters that are kept between calls. Restarts are in the `faults` suite, and expiry in `settings`.

mod bash;
mod javascript;
mod languages;
mod lifecycle;
mod notebook;
mod open_files;
mod python;
mod repeats;
