//! The tools. Each file has one tool's input, output, description and function. What REST shares is in `wire`.

mod compatible;
mod end_session;
mod execute_code;
mod files;
mod list_runners;
mod long_runs;
mod run_text;
mod table;
mod tool;
mod validate_code;

pub use self::{
    execute_code::reply as reply_to_run,
    table::{find, for_other_clients, listed, reports_progress, usual},
    tool::{Call, Tool},
};
