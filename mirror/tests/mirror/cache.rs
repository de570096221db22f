//! The caches of files and listings, and the hashes that guard files.

use futures::future::join_all;
use http::Request;
use http_body_util::BodyExt;
use sandglass_protocol::tunnel::Index::Pypi;
use serde_json::json;

use crate::fake::{Answer, Fake};
use crate::sandbox::{Reply, Sandbox, pass};

/// Two of these fit in the cache, and three do not.
static LARGE: [u8; 400 << 10] = [7; 400 << 10];

async fn start() -> (Fake, Sandbox) {
    let fake = Fake::start().await;
    let sandbox = Sandbox::new(Pypi, &fake.url, json!({}));
    (fake, sandbox)
}

#[tokio::test]
async fn the_least_recently_used_file_makes_room() {
    let (fake, sandbox) = start().await;
    for name in ["a", "b", "a", "c", "a", "b"] {
        fake.publish(name, &LARGE);
        sandbox.wheel(name).await.assert_is(&LARGE);
    }
    assert_eq!(
        ["/a.whl", "/b.whl", "/c.whl"].map(|path| fake.count(path)),
        [1, 2, 1]
    );
    assert_eq!(sandbox.cached_files().len(), 2);
    sandbox.assert_metric("mirror_cache_bytes 819200");
    sandbox.assert_metric("mirror_cache_evictions_total 2");
    sandbox.assert_metric(r#"mirror_file_lookups_total{index="pypi",result="hit"} 2"#);
}

#[tokio::test]
async fn downloads_count_against_the_cache_until_they_are_abandoned() {
    let (fake, sandbox) = start().await;
    let mut downloads = Vec::new();
    for name in ["a", "b"] {
        fake.publish(name, &LARGE);
        fake.set(&format!("/{name}.whl"), Answer::Stalled(LARGE[..].into()));
        let mut body = sandbox
            .begin(Request::get(format!("/files/{name}/{name}.whl")))
            .await
            .into_body();
        let mut received = 0;
        while received < 330 << 10 {
            received += body
                .frame()
                .await
                .unwrap()
                .unwrap()
                .data_ref()
                .unwrap()
                .len();
        }
        downloads.push(body);
    }
    fake.publish("c", &LARGE);
    sandbox.wheel("c").await.assert_is(&LARGE);
    drop(downloads);
    assert!(sandbox.cached_files().is_empty());
    sandbox.assert_metric("mirror_cache_bytes 0");

    sandbox.wheel("c").await.assert_is(&LARGE);
    assert_eq!(sandbox.cached_files().len(), 1);
}

#[tokio::test]
async fn a_file_that_is_being_read_is_not_evicted() {
    let (fake, sandbox) = start().await;
    for name in ["a", "b", "c"] {
        fake.publish(name, &LARGE);
    }
    sandbox.wheel("a").await;
    let reading = sandbox.begin(Request::get("/files/a/a.whl")).await;
    for name in ["b", "c", "a"] {
        sandbox.wheel(name).await.assert_is(&LARGE);
    }
    Reply::read(reading).await.assert_is(&LARGE);
    assert_eq!(fake.count("/a.whl"), 1);
}

#[tokio::test]
async fn a_file_too_large_for_the_cache_streams_through() {
    let (fake, sandbox) = start().await;
    let content = LARGE.repeat(3);
    fake.publish("a", &content);
    sandbox.wheel("a").await.assert_is(&content);
    fake.set("/a.whl", Answer::Chunked(content.clone().into()));
    sandbox.wheel("a").await.assert_is(&content);
    assert!(sandbox.cached_files().is_empty());
}

#[tokio::test]
async fn a_download_with_the_wrong_hash_is_neither_cached_nor_delivered_whole() {
    let (fake, sandbox) = start().await;
    fake.publish("small", b"good");
    fake.set("/small.whl", Answer::bytes("evil"));
    sandbox
        .wheel("small")
        .await
        .assert_error(502, "does not match the hash");

    // The second is too large to be cached, and is checked all the same.
    for (name, length) in [("large", LARGE.len()), ("huge", 2 << 20)] {
        fake.publish(name, &vec![1; length]);
        fake.set(&format!("/{name}.whl"), Answer::bytes(vec![2; length]));
        let reply = sandbox.wheel(name).await;
        assert!(!reply.complete && reply.body.len() < length);
    }
    assert!(sandbox.cached_files().is_empty());
    assert_eq!(
        sandbox.refusals().await,
        ["small unavailable", "large unavailable", "huge unavailable"]
    );
    sandbox.assert_metric(r#"mirror_hash_mismatches_total{index="pypi",origin="mirror"} 3"#);
}

#[tokio::test]
async fn a_small_cached_file_that_has_gone_bad_is_fetched_again() {
    let (fake, sandbox) = start().await;
    fake.publish("a", b"good");
    sandbox.wheel("a").await;
    for damage in ["evil", "", "good and more"] {
        std::fs::write(&sandbox.cached_files()[0], damage).unwrap();
        sandbox.wheel("a").await.assert_is(b"good");
    }
    std::fs::remove_file(&sandbox.cached_files()[0]).unwrap();
    sandbox.wheel("a").await.assert_is(b"good");
    sandbox.assert_metric("mirror_cache_bytes 4096");
}

#[tokio::test]
async fn a_large_cached_file_that_has_gone_bad_is_cut_off_and_replaced() {
    let (fake, sandbox) = start().await;
    fake.publish("a", &LARGE);
    sandbox.wheel("a").await;
    std::fs::write(&sandbox.cached_files()[0], vec![0; LARGE.len()]).unwrap();

    let reply = sandbox.wheel("a").await;
    assert!(!reply.complete && reply.body.len() < LARGE.len());
    sandbox.wheel("a").await.assert_is(&LARGE);
    sandbox.assert_metric(r#"mirror_hash_mismatches_total{index="pypi",origin="cache"} 1"#);
}

#[tokio::test]
async fn a_file_without_a_hash_is_passed_on_but_never_cached() {
    let (fake, sandbox) = start().await;
    fake.set(
        "/simple/a/",
        Answer::bytes(r#"<a href="/a.whl#md5=00">a</a>"#),
    );
    for content in ["one", "two"] {
        fake.set("/a.whl", Answer::bytes(content));
        sandbox.wheel("a").await.assert_is(content.as_bytes());
    }
    assert!(sandbox.cached_files().is_empty());
}

#[tokio::test]
async fn a_listing_is_fetched_once_a_minute_however_many_ask() {
    let (fake, sandbox) = start().await;
    fake.publish("a", b"one");
    join_all((0..10).map(|_| sandbox.get("/simple/a/"))).await;
    sandbox.wheel("a").await.assert_is(b"one");
    assert_eq!(fake.count("/simple/a/"), 1);

    fake.publish("a", b"two");
    pass(61).await;
    sandbox.wheel("a").await.assert_is(b"two");
}

#[tokio::test]
async fn a_stale_listing_serves_for_a_day_while_the_mirror_is_down() {
    let (fake, sandbox) = start().await;
    fake.publish("a", b"wheel");
    sandbox.wheel("a").await;
    fake.set("/a.whl", Answer::HangUp);

    for outage in [Answer::HangUp, Answer::status(503)] {
        fake.set("/simple/a/", outage);
        pass(61).await;
        sandbox.wheel("a").await.assert_is(b"wheel");
        let asked = fake.requests().len();
        sandbox.wheel("a").await.assert_is(b"wheel");
        assert_eq!(fake.requests().len(), asked);
    }
    sandbox.assert_metric(r#"mirror_listing_lookups_total{index="pypi",result="stale"} 4"#);
    pass(24 * 3600).await;
    sandbox.wheel("a").await.assert_error(502, "503");
}

#[tokio::test]
async fn a_package_that_the_mirror_withdraws_is_not_served_from_the_cache() {
    for (withdrawal, status) in [(404, 404), (403, 502)] {
        let (fake, sandbox) = start().await;
        fake.publish("a", b"wheel");
        sandbox.wheel("a").await;
        fake.set("/simple/a/", Answer::status(withdrawal));
        pass(61).await;
        assert_eq!(sandbox.wheel("a").await.status, status);
        fake.set("/simple/a/", Answer::status(503));
        assert_eq!(sandbox.wheel("a").await.status, 502);
    }
}
