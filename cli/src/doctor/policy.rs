//! Tries the sandbox namespace's NetworkPolicy from a Pod of the doctor's own.
//!
//! A run could not tell: its own network namespace would block it first.

use anyhow::Context;
use k8s_openapi::api::{core::v1::Pod, networking::v1::NetworkPolicy};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, PostParams},
    runtime::wait::await_condition,
};
use sandglass_crds::{Kernel, RunnerSpec, SandboxSettings};
use serde_json::json;

use super::{
    installation::{DEADLINE, Installation},
    probes, proxy_verdicts,
    verdicts::{self, BLOCKED, REACHED, Verdict},
};

const OPERATORS: &str = "app.kubernetes.io/name=sandglass,app.kubernetes.io/component=operator";
/// The operator admits sandboxes here, so only their own policy can stop them.
const PROBE_PORT: u16 = 9091;

pub async fn probe(installation: &Installation) -> anyhow::Result<Verdict> {
    let (client, settings) = (&installation.client, &installation.settings);
    // The Pod below tries one address, so it would miss most of what a widened policy opens.
    let policies = Api::<NetworkPolicy>::namespaced(client.clone(), &settings.sandbox.namespace);
    let to_proxy = policies.get_opt(proxy_verdicts::NAME).await?;
    let spec = to_proxy.and_then(|policy| policy.spec);
    if let Some(fault) =
        proxy_verdicts::policy(spec.as_ref(), settings.has_proxy(), &installation.namespace)
    {
        return Ok(fault);
    }

    let operators = Api::<Pod>::namespaced(client.clone(), &installation.namespace);
    let operators = operators
        .list(&ListParams::default().labels(OPERATORS))
        .await?;
    let address = operators
        .into_iter()
        .filter(probes::is_serving)
        .find_map(|pod| pod.status?.pod_ip)
        .context("no operator is ready to be probed")?;

    let pods = Api::<Pod>::namespaced(client.clone(), &settings.sandbox.namespace);
    let pod = pod(&settings.sandbox, &installation.shell()?.spec, &address)?;
    let name = pods
        .create(&PostParams::default(), &pod)
        .await
        .context("cannot create a Pod")?
        .name_any();
    let ended = await_condition(pods.clone(), &name, |pod: Option<&Pod>| {
        pod.is_none_or(|it| exit_code(it).is_some())
    });
    let ended = tokio::time::timeout(DEADLINE, ended).await;
    pods.delete(&name, &DeleteParams::default())
        .await
        .with_context(|| format!("cannot delete the Pod {name}"))?;
    let code = ended
        .context("the probe's Pod did not start")??
        .as_ref()
        .and_then(exit_code);
    Ok(verdicts::policy(
        code,
        !settings.sandbox.inner_namespaces || settings.network.enabled,
    ))
}

fn exit_code(pod: &Pod) -> Option<i32> {
    let container = pod.status.as_ref()?.container_statuses.as_ref()?.first()?;
    Some(container.state.as_ref()?.terminated.as_ref()?.exit_code)
}

/// It has none of the operator's labels, so it is never taken for a sandbox.
fn pod(sandbox: &SandboxSettings, shell: &RunnerSpec, address: &str) -> serde_json::Result<Pod> {
    let script = format!(
        "timeout 2 bash -c ': </dev/tcp/{address}/{PROBE_PORT}'; \
         case $? in 0) exit {REACHED} ;; 1 | 124) exit {BLOCKED} ;; *) exit 1 ;; esac"
    );
    serde_json::from_value(json!({
        "metadata": {"generateName": "doctor-", "labels": sandbox.labels, "annotations": sandbox.annotations},
        "spec": {
            "runtimeClassName": (sandbox.kernel != Kernel::UnsafeHost).then_some(&sandbox.runtime_class_name),
            "restartPolicy": "Never",
            "activeDeadlineSeconds": DEADLINE.as_secs(),
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "nodeSelector": sandbox.node_selector,
            "tolerations": sandbox.tolerations,
            "affinity": sandbox.affinity,
            "imagePullSecrets": sandbox.image_pull_secrets,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": 1000,
                "seccompProfile": sandbox.seccomp_profile.then(|| json!({"type": "RuntimeDefault"})),
            },
            "containers": [{
                "name": "probe",
                "image": shell.image,
                "imagePullPolicy": shell.image_pull_policy,
                "command": ["bash", "-c", script],
                "resources": {"limits": {"cpu": "500m", "memory": "128Mi"}, "requests": {"cpu": "20m"}},
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
            }],
        },
    }))
}
