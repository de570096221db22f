//! llm-sandbox, through `e2e/peer/driver.py`.

use anyhow::{Context, Result};
use sandglass_e2e::{Program, json, repository};

use crate::context::{Bench, OWN_NAMESPACE};
use crate::pods;

/// A pooled session looks for its interpreter here, even when told to set nothing up.
const START: &str = "mkdir -p /sandbox/.sandbox-venv/bin && ln -s /usr/bin/python3 /sandbox/.sandbox-venv/bin/python \
                     && exec sleep infinity";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Pooled,
    Cold,
}

/// Gives the times of `count` runs of `code`, each of which includes fetching `image` if there is one.
pub async fn measure(
    bench: &Bench,
    mode: Mode,
    code: &str,
    image: Option<&str>,
    count: usize,
) -> Result<Vec<f64>> {
    bench.leader.at_rest().await;
    let ours = pods::spec_of(bench, "python").await?;
    let container = ours.containers.first().context("a Pod has a container")?;
    let folders = ["sandbox", "tmp"];
    let manifest = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "peer", "namespace": OWN_NAMESPACE},
        "spec": {
            "runtimeClassName": ours.runtime_class_name,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": false,
            // As in its own manifest. Any other user costs it one more exec in every run.
            "securityContext": {"runAsUser": 0, "runAsGroup": 0},
            "volumes": folders.map(|name| json!({"name": name, "emptyDir": {"medium": "Memory"}})),
            "containers": [{
                "name": "sandbox",
                "image": container.image,
                "imagePullPolicy": container.image_pull_policy,
                "resources": container.resources,
                "command": ["sh", "-c", START],
                // Our launcher gives libraries the same.
                "env": [{"name": "OPENBLAS_NUM_THREADS", "value": "1"}, {"name": "OMP_NUM_THREADS", "value": "1"}],
                "volumeMounts": folders.map(|name| json!({"name": name, "mountPath": format!("/{name}")})),
            }],
        },
    });
    let job = json!({"manifest": manifest, "pooled": mode == Mode::Pooled, "code": code, "image": image, "count": count});
    let driver =
        Program::new(repository().join("e2e/peer/.venv/bin/python")).args(["e2e/peer/driver.py"]);
    Ok(serde_json::from_value(
        driver.stdin(job.to_string()).json().await,
    )?)
}
