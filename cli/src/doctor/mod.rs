//! `kubectl sandglass doctor`. `probes` tries things, and `verdicts` says what the results mean.
//! Where there is no release yet, `preflight` tries the cluster instead.

mod dns;
mod installation;
mod policy;
mod preflight;
mod probes;
mod proxy;
mod proxy_verdicts;
mod stand_in;
#[cfg(test)]
mod verdict_tests;
mod verdicts;

use std::process::ExitCode;

use clap::ValueEnum;
use futures::{StreamExt, stream};

use crate::{
    connect,
    release::{self, Release},
};
use installation::Installation;
use verdicts::Verdict;

/// Few enough that the probes do not keep a small node from starting each other's Pods.
const AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Options {
    /// Only these checks of the installation.
    checks: Vec<Check>,
    /// Tries the cluster and prints the chart values that it needs, even if there is a release.
    #[arg(long, conflicts_with = "checks")]
    before_install: bool,
    #[command(flatten)]
    preflight: preflight::Options,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Check {
    Servers,
    RuntimeClass,
    Memory,
    NetworkPolicy,
    Dns,
    Storage,
    Proxy,
    Runners,
    Cpu,
}

pub async fn run(connection: &connect::Options, options: Options) -> anyhow::Result<ExitCode> {
    let client = connection.client().await?;
    if !options.before_install {
        let namespaces = connection.release_namespaces(&client);
        if let Some(release) = Release::find_in(&client, &namespaces).await? {
            return check(
                connection,
                Installation::of(release).await?,
                &options.checks,
            )
            .await;
        }
        let expects_release = connection.names_namespace() || !options.checks.is_empty();
        if expects_release || Release::exists(&client).await? {
            return Err(release::not_installed(&namespaces));
        }
    }
    preflight::run(client, &options.preflight).await
}

async fn check(
    connection: &connect::Options,
    installation: Installation,
    wanted: &[Check],
) -> anyhow::Result<ExitCode> {
    let is_wanted = |check: &Check| wanted.is_empty() || wanted.contains(check);
    let (cpu, others): (Vec<_>, Vec<_>) = Check::value_variants()
        .iter()
        .copied()
        .filter(is_wanted)
        .partition(|check| *check == Check::Cpu);
    let mut has_failed = false;
    // Competition for the processor looks like a limit, so that probe runs alone.
    for checks in [others, cpu] {
        let mut results = stream::iter(checks)
            .map(|check| check.make(connection, &installation))
            .buffered(AT_ONCE);
        while let Some(verdicts) = results.next().await {
            for (subject, verdict) in verdicts {
                has_failed |= matches!(verdict, Verdict::Fail { .. });
                println!("{}", verdict.describe(&subject));
            }
        }
    }
    Ok(exit_code(has_failed))
}

fn exit_code(has_failed: bool) -> ExitCode {
    if has_failed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

impl Check {
    async fn make(
        self,
        connection: &connect::Options,
        installation: &Installation,
    ) -> Vec<(String, Verdict)> {
        let (subject, verdict) = match self {
            Self::Servers => ("servers", probes::servers(connection, installation).await),
            Self::RuntimeClass => ("runtime-class", probes::runtime_class(installation).await),
            Self::Memory => ("memory", probes::memory(installation).await),
            Self::Cpu => ("cpu", probes::cpu(installation).await),
            Self::NetworkPolicy => ("network-policy", policy::probe(installation).await),
            Self::Dns if !installation.settings.network.enabled => return Vec::new(),
            Self::Dns => ("dns", dns::probe(installation).await),
            Self::Storage => ("storage", probes::storage(installation).await),
            Self::Proxy => return proxy::probe(installation).await,
            Self::Runners if installation.runners.is_empty() => {
                ("runners", Ok(verdicts::no_runners()))
            }
            Self::Runners => {
                let each = stream::iter(&installation.runners).map(async |runner| {
                    let verdict = probes::runner(installation, runner)
                        .await
                        .unwrap_or_else(verdicts::untried);
                    (
                        format!("runner {}", kube::ResourceExt::name_any(runner)),
                        verdict,
                    )
                });
                return each.buffered(AT_ONCE).collect().await;
            }
        };
        vec![(subject.into(), verdict.unwrap_or_else(verdicts::untried))]
    }
}
