//! Canaries, traces, dashboards and the budget of writes to etcd, which share one reconfiguration.

use futures::{StreamExt, stream};
use sandglass_e2e::{
    Cluster, NODE, Outcome, Server, Value, ensure, http, json, kubectl, unique, until,
};

/// Answers one HTTP request, and appends its body to the file named by its argument.
const COLLECTOR: &str = r#"
while read -r name value && [ "${#name}" -gt 1 ]; do
  case $name in [Cc]ontent-[Ll]ength:) length=${value%?} ;; esac
done
head -c "$length" >>"$1"
printf 'HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n'
"#;

#[tokio::test]
async fn canaries_traces_dashboards_and_the_write_budget() {
    let cluster = Cluster::connect().await;
    let folder = tempfile::tempdir().unwrap();
    let (script, spans) = (folder.path().join("collect"), folder.path().join("spans"));
    std::fs::write(&script, COLLECTOR).unwrap();
    let port = rand::random_range(20_000..30_000);
    let collect = format!("EXEC:sh {} {}", script.display(), spans.display());
    let _collector = Server::start(&[
        "socat",
        &format!("TCP-LISTEN:{port},bind={NODE},fork,reuseaddr"),
        &collect,
    ]);

    cluster
        .configure(json!({
            "canary": {"intervalSeconds": 3},
            "tracing": {"endpoint": format!("http://{NODE}:{port}")},
            "limits": {"writeMbPerMinute": 20},
        }))
        .await;
    let broken = cluster
        .scratch_runner("bash", |spec| spec.canary = Some("echo 41".into()))
        .await;
    a_trace_runs_from_the_caller_to_the_operator(&cluster, &spans).await;
    a_failing_canary_shows_everywhere_but_in_readiness(&cluster, &broken.name).await;
    crate::monitoring::every_panel_has_data_and_every_alert_has_its_metrics(&cluster).await;
    drop(broken);
    a_flood_is_refused_before_it_is_stored(&cluster).await;
}

async fn a_trace_runs_from_the_caller_to_the_operator(cluster: &Cluster, spans: &std::path::Path) {
    // Sixteen letters, so that the id can be found in the encoded spans.
    let trace = unique("a-trace");
    let meta = json!({"traceparent": format!("00-{}-0123456789abcdef-01", hex::encode(&trace))});
    let arguments = json!({"language": "bash", "code": "true"});
    cluster
        .mcp()
        .request(
            "tools/call",
            json!({"name": "execute_code", "arguments": arguments, "_meta": meta}),
        )
        .await;
    until(
        "the trace has the gateway's and the operator's spans",
        async || {
            let received =
                String::from_utf8_lossy(&std::fs::read(spans).unwrap_or_default()).into_owned();
            // A span's name follows its trace's id, its own and its parent's.
            let starts: Vec<String> = received
                .split(&trace)
                .skip(1)
                .map(|rest| rest.chars().take(60).collect())
                .collect();
            let has = |name| starts.iter().any(|start| start.contains(name));
            ensure(
                ["tools/call execute_code", "execution", "claim"]
                    .into_iter()
                    .all(has),
                &starts,
            )
        },
    )
    .await;
}

async fn a_failing_canary_shows_everywhere_but_in_readiness(cluster: &Cluster, runner: &str) {
    let get = async |route| {
        http()
            .get(format!("{}{route}", cluster.mcp().base_url()))
            .send()
            .await
            .expect("an answer")
    };
    until("the health route reports the canary", async || {
        let response = get("/healthz/runners").await;
        let (code, states) = (
            response.status(),
            response.json::<Value>().await.expect("JSON"),
        );
        ensure(
            code == 503 && states[runner] == "CanaryFailed" && states["bash"] == "Healthy",
            states,
        )
    })
    .await;
    assert_eq!(get("/readyz").await.status(), 200);
    let shipped = [
        "python",
        "javascript",
        "typescript",
        "bash",
        "go",
        "c",
        "cpp",
    ]
    .map(|name| format!("runner/{name}"));
    kubectl(&["wait", "--for=condition=Canary", "--timeout=60s"])
        .args(shipped)
        .ok()
        .await;
    until("there is an event", async || {
        let about = format!("--field-selector=involvedObject.name={runner},reason=CanaryFailed");
        let events = kubectl(&["get", "events", "--all-namespaces", &about])
            .ok()
            .await;
        ensure(events.contains("did not print 42"), events)
    })
    .await;
}

async fn a_flood_is_refused_before_it_is_stored(cluster: &Cluster) {
    // Each is rejected by the operator, and so written twice: a megabyte in all.
    const MOST: usize = 300;
    let namespace = cluster.scratch_namespace().await;
    let executions = cluster.executions_in(&namespace.name);
    let code = "#".repeat(500_000);
    let create = async |index| {
        let spec =
            serde_json::from_value(json!({"language": "none", "code": code})).expect("a spec");
        executions
            .api
            .create(
                &Default::default(),
                &sandglass_crds::Execution::new(&format!("flood-{index}"), spec),
            )
            .await
    };
    let refusals = stream::iter(0..MOST)
        .then(create)
        .filter_map(async |created| created.err());
    let refusal = std::pin::pin!(refusals)
        .next()
        .await
        .expect("the flood is refused");
    assert!(
        refusal.to_string().contains("limits.writeMbPerMinute"),
        "{refusal}"
    );
    cluster
        .mcp()
        .bash(&code)
        .await
        .ended(Outcome::Unavailable)
        .says("limits.writeMbPerMinute");
}
