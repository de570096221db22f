//! What an application with many users meets: a full store, and the REST door.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reqwest::{Method, RequestBuilder, StatusCode};
use sandglass_e2e::{Mcp, Value, json, unique};
use tokio::time::{Instant, sleep};

use super::latency::{PAUSE, WarmRunners};
use crate::context::{Bench, ms_since, print_one, python};
use crate::processes::note_memory;
use crate::samples::Samples;
use crate::seed::{self, CONTENT, CONVERSATIONS_PER_USER, FILE};

const WRITE: &str =
    "import os\nwith open('result', 'wb') as f: f.write(os.urandom(1024))\nprint(1)";

/// Times the same requests with one user stored, as `few`, and with thousands, as `many`. Half of `few` comes
/// before and half after, since the machine's speed drifts.
pub async fn users(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let runners = WarmRunners::start(bench).await;
    let (mut few, mut many) = (Samples::default(), Samples::default());
    let (count, rounds) = (bench.amount(5000, 200), bench.amount(2, 1));
    with_users(bench, &runners, 1, rounds, &mut few).await?;
    with_users(bench, &runners, count, bench.amount(4, 1), &mut many).await?;
    with_users(bench, &runners, 1, rounds, &mut few).await?;
    samples.include("few", few);
    samples.include("many", many);
    Ok(())
}

/// Each door takes every second call, and they take turns to go first.
pub async fn rest(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let (runners, caller) = tokio::join!(WarmRunners::start(bench), bench.new_caller());
    // The first request has its token reviewed.
    caller.call("list_runners", json!({})).await.ok();
    for round in 0..bench.amount(8, 2) {
        bench.leader.at_rest().await;
        for (place, runner) in runners.names().enumerate() {
            if (round + place) % 2 == 0 {
                samples.add("mcp.calls", print_one(&caller, python(runner)).await.ms);
            } else {
                let request = caller.route(Method::POST, "/v1/runs").json(&python(runner));
                let (ms, reply) = timed(request, StatusCode::OK).await?;
                ensure!(reply["stdout"] == "1\n", "the run gave {reply}");
                samples.add("rest.calls", ms);
            }
            sleep(PAUSE).await;
        }
    }
    bench.leader.at_rest().await;
    for _ in 0..bench.amount(200, 5) {
        let start = Instant::now();
        caller.call("list_runners", json!({})).await.ok();
        samples.add("mcp.runners", ms_since(start));
        let request = caller.route(Method::GET, "/v1/runners");
        samples.add("rest.runners", timed(request, StatusCode::OK).await?.0);
    }
    Ok(())
}

/// Uses a new caller, of which the servers remember nothing.
async fn with_users(
    bench: &Bench,
    runners: &WarmRunners,
    count: usize,
    rounds: usize,
    samples: &mut Samples,
) -> Result<()> {
    let (caller, start) = (bench.new_caller().await, Instant::now());
    let _stored = seed::fill(&name_of(&caller)?, count).await?;
    samples.add("seeding", ms_since(start));
    samples.add("users", count as f64);
    let last = seed::user(count - 1);
    let user = caller.as_user(&last);

    for _ in 0..rounds {
        bench.leader.at_rest().await;
        for _ in 0..bench.amount(50, 2) {
            let request = user.route(Method::GET, "/v1/conversations");
            let (ms, reply) = timed(request, StatusCode::OK).await?;
            let listed = reply["conversations"].as_array().map(Vec::len);
            ensure!(
                listed == Some(CONVERSATIONS_PER_USER),
                "the list is {reply}"
            );
            samples.add("listings", ms);
        }
        let request = caller.route(Method::GET, "/v1/usage");
        samples.add("usage", timed(request, StatusCode::OK).await?.0);
        for _ in 0..bench.amount(5, 1) {
            erase_new_user(&caller, samples).await?;
        }
        for (place, runner) in runners.names().enumerate() {
            let code = format!(
                "assert len(open('{FILE}').read()) == {}\n{WRITE}",
                CONTENT.len()
            );
            let call = json!({"language": runner, "code": code, "conversation_id": seed::conversation(place)});
            let call = print_one(&user, call).await;
            call.result.file("result");
            samples.add("calls", call.ms);
            sleep(PAUSE).await;
        }
    }
    note_memory(&bench.cluster, "memory", samples).await?;
    // Or the operator would write the user's last runs into a ledger after the removal.
    let request = caller.route(Method::DELETE, &format!("/v1/users/{last}"));
    timed(request, StatusCode::NO_CONTENT).await.map(drop)
}

/// Uploads a user with one conversation too many. Times erasing that one, and then the user.
async fn erase_new_user(caller: &Mcp, samples: &mut Samples) -> Result<()> {
    let name = unique("leaving");
    let user = caller.as_user(&name);
    let path = |number| format!("/v1/conversations/{}", seed::conversation(number));
    for number in 0..=CONVERSATIONS_PER_USER {
        let upload = user.route(Method::PUT, &format!("{}/files/{FILE}", path(number)));
        upload
            .body(CONTENT.to_vec())
            .send()
            .await?
            .error_for_status()?
            .bytes()
            .await?;
    }
    for (series, request) in [
        ("erase.conversation", user.route(Method::DELETE, &path(0))),
        (
            "erase.user",
            caller.route(Method::DELETE, &format!("/v1/users/{name}")),
        ),
    ] {
        samples.add(series, timed(request, StatusCode::NO_CONTENT).await?.0);
    }
    Ok(())
}

/// The milliseconds from the request to its parsed reply, and that reply.
async fn timed(request: RequestBuilder, expected: StatusCode) -> Result<(f64, Value)> {
    let start = Instant::now();
    let response = request.send().await?;
    let (status, body) = (response.status(), response.text().await?);
    let reply = serde_json::from_str(&body).unwrap_or_default();
    ensure!(status == expected, "the gateway answered {status}: {body}");
    Ok((ms_since(start), reply))
}

/// A ServiceAccount's name as a caller is the subject of its token.
fn name_of(caller: &Mcp) -> Result<String> {
    let claims = caller
        .token
        .split('.')
        .nth(1)
        .context("the token is no JWT")?;
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims)?)?;
    Ok(claims["sub"]
        .as_str()
        .context("the token has no subject")?
        .into())
}
