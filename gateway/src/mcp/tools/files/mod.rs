//! The tools that work on a workspace without running code.

mod content;
mod delete;
mod edit;
mod list;
mod read;
mod upload;

use super::tool::Tool;

pub const TOOLS: &[Tool] = &[
    upload::TOOL,
    list::TOOL,
    read::TOOL,
    edit::TOOL,
    delete::TOOL,
];
