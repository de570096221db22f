//! Which hosts and addresses are reached, and connections that pass untouched.

use sandglass_protocol::tunnel::{Answer, Purpose};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::harness::*;
use crate::servers::{self, Api, Client, start_tls};

#[tokio::test]
async fn a_name_that_is_not_allowed_is_never_resolved() {
    let proxy = Harness::with_echo().await;
    for (host, cause) in [
        ("data.other.test", "no rule allows this host"),
        ("xapi.example.com", "no rule allows this host"),
        ("other.test\0.api.example.com", "each part of a host name"),
        ("203.0.113.1", "not by IP address"),
    ] {
        let lookup = Purpose::Lookup { host: host.into() };
        assert_refused(proxy.ask(&grant(90), lookup).await, cause);
        assert_refused(proxy.ask(&grant(90), connect_to(host, 443)).await, cause);
    }
    assert_refused(proxy.ask(&grant(90), connect_to(HOST, 22)).await, "port 22");
    let allowed = Purpose::Lookup { host: HOST.into() };
    assert_eq!(
        proxy.ask(&grant(90), allowed).await,
        Answer::Ports(vec![443])
    );
    assert!(proxy.calls().is_empty());
}

#[tokio::test]
async fn only_an_address_that_passes_the_filter_is_dialled() {
    let proxy = Harness::with_echo().await;
    let private = "::ffff:10.0.0.1".parse().unwrap();
    *proxy.network.addresses.lock().unwrap() = vec![private];
    assert_refused(
        proxy.ask(&grant(90), connect_to(HOST, 443)).await,
        "allowPrivate",
    );
    proxy.network.addresses.lock().unwrap().push(PUBLIC.into());
    proxy
        .ask(&grant(90), connect_to("API.example.com.", 443))
        .await;
    assert_eq!(proxy.calls(), [HOST, HOST, "203.0.113.1:443"]);
}

#[tokio::test]
async fn allow_private_opens_private_addresses_but_not_loopback() {
    let rules = json!([{"allowPrivate": true}]);
    let proxy = Harness::start(settings(rules), servers::echo().await).await;
    *proxy.network.addresses.lock().unwrap() = vec![[127, 0, 0, 1].into()];
    assert_refused(
        proxy.ask(&grant(90), connect_to(HOST, 443)).await,
        "no rule can allow",
    );
    *proxy.network.addresses.lock().unwrap() = vec![[10, 0, 0, 1].into()];
    assert_echoes(&mut proxy.connect(&grant(90)).await).await;
}

#[tokio::test]
async fn a_name_that_changes_its_address_is_not_resolved_again() {
    let api = Api::start(HOST).await;
    let rules = json!([{"methods": ["GET"], "allowPlainHttp": true}]);
    let proxy = Harness::start(settings(rules), api.address).await;
    let mut client = Client::new(proxy.connect(&grant(90)).await).await;
    *proxy.network.addresses.lock().unwrap() = vec![[10, 0, 0, 1].into()];
    assert_eq!(client.text("GET /close", &[]).await, "200 ");
    assert_eq!(client.text("GET /", &[]).await, "200 ");
    assert_eq!(proxy.calls(), [HOST, "203.0.113.1:443", "203.0.113.1:443"]);
}

#[tokio::test]
async fn tls_is_untouched_without_a_credential_methods_or_paths() {
    let api = Api::start(HOST).await;
    let rules = json!([{}, {"ports": [8443], "methods": ["GET"]}]);
    let proxy = Harness::start(settings(rules), api.address).await;
    // This client pins the host's own authority, so it would refuse the proxy's.
    let stream = start_tls(
        api.authority.client_config(),
        proxy.connect(&grant(90)).await,
    )
    .await;
    assert_eq!(
        Client::new(stream).await.text("DELETE /", &[]).await,
        "200 "
    );
}

#[tokio::test]
async fn a_server_may_speak_first_and_answer_after_a_half_close() {
    let server = servers::tcp(|mut stream| async move {
        stream.write_u8(1).await?;
        let count = stream.read_to_end(&mut Vec::new()).await?;
        stream.write_u8(count as u8).await
    });
    let proxy = Harness::start(settings(json!([{}])), server.await).await;
    let mut stream = proxy.connect(&grant(90)).await;
    assert_eq!(in_time(stream.read_u8()).await.unwrap(), 1);
    stream.write_all(b"abc").await.unwrap();
    stream.shutdown().await.unwrap();
    let mut rest = Vec::new();
    in_time(stream.read_to_end(&mut rest)).await.unwrap();
    assert_eq!(rest, [3]);
}
