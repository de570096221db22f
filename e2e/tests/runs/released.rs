//! What worked with the release still does: its tools, its objects and its chart values.

use std::path::{Path, PathBuf};

use sandglass_e2e::{Cluster, Program, Value, json, kubectl, repository, unique};

use crate::chart::Rendered;
use crate::released_tools;

fn fixture(name: &str) -> PathBuf {
    repository().join("fixtures/5bedbfa").join(name)
}

#[tokio::test]
async fn the_tools_take_and_give_all_that_they_did() {
    released_tools::check(&Cluster::connect().await.mcp(), "default").await;
}

#[tokio::test]
async fn the_api_server_takes_the_releases_objects_whole() {
    Cluster::connect().await;
    let files = ["executions", "runners"]
        .into_iter()
        .flat_map(|folder| fixture(folder).read_dir().unwrap());
    let objects = files.map(|file| {
        let mut object: Value =
            serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap();
        object["metadata"] = json!({"name": unique("released")});
        object
    });
    let (executions, runners): (Vec<_>, Vec<_>) =
        objects.partition(|object| object["kind"] == "Execution");
    // Only the gateway may create an Execution that has a caller.
    let gateway = ["--as=system:serviceaccount:sandglass:sandglass-gateway"];
    for (items, user) in [(executions, &gateway[..]), (runners, &[])] {
        let create = kubectl(&[
            "create",
            "--dry-run=server",
            "--validate=strict",
            "--filename=-",
        ])
        .args(user);
        create
            .stdin(json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
            .ok()
            .await;
    }
}

#[tokio::test]
async fn the_releases_values_still_install() {
    // `helm upgrade --reuse-values` puts the old chart's defaults in place of the new one's.
    let reused = tempfile::tempdir().unwrap();
    Program::new("cp")
        .args(["-R", "charts/sandglass/."])
        .args([reused.path()])
        .ok()
        .await;
    std::fs::copy(
        fixture("chart/values.yaml"),
        reused.path().join("values.yaml"),
    )
    .unwrap();

    let whole =
        serde_yaml::from_slice(&std::fs::read(fixture("chart/values.yaml")).unwrap()).unwrap();
    let sessions = |total: u32, memory: &str| json!({"sessions": {"enabled": true, "total": total}, "sandbox": {"quota": {"limits.memory": memory}}});
    for values in [
        whole,
        json!({"sessions": {"enabled": true}}),
        sessions(32, "65Gi"),
        sessions(2, "4097Mi"),
    ] {
        for chart in [Path::new("charts/sandglass"), reused.path()] {
            let rendered = Rendered::of(chart, &values).await;
            let sandbox = rendered.settings().sandbox;
            assert!(sandbox.overcommit_memory, "{values}");
            rendered.get("PriorityClass", &sandbox.priority_class_name.unwrap());
        }
    }
}
