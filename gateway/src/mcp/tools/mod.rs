//! The tools. Each file has one tool's input, output, description and function.
//!
//! An input is declared with `input!`, which gives both its schema and its parser. An output is a struct that
//! derives both its schema and its JSON.

mod arguments;
mod compatible;
mod description;
mod end_session;
mod environment;
mod execute_code;
mod files;
mod input;
mod list_runners;
mod run_input;
mod run_output;
mod run_text;
mod schema;
mod table;
mod tool;
mod validate_code;

pub use self::{
    arguments::{Arguments, SPELLINGS},
    schema::Schema,
    table::{find, for_other_clients, listed, usual},
    tool::{Call, Tool},
};
