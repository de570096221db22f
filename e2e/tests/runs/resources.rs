//! Executions and Runners as a kubectl user meets them.

use std::collections::BTreeMap;

use kube::api::DeleteParams;
use sandglass_e2e::{Cluster, Outcome, Value, json, kubectl, repository, unique};

/// The rows of a table that kubectl printed, as words.
fn table(text: &str) -> Vec<Vec<&str>> {
    text.lines()
        .map(|line| line.split_whitespace().collect())
        .collect()
}

#[tokio::test]
async fn kubectl_lists_a_run_of_the_gateways() {
    let cluster = Cluster::connect().await;
    let run = cluster.mcp().python("print(6 * 7)").await.printed("42\n");
    let status = cluster.status_of(&run).await;

    let text = kubectl(&["get", "executions", run.execution(), "--output=wide"])
        .ok()
        .await;
    let [head, row] = &table(&text)[..] else {
        panic!("{text}")
    };
    assert_eq!(
        head[1..],
        [
            "LANGUAGE", "PHASE", "OUTCOME", "EXIT", "DURATION", "AGE", "CALLER", "POD"
        ]
    );
    assert_eq!(
        row[1..6],
        ["python", "Succeeded", "Ok", "0", &status.duration.unwrap()]
    );
    assert_eq!(row[7..], ["default", &status.pod.unwrap()]);

    cluster.runner_reports("python", "Available").await;
    let text = kubectl(&["get", "runners", "python"]).ok().await;
    let [head, row] = &table(&text)[..] else {
        panic!("{text}")
    };
    assert_eq!(head[1..5], ["IMAGE", "READY", "WARM", "TARGET"]);
    assert!(
        row[1].contains("sandglass-python") && row[2] == "True",
        "{text}"
    );
}

