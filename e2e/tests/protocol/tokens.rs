//! Named tokens and ServiceAccounts, and what keeps callers apart.

use sandglass_e2e::{Cluster, Mcp, ensure, json, kubectl, unique, until};

use crate::support::{OwnGateway, exchange, turned_away};

async fn answers_with(mcp: &Mcp, token: &str, status: u16) {
    until(
        &format!("the token {token} gets HTTP {status}"),
        async || {
            let answer = exchange(mcp.with_token(token).post("ping", json!({}))).await;
            ensure(answer.0 == status, answer)
        },
    )
    .await;
}

#[tokio::test]
async fn a_request_without_a_good_token_is_challenged() {
    let mcp = Cluster::connect().await.mcp();
    let response = mcp.http.post(&mcp.url).send().await.unwrap();
    assert_eq!(response.status(), 401);
    assert_eq!(
        response.headers()["www-authenticate"],
        r#"Bearer realm="sandglass""#
    );
    for wrong in ["", &mcp.token[1..]] {
        turned_away(
            mcp.with_token(wrong).post("ping", json!({})),
            401,
            "token is not valid",
        )
        .await;
    }
    let metadata = mcp.http.get(format!(
        "{}/.well-known/oauth-protected-resource",
        mcp.base_url()
    ));
    turned_away(metadata, 404, "no OAuth sign-in").await;
}

#[tokio::test]
async fn a_named_token_is_rotated_without_a_restart_and_runs_in_its_namespace() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.scratch_namespace().await;
    let gateway =
        OwnGateway::start(json!({"gateway": {"callerNamespaces": {"ci": namespace.name}}})).await;
    gateway.write("tokens/ci", "old\nnew\n");
    answers_with(&gateway.mcp, "old", 200).await;
    gateway.write("tokens/ci", "new\n");
    answers_with(&gateway.mcp, "old", 401).await;

    let run = gateway
        .mcp
        .with_token("new")
        .bash("echo hi")
        .await
        .printed("hi\n");
    let execution = cluster
        .executions_in(&namespace.name)
        .api
        .get(run.execution())
        .await
        .unwrap();
    assert_eq!(execution.spec.caller.as_deref(), Some("ci"));
}

#[tokio::test]
async fn anonymous_calls_need_the_unsafe_setting_and_a_wrong_token_still_fails() {
    let gateway =
        OwnGateway::start(json!({"gateway": {"auth": {"unsafeAllowAnonymous": true}}})).await;
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    assert_eq!(
        exchange(gateway.mcp.http.post(&gateway.mcp.url).json(&ping))
            .await
            .0,
        200
    );
    turned_away(
        gateway.mcp.with_token("wrong").post("ping", json!({})),
        401,
        "not valid",
    )
    .await;
}

#[tokio::test]
async fn a_service_account_needs_the_audience_and_the_right_to_create_executions() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.scratch_namespace().await;
    let create = |what: &[&str]| {
        kubectl(&["--namespace", &namespace.name, "create"])
            .args(what)
            .ok()
    };
    create(&["serviceaccount", "bot"]).await;
    let ping = |token: String| {
        cluster
            .mcp()
            .with_token(token.trim())
            .post("ping", json!({}))
    };
    turned_away(ping(create(&["token", "bot"]).await), 401, "audience").await;
    turned_away(
        ping(create(&["token", "bot", "--audience=sandglass"]).await),
        403,
        "may not create",
    )
    .await;
}

#[tokio::test]
async fn callers_in_one_namespace_share_no_files_and_no_keys() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.scratch_namespace().await;
    let (first, second) = tokio::join!(
        cluster.scratch_caller(&namespace),
        cluster.scratch_caller(&namespace)
    );
    let id = "00000000-0000-0000-0000-000000000000";
    let code = "ls; echo $SRANDOM > mine";
    let arguments = json!({"language": "bash", "code": code, "conversation_id": id, "idempotency_key": unique("key")});

    let own = first.execute(arguments.clone()).await.printed("");
    let file = json!({"conversation_id": id, "filename": "mine"});
    assert!(second.call("read_file", file.clone()).await.is_error());
    assert!(second.call("delete_file", file.clone()).await.is_error());
    let other = second.execute(arguments).await.printed("");
    assert_ne!(own.execution(), other.execution());
    assert_ne!(own.file("mine")["url"], other.file("mine")["url"]);
    first.call("read_file", file).await.ok();

    let execution = cluster
        .executions_in(&namespace.name)
        .api
        .get(own.execution())
        .await
        .unwrap();
    assert!(
        execution
            .spec
            .caller
            .unwrap()
            .starts_with(&format!("system:serviceaccount:{}:", namespace.name))
    );
}
