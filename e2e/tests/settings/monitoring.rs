//! The chart's monitoring, against a real Prometheus that scrapes the real servers, and the image puller.

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::ListParams;
use sandglass_e2e::{Cluster, NAMESPACE, Program, Scratch, Server, Value};
use sandglass_e2e::{ensure, helm, inside, installed_values, json, kubectl, until};
use serde::Deserialize;

/// The objects of one template, with the installed release's values and `values` over them.
async fn render(template: &str, values: Value) -> Vec<Value> {
    let command = helm(&[
        "template",
        NAMESPACE,
        "charts/sandglass",
        "--show-only",
        template,
        "--values",
    ]);
    let text = command
        .args([installed_values()])
        .args(["--values", "-"])
        .stdin(values.to_string())
        .ok()
        .await;
    serde_yaml::Deserializer::from_str(&text)
        .map(|it| Value::deserialize(it).expect("valid YAML"))
        .collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().expect("a list")
}

fn pairs(labels: &Value) -> impl Iterator<Item = (&String, &str)> {
    labels
        .as_object()
        .expect("labels")
        .iter()
        .map(|(key, value)| (key, value.as_str().expect("text")))
}

/// What the Prometheus Operator would make of a ServiceMonitor and its Service.
async fn targets(cluster: &Cluster, monitor: &Value, service: &Value) -> Vec<String> {
    let port = &service["spec"]["ports"][0];
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], port["name"]);
    for (key, value) in pairs(&monitor["spec"]["selector"]["matchLabels"]) {
        assert_eq!(service["metadata"]["labels"][key], value);
    }
    let selector: Vec<_> = pairs(&service["spec"]["selector"])
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    let pods = Api::<Pod>::namespaced(cluster.client.clone(), NAMESPACE);
    let pods = pods
        .list(&ListParams::default().labels(&selector.join(",")))
        .await
        .expect("Pods can be listed");
    pods.into_iter()
        .filter_map(|pod| Some(format!("{}:{}", pod.status?.pod_ip?, port["port"])))
        .collect()
}

#[tokio::test]
async fn each_alert_fires_only_when_it_should() {
    Program::new("promtool")
        .args(["check", "rules", "charts/sandglass/monitoring/alerts.yaml"])
        .args(["charts/sandglass/monitoring/proxy-alerts.yaml"])
        .ok()
        .await;
    let cases = std::path::Path::new(file!()).with_file_name("alerts.test.yaml");
    Program::new("promtool")
        .args(["test", "rules"])
        .args([cases])
        .ok()
        .await;
}

/// Part of the test of canaries, since one of the metrics exists only once a canary has run.
pub async fn every_panel_has_data_and_every_alert_has_its_metrics(cluster: &Cluster) {
    let on = json!({"enabled": true});
    let values = json!({"monitoring": {"serviceMonitor": on, "alerts": on, "dashboard": on}});
    let objects = render("templates/monitoring.yaml", values).await;
    let object = |kind: &str| {
        objects
            .iter()
            .find(|object| object["kind"] == kind)
            .expect("the chart renders it")
    };

    let targets = targets(cluster, object("ServiceMonitor"), object("Service")).await;
    let scrape = json!({"job_name": "sandglass", "scrape_interval": "500ms", "static_configs": [{"targets": targets}]});
    let folder = tempfile::tempdir().expect("a temporary folder");
    std::fs::write(
        folder.path().join("config"),
        json!({"scrape_configs": [scrape]}).to_string(),
    )
    .expect("room");
    let address = format!("127.0.0.1:{}", rand::random_range(20_000..30_000));
    let _prometheus = Server::start(&[
        "prometheus",
        "--log.level=error",
        &format!("--config.file={}/config", folder.path().display()),
        &format!("--storage.tsdb.path={}/data", folder.path().display()),
        &format!("--web.listen-address={address}"),
    ]);

    // A counter has no series until its first event: a miss, a failed start, a refusal and a call.
    let (runner, namespace) = tokio::join!(
        cluster.runner_without_image(),
        cluster.named_namespace("test-rate")
    );
    let limited = cluster.executions_in(&namespace.name);
    for _ in 0..3 {
        limited
            .start(json!({"language": runner.name, "code": "true"}))
            .await;
    }
    cluster.mcp().bash("true").await.ok();

    let dashboard: Value = serde_json::from_str(
        object("ConfigMap")["data"]["sandglass.json"]
            .as_str()
            .expect("text"),
    )
    .expect("JSON");
    let panels = items(&dashboard["panels"])
        .iter()
        .flat_map(|panel| items(&panel["targets"]));
    let mut queries: Vec<_> = panels
        .map(|it| {
            it["expr"]
                .as_str()
                .expect("text")
                .replace("$__rate_interval", "1m")
        })
        .collect();
    for rule in items(&object("PrometheusRule")["spec"]["groups"][0]["rules"]) {
        let words = rule["expr"]
            .as_str()
            .expect("text")
            .split(|it: char| !it.is_ascii_lowercase() && it != '_');
        queries.extend(
            words
                .filter(|word| word.starts_with("sandglass_"))
                .map(String::from),
        );
    }
    queries.push("count(up == 1) == 4".into());
    let url = format!("http://{address}/api/v1/query");
    for query in queries {
        until(&format!("{query} has data"), async || {
            let curl =
                inside("curl").args(["--silent", "--noproxy", "*", &url, "--data-urlencode"]);
            let answer = curl.args([format!("query={query}")]).run().await;
            let found: Value = serde_json::from_str(&answer.stdout).unwrap_or_default();
            ensure(found["data"]["result"][0].is_object(), answer)
        })
        .await;
    }
}

#[tokio::test]
async fn the_puller_holds_every_runners_image() {
    let cluster = Cluster::connect().await;
    let values = json!({"prePull": {"enabled": true, "pauseImage": "localhost/busybox:local"}});
    let puller = render("templates/pre-pull.yaml", values).await.remove(0);
    let containers = items(&puller["spec"]["template"]["spec"]["initContainers"]);
    for name in [
        "bash",
        "c",
        "cpp",
        "go",
        "javascript",
        "python",
        "typescript",
    ] {
        let image = cluster.runners().get(name).await.unwrap().spec.image;
        assert!(
            containers
                .iter()
                .any(|container| container["image"] == image),
            "{image}"
        );
    }
    let puller = Scratch::create(puller).await;
    kubectl(&[
        "rollout",
        "status",
        "--timeout=90s",
        "daemonset",
        &puller.name,
    ])
    .ok()
    .await;
}
