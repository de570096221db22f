//! Connections whose requests the proxy reads.

use axum::body::Body;
use bytes::Bytes;
use futures::SinkExt;
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use crate::harness::*;
use crate::servers::{Api, Client, start_tls, text};

const SECRET: &str = "s3cret-value";
const BEARER: &str = "Bearer s3cret-value";

/// A rule that adds the credential, with further `fields`.
fn rule(api: &Api, mut fields: Value) -> Value {
    fields["caBundle"] = api.authority.pem().into();
    fields["credential"] = json!({"secret": "api", "key": "token", "prefix": "Bearer "});
    fields
}

async fn start(api: &Api, rules: Value) -> Harness {
    let proxy = Harness::start(settings(rules), api.address).await;
    proxy.set_secret(SECRET);
    proxy
}

async fn start_with(fields: Value) -> (Api, Harness) {
    let api = Api::start(HOST).await;
    let proxy = start(&api, json!([rule(&api, fields)])).await;
    (api, proxy)
}

async fn https(proxy: &Harness) -> Client {
    let stream = proxy.connect(&grant(900)).await;
    Client::new(start_tls(proxy.authority.client_config(), stream).await).await
}

#[track_caller]
fn assert_reply(reply: String, status: &str, cause: &str) {
    assert!(
        reply.starts_with(status) && reply.contains(cause),
        "{reply}"
    );
    assert!(!reply.contains(SECRET) && !log().contains(SECRET));
}

#[tokio::test]
async fn the_credential_replaces_the_programs_and_rotates_on_an_open_connection() {
    let (api, proxy) = start_with(json!({})).await;
    let mut client = https(&proxy).await;
    let own = [("authorization", "mine"), ("connection", "authorization")];
    assert_eq!(client.text("GET /", &own[..1]).await, "200 ");
    proxy.set_secret("\u{feff}rotated\r\n");
    assert_eq!(client.text("GET /", &own).await, "200 ");
    assert_eq!(api.credentials(), [BEARER, "Bearer rotated"]);
    assert_eq!(proxy.calls(), [HOST, "203.0.113.1:443"]);
}

#[tokio::test]
async fn the_credential_is_bound_to_its_methods_and_paths() {
    let api = Api::start(HOST).await;
    let rules = json!([
        {"methods": ["GET"], "paths": ["/public"], "caBundle": api.authority.pem()},
        rule(&api, json!({"methods": ["GET"], "paths": ["/v1/*"]})),
    ]);
    let proxy = start(&api, rules).await;
    let mut client = https(&proxy).await;
    assert_eq!(
        client.text("GET /admin?token=private", &[]).await,
        "403 The Sandglass proxy refused GET api.example.com/admin: no rule allows this method with this path.\n"
    );
    let upload = client
        .send("POST /v1/a", &[], vec![0; 500_000].into())
        .await;
    assert_reply(text(upload).await, "403", "this method");
    assert_reply(
        client.text("GET /v1/../admin", &[]).await,
        "403",
        "dot segment",
    );
    assert_reply(
        client.text("GET /v1/%2e%2e/admin", &[]).await,
        "403",
        "encoded dot",
    );
    assert_eq!(client.text("GET /public", &[]).await, "200 ");
    assert_eq!(client.text("GET /v1/a?b=../c", &[]).await, "200 ");
    assert_eq!(api.credentials(), ["", BEARER]);
    assert_eq!(api.requests.lock().unwrap()[1].uri, "/v1/a?b=../c");

    drop(client);
    let line = audit_line("closed").await;
    assert_eq!(
        (&line["requests"], &line["refused_requests"]),
        (&json!(6), &json!(4))
    );
    assert!(!log().contains("private") && !log().contains(SECRET));
}

#[tokio::test]
async fn the_name_asked_for_sni_and_host_must_agree() {
    let (api, proxy) = start_with(json!({"hosts": ["*.example.com"]})).await;
    let mut client = https(&proxy).await;
    let other = [("host", "other.example.com")];
    assert_reply(client.text("GET /", &other).await, "403", "Host header");
    assert_reply(
        client.text("GET https://other.example.com/", &[]).await,
        "403",
        "Host header",
    );

    let mut config = proxy.authority.client_config();
    config.enable_sni = false;
    let mut client = Client::new(start_tls(config, proxy.connect(&grant(900)).await).await).await;
    assert_reply(client.text("GET /", &[]).await, "403", "SNI");
    assert!(api.credentials().is_empty());
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (api, proxy) = start_with(json!({"hosts": ["*.example.com"]})).await;
    assert_eq!(https(&proxy).await.text("GET /redirect", &[]).await, "302 ");
    assert_eq!(api.credentials().len(), 1);
    assert_eq!(proxy.calls(), [HOST, "203.0.113.1:443"]);
}

#[tokio::test]
async fn the_credential_does_not_come_back_in_a_header_or_by_trace() {
    let (api, proxy) = start_with(json!({})).await;
    let mut client = https(&proxy).await;
    assert_reply(client.text("TRACE /", &[]).await, "403", "this method");
    let response = client.send("GET /headers", &[], Body::empty()).await;
    assert_eq!(response.headers().get("x-echo"), None);
    assert_eq!(response.headers()["x-other"], "kept");
    assert_reply(
        client.text("CONNECT api.example.com:443", &[]).await,
        "403",
        "this method",
    );
    assert_eq!(api.credentials().len(), 1);
}

#[tokio::test]
async fn plain_http_needs_allow_plain_http() {
    let (api, proxy) = start_with(json!({})).await;
    let mut client = Client::new(proxy.connect(&grant(900)).await).await;
    assert_reply(client.text("GET /", &[]).await, "403", "plain HTTP");
    assert!(api.credentials().is_empty());

    let (api, proxy) = start_with(json!({"allowPlainHttp": true})).await;
    let mut client = Client::new(proxy.connect(&grant(900)).await).await;
    assert_eq!(client.text("GET /", &[]).await, "200 ");
    assert_eq!(api.credentials(), [BEARER]);
}

