//! Running other programs, with errors that say which one failed and why.

use std::{
    io::Write,
    process::{Command, Output, Stdio},
};

use anyhow::{Context, Result, ensure};

/// How much of a failed program's output is shown.
const TAIL_LINES: usize = 60;

/// A [`Command`] from a program and arguments of mixed types, which finds the installed tools.
#[macro_export]
macro_rules! command {
    ($program:expr $(, $argument:expr)* $(,)?) => {{
        let mut command = std::process::Command::new(&$program);
        command.env("PATH", $crate::paths::search_path());
        $(command.arg(&$argument);)*
        command
    }};
}

pub trait Run {
    /// Runs it with its output on the terminal.
    fn run(&mut self) -> Result<()>;
    /// Gives its standard output, without the last newline. The rest is shown only if it fails.
    fn text(&mut self) -> Result<String>;
    /// As [`Run::text`], with something on its standard input that it reads before it answers.
    fn feed(&mut self, input: &str) -> Result<String>;
    /// Asks a question that it answers with its exit code.
    fn succeeds(&mut self) -> bool;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| cannot_start(self))?;
        ensure!(status.success(), "`{}` failed ({status})", describe(self));
        Ok(())
    }

    fn text(&mut self) -> Result<String> {
        let output = self.output().with_context(|| cannot_start(self))?;
        stdout_of(self, &output)
    }

    fn feed(&mut self, input: &str) -> Result<String> {
        self.stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = self.spawn().with_context(|| cannot_start(self))?;
        let written = child
            .stdin
            .take()
            .context("no input to write to")?
            .write_all(input.as_bytes());
        // Its own complaint says more than the broken pipe that it causes.
        let text = stdout_of(self, &child.wait_with_output()?)?;
        written?;
        Ok(text)
    }

    fn succeeds(&mut self) -> bool {
        self.output().is_ok_and(|output| output.status.success())
    }
}

fn stdout_of(command: &Command, output: &Output) -> Result<String> {
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(
        output.status.success(),
        "`{}` failed ({})\n{}",
        describe(command),
        output.status,
        tail(&format!("{stdout}{stderr}"))
    );
    Ok(stdout.strip_suffix('\n').unwrap_or(&stdout).to_owned())
}

fn tail(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}

fn cannot_start(command: &Command) -> String {
    format!("cannot run {}", command.get_program().display())
}

fn describe(command: &Command) -> String {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    words
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Quotes a value for a POSIX shell.
pub fn quote(value: &str) -> String {
    format!("'{}'", value.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_value_reaches_the_shell_unchanged() {
        let value = "it's $HOME `id` \"and\" \\n";
        assert_eq!(
            command!("sh", "-c", format!("printf %s {}", quote(value)))
                .text()
                .unwrap(),
            value
        );
    }

    #[test]
    fn a_failure_names_the_command_and_shows_its_output() {
        let error = command!("sh", "-c", "echo $((6 * 7)) >&2; exit 3")
            .text()
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("`sh -c") && error.ends_with("(exit status: 3)\n42"),
            "{error}"
        );
    }
}
