//! Tab completion, for `kubectl sandglass` through kubectl's own, and for `kubectl-sandglass` by itself.

use std::time::Duration;

use clap::{Arg, CommandFactory, Parser};
use clap_complete::Shell;
use kube::{Api, ResourceExt, api::ListParams};
use sandglass_crds::Execution;

use crate::{Cli, Command};

/// kubectl runs a program of this name with the words so far, and reads its answer in Cobra's form.
const HELPER: &str = "#!/bin/sh\n# Save as kubectl_complete-sandglass on the PATH.\nexec kubectl-sandglass __complete -- \"$@\"";
const OR_FILES: &str = ":0";
const NO_FILES: &str = ":4";
const DEADLINE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Options {
    /// Prints this shell's script for `kubectl-sandglass`. Without it, prints kubectl_complete-sandglass.
    shell: Option<Shell>,
}

pub fn print(options: &Options) {
    match options.shell {
        Some(shell) => clap_complete::generate(
            shell,
            &mut Cli::command(),
            "kubectl-sandglass",
            &mut std::io::stdout(),
        ),
        None => println!("{HELPER}"),
    }
}

/// The last of `words` is the one being typed.
pub async fn answer(words: &[String]) {
    let (typed, before) = words
        .split_last()
        .map_or(("", words), |(last, before)| (last.as_str(), before));
    let mut candidates = candidates(before, typed);
    let mut may_be_file = candidates.is_empty();
    if may_be_file && let Ok(Some(names)) = tokio::time::timeout(DEADLINE, executions(before)).await
    {
        (candidates, may_be_file) = (names, false);
    }
    for candidate in candidates
        .iter()
        .filter(|candidate| candidate.starts_with(typed))
    {
        println!("{candidate}");
    }
    println!("{}", if may_be_file { OR_FILES } else { NO_FILES });
}

/// What the command's definition allows next.
fn candidates(before: &[String], typed: &str) -> Vec<String> {
    let mut root = Cli::command();
    root.build();
    let (mut command, mut open_flag) = (&root, None::<&Arg>);
    for word in before {
        if open_flag.take().is_none() {
            let is_named = |flag: &&Arg| {
                flag.get_long()
                    .is_some_and(|long| *word == format!("--{long}"))
                    || flag
                        .get_short()
                        .is_some_and(|short| *word == format!("-{short}"))
            };
            open_flag = command
                .get_arguments()
                .find(is_named)
                .filter(|flag| flag.get_action().takes_values());
            command = command.find_subcommand(word).unwrap_or(command);
        }
    }
    let values = |argument: &Arg| -> Vec<String> {
        argument
            .get_possible_values()
            .iter()
            .map(|value| value.get_name().into())
            .collect()
    };
    match open_flag {
        Some(flag) => values(flag),
        None if typed.starts_with('-') => command
            .get_arguments()
            .filter_map(Arg::get_long)
            .map(|long| format!("--{long}"))
            .collect(),
        None => (command
            .get_subcommands()
            .filter(|it| !it.is_hide_set())
            .map(|it| it.get_name().into()))
        .chain(command.get_positionals().flat_map(values))
        .collect(),
    }
}

/// The names of Executions, if one more word would make a whole `logs` or `cancel`.
async fn executions(before: &[String]) -> Option<Vec<String>> {
    let words = ["kubectl-sandglass"]
        .into_iter()
        .chain(before.iter().map(String::as_str))
        .chain(["name"]);
    let Cli {
        connection,
        command: Command::Logs(_) | Command::Cancel(_),
    } = Cli::try_parse_from(words).ok()?
    else {
        return None;
    };
    let executions = Api::<Execution>::default_namespaced(connection.client().await.ok()?);
    Some(
        executions
            .list_metadata(&ListParams::default())
            .await
            .ok()?
            .iter()
            .map(ResourceExt::name_any)
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_word_follows_from_those_before() {
        for (before, typed, offered, not_offered) in [
            ("", "", "doctor", "__complete"),
            ("-n run", "", "logs", "--language"),
            ("run", "--", "--language", "--follow"),
            ("logs", "-", "--namespace", "--language"),
            ("usage --by", "", "user", "json"),
            ("erase", "--", "--end-user", "--by"),
            ("--context=a connect", "", "cursor", "run"),
        ] {
            let found = candidates(
                &before
                    .split_whitespace()
                    .map(Into::into)
                    .collect::<Vec<_>>(),
                typed,
            );
            assert!(
                found.contains(&offered.into()) && !found.contains(&not_offered.into()),
                "{before}: {found:?}"
            );
        }
        assert!(candidates(&["--kubeconfig".into()], "").is_empty());
    }
}
