//! `kubectl sandglass doctor`. `probes` tries things, and `verdicts` says what the results mean.

mod installation;
mod policy;
mod probes;
mod proxy;
mod proxy_verdicts;
#[cfg(test)]
mod verdict_tests;
mod verdicts;

use std::process::ExitCode;

use clap::ValueEnum;
use futures::{StreamExt, stream};

use crate::connect;
use installation::Installation;
use verdicts::Verdict;

/// Few enough that the probes do not keep a small node from starting each other's Pods.
const AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Options {
    /// Only these checks.
    checks: Vec<Check>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Check {
    Servers,
    RuntimeClass,
    Memory,
    NetworkPolicy,
    Storage,
    Proxy,
    Runners,
    Cpu,
}

pub async fn run(connection: &connect::Options, options: Options) -> anyhow::Result<ExitCode> {
    let installation = Installation::find(connection).await?;
    let is_wanted = |check: &Check| options.checks.is_empty() || options.checks.contains(check);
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
    Ok(if has_failed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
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
