//! What packages and egress cost, against the servers of the proxy's tests.

use anyhow::{Result, ensure};
use futures::future::join_all;
use sandglass_e2e::upstreams::{RULE_SET, Upstreams};
use sandglass_e2e::{Outcome, Reconfigured, Value, json, kubectl};

use super::latency;
use crate::context::{Bench, OWN_NAMESPACE, python};
use crate::samples::Samples;
use crate::{pods, processes};

/// A run may open 64 connections, so several share the 200 streams.
const STREAM_RUNS: usize = 4;
const STREAMS_PER_RUN: usize = 50;

/// Times HTTPS requests to a host that has a credential, so that the proxy ends TLS and reads each one. Prints
/// the samples in milliseconds: `kept` on one connection, and `new` with a connection for each.
const REQUESTS: &str = r#"
import http.client, json, os, ssl, time

context = ssl.create_default_context()
context.load_verify_locations(cadata=os.environ["AUTHORITY"])
connection = http.client.HTTPSConnection("api.public.test", context=context)

def timed(reconnect):
    if reconnect:
        connection.close()
    start = time.perf_counter()
    connection.request("GET", "/v1/hello")
    assert connection.getresponse().read() == b"hello"
    return round((time.perf_counter() - start) * 1000, 3)

timed(reconnect=True)
count = int(os.environ["COUNT"])
print(json.dumps({"kept": [timed(False) for _ in range(count)], "new": [timed(True) for _ in range(count)]}))
"#;

/// Opens `count` downloads before it reads any, so the proxy's buffers fill, and keeps all open to their end.
const STREAMS: &str = r#"
import http.client, ssl

context = ssl.create_default_context()
connections = [http.client.HTTPSConnection("api.public.test", context=context) for _ in range(count)]
for connection in connections:
    connection.request("GET", "/v1/drip")
responses = [connection.getresponse() for connection in connections]
assert all(len(response.read(1 << 20)) == 1 << 20 for response in responses)
print("open", flush=True)
assert all(response.read().endswith(b"end") for response in responses)
"#;

/// Each call is the first of its conversation.
pub async fn packages(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let upstreams = Upstreams::start().await;
    let release = install_proxy(bench, &upstreams).await;
    let code = "import tiny_words; print(1)";
    let install = json!({"language": "python", "code": code, "packages": ["tiny-words"]});
    // This one fills the proxy's cache.
    bench.call_at_rest(install.clone()).await;
    beside_plain_calls(bench, install, samples).await;
    release.restore().await;
    Ok(())
}

pub async fn egress(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let upstreams = Upstreams::start().await;
    let release = install_proxy(bench, &upstreams).await;
    let online = json!({"language": "python", "code": "print(1)", "network": true});
    beside_plain_calls(bench, online, samples).await;
    requests(bench, &upstreams, samples).await?;
    streams(bench, &upstreams, samples).await?;
    release.restore().await;
    Ok(())
}

/// The `warm` row's calls, with the proxy and without it. They take turns, since the machine's speed drifts.
pub async fn unused(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let (turns, count) = (bench.amount(4, 1), bench.amount(30, 10));
    let (mut without, mut with) = (Samples::default(), Samples::default());
    let upstreams = Upstreams::start().await;
    for _ in 0..turns {
        // Both sides start with a new gateway and operator, which no earlier call has aged.
        let release = install_proxy(bench, &upstreams).await;
        latency::warm(bench, count, &mut with).await?;
        release.restore().await;
        ensure!(
            !bench.mcp.call("list_runners", json!({})).await["packageIndexes"].is_array(),
            "the release has a mirror of its own, so there is nothing to compare with"
        );
        latency::warm(bench, count, &mut without).await?;
    }
    samples.include("with", with);
    samples.include("without", without);
    Ok(())
}

/// With one replica, which then has the only cache and carries every stream.
pub async fn install_proxy(bench: &Bench, upstreams: &Upstreams) -> Reconfigured {
    let mut values = upstreams.values();
    values["proxy"] = json!({"replicas": 1});
    values["allowances"] = json!({"default": {"egress": [RULE_SET]}});
    bench.cluster.reconfigure(values).await
}

/// Takes turns between this call, as `calls`, and `print(1)`, as `plain`. Each finds the node at rest.
async fn beside_plain_calls(bench: &Bench, arguments: Value, samples: &mut Samples) {
    for _ in 0..bench.amount(20, 1) {
        samples.add("plain", bench.call_at_rest(python("python")).await.ms);
        samples.add("calls", bench.call_at_rest(arguments.clone()).await.ms);
    }
}

/// Runs one program twice: in a sandbox, as `proxied`, and as `direct` in a Pod of the same spec that has no
/// supervisor and no NetworkPolicy. The difference is the forwarder and the proxy together.
async fn requests(bench: &Bench, upstreams: &Upstreams, samples: &mut Samples) -> Result<()> {
    let count = bench.amount(200, 5).to_string();
    let pod = pods::start_idle(bench, "python", None).await?;
    bench.leader.at_rest().await;
    let direct = kubectl(&["exec", "--namespace", OWN_NAMESPACE, &pod, "--", "env"])
        .args([
            format!("AUTHORITY={}", upstreams.authority),
            format!("COUNT={count}"),
        ])
        .args(["python3", "-c", REQUESTS])
        .ok()
        .await;
    samples.include("direct", serde_json::from_str(&direct)?);

    // Without a pool, no Pod is started in place of this one while it measures.
    let (runner, caller) = tokio::join!(bench.python_with_pool(0), bench.new_caller());
    let environment = json!({"AUTHORITY": upstreams.authority, "COUNT": count});
    let call = json!({
        "language": runner.name, "code": REQUESTS, "network": true, "environment": environment, "timeout_seconds": 100,
    });
    let proxied = caller.execute(call).await.ok();
    samples.include("proxied", serde_json::from_str(proxied.stdout())?);
    Ok(())
}

/// Adds the proxy's peak as `memory`, once all the streams have been open together.
async fn streams(bench: &Bench, upstreams: &Upstreams, samples: &mut Samples) -> Result<()> {
    let executions = bench.cluster.executions_in(OWN_NAMESPACE);
    let spec = json!({
        "language": "python", "code": STREAMS, "variables": json!({"count": STREAMS_PER_RUN}).to_string(),
        "network": true, "streamOutput": true, "timeoutSeconds": 200,
    });
    let hold = upstreams.hold_drips();
    let runs = join_all((0..STREAM_RUNS).map(|_| executions.start(spec.clone()))).await;
    for run in &runs {
        executions.prints(run, "open").await;
    }
    drop(hold);
    for run in &runs {
        let status = executions.finished(run).await;
        ensure!(
            status.outcome == Some(Outcome::Ok),
            "a stream broke: {status:#?}"
        );
    }
    samples.extend("memory", processes::proxy_peaks(&bench.cluster).await?);
    Ok(())
}
