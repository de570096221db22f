//! The official conformance suite, against the installed gateway's replicas.

use std::{collections::BTreeSet, fs, path::Path};

use sandglass_e2e::{Cluster, repository};
use serde::Deserialize;

use crate::support::{Balancer, node};

#[derive(Deserialize)]
struct LeftOut {
    scenarios: Vec<String>,
}

#[derive(Deserialize, Debug)]
#[serde(rename_all = "camelCase")]
struct Check {
    id: String,
    status: String,
    error_message: Option<String>,
}

/// Each check in the suite's output, with its scenario.
fn checks(output: &Path) -> Vec<(String, Check)> {
    let mut all = Vec::new();
    for folder in fs::read_dir(output).expect("the suite's output") {
        let folder = folder.expect("a folder");
        // Each is named server-SCENARIO-TIMESTAMP.
        let name = folder.file_name().into_string().expect("a plain name");
        let scenario = &name["server-".len()..name.len() - "-2000-01-01T00-00-00-000Z".len()];
        let text =
            fs::read_to_string(folder.path().join("checks.json")).expect("the scenario's checks");
        let checks: Vec<Check> = serde_json::from_str(&text).expect("a list of checks");
        all.extend(checks.into_iter().map(|check| (scenario.to_owned(), check)));
    }
    all
}

#[tokio::test]
async fn every_scenario_passes_that_is_not_listed_as_left_out() {
    let balancer = Balancer::start(&Cluster::connect().await, true).await;
    let output = tempfile::tempdir().unwrap();
    for revision in ["2025-11-25", "2026-07-28"] {
        let suite = node("node_modules/.bin/conformance")
            .args([
                "server",
                "--url",
                &balancer.mcp.url,
                "--requirements",
                revision,
                "--output-dir",
            ])
            .args([output.path()]);
        // It exits with an error for what is left out, so the verdict comes from its report.
        let finished = suite.run().await;
        assert!(finished.stdout.contains("tools-list"), "{finished:#?}");
    }

    let list = fs::read_to_string(repository().join("e2e/clients/conformance.yaml")).unwrap();
    let list: Vec<LeftOut> = serde_yaml::from_str(&list).unwrap();
    let left_out: BTreeSet<_> = list.into_iter().flat_map(|group| group.scenarios).collect();
    let (mut stale, mut unexpected) = (left_out.clone(), Vec::new());
    for (scenario, check) in checks(output.path()) {
        if ["FAILURE", "WARNING"].contains(&check.status.as_str()) {
            let names = [format!("{scenario}:{}", check.id), scenario];
            stale.retain(|name| !names.contains(name));
            if !names.iter().any(|name| left_out.contains(name)) {
                unexpected.push((names[0].clone(), check.error_message));
            }
        }
    }
    assert!(
        unexpected.is_empty() && stale.is_empty(),
        "failed: {unexpected:#?}\nlisted but passed: {stale:#?}"
    );
}
