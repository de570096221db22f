//! Who reaches which hosts.

use std::fs::read_to_string;
use std::path::Path;

use kube::ResourceExt;
use sandglass_crds::names;
use sandglass_e2e::upstreams::FRONT_PORT;
use sandglass_e2e::{Component, Mcp, ensure, inside, json, unique, until};
use sandglass_protocol::tunnel::{Answer, Open, Purpose};

use crate::support::Suite;

/// A Python program that prints `reached` or `blocked` for each URL. It does not verify certificates, so that
/// only the proxy can be what blocks it.
fn visit(urls: &[String]) -> String {
    format!(
        r#"import ssl, urllib.request
for url in {urls:?}:
    try:
        urllib.request.urlopen(url, context=ssl._create_unverified_context())
        print("reached")
    except OSError:
        print("blocked")"#
    )
}

#[tokio::test]
async fn a_refused_connection_fails_and_the_result_names_its_host() {
    let (suite, mark) = (Suite::join().await, unique("mark"));
    // The web server would answer every one of these.
    let code = visit(&[
        format!("https://other.public.test/{mark}"),
        format!("https://plain.public.test/{mark}"),
        format!("https://one.closed.private.test:{FRONT_PORT}/{mark}"),
        format!("https://api.public.test/v1/redirect?to=https://moved.public.test/{mark}"),
        format!("http://203.0.113.1/{mark}"),
    ]);
    let run = suite.online("python", &code, "").await;
    run.printed(&"blocked\n".repeat(5))
        .says("The connection to other.public.test was refused: no rule allows this host")
        .says("no rule allows port 443")
        .says("its rule does not have allowPrivate")
        .says("The connection to moved.public.test was refused");
    let seen = suite.upstreams.requests_with(&mark);
    assert!(
        matches!(&seen[..], [redirect] if redirect.host == "api.public.test"),
        "{seen:#?}"
    );
}

#[tokio::test]
async fn no_dns_query_leaves_for_a_refused_name() {
    let suite = Suite::join().await;
    let (refused, allowed) = (unique("refused"), unique("allowed"));
    let code = visit(&[
        format!("http://{refused}.public.test/"),
        format!("http://{allowed}.files.public.test/"),
    ]);
    suite
        .online("python", &code, "")
        .await
        .printed("blocked\nreached\n");

    let kubeconfig = std::env::var("KUBECONFIG").unwrap();
    let file = Path::new(&kubeconfig).with_file_name("cluster/log/coredns");
    let queries = until("CoreDNS has logged the later query", async || {
        let log = read_to_string(&file).map_err(|error| error.to_string())?;
        ensure(log.contains(&allowed), &file).map(|()| log)
    })
    .await;
    assert!(!queries.contains(&refused), "{refused} is in {file:?}");
}

#[tokio::test]
async fn only_a_call_with_network_of_a_caller_with_the_rule_set_reaches_its_hosts() {
    let (suite, mark) = (Suite::join().await, unique("mark"));
    let code = visit(&[format!("https://api.public.test/v1/{mark}")]);
    let other = suite.cluster.mcp();
    other
        .execute(json!({"language": "python", "code": code, "network": true}))
        .await
        .refused("network");
    other.python(&code).await.printed("blocked\n");

    // In a session, each call asks for itself.
    for (network, expected) in [
        (false, "blocked\n"),
        (true, "reached\n"),
        (false, "blocked\n"),
    ] {
        let call = json!({"language": "python", "code": code, "network": network, "keep_state": true, "conversation_id": mark});
        suite.egress.execute(call).await.printed(expected);
    }
    let end = json!({"language": "python", "conversation_id": mark});
    suite.egress.call("end_session", end).await.ok();
    assert_eq!(suite.upstreams.requests_with(&mark).len(), 1);
}

#[tokio::test]
async fn a_run_with_egress_gets_an_ordinary_warm_pod() {
    let suite = Suite::join().await;
    let pods = suite.pods_once_warm("plain").await;
    let run = suite
        .online("python", &visit(&["http://files.public.test/".into()]), "")
        .await;
    let status = suite
        .egress_executions()
        .finished(run.printed("reached\n").execution())
        .await;
    let pod = pods.iter().find(|pod| pod.metadata.name == status.pod);
    assert_eq!(
        pod.expect("a Pod from before the call").labels()[names::NETWORK_LABEL],
        "false"
    );
    assert!(
        status
            .isolation
            .as_ref()
            .is_some_and(|it| it.gvisor && it.network_namespace),
        "{status:#?}"
    );
}

#[tokio::test]
async fn a_caller_is_told_its_own_hosts_and_no_others() {
    let suite = Suite::join().await;
    let told = async |mcp: &Mcp| {
        let tools = mcp.tools().await;
        let tool = tools
            .iter()
            .find(|tool| tool["name"] == "execute_code")
            .expect("execute_code");
        (
            tool["description"].to_string(),
            mcp.call("list_runners", json!({})).await.ok(),
        )
    };
    let (description, listing) = told(&suite.egress).await;
    let hosts: Vec<String> = serde_json::from_value(listing["hosts"].clone()).unwrap();
    for host in [
        "api.public.test:443",
        "plain.public.test:80",
        "*.files.public.test:443",
    ] {
        assert!(
            hosts.iter().any(|it| it == host),
            "{host} is not in {hosts:?}"
        );
    }
    assert!(
        description.contains(hosts[0].trim_end_matches(":443")),
        "{description}"
    );

    let (description, listing) = told(&suite.cluster.mcp()).await;
    assert!(
        !description.contains(".test") && !listing.text().contains(".test"),
        "{description}\n{listing:?}"
    );
    listing.has("packageIndexes", json!(["pypi", "npm"]));
}

#[tokio::test]
async fn the_proxy_refuses_a_connection_without_a_grant() {
    let suite = Suite::join().await;
    let open = Open {
        grant: String::new(),
        purpose: Purpose::Connect {
            host: "files.public.test".into(),
            port: 80,
        },
    };
    let pod = suite.cluster.pods_of(Component::Proxy).await.remove(0);
    let address = pod
        .status
        .and_then(|status| status.pod_ip)
        .expect("an address");
    // No NetworkPolicy filters what comes from the node, so this refusal is the proxy's own.
    let answer = inside("socat")
        .args(["-t", "30", "-", &format!("TCP:{address}:8080")])
        .stdin(format!("{}\n", json!(open)))
        .ok()
        .await;
    let answer: Answer = serde_json::from_str(&answer).expect("one answer");
    assert!(
        matches!(&answer, Answer::Refused(cause) if cause.contains("no grant")),
        "{answer:?}"
    );
}
