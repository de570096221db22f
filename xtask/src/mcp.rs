//! The first program, run through MCP as any client would.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::{command, progress::step, shell::Run};

const PROGRAM: &str = "print(6 * 7)";
/// A new installation may still be pulling the image, or waiting for the Service to have endpoints.
const PATIENCE: Duration = Duration::from_secs(120);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub fn run_first_program(url: &str, token: &str) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    let stdout = step(&format!("Running {PROGRAM} through MCP"), || {
        loop {
            let trouble = match post(url, token) {
                Ok(reply) => match verdict(&reply)? {
                    Verdict::Printed(stdout) => return Ok(stdout),
                    Verdict::NotYet(message) => message,
                },
                Err(error) => format!("{error:#}"),
            };
            if Instant::now() > deadline {
                bail!("the program did not run: {trouble}");
            }
            thread::sleep(RETRY_PAUSE);
        }
    })?;
    print!("{stdout}");
    Ok(())
}

fn post(url: &str, token: &str) -> Result<String> {
    let call = json!({
        "jsonrpc": "2.0", "id": 1, "method": "tools/call",
        "params": {"name": "execute_code", "arguments": {"language": "python", "code": PROGRAM}},
    });
    // The token goes by standard input, as every user of the machine can read a command line.
    command!(
        "curl",
        "--silent",
        "--show-error",
        "--noproxy",
        "*",
        "--max-time",
        "70",
        url
    )
    .args(["--data", &call.to_string(), "--header", "@-"])
    .feed(&format!(
        "Authorization: Bearer {token}\nContent-Type: application/json\n"
    ))
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Printed(String),
    NotYet(String),
}

fn verdict(reply: &str) -> Result<Verdict> {
    let failure = || format!("the gateway answered: {reply}");
    let json: Value = serde_json::from_str(reply).ok().with_context(failure)?;
    let result = &json["result"]["structuredContent"];
    let text = |field| result[field].as_str().unwrap_or_default().to_owned();
    match result["outcome"].as_str() {
        Some("Ok") => Ok(Verdict::Printed(text("stdout"))),
        Some("Unavailable") => Ok(Verdict::NotYet(text("message"))),
        _ => bail!(failure()),
    }
}

pub fn print_client_settings(url: &str, token: &str) {
    let header = format!("Bearer {token}");
    let server = json!({"type": "http", "url": url, "headers": {"Authorization": header}});
    println!(
        "\nFor an MCP client's settings:\n\n{:#}",
        json!({"mcpServers": {"sandglass": server}})
    );
    println!(
        "\nFor Claude Code:\n\nclaude mcp add --transport http sandglass {url} --header 'Authorization: {header}'"
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_sandbox_is_worth_another_try() {
        let reply = |result| verdict(&json!({"result": {"structuredContent": result}}).to_string());
        assert_eq!(
            reply(json!({"outcome": "Ok", "stdout": "42\n"})).unwrap(),
            Verdict::Printed("42\n".into())
        );
        assert_eq!(
            reply(json!({"outcome": "Unavailable", "message": "m"})).unwrap(),
            Verdict::NotYet("m".into())
        );
        assert!(
            reply(json!({"outcome": "Lost"}))
                .unwrap_err()
                .to_string()
                .contains("Lost")
        );
        assert!(
            verdict("Forbidden")
                .unwrap_err()
                .to_string()
                .contains("Forbidden")
        );
    }
}
