//! Pods that are like the operator's, for measuring what the node does without Sandglass.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use kube::api::{ListParams, ObjectMeta, PostParams};
use kube::runtime::wait::{await_condition, conditions};
use kube::{Api, ResourceExt};
use sandglass_crds::names;
use sandglass_e2e::unique;

use crate::context::Bench;

/// The spec of a Pod in the Runner's plain pool.
pub async fn spec_of(bench: &Bench, runner: &str) -> Result<PodSpec> {
    let labels = format!(
        "{}={runner},{}=plain",
        names::RUNNER_LABEL,
        names::POOL_LABEL
    );
    let pods = bench
        .cluster
        .sandboxes()
        .list(&ListParams::default().labels(&labels))
        .await?;
    let spec = pods
        .into_iter()
        .find_map(|pod| pod.spec)
        .with_context(|| format!("{runner} has no Pod"))?;
    Ok(PodSpec {
        node_name: None,
        ..spec
    })
}

/// Creates a Pod, and waits until it is reported to run.
pub async fn start(pods: &Api<Pod>, spec: PodSpec) -> Result<Pod> {
    let metadata = ObjectMeta {
        name: Some(unique("bench")),
        ..ObjectMeta::default()
    };
    let pod = pods
        .create(
            &PostParams::default(),
            &Pod {
                metadata,
                spec: Some(spec),
                status: None,
            },
        )
        .await?;
    await_condition(pods.clone(), &pod.name_any(), conditions::is_pod_running()).await?;
    Ok(pod)
}

/// Starts a Pod like the Runner's that only waits for execs, and gives its name.
pub async fn start_idle(bench: &Bench, runner: &str, image: Option<String>) -> Result<String> {
    let mut spec = spec_of(bench, runner).await?;
    let container = spec
        .containers
        .first_mut()
        .context("a Pod has a container")?;
    container.command = Some(vec!["sleep".into(), "infinity".into()]);
    container.image = image.or(container.image.take());
    Ok(start(&bench.own_pods(), spec).await?.name_any())
}
