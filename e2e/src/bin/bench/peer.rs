//! llm-sandbox, through the drivers in `e2e/peer`.

use anyhow::{Context, Result};
use sandglass_e2e::{Program, Value, json, repository};

use crate::context::{Bench, OWN_NAMESPACE};
use crate::pods;

/// A pooled session looks for its interpreter here, even when told to set nothing up. An interactive one
/// also has pip install IPython, which the image already has.
const START: &str = "mkdir -p /sandbox/.sandbox-venv/bin && ln -s /usr/bin/python3 /sandbox/.sandbox-venv/bin/python \
                     && ln -s /bin/true /sandbox/.sandbox-venv/bin/pip && exec sleep infinity";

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
    let job = json!({"pooled": mode == Mode::Pooled, "code": code, "image": image, "count": count});
    Ok(serde_json::from_value(
        drive(bench, "driver.py", job).await?,
    )?)
}

/// Gives a driver its job, to which this adds the manifest of a Pod like ours, and returns its answer.
pub async fn drive(bench: &Bench, driver: &str, mut job: Value) -> Result<Value> {
    bench.leader.at_rest().await;
    let ours = pods::spec_of(bench, "python").await?;
    let container = ours.containers.first().context("a Pod has a container")?;
    let folders = ["sandbox", "tmp"];
    job["manifest"] = json!({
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
                "workingDir": "/sandbox",
                "command": ["sh", "-c", START],
                // Our launcher gives libraries the same.
                "env": [{"name": "OPENBLAS_NUM_THREADS", "value": "1"}, {"name": "OMP_NUM_THREADS", "value": "1"}],
                "volumeMounts": folders.map(|name| json!({"name": name, "mountPath": format!("/{name}")})),
            }],
        },
    });
    let python = Program::new(repository().join("e2e/peer/.venv/bin/python"));
    Ok(python
        .args([format!("e2e/peer/{driver}")])
        .stdin(job.to_string())
        .json()
        .await)
}
