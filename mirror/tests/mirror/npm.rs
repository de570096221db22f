//! What npm and Bun see.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA512};
use sandglass_protocol::tunnel::Index::Npm;
use serde_json::json;

use crate::fake::{Answer, Fake, days_ago, hash};
use crate::sandbox::Sandbox;

#[tokio::test]
async fn a_packument_keeps_what_installers_need_and_links_only_to_us() {
    let fake = Fake::start().await;
    let mut version = json!({
        "name": "@s/a", "version": "1.0.0", "dependencies": {"b": "^1"}, "devDependencies": {"c": "1"},
        "optionalDependencies": {"d": "1"}, "peerDependencies": {"e": "1"},
        "peerDependenciesMeta": {"e": {"optional": true}}, "bundleDependencies": ["b"], "bin": {"a": "a.js"},
        "engines": {"node": ">=20"}, "os": ["linux"], "cpu": ["x64"], "libc": ["glibc"], "deprecated": "use b",
        "_hasShrinkwrap": false, "dist": {"tarball": format!("{}/blob", fake.url), "integrity": "sha512-AAAA", "shasum": "00"},
    });
    let mut listed = version.clone();
    listed["scripts"] = json!({"postinstall": "node build.js"});
    listed["_resolved"] = fake.url.clone().into();
    let versions = json!({"1.0.0": listed, "0.1.0": {"dist": 7}, "../x": listed});
    let tags = json!({"latest": "1.0.0"});
    fake.set(
        "/npm/@s%2fa",
        Answer::json(json!({"readme": "long", "dist-tags": tags, "versions": versions})),
    );
    let sandbox = Sandbox::new(Npm, &fake.url, json!({}));

    version["hasInstallScript"] = true.into();
    version["dist"]["tarball"] = "http://127.0.0.2:61402/@s/a/-/a-1.0.0.tgz".into();
    let expected =
        json!({"name": "@s/a", "dist-tags": tags, "versions": {"1.0.0": version}, "time": {}});
    assert_eq!(sandbox.get("/@s%2fa").await.json(), expected);
    assert_eq!(sandbox.get("/@s/a").await.json(), expected);
}

#[tokio::test]
async fn a_tarball_from_a_lock_file_is_checked_by_sha512_or_sha1() {
    let fake = Fake::start().await;
    let integrity = format!("sha512-{}", BASE64_STANDARD.encode(hash(&SHA512, b"good")));
    let shasum = hex::encode(hash(&SHA1_FOR_LEGACY_USE_ONLY, b"good"));
    let versions = json!({
        "1.0.0": {"dist": {"tarball": "/t", "shasum": shasum}},
        "2.0.0": {"dist": {"tarball": "/t", "integrity": integrity}},
    });
    fake.set("/npm/a", Answer::json(json!({"versions": versions})));
    let sandbox = Sandbox::new(Npm, &fake.url, json!({}));

    for path in ["/a/-/a-1.0.0.tgz", "/a/-/a-2.0.0.tgz"] {
        fake.set("/t", Answer::bytes("evil"));
        sandbox
            .get(path)
            .await
            .assert_error(502, "does not match the hash");
        fake.set("/t", Answer::bytes("good"));
        sandbox.get(path).await.assert_is(b"good");
    }
}

#[tokio::test]
async fn young_versions_are_hidden_and_tags_mended() {
    let fake = Fake::start().await;
    let version = json!({"dist": {"tarball": "/t"}});
    let old = days_ago(30);
    let packument = json!({
        "dist-tags": {"latest": "2.0.0", "next": "3.0.0"},
        "versions": {"1.0.0": version, "2.0.0": version, "3.0.0": version},
        "time": {"1.0.0": old, "2.0.0": days_ago(1)},
    });
    fake.set("/npm/a", Answer::json(packument));
    let sandbox = Sandbox::new(Npm, &fake.url, json!({"minimumAgeDays": 7}));

    let packument = sandbox.get("/a").await.json();
    assert_eq!(
        packument["versions"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["1.0.0"]
    );
    assert_eq!(packument["dist-tags"], json!({"latest": "1.0.0"}));
    assert_eq!(packument["time"], json!({"1.0.0": old}));
    assert_eq!(
        sandbox.refusals().await,
        ["a too-new in part", "a age-unknown in part"]
    );
    sandbox
        .get("/a/-/a-2.0.0.tgz")
        .await
        .assert_error(403, "at least 7 days old");
    assert_eq!(fake.count("/t"), 0);
}

#[tokio::test]
async fn a_denied_scope_causes_no_request_in_any_spelling() {
    let fake = Fake::start().await;
    let sandbox = Sandbox::new(Npm, &fake.url, json!({"deny": ["@bad/*"]}));

    for path in [
        "/@bad/a",
        "/@bad%2Fa",
        "/%40BAD%2fa",
        "/@bad/a/-/a-1.0.0.tgz",
    ] {
        sandbox.get(path).await.assert_error(403, "deny list");
    }
    assert!(fake.requests().is_empty());
}

#[tokio::test]
async fn an_unpublished_package_is_unknown() {
    let fake = Fake::start().await;
    fake.set(
        "/npm/a",
        Answer::json(json!({"time": {"unpublished": {"versions": ["1.0.0"]}}})),
    );
    let sandbox = Sandbox::new(Npm, &fake.url, json!({}));

    sandbox
        .get("/a")
        .await
        .assert_error(404, "no version of the package a");
}
