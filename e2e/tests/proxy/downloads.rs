//! Large and long downloads.

use sandglass_e2e::{Component, Outcome, ensure, json, until};

use crate::support::Suite;

const LARGE: &str = r#"
import urllib.request

response = urllib.request.urlopen("https://api.public.test/v1/large")
for number in range(100):
    assert response.read(1 << 20) == bytes([number]) * (1 << 20), f"MiB {number} differs"
print(response.read())"#;

#[tokio::test]
async fn a_stream_of_100_mib_arrives_whole() {
    Suite::join()
        .await
        .online("python", LARGE, "")
        .await
        .printed("b''\n");
}

const SLOW: &str = r#"
import urllib.request

response = urllib.request.urlopen("https://api.public.test/v1/drip")
response.read(1 << 20)
print("started", flush=True)
print(response.read().lstrip(b".").decode())
print(urllib.request.urlopen("https://api.public.test/v1/hello").read().decode())"#;

#[tokio::test]
async fn a_download_outlives_a_change_of_leader() {
    let suite = Suite::join().await;
    let (executions, hold) = (suite.egress_executions(), suite.upstreams.hold_drips());
    let spec = json!({"language": "python", "code": SLOW, "network": true, "streamOutput": true, "timeoutSeconds": 200});
    let name = executions.start(spec).await;
    executions.prints(&name, "started").await;
    suite.cluster.kill(Component::Operator).await;

    // The old leader's last grant would last for a while yet, so the test waits to see a new one.
    let renewals = async || {
        suite
            .connections(r#"purpose="renew",verdict="allowed""#)
            .await
    };
    let before = renewals().await;
    until("the new leader renews the run's grant", async || {
        let now = renewals().await;
        ensure(now > before, now)
    })
    .await;
    drop(hold);
    let status = executions.finished(&name).await;
    assert_eq!(
        (status.outcome, status.stdout.as_deref()),
        (Some(Outcome::Ok), Some("started\nend\nhello\n")),
        "{status:#?}"
    );
}
