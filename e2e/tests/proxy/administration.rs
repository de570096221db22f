//! What an administrator sees of the proxy.

use sandglass_e2e::upstreams::RULE_SET;
use sandglass_e2e::{Component, Value, ensure, kubectl, unique, until};

use crate::support::{EGRESS_NAMESPACE, Suite};

const TWO_CONNECTIONS: &str = r#"
import contextlib, os, urllib.request

for host in "api.public.test", "other.public.test":
    with contextlib.suppress(OSError):
        print(urllib.request.urlopen(f"https://{host}/v1/hello?token={os.environ['MARK']}").read().decode())"#;

#[tokio::test]
async fn each_connection_is_audited_and_counted_without_a_secret_or_a_query() {
    let (suite, query) = (Suite::join().await, unique("query"));
    let label = r#"purpose="connect",verdict="allowed""#;
    let before = suite.connections(label).await;
    let run = suite
        .online("python", TWO_CONNECTIONS, &query)
        .await
        .printed("hello\n");
    let execution = suite
        .egress_executions()
        .api
        .get(run.execution())
        .await
        .unwrap();

    let (allowed, refused) = until("both connections have their lines", async || {
        let log = suite.cluster.logs_of(Component::Proxy).await;
        let lines: Vec<Value> = (log.lines().filter(|line| line.contains(run.execution())))
            .map(|line| serde_json::from_str(line).expect("a line of JSON"))
            .collect();
        let about = |host: &str| lines.iter().find(|line| line["host"] == host).cloned();
        let both = about("api.public.test").zip(about("other.public.test"));
        both.ok_or_else(|| format!("{lines:?}"))
    })
    .await;
    for (line, verdict) in [(&allowed, "allowed"), (&refused, "refused")] {
        assert!(
            line["target"] == "audit" && line["verdict"] == verdict,
            "{line}"
        );
        assert_eq!(line["namespace"], EGRESS_NAMESPACE);
        assert_eq!(line["caller"], *execution.spec.caller.as_ref().unwrap());
    }
    for field in ["sent_bytes", "received_bytes"] {
        assert!(allowed[field].as_u64() > Some(0), "{allowed}");
    }
    assert!(suite.connections(label).await > before);

    let mut visible = suite.cluster.metrics_of(Component::Proxy).await;
    for component in [Component::Proxy, Component::Operator, Component::Gateway] {
        visible += &suite.cluster.logs_of(component).await;
    }
    // The start of every secret of the tests, and of every signed grant.
    for hidden in ["credential-", "eyJwb2QiOi", &query] {
        assert_eq!(visible.lines().find(|line| line.contains(hidden)), None);
    }
}

#[tokio::test]
async fn the_doctor_checks_the_mirrors_and_the_rule_sets() {
    let suite = Suite::join().await;
    let doctor = || kubectl(&["sandglass", "doctor", "proxy"]);
    // The proxy keeps its findings for a few seconds, so each state is waited for.
    let report = until("the doctor finds nothing wrong", async || {
        let report = doctor().args(["servers", "network-policy"]).run().await;
        ensure(report.success, &report).map(|()| report.stdout)
    })
    .await;
    let api = format!("rule set {RULE_SET}: api.public.test:443");
    for subject in ["network-policy", "proxy", "pypi mirror", "npm mirror", &api] {
        assert!(
            report.contains(&format!("ok    {subject}:")),
            "{subject}: {report}"
        );
    }
    assert!(!report.contains("credential-"), "{report}");

    let _outage = suite.upstreams.take_indexes_down();
    until("the doctor finds the mirror down", async || {
        let report = doctor().run().await;
        ensure(
            !report.success && report.stdout.contains("FAIL  pypi mirror:"),
            report,
        )
    })
    .await;
}
