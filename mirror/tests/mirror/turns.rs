//! A sandbox that asks for much, or reads nothing, keeps only itself waiting.

use futures::future::join_all;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use http::{Request, Response};
use sandglass_mirror::{Body, Client};
use sandglass_protocol::tunnel::Index::Pypi;
use serde_json::json;

use crate::fake::{Answer, Fake};
use crate::sandbox::{Reply, Sandbox, pass};

/// Too large to be read ahead, so its download lasts until the sandbox reads it.
static WHEEL: [u8; 2 << 20] = [7; 2 << 20];

async fn start() -> (Fake, Sandbox, Client) {
    let fake = Fake::start().await;
    let sandbox = Sandbox::new(Pypi, &fake.url, json!({}));
    (fake, sandbox, Client::default())
}

async fn begin(sandbox: &Sandbox, client: &Client, path: &str) -> Response<Body> {
    sandbox.begin_as(client, Request::get(path)).await
}

/// Keeps requests going, none of which may end, until `other` does.
async fn beside<T>(
    waiting: &mut FuturesUnordered<impl Future>,
    other: impl Future<Output = T>,
) -> T {
    tokio::select! {
        biased;
        _ = waiting.next() => panic!("a request did not wait"),
        output = other => output,
    }
}

async fn asked(fake: &Fake, count: usize) {
    while fake.requests().len() < count {
        tokio::task::yield_now().await;
    }
}

#[tokio::test]
async fn unread_listings_hold_up_only_their_own_pod() {
    let (fake, sandbox, greedy) = start().await;
    // Each file counts for some hundred bytes, so that two such listings are more than one client's part.
    let files: Vec<_> = (0..25_000)
        .map(|number| json!({"filename": format!("a{number}.whl"), "url": "/a.whl"}))
        .collect();
    fake.set("/simple/a/", Answer::json(json!({"files": files})));

    let unread = begin(&sandbox, &greedy, "/simple/a/").await;
    let next_run = greedy.for_next_run();
    let mut waiting = FuturesUnordered::from_iter(
        [&greedy, &next_run].map(|client| begin(&sandbox, client, "/simple/a/")),
    );
    let other = beside(&mut waiting, sandbox.get("/simple/a/")).await;
    assert_eq!(other.status, 200);
    assert!(waiting.next().now_or_never().is_none());

    drop(unread);
    while let Some(response) = waiting.next().await {
        Reply::read(response).await.assert_is(&other.body);
    }
}

#[tokio::test]
async fn unread_files_hold_up_only_their_own_pod() {
    let (fake, sandbox, greedy) = start().await;
    fake.publish("a", &WHEEL);
    let download = || begin(&sandbox, &greedy, "/files/a/a.whl");
    let mut unread = join_all((0..32).map(|_| download())).await;
    let mut waiting: FuturesUnordered<_> = (0..128).map(|_| download()).collect();

    beside(&mut waiting, sandbox.wheel("a"))
        .await
        .assert_is(&WHEEL);
    assert_eq!(fake.count("/a.whl"), 33);

    beside(&mut waiting, pass(100)).await;
    unread.pop();
    Reply::read(waiting.next().await.unwrap())
        .await
        .assert_is(&WHEEL);
}

#[tokio::test]
async fn slow_listings_hold_up_only_their_own_pod() {
    let (fake, sandbox, greedy) = start().await;
    let paths: Vec<_> = (0..16)
        .map(|number| format!("/simple/slow{number}/"))
        .collect();
    for path in &paths {
        fake.set(path, Answer::Stalled("<html>".into()));
    }
    fake.publish("a", b"wheel");
    fake.publish("shared", b"wheel");
    let mut slow: FuturesUnordered<_> = paths
        .iter()
        .map(|path| begin(&sandbox, &greedy, path))
        .collect();
    beside(&mut slow, asked(&fake, 16)).await;
    beside(&mut slow, sandbox.wheel("a"))
        .await
        .assert_is(b"wheel");

    // The other Pod joins a fetch that is waiting behind the slow ones.
    let first = begin(&sandbox, &greedy, "/simple/shared/");
    let second = async {
        asked(&fake, 19).await;
        sandbox.get("/simple/shared/").await
    };
    let (first, second) = beside(&mut slow, async { tokio::join!(first, second) }).await;
    Reply::read(first).await.assert_is(&second.body);
    assert_eq!(fake.count("/simple/shared/"), 1);
}

#[tokio::test]
async fn an_install_with_more_requests_than_turns_gets_every_file() {
    let (fake, sandbox, _) = start().await;
    let wheel = &WHEEL[..200 << 10];
    let names: Vec<_> = (0..64).map(|number| format!("p{number}")).collect();
    join_all(names.iter().map(async |name| {
        fake.publish(name, wheel);
        assert_eq!(sandbox.get(&format!("/simple/{name}/")).await.status, 200);
        sandbox.wheel(name).await.assert_is(wheel);
    }))
    .await;
}
