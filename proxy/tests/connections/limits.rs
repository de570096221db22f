use sandglass_protocol::grant::Grant;
use sandglass_protocol::tunnel::{Answer, MAX_LINE_BYTES, Purpose};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::harness::*;
use crate::servers;

async fn echo_with_limit(limit: &str, value: u32) -> Harness {
    let mut settings = settings(json!([{}]));
    settings["limits"][limit] = value.into();
    Harness::start(settings, servers::echo().await).await
}

fn other_pods_grant() -> Grant {
    Grant {
        pod: "python-2".into(),
        ..grant(900)
    }
}

#[tokio::test]
async fn a_runs_connections_are_bounded_but_it_can_still_renew() {
    let proxy = echo_with_limit("connectionsPerRun", 2).await;
    let first = proxy.connect(&grant(900)).await;
    let _second = proxy.connect(&grant(900)).await;
    assert_refused(
        proxy.ask(&grant(900), connect_to(HOST, 443)).await,
        "connectionsPerRun",
    );
    assert_eq!(
        proxy.ask(&grant(900), Purpose::Renew).await,
        Answer::Renewed
    );
    let _other = proxy.connect(&other_pods_grant()).await;
    drop(first);
    audit_line("closed").await;
    proxy.connect(&grant(900)).await;
}

#[tokio::test]
async fn a_replicas_connections_are_bounded_and_one_pod_cannot_take_them_all() {
    let proxy = echo_with_limit("connections", 5).await;
    let mut streams = Vec::new();
    for _ in 0..4 {
        streams.push(proxy.connect(&grant(900)).await);
    }
    assert_refused(
        proxy.ask(&grant(900), connect_to(HOST, 443)).await,
        "too many",
    );
    streams.push(proxy.connect(&other_pods_grant()).await);
    assert_refused(
        proxy.ask(&other_pods_grant(), connect_to(HOST, 443)).await,
        "too many",
    );
}

#[tokio::test]
async fn a_runs_bytes_are_bounded_until_the_next_execution() {
    let mut settings = settings(json!([{}]));
    settings["limits"]["mbPerRun"] = 1.into();
    let endless = servers::tcp(|mut stream| async move {
        tokio::io::copy(&mut tokio::io::repeat(0), &mut stream).await
    });
    let proxy = Harness::start(settings, endless.await).await;
    let mut stream = proxy.connect(&grant(900)).await;
    in_time(tokio::io::copy(&mut stream, &mut tokio::io::sink()))
        .await
        .unwrap_err();
    let received = audit_line("byte_limit").await["received_bytes"]
        .as_u64()
        .unwrap();
    assert!((1024 * 1024..1100 * 1024).contains(&received), "{received}");

    let mut next = grant(910);
    assert_refused(proxy.ask(&next, connect_to(HOST, 443)).await, "mbPerRun");
    next.expires_ms += 1;
    next.run.as_mut().unwrap().execution = "run-2".into();
    proxy.connect(&next).await;
}

#[tokio::test]
async fn only_an_idle_connection_is_closed() {
    let proxy = echo_with_limit("idleSeconds", 300).await;
    let mut stream = proxy.connect(&grant(9000)).await;
    for _ in 0..2 {
        advance(200).await;
        assert_echoes(&mut stream).await;
    }
    advance(300).await;
    assert_reset(&mut stream).await;
    audit_line("idle").await;
}

#[tokio::test]
async fn the_first_line_is_bounded_in_length_and_time() {
    let proxy = Harness::with_echo().await;
    let mut slow = TcpStream::connect(proxy.tunnel).await.unwrap();
    slow.write_all(b"{").await.unwrap();
    let mut long = TcpStream::connect(proxy.tunnel).await.unwrap();
    assert_refused(
        exchange(&mut long, &" ".repeat(MAX_LINE_BYTES)).await,
        "first line",
    );
    advance(10).await;
    assert_refused(exchange(&mut slow, "").await, "first line");
}

#[tokio::test]
async fn a_peer_without_a_grant_cannot_shut_out_another() {
    let proxy = Harness::with_echo().await;
    let mut silent = Vec::new();
    while !log().contains("busy") {
        assert!(silent.len() < 512, "one peer got every place");
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 2], 0).into()).unwrap();
        silent.push(socket.connect(proxy.tunnel).await.unwrap());
    }
    let mut last = silent.pop().unwrap();
    assert_eq!(in_time(last.read(&mut [0])).await.unwrap(), 0);
    assert_echoes(&mut proxy.connect(&grant(900)).await).await;
}
