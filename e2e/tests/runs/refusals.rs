//! A request that cannot run gets an error that names the cause, and leaves nothing behind.

use sandglass_e2e::{Cluster, Outcome, json, unique};

#[tokio::test]
async fn the_gateway_refuses_a_bad_request_without_making_an_execution() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.scratch_namespace().await;
    let mcp = cluster.scratch_caller(&namespace).await;

    mcp.run("cobol", "1").await.refused("cobol").says("python");
    mcp.python(" \n").await.refused("code");
    mcp.python(&"#".repeat(600 * 1024)).await.refused("512 KiB");
    let run = mcp
        .execute(json!({"language": "bash", "code": "true", "network": true}))
        .await;
    run.ended(Outcome::Rejected).says("network.enabled");
    assert_eq!(
        cluster.executions_in(&namespace.name).containing("").await,
        []
    );
}

#[tokio::test]
async fn the_operator_rejects_the_same_from_kubectl_without_using_a_pod() {
    let executions = Cluster::connect().await.executions();
    for (spec, cause) in [
        (
            json!({"language": "cobol", "code": "1"}),
            "unknown language",
        ),
        (json!({"language": "bash", "code": " "}), "code is empty"),
        (
            json!({"language": "bash", "code": "#".repeat(600 * 1024)}),
            "512 KiB",
        ),
        (
            json!({"language": "bash", "code": "true", "timeoutSeconds": 301}),
            "300",
        ),
        (
            json!({"language": "bash", "code": "true", "memoryMb": 4097}),
            "4096",
        ),
        (
            json!({"language": "bash", "code": "true", "network": true}),
            "network.enabled",
        ),
        (
            json!({"language": "bash", "code": "true", "entrypointFilename": "../x"}),
            "../x",
        ),
    ] {
        let status = executions.run(spec).await;
        assert_eq!(
            (status.outcome, &status.pod),
            (Some(Outcome::Rejected), &None),
            "{status:#?}"
        );
        assert!(
            status.message.as_ref().unwrap().contains(cause),
            "{cause}: {status:#?}"
        );
    }
}

#[tokio::test]
async fn a_wrong_token_runs_nothing() {
    let (cluster, mark) = (Cluster::connect().await, unique("mark"));
    let call = json!({"name": "execute_code", "arguments": {"language": "bash", "code": mark}});
    let response = cluster
        .mcp()
        .with_token("wrong")
        .post("tools/call", call)
        .send()
        .await
        .unwrap();
    assert_eq!(response.status(), 401);
    assert!(response.text().await.unwrap().contains("token"));
    assert_eq!(cluster.executions().containing(&mark).await, []);
}

#[tokio::test]
async fn a_bad_image_is_named_and_harms_no_other_runner() {
    let cluster = Cluster::connect().await;
    let broken = cluster
        .scratch_runner("bash", |spec| {
            spec.image = "localhost/no-such-image:1".into();
            spec.image_pull_policy = Some("Never".into());
        })
        .await;
    let run = cluster.mcp().run(&broken.name, "true").await;
    run.ended(Outcome::Unavailable)
        .says("no-such-image")
        .says("did not run");
    assert!(
        cluster
            .runner_reports(&broken.name, "ImageUnavailable")
            .await
            .contains("no-such-image")
    );
    cluster.mcp().bash("echo fine").await.printed("fine\n");

    let name = broken.name.clone();
    drop(broken);
    cluster.sandboxes_gone(&name).await;
}
