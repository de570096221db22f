//! The JSON that MCP and REST have in common: how arguments are read, and how results are shown.
//!
//! An input is declared with `input!`, which gives both its schema and its parser. An output is a struct that
//! derives both its schema and its JSON.

pub mod arguments;
pub mod background;
pub mod call;
pub mod description;
pub mod entry;
mod environment;
pub mod file_list;
pub mod input;
pub mod json;
pub mod output;
pub mod run_input;
pub mod run_output;
pub mod runners;
pub mod schema;