#[tokio::test]
async fn the_credential_goes_only_to_a_host_that_its_own_rule_verifies() {
    let api = Api::start("other.example.com").await;
    let proxy = start(&api, json!([rule(&api, json!({}))])).await;
    assert_reply(
        https(&proxy).await.text("GET /", &[]).await,
        "502",
        "not valid for name",
    );
    assert!(api.credentials().is_empty());

    let api = Api::start(HOST).await;
    let rules = json!([
        {"paths": ["/public"], "caBundle": api.authority.pem()},
        {"paths": ["/v1"], "credential": {"secret": "api", "key": "token"}},
    ]);
    let proxy = start(&api, rules).await;
    let mut client = https(&proxy).await;
    assert_eq!(client.text("GET /public", &[]).await, "200 ");
    assert_reply(client.text("GET /v1", &[]).await, "502", "UnknownIssuer");
    // Nor does the handshake that the proxy makes before the first request, with the first rule's authorities.
    let mut client = https(&proxy).await;
    assert_reply(client.text("GET /v1", &[]).await, "502", "UnknownIssuer");
    assert_eq!(api.credentials(), [""]);
}

#[tokio::test]
async fn an_unusable_credential_is_named_without_its_value() {
    let api = Api::start(HOST).await;
    let proxy = Harness::start(settings(json!([rule(&api, json!({}))])), api.address).await;
    let mut client = https(&proxy).await;
    assert_reply(
        client.text("GET /", &[]).await,
        "502",
        "token of the Secret api does not exist",
    );
    proxy.set_secret(&format!("{SECRET}\nsecond line"));
    assert_reply(client.text("GET /", &[]).await, "502", "not one line");
    assert_reply(proxy.get("/checks").await, "HTTP/1.0 200", "not one line");
    assert!(api.credentials().is_empty());
}

#[tokio::test]
async fn a_leaf_has_what_strict_verifiers_need() {
    const AUTHORITY_KEY_IDENTIFIER: &[u8] = &[6, 3, 0x55, 0x1d, 0x23];
    const SERVER_AUTH: &[u8] = &[6, 8, 0x2b, 6, 1, 5, 5, 7, 3, 1];
    let (_api, proxy) = start_with(json!({})).await;
    let mut config = proxy.authority.client_config();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let (_, tls) = start_tls(config, proxy.connect(&grant(900)).await)
        .await
        .into_inner();
    assert_eq!(tls.alpn_protocol(), Some(&b"http/1.1"[..]));
    let leaf = &tls.peer_certificates().unwrap()[0];
    for identifier in [AUTHORITY_KEY_IDENTIFIER, SERVER_AUTH] {
        assert!(leaf.windows(identifier.len()).any(|it| it == identifier));
    }
}

#[tokio::test]
async fn a_program_that_begins_with_x25519_is_not_asked_to_begin_again() {
    let (_api, proxy) = start_with(json!({})).await;
    let config = proxy.authority.client_config();
    let stream = start_tls(config, proxy.connect(&grant(900)).await).await;
    let (_, tls) = stream.get_ref();
    assert_eq!(tls.handshake_kind(), Some(rustls::HandshakeKind::Full));
}

#[tokio::test]
async fn bodies_stream_both_ways() {
    let (_api, proxy) = start_with(json!({})).await;
    let (mut sender, chunks) = futures::channel::mpsc::channel::<std::io::Result<Bytes>>(1);
    let mut client = https(&proxy).await;
    let mut body = client
        .send("POST /", &[], Body::from_stream(chunks))
        .await
        .into_body();
    // Each chunk is sent only after the last has come back, which no proxy that buffers would allow.
    for size in [1, 1000, 1_000_000] {
        let chunk = Bytes::from_iter((0..size).map(|index| (index % 251) as u8));
        sender.send(Ok(chunk.clone())).await.unwrap();
        let mut echoed = Vec::new();
        while echoed.len() < size {
            let frame = in_time(body.frame()).await.unwrap().unwrap();
            echoed.extend(frame.into_data().unwrap());
        }
        assert!(echoed == chunk);
    }
}

#[tokio::test]
async fn websocket_is_the_only_upgrade() {
    let (api, proxy) = start_with(json!({})).await;
    let mut client = https(&proxy).await;
    let upgrade_to = |protocol| [("connection", "upgrade"), ("upgrade", protocol)];
    assert_eq!(client.text("GET /", &upgrade_to("h2c")).await, "200 ");
    let response = client
        .send("GET /", &upgrade_to("websocket"), Body::empty())
        .await;
    assert_echoes(&mut TokioIo::new(
        hyper::upgrade::on(response).await.unwrap(),
    ))
    .await;
    assert_eq!(api.credentials(), [BEARER, BEARER]);
}

#[tokio::test]
async fn checks_try_each_host_and_send_it_no_request() {
    let api = Api::start(HOST).await;
    let hosts = json!({"hosts": [HOST, "other.example.com", "*.example.org"]});
    let proxy = start(&api, json!([rule(&api, hosts)])).await;
    let response = proxy.get("/checks").await;
    let checks: Vec<Value> =
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
    let found: Vec<_> = checks
        .iter()
        .map(|it| json!([it["name"], it["ok"]]))
        .collect();
    assert_eq!(
        found,
        [
            json!(["rule set api: api.example.com:443", true]),
            json!(["rule set api: other.example.com:443", false]),
            json!(["rule set api: *.example.org:443", true]),
        ]
    );
    assert!(api.credentials().is_empty() && !response.contains(SECRET));
}
