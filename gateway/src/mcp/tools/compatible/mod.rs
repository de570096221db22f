//! The tools of other code-execution servers, so that their clients need only a new URL.
//!
//! Those clients parse the first text block as JSON.

mod capabilities;
mod partial;
mod run_code;
mod with_variables;

use super::tool::Tool;

pub static TOOLS: &[Tool] = &[
    run_code::TOOL,
    with_variables::TOOL,
    partial::TOOL,
    capabilities::TOOL,
];