#[tokio::test]
async fn the_examples_work_in_another_namespace() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.scratch_namespace().await;
    let there = |arguments: &[&str]| kubectl(&["--namespace", &namespace.name]).args(arguments);

    let files = std::fs::read_dir(repository().join("examples"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for file in files.filter(|file| {
        file.extension()
            .is_some_and(|extension| extension == "yaml")
    }) {
        there(&["apply", "--filename"]).args([file]).ok().await;
    }
    there(&[
        "wait",
        "--for=condition=Complete",
        "--timeout=60s",
        "executions",
        "--all",
    ])
    .ok()
    .await;
    let listed = there(&["get", "executions", "--output=json"]).json().await;
    let result = |item: &Value| {
        (
            item["metadata"]["name"].as_str().unwrap().to_owned(),
            item["status"]["stdout"].clone(),
        )
    };
    let printed: BTreeMap<_, _> = listed["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(result)
        .collect();
    assert_eq!(
        json!(printed),
        json!({"hello": "Hello, world!\n", "report": "Ada owes €16.49\n"})
    );

    let token = there(&["create", "token", "agent", "--audience=sandglass"])
        .ok()
        .await;
    cluster
        .mcp()
        .with_token(token.trim())
        .bash("echo agent")
        .await
        .printed("agent\n");
}

#[tokio::test]
async fn the_spec_is_immutable_apart_from_cancel() {
    let cluster = Cluster::connect().await;
    let executions = cluster.executions();
    let name = executions
        .start(json!({"language": "bash", "code": "echo up; sleep 25", "streamOutput": true}))
        .await;
    let patch = |spec: Value| {
        kubectl(&[
            "patch",
            "execution",
            &name,
            "--type=merge",
            "--patch",
            &json!({"spec": spec}).to_string(),
        ])
        .run()
    };
    for change in [
        json!({"code": "true"}),
        json!({"timeoutSeconds": 300}),
        json!({"caller": "default"}),
        json!({"environmentNames": ["KEY"]}),
        json!({"code": "true", "cancel": true}),
    ] {
        patch(change).await.failed_with("immutable");
    }

    executions.prints(&name, "up").await;
    // The rule lets a status write pass, and this must not look like one.
    let with_status = json!({"spec": {"code": "true"}, "status": {"signal": "SIGHUP"}});
    kubectl(&[
        "patch",
        "execution",
        &name,
        "--type=merge",
        "--patch",
        &with_status.to_string(),
    ])
    .run()
    .await
    .failed_with("immutable");
    patch(json!({"cancel": true})).await.ok();
    kubectl(&[
        "wait",
        "--for=condition=Complete",
        "--timeout=60s",
        "execution",
        &name,
    ])
    .ok()
    .await;
    let status = executions.finished(&name).await;
    assert_eq!(
        (status.outcome, status.stdout.as_deref()),
        (Some(Outcome::Cancelled), Some("up\n"))
    );
    cluster.sandbox_gone(&status.pod.unwrap()).await;
    patch(json!({"cancel": false}))
        .await
        .failed_with("cannot be taken back");
}

#[tokio::test]
async fn a_null_in_the_spec_neither_blocks_a_write_nor_hides_a_change() {
    let cluster = Cluster::connect().await;
    let name = unique("null");
    let execution = json!({
        "apiVersion": "sandglass.dev/v1alpha1",
        "kind": "Execution",
        "metadata": {"name": name},
        "spec": {"language": "bash", "code": "true", "timeoutSeconds": 20, "memoryMb": null},
    });
    let create = kubectl(&["create", "--filename=-"]);
    create.stdin(execution.to_string()).ok().await;
    let status = cluster.executions().finished(&name).await;
    assert_eq!(status.outcome, Some(Outcome::Ok));
    kubectl(&["label", "execution", &name, "seen=yes"])
        .ok()
        .await;

    let swap = json!([
        {"op": "remove", "path": "/spec/timeoutSeconds"},
        {"op": "add", "path": "/spec/stdin", "value": null},
    ]);
    kubectl(&[
        "patch",
        "execution",
        &name,
        "--type=json",
        "--patch",
        &swap.to_string(),
    ])
    .run()
    .await
    .failed_with("immutable");
}

#[tokio::test]
async fn only_a_callers_execution_can_name_an_environment() {
    let execution = json!({
        "apiVersion": "sandglass.dev/v1alpha1",
        "kind": "Execution",
        "metadata": {"generateName": "environment-"},
        "spec": {"language": "bash", "code": "env", "environmentNames": ["KEY"]},
        "status": {"phase": "Running"},
    });
    kubectl(&["create", "--filename=-"])
        .stdin(execution.to_string())
        .run()
        .await
        .failed_with("environmentNames is set only by the gateway");
}

#[tokio::test]
async fn a_run_that_is_cancelled_from_the_start_uses_no_pod() {
    let executions = Cluster::connect().await.executions();
    let status = executions
        .run(json!({"language": "bash", "code": "true", "cancel": true}))
        .await;
    assert_eq!(
        (status.outcome, status.pod),
        (Some(Outcome::Cancelled), None)
    );
}

#[tokio::test]
async fn deleting_a_running_execution_removes_its_pod() {
    let cluster = Cluster::connect().await;
    let executions = cluster.executions();
    let spec = json!({"language": "bash", "code": "echo up; sleep 300", "timeoutSeconds": 300, "streamOutput": true});
    let name = executions.start(spec).await;
    let pod = executions.prints(&name, "up").await.pod.unwrap();
    executions
        .api
        .delete(&name, &DeleteParams::default())
        .await
        .unwrap();
    cluster.sandbox_gone(&pod).await;
}

#[tokio::test]
async fn the_api_server_refuses_a_runner_that_cannot_work() {
    for (mut spec, cause) in [
        (json!({}), "set either run or launcher"),
        (
            json!({"run": ["sh"], "pools": [{"name": "a", "min": 2, "max": 1}]}),
            "min is larger than max",
        ),
    ] {
        (spec["image"], spec["entrypoint"]) = (json!("localhost/any"), json!("main"));
        let runner = json!({"apiVersion": "sandglass.dev/v1alpha1", "kind": "Runner", "metadata": {"name": "bad"}, "spec": spec});
        kubectl(&["create", "--dry-run=server", "--filename=-"])
            .stdin(runner.to_string())
            .run()
            .await
            .failed_with(cause);
    }
}
