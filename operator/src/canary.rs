//! Runs each Runner's canary at an interval, as an Execution like any other.

use std::time::Duration;

use futures::{StreamExt, stream};
use kube::api::{DeleteParams, PostParams};
use kube::runtime::wait::await_condition;
use kube::{Api, Client, ResourceExt};
use sandglass_crds::{Execution, ExecutionSpec, ExecutionStatus, Outcome, names};

use crate::client::{self, timed};
use crate::pools::{ConditionValue, Pools};

const EXPECTED: &str = "42";
/// Past a default run's own deadlines.
const TIMEOUT: Duration = Duration::from_secs(90);
const AT_ONCE: usize = 2;

/// Never ends. An interval of zero turns canaries off.
pub async fn run(client: Client, pools: Pools, interval_seconds: u32) {
    if interval_seconds == 0 {
        return std::future::pending().await;
    }
    let api = Api::<Execution>::default_namespaced(client);
    loop {
        tokio::time::sleep(Duration::from_secs(interval_seconds.into())).await;
        let canaries: Vec<_> = pools
            .runners()
            .iter()
            .filter_map(|it| Some((it.name_any(), it.spec.canary.clone()?)))
            .collect();
        let run_canary = |(runner, code): (String, String)| async {
            let result = try_once(&api, &runner, code).await;
            let (is_true, reason) = if result.is_ok() {
                (true, "Passed")
            } else {
                (false, "Failed")
            };
            let message = result
                .err()
                .unwrap_or(format!("The last canary printed {EXPECTED}"));
            pools.report_canary(
                runner,
                ConditionValue {
                    is_true,
                    reason: reason.into(),
                    message,
                },
            );
        };
        stream::iter(canaries)
            .for_each_concurrent(AT_ONCE, run_canary)
            .await;
    }
}

async fn try_once(api: &Api<Execution>, runner: &str, code: String) -> Result<(), String> {
    let name = format!("canary-{runner}-{:08x}", rand::random::<u32>());
    let mut execution = Execution::new(
        &name,
        ExecutionSpec {
            language: runner.into(),
            code,
            ..ExecutionSpec::default()
        },
    );
    execution
        .labels_mut()
        .insert(names::CANARY_LABEL.into(), "true".into());
    timed(api.create(&PostParams::default(), &execution))
        .await
        .map_err(|error| client::reason(&error))?;

    let is_over = |found: Option<&Execution>| found.is_none_or(|it| it.outcome().is_some());
    let finished =
        tokio::time::timeout(TIMEOUT, await_condition(api.clone(), &name, is_over)).await;
    let status = finished
        .ok()
        .and_then(Result::ok)
        .flatten()
        .and_then(|it| it.status)
        .unwrap_or_default();
    judge(&status).map_err(|cause| format!("The Execution {name} {cause}"))?;
    // One that failed stays to be looked at, and one that is not deleted here expires.
    let _ = timed(api.delete(&name, &DeleteParams::default())).await;
    Ok(())
}

fn judge(status: &ExecutionStatus) -> Result<(), String> {
    match status.outcome {
        Some(Outcome::Ok) if status.stdout.as_deref().map(str::trim) == Some(EXPECTED) => Ok(()),
        Some(Outcome::Ok) => Err(format!("did not print {EXPECTED}")),
        Some(outcome) => Err(format!(
            "ended with {outcome}. {}",
            status.message.as_deref().unwrap_or_default()
        )),
        None => Err("was not seen to end".into()),
    }
}
