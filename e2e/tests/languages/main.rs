//! The shipped languages: what their launchers and images promise, as a caller sees it.
//!
//! A sandbox is the costly part of a test, so most programs here show several things at once.

mod adding;
mod bash;
mod c;
mod corpus;
mod errors;
mod figures;
mod fresh;
mod go;
mod images;
mod javascript;
mod python;
mod python_fonts;
mod python_scripts;
mod streams;
mod variables;
mod verdicts;

use sandglass_e2e::{Cluster, Mcp, ToolResult, Value, json};

/// The two languages that take the same programs, on Node and on Bun.
const SCRIPTS: [&str; 2] = ["javascript", "typescript"];

async fn mcp() -> Mcp {
    Cluster::connect().await.mcp()
}

/// Calls `execute_code` with the arguments in `more` too.
async fn run_with(language: &str, code: &str, mut more: Value) -> ToolResult {
    more["language"] = json!(language);
    more["code"] = json!(code);
    mcp().await.execute(more).await
}

async fn run(language: &str, code: &str) -> ToolResult {
    run_with(language, code, json!({})).await
}

/// The value of `additional_files`.
fn files(named: &[(&str, &str)]) -> Value {
    named
        .iter()
        .map(|(filename, content)| json!({"filename": filename, "content": content}))
        .collect()
}

/// The names of the files that a run gave back, sorted.
fn file_names(result: &ToolResult) -> Vec<&str> {
    let files = result["files"].as_array().into_iter().flatten();
    let mut names: Vec<_> = files.filter_map(|file| file["name"].as_str()).collect();
    names.sort_unstable();
    names
}

/// A Go program whose `main` is `body`, which starts on line 3.
fn go_program(imports: &[&str], body: &str) -> String {
    let imports: Vec<_> = imports.iter().map(|import| format!("{import:?}")).collect();
    format!(
        "package main\nimport ({})\nfunc main() {{ {body} }}\n",
        imports.join("; ")
    )
}
