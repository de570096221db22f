//! The checks that read objects or run code.

use std::time::Duration;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod, node::v1::RuntimeClass};
use kube::{Api, ResourceExt, api::ListParams, runtime::wait::await_condition};
use sandglass_crds::{Erasure, ExecutionSpec, Kernel, Outcome, Runner, WorkspaceRef};
use serde_json::json;
use tokio::time::timeout;

use super::{
    installation::Installation,
    verdicts::{self, Replicas, Verdict},
};
use crate::connect;

const STATUS_LAG: Duration = Duration::from_secs(3);

/// Spins for two seconds, and prints the thousandths of that time in which it was not held up. gVisor's
/// own account of CPU time goes on counting while the node throttles it, but its clock cannot hide a gap.
const SPIN: &str = r#"spin() {
  local start=${EPOCHREALTIME/[.,]} last now ran=0
  for ((last = start; last - start < 2000000; last = now)); do
    now=${EPOCHREALTIME/[.,]}
    ((now - last < 1000 && (ran += now - last)))
  done
  echo $((ran * 1000 / (last - start)))
}"#;

pub async fn servers(
    connection: &connect::Options,
    installation: &Installation,
) -> anyhow::Result<Verdict> {
    let erasures = Api::<Erasure>::all(installation.client.clone());
    if let Err(kube::Error::Api(status)) = erasures
        .list_metadata(&ListParams::default().limit(1))
        .await
        && status.code == 404
    {
        return Ok(verdicts::missing_erasures());
    }
    let replicas = [
        replicas(installation, "sandglass-operator").await?,
        replicas(installation, "sandglass-gateway").await?,
    ];
    let answer = async {
        connection
            .connect_as_flags_say()
            .await?
            .call("list_runners", json!({}))
            .await
    };
    Ok(verdicts::servers(
        &replicas,
        answer.await.err().map(|error| format!("{error:#}")),
    ))
}

pub async fn runtime_class(installation: &Installation) -> anyhow::Result<Verdict> {
    let sandbox = &installation.settings.sandbox;
    if sandbox.kernel == Kernel::UnsafeHost {
        return Ok(verdicts::no_runtime_class());
    }
    let name = &sandbox.runtime_class_name;
    let Some(class) = Api::<RuntimeClass>::all(installation.client.clone())
        .get_opt(name)
        .await?
    else {
        return Ok(verdicts::missing_runtime_class(name));
    };
    let run = installation
        .run(installation.on_new_pod("true".into())?)
        .await?;
    Ok(verdicts::runtime_class(name, &class.handler, &run))
}

pub async fn memory(installation: &Installation) -> anyhow::Result<Verdict> {
    let mut spec = installation.on_new_pod(String::new())?;
    let limit = spec.memory_mb.unwrap_or_default();
    spec.code = format!(
        "dd if=/dev/zero of=/dev/null bs={}M count=1 iflag=fullblock",
        2 * limit
    );
    Ok(verdicts::memory(limit, &installation.run(spec).await?))
}

pub async fn cpu(installation: &Installation) -> anyhow::Result<Verdict> {
    let limit = installation.shell()?.spec.resources.cpu_millis;
    let code = format!(
        "{SPIN}\n{}wait",
        "spin &\n".repeat((2 * limit).div_ceil(1000) as usize)
    );
    Ok(verdicts::cpu(
        limit,
        &installation.run(installation.on_new_pod(code)?).await?,
    ))
}

pub async fn storage(installation: &Installation) -> anyhow::Result<Verdict> {
    let pod = deployment(installation, "sandglass-operator")
        .await?
        .spec
        .and_then(|spec| spec.template.spec);
    let mut variables = pod
        .iter()
        .flat_map(|pod| &pod.containers)
        .flat_map(|it| it.env.iter().flatten());
    if !variables.any(|variable| variable.name == "SANDGLASS_STORE_URL") {
        return Ok(Verdict::Pass(
            "there is no file store, so there are no workspaces".into(),
        ));
    }
    let (language, word) = (
        installation.shell()?.name_any(),
        format!("{:016x}", rand::random::<u64>()),
    );
    let run = |code| {
        let workspace = Some(WorkspaceRef {
            id: "sandglass-doctor".into(),
            ..WorkspaceRef::default()
        });
        installation.run(ExecutionSpec {
            language: language.clone(),
            code,
            workspace,
            ..ExecutionSpec::default()
        })
    };
    let mut last = run(format!("printf {word} >{word}")).await?;
    if last.outcome == Some(Outcome::Ok) {
        last = run(format!("cat {word} && rm {word}")).await?;
    }
    Ok(verdicts::storage(&word, &last))
}

pub async fn runner(installation: &Installation, runner: &Runner) -> anyhow::Result<Verdict> {
    let canary = runner.spec.canary.clone();
    // No program is valid in every language, but even a refusal shows that the interpreter started.
    let (has_canary, code) = (canary.is_some(), canary.unwrap_or("0".into()));
    let run = installation
        .run(ExecutionSpec {
            language: runner.name_any(),
            code,
            ..ExecutionSpec::default()
        })
        .await?;
    let (runners, name) = (
        Api::<Runner>::all(installation.client.clone()),
        runner.name_any(),
    );
    if run.outcome == Some(Outcome::Unavailable) {
        // The remedy follows from the Runner's condition, which is written a little after the run's status.
        let _ = timeout(
            STATUS_LAG,
            await_condition(runners.clone(), &name, names_a_failure),
        )
        .await;
    }
    let now = runners.get(&name).await?;
    Ok(verdicts::runner(&now, has_canary, &run))
}

fn names_a_failure(runner: Option<&Runner>) -> bool {
    runner
        .and_then(verdicts::unready)
        .is_some_and(|it| it.reason != "Starting")
}

pub async fn replicas(installation: &Installation, name: &'static str) -> anyhow::Result<Replicas> {
    let found = deployment(installation, name).await?;
    Ok(Replicas {
        name,
        wanted: found.spec.and_then(|spec| spec.replicas).unwrap_or(1),
        ready: found.status.and_then(|it| it.ready_replicas).unwrap_or(0),
    })
}

/// Whether a server's Pod is ready, and is not being stopped.
pub fn is_serving(pod: &Pod) -> bool {
    let mut containers = (pod.status.iter()).flat_map(|it| it.container_statuses.iter().flatten());
    pod.metadata.deletion_timestamp.is_none() && containers.any(|container| container.ready)
}

async fn deployment(installation: &Installation, name: &str) -> kube::Result<Deployment> {
    Api::namespaced(installation.client.clone(), &installation.namespace)
        .get(name)
        .await
}
