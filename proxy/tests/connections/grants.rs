use sandglass_protocol::grant::{Grant, GrantKey};
use sandglass_protocol::tunnel::{Answer, Index, Open, Purpose};
use serde_json::json;
use tokio::net::TcpStream;

use crate::harness::*;

#[tokio::test]
async fn a_connection_without_a_grant_is_refused() {
    let proxy = Harness::with_echo().await;
    let other_key = GrantKey::new(&[b'x'; 32]).unwrap();
    let line = |grant| {
        format!(
            "{}\n",
            json!(Open {
                grant,
                purpose: connect_to(HOST, 443)
            })
        )
    };
    for (line, cause) in [
        ("GET / HTTP/1.1\r\n".into(), "valid first line"),
        (line(String::new()), "no grant"),
        (line(other_key.sign(&grant(90))), "no grant"),
    ] {
        let mut stream = TcpStream::connect(proxy.tunnel).await.unwrap();
        assert_refused(exchange(&mut stream, &line).await, cause);
    }
    assert!(proxy.calls().is_empty());
}

#[tokio::test]
async fn an_expired_grant_is_refused() {
    let proxy = Harness::with_echo().await;
    let expired = grant(0);
    assert_refused(proxy.ask(&expired, connect_to(HOST, 443)).await, "expired");
    // The Pod's valid grant does not revive it.
    proxy.connect(&grant(90)).await;
    assert_refused(proxy.ask(&expired, connect_to(HOST, 443)).await, "expired");
}

#[tokio::test]
async fn another_pods_grant_is_refused_and_changes_nothing() {
    let proxy = Harness::with_echo().await;
    let theirs = Grant {
        addresses: vec![[10, 0, 0, 7].into()],
        ..grant(900)
    };
    assert_refused(
        proxy.ask(&theirs, connect_to(HOST, 443)).await,
        "another Pod",
    );
    assert!(proxy.calls().is_empty());
    proxy.connect(&grant(90)).await;
}

#[tokio::test]
async fn a_grant_opens_only_what_it_names() {
    let proxy = Harness::with_echo().await;
    let mirror = Purpose::Mirror(Index::Pypi);
    assert_refused(
        proxy.ask(&grant(90), mirror.clone()).await,
        "may not install",
    );
    let packages_only = Grant {
        packages: true,
        rule_sets: Vec::new(),
        ..grant(180)
    };
    assert_refused(
        proxy.ask(&packages_only, connect_to(HOST, 443)).await,
        "no rule",
    );
    assert_refused(proxy.ask(&packages_only, mirror).await, "no mirror");
}

#[tokio::test]
async fn a_lapsed_grant_closes_its_connections_and_is_forgotten() {
    let proxy = Harness::with_echo().await;
    let mut stream = proxy.connect(&grant(90)).await;
    assert!(
        proxy
            .get("/metrics")
            .await
            .contains("sandglass_proxy_pods 1\n")
    );
    advance(90).await;
    assert_reset(&mut stream).await;
    audit_line("grant_expired").await;
    assert!(
        proxy
            .get("/metrics")
            .await
            .contains("sandglass_proxy_pods 0\n")
    );
}

#[tokio::test]
async fn a_renewal_keeps_connections_open_and_an_older_grant_does_not_undo_it() {
    let proxy = Harness::with_echo().await;
    let first = grant(90);
    let mut stream = proxy.connect(&first).await;
    assert_eq!(
        proxy.ask(&grant(900), Purpose::Renew).await,
        Answer::Renewed
    );
    assert_eq!(proxy.ask(&first, Purpose::Renew).await, Answer::Renewed);
    advance(100).await;
    assert_echoes(&mut stream).await;
}

#[tokio::test]
async fn a_narrower_grant_closes_connections_and_an_older_grant_does_not_widen_it() {
    let proxy = Harness::with_echo().await;
    let wide = grant(900);
    let mut stream = proxy.connect(&wide).await;
    let narrow = Grant {
        rule_sets: Vec::new(),
        ..grant(910)
    };
    proxy.ask(&narrow, Purpose::Renew).await;
    assert_reset(&mut stream).await;
    audit_line("grant_withdrawn").await;
    assert_refused(proxy.ask(&wide, connect_to(HOST, 443)).await, "no rule");
}
