//! Replacing text in a file while everything else, its encoding and line ends included, stays as it is.

mod apply;
mod error;
mod replace;
mod report;
mod save;
#[cfg(test)]
mod tests;

pub use self::{
    error::MAX_EDIT_BYTES,
    save::{EditReport, EditRequest},
};
