//! The mirror, the audit log, metrics and shutdown.

use axum::routing::get;
use sandglass_protocol::grant::Grant;
use sandglass_protocol::tunnel::{Answer, Index, Purpose};
use serde_json::json;

use crate::harness::*;
use crate::servers::{self, Client};

#[tokio::test]
async fn the_mirror_is_served_while_the_grant_has_packages() {
    let listener = listen().await;
    let mut settings = settings(json!([]));
    let url = format!("http://{}/", listener.local_addr().unwrap());
    settings["packages"] = json!({"cacheMb": 1, "npm": {"url": url, "deny": ["denied"]}});
    let registry = axum::Router::new().route("/denied", get("{}"));
    tokio::spawn(axum::serve(listener, registry).into_future());
    let proxy = Harness::start(settings, servers::echo().await).await;

    let mut packages = Grant {
        packages: true,
        ..grant(900)
    };
    let (answer, stream) = proxy.open(&packages, Purpose::Mirror(Index::Npm)).await;
    assert_eq!(answer, Answer::Connected);
    let mut client = Client::new(stream).await;
    assert!(client.text("GET /denied", &[]).await.starts_with("403"));
    assert!(client.text("GET /-/refusals", &[]).await.contains("denied"));

    // The next run does not inherit this one's refusals.
    client.text("GET /denied", &[]).await;
    packages.expires_ms += 1;
    packages.run = None;
    proxy.ask(&packages, Purpose::Renew).await;
    assert_eq!(client.text("GET /-/refusals", &[]).await, "200 []");

    proxy.ask(&grant(910), Purpose::Renew).await;
    assert_eq!(audit_line("grant_withdrawn").await["purpose"], "npm");
}

#[tokio::test]
async fn each_connection_has_an_audit_line_and_is_counted() {
    let proxy = Harness::with_echo().await;
    assert_echoes(&mut proxy.connect(&grant(90)).await).await;
    let line = audit_line("closed").await;
    let expected = json!({
        "namespace": "team", "caller": "alice", "execution": "run-1", "pod": "python-1",
        "host": HOST, "port": 443, "verdict": "allowed", "sent_bytes": 1, "received_bytes": 1,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&line[field], value, "{field}");
    }

    for host in ["other.test", "unvalidated text"] {
        proxy
            .ask(&grant(90), Purpose::Lookup { host: host.into() })
            .await;
    }
    assert_eq!(audit_line("host").await["host"], "other.test");
    assert_eq!(audit_line("invalid_host").await["verdict"], "refused");
    assert!(!log().contains("unvalidated"));

    let metrics = proxy.get("/metrics").await;
    for sample in [
        r#"connections_total{purpose="lookup",verdict="refused",reason="host"} 1"#,
        "sent_bytes_total 1",
        "open_connections 0",
    ] {
        assert!(
            metrics.contains(&format!("sandglass_proxy_{sample}\n")),
            "{metrics}"
        );
    }
}

#[tokio::test]
async fn a_draining_proxy_is_unready_takes_renewals_and_exits_when_idle() {
    let proxy = Harness::with_echo().await;
    let mut stream = proxy.connect(&grant(90)).await;
    assert!(proxy.get("/readyz").await.starts_with("HTTP/1.0 200"));
    proxy.stop.cancel();
    assert!(proxy.get("/readyz").await.starts_with("HTTP/1.0 503"));
    assert!(proxy.get("/healthz").await.starts_with("HTTP/1.0 200"));
    advance(20).await;
    assert_eq!(
        proxy.ask(&grant(900), Purpose::Renew).await,
        Answer::Renewed
    );
    advance(100).await;
    assert_echoes(&mut stream).await;
    drop(stream);
    in_time(proxy.served).await.unwrap().unwrap();
}

#[tokio::test]
async fn connections_are_cut_off_at_the_shutdown_deadline() {
    let proxy = Harness::with_echo().await;
    let mut stream = proxy.connect(&grant(900)).await;
    proxy.stop.cancel();
    assert_echoes(&mut stream).await;
    advance(300).await;
    assert_reset(&mut stream).await;
    audit_line("shutdown").await;
    in_time(proxy.served).await.unwrap().unwrap();
}
