//! `/v1`, as a plain HTTP client uses it.

use reqwest::{Method, StatusCode};
use sandglass_e2e::{Cluster, Outcome, Value, http, json, unique};

use crate::support::{column, delete, get, send};

#[tokio::test]
async fn files_and_runs_work_as_through_the_tools() {
    let user = Cluster::connect().await.mcp().as_user(&unique("user"));
    let (files, file) = (
        "/v1/conversations/a%2Fb/files",
        "/v1/conversations/a%2Fb/files/in/año.csv",
    );
    assert_eq!(
        send(user.route(Method::GET, files)).await.0,
        StatusCode::NOT_FOUND
    );
    assert_eq!(
        send(user.route(Method::PUT, file).body("a,b\n")).await.1["conversation_id"],
        "a/b"
    );

    let arguments = json!({"language": "bash", "code": "cat in/*; echo $RANDOM >&2; exit 3", "conversation_id": "a/b"});
    let keyed = |key| {
        user.route(Method::POST, "/v1/runs")
            .header("idempotency-key", key)
    };
    let (status, failed) = send(keyed("k").json(&arguments)).await;
    assert_eq!(
        (status, &failed["exitCode"], &failed["stdout"]),
        (StatusCode::OK, &json!(3), &json!("a,b\n"))
    );
    // As a file that Windows saved.
    assert_eq!(
        send(keyed("\"k\"").body(format!("\u{feff}{arguments:#}\r\n")))
            .await
            .1,
        failed
    );
    let mut by_tool = arguments.clone();
    by_tool["idempotency_key"] = "k".into();
    assert_eq!(user.execute(by_tool).await.raw["structuredContent"], failed);
    let reused = send(keyed("k").json(&json!({"language": "bash", "code": "true"}))).await;
    assert_eq!(
        (reused.0, &reused.1["outcome"]),
        (StatusCode::UNPROCESSABLE_ENTITY, &json!("Rejected"))
    );

    assert_eq!(
        column(&get(&user, "/v1/runs").await["runs"], "outcome"),
        ["Error"]
    );
    assert_eq!(
        column(&get(&user, files).await["files"], "name"),
        ["in/año.csv"]
    );
    assert_eq!(
        send(user.route(Method::GET, file).header("range", "bytes=0-0")).await,
        (StatusCode::PARTIAL_CONTENT, "a".into())
    );
    assert_eq!(
        [delete(&user, file).await, delete(&user, file).await],
        [StatusCode::NO_CONTENT, StatusCode::NOT_FOUND]
    );
    assert_eq!(
        get(&user, "/v1/runners").await["limits"]["maxBackgroundSeconds"],
        3600
    );
}

#[tokio::test]
async fn a_background_run_is_a_202_whose_output_streams_until_it_is_cancelled() {
    let mcp = Cluster::connect().await.mcp();
    let arguments = json!({"language": "bash", "code": "echo one; sleep 600", "background": true});
    let accepted = mcp
        .route(Method::POST, "/v1/runs")
        .json(&arguments)
        .send()
        .await
        .unwrap();
    assert_eq!(accepted.status(), StatusCode::ACCEPTED);
    let run = accepted.headers()["location"].to_str().unwrap();
    assert_eq!(
        get(&mcp, &format!("{run}?wait_seconds=1")).await["outcome"],
        "Running"
    );

    let mut stream = mcp
        .route(Method::GET, &format!("{run}/output"))
        .send()
        .await
        .unwrap();
    let mut events = String::new();
    while !events.contains(r#""stdout":"one\n""#) {
        events += str::from_utf8(&stream.chunk().await.unwrap().expect("more events")).unwrap();
    }
    let (status, cancelled) = send(mcp.route(Method::POST, &format!("{run}/cancel"))).await;
    assert_eq!(
        (status, &cancelled["outcome"]),
        (StatusCode::OK, &json!(Outcome::Cancelled))
    );
    events += &stream.text().await.unwrap();
    let field = |name| {
        events
            .lines()
            .filter_map(|line| line.strip_prefix(name))
            .collect::<Vec<_>>()
    };
    assert_eq!(field("event: "), ["output", "result"]);
    assert_eq!(
        serde_json::from_str::<Value>(field("data: ")[1]).unwrap(),
        cancelled
    );
}

#[tokio::test]
async fn a_client_that_leaves_cancels_its_run() {
    let cluster = Cluster::connect().await;
    let (executions, mark) = (cluster.executions(), unique("mark"));
    let arguments =
        json!({"language": "bash", "code": format!("sleep 200 # {mark}"), "timeout_seconds": 200});
    let started = tokio::select! {
        reply = send(cluster.mcp().route(Method::POST, "/v1/runs").json(&arguments)) => panic!("{reply:?}"),
        started = executions.find(&mark) => started,
    };
    let status = executions.finished(&started.metadata.name.unwrap()).await;
    assert_eq!(status.outcome, Some(Outcome::Cancelled));
}

#[tokio::test]
async fn every_error_is_a_problem_that_names_its_cause() {
    let mcp = Cluster::connect().await.mcp();
    let (read, run) = (
        |path| mcp.route(Method::GET, path),
        || mcp.route(Method::POST, "/v1/runs"),
    );
    for (request, status, cause) in [
        (
            http().get(format!("{}/v1/runs", mcp.base_url())),
            401,
            "token is required",
        ),
        (
            read("/v1/runs").header("host", "elsewhere.test"),
            403,
            "allowedHosts",
        ),
        (
            read("/v1/runs").header("origin", "https://elsewhere.test"),
            403,
            "allowedOrigins",
        ),
        (
            read("/v1/runs").header("sandglass-user", ""),
            400,
            "Sandglass-User",
        ),
        (read("/v1/runs?limit=0"), 400, "`limit`"),
        (read("/v1/usage?from=yesterday"), 400, "from"),
        (read("/v1/nothing"), 404, "No such route"),
        (mcp.route(Method::PATCH, "/v1/runs"), 405, "method"),
        (run().body("{"), 400, "JSON object"),
        (
            run().json(&json!({"language": "cobol", "code": "x"})),
            400,
            "the languages are: bash",
        ),
    ] {
        let response = request.send().await.unwrap();
        assert_eq!(
            response.headers()["content-type"],
            "application/problem+json",
            "{cause}"
        );
        let (sent, problem) = (response.status(), response.json::<Value>().await.unwrap());
        assert_eq!(
            (sent.as_u16(), &problem["status"]),
            (status, &json!(status)),
            "{problem}"
        );
        assert!(
            problem["detail"].as_str().unwrap().contains(cause),
            "{problem}"
        );
    }
}
