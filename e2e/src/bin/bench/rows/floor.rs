//! The least that a run behind a custom resource can take: create it, claim it, run, write the result.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::AttachParams;
use reqwest::Method;
use sandglass_e2e::{Scratch, inside, json, kubectl, unique};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep};

use super::latency::PAUSE;
use crate::api::NodeApi;
use crate::context::{Bench, OWN_NAMESPACE, ms_since};
use crate::pods;
use crate::samples::Samples;

const GROUP: &str = "bench.sandglass.dev";
/// These open the connection, and make the API server set the resource up.
const UNTIMED: usize = 5;

pub async fn measure(bench: &Bench, samples: &mut Samples) -> Result<()> {
    // With no schema, rule or watcher, so none of what an Execution adds is part of the floor.
    let definition = Scratch::create(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("floors.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"plural": "floors", "kind": "Floor"},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    }))
    .await;
    let pod = pods::start_idle(bench, "python", None).await?;
    kubectl(&[
        "wait",
        "--for=condition=Established",
        "crd",
        &definition.name,
    ])
    .ok()
    .await;

    let sampler = inside(std::env::current_exe()?).args([
        "sample-floor",
        &pod,
        &bench.amount(200, 20).to_string(),
    ]);
    for [writes, round_trip] in serde_json::from_value::<Vec<[f64; 2]>>(sampler.json().await)? {
        samples.add("calls", writes + round_trip);
        samples.add("writes", writes);
        samples.add("round-trip", round_trip);
    }
    Ok(())
}

/// Runs on the node, as the operator does, so that the relay from outside is no part of the floor.
pub async fn sample(pod: &str, count: usize) -> Result<()> {
    let api = NodeApi::connect().await?;
    let pods = Api::<Pod>::namespaced(api.client.clone(), OWN_NAMESPACE);
    let mut cat = pods
        .exec(
            pod,
            ["cat"],
            &AttachParams::default().stdin(true).stderr(false),
        )
        .await?;
    let (mut input, mut output) = cat
        .stdin()
        .zip(cat.stdout())
        .context("the exec has no streams")?;

    let (path, mut samples) = (
        format!("apis/{GROUP}/v1/namespaces/{OWN_NAMESPACE}/floors"),
        Vec::new(),
    );
    for _ in 0..UNTIMED + count {
        let name = unique("floor");
        let status = format!("{path}/{name}/status");
        let object = json!({
            "apiVersion": format!("{GROUP}/v1"), "kind": "Floor", "metadata": {"name": name}, "spec": {"code": "print(1)"},
        });
        sleep(PAUSE).await;

        let start = Instant::now();
        api.write(Method::POST, &path, &object).await?;
        api.write(
            Method::PATCH,
            &status,
            &json!({"status": {"phase": "Running"}}),
        )
        .await?;
        let sent = Instant::now();
        input.write_all(b"1\n").await?;
        output.read_exact(&mut [0; 2]).await?;
        let round_trip = ms_since(sent);
        api.write(
            Method::PATCH,
            &status,
            &json!({"status": {"phase": "Succeeded", "stdout": "1\n"}}),
        )
        .await?;
        samples.push([ms_since(start) - round_trip, round_trip]);
    }
    println!("{}", json!(samples[UNTIMED..]));
    Ok(())
}
