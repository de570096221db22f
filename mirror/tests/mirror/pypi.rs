//! What pip and uv see.

use http::Request;
use hyper::ext::ReasonPhrase;
use sandglass_protocol::tunnel::Index::Pypi;
use serde_json::json;

use crate::fake::{Answer, Fake, days_ago, sha256};
use crate::sandbox::Sandbox;

#[tokio::test]
async fn a_json_page_keeps_its_facts_and_links_only_to_us() {
    let (fake, host) = (Fake::start().await, Fake::start().await);
    let mut file = json!({
        "filename": "a_b-1.whl", "url": format!("{}/x/1.whl", host.url), "hashes": {"sha256": sha256(b"wheel")},
        "requires-python": ">=3.9", "yanked": "broken", "core-metadata": {"sha256": sha256(b"Name: a-b")},
        "upload-time": "2020-01-01T00:00:00.000001Z", "size": 5,
    });
    let mut listed = file.clone();
    listed["provenance"] = fake.url.clone().into();
    fake.set(
        "/simple/a-b/",
        Answer::json(json!({"files": [listed], "alternate-locations": [fake.url]})),
    );
    host.set("/x/1.whl", Answer::bytes("wheel"));
    host.set("/x/1.whl.metadata", Answer::bytes("Name: a-b"));
    let sandbox = Sandbox::new(Pypi, &fake.url, json!({}));

    let page = sandbox.get("/simple/A_b/").await;
    file["url"] = "/files/a-b/a_b-1.whl".into();
    assert_eq!(
        page.headers["content-type"],
        "application/vnd.pypi.simple.v1+json"
    );
    assert_eq!(
        page.json(),
        json!({"meta": {"api-version": "1.0"}, "name": "a-b", "files": [file]})
    );
    sandbox
        .get("/files/a-b/a_b-1.whl")
        .await
        .assert_is(b"wheel");
    sandbox
        .get("/files/a-b/a_b-1.whl.metadata")
        .await
        .assert_is(b"Name: a-b");
}

#[tokio::test]
async fn an_html_page_is_read_relative_to_where_it_was_found() {
    let fake = Fake::start().await;
    fake.set("/simple/a/", Answer::redirect("/root/+simple/a/"));
    let link = format!(
        r#"<a href="../../+f/a-1.whl#sha256={}">a-1.whl</a>"#,
        sha256(b"wheel")
    );
    fake.set("/root/+simple/a/", Answer::bytes(link));
    fake.set("/root/+f/a-1.whl", Answer::bytes("wheel"));
    let sandbox = Sandbox::new(Pypi, &fake.url, json!({}));

    let file = json!({"filename": "a-1.whl", "url": "/files/a/a-1.whl", "hashes": {"sha256": sha256(b"wheel")}});
    assert_eq!(
        sandbox.get("/simple/a/").await.json()["files"],
        json!([file])
    );
    sandbox.get("/files/a/a-1.whl").await.assert_is(b"wheel");
}

#[tokio::test]
async fn only_listed_files_are_served() {
    let fake = Fake::start().await;
    fake.publish("a", b"a");
    fake.publish("b", b"b");
    let sandbox = Sandbox::new(Pypi, &fake.url, json!({}));

    sandbox
        .get("/files/a/b.whl")
        .await
        .assert_error(404, "has no file b.whl");
    sandbox
        .get("/files/a/a.whl.metadata")
        .await
        .assert_error(404, "has no file");
    assert_eq!(fake.requests().len(), 1);
    sandbox
        .get("/simple/c/")
        .await
        .assert_error(404, "no package named c");
    assert_eq!(sandbox.refusals().await, ["a unknown", "c unknown"]);
    assert!(sandbox.refusals().await.is_empty());
}

#[tokio::test]
async fn a_denied_package_causes_no_request() {
    let fake = Fake::start().await;
    let sandbox = Sandbox::new(
        Pypi,
        &fake.url,
        json!({"allow": ["acme-*"], "deny": ["Acme.Old"]}),
    );

    sandbox
        .get("/simple/ACME_old/")
        .await
        .assert_error(403, "deny list");
    sandbox
        .wheel("acme-old")
        .await
        .assert_error(403, "deny list");
    sandbox.wheel("other").await.assert_error(403, "allow list");
    assert!(fake.requests().is_empty());
    assert_eq!(
        sandbox.refusals().await,
        ["acme-old denied", "other denied"]
    );
    sandbox.assert_metric(r#"mirror_requests_total{index="pypi",outcome="denied"} 3"#);

    let response = sandbox.begin(Request::get("/simple/other/")).await;
    let reason = response.extensions().get::<ReasonPhrase>().unwrap();
    assert!(reason.as_bytes().ends_with(b"allow list."));
}

#[tokio::test]
async fn young_and_undated_files_are_hidden_and_refused() {
    let fake = Fake::start().await;
    let old = json!({"filename": "old.whl", "url": "/f", "upload-time": days_ago(8)});
    let new = json!({"filename": "new.whl", "url": "/f", "upload-time": days_ago(6), "core-metadata": true});
    let undated = json!({"filename": "undated.whl", "url": "/f"});
    fake.set(
        "/simple/mixed/",
        Answer::json(json!({"files": [old, new, undated]})),
    );
    fake.set("/simple/new/", Answer::json(json!({"files": [new]})));
    fake.set(
        "/simple/undated/",
        Answer::json(json!({"files": [undated]})),
    );
    let sandbox = Sandbox::new(Pypi, &fake.url, json!({"minimumAgeDays": 7}));

    let page = sandbox.get("/simple/mixed/").await.json();
    assert_eq!(page["files"].as_array().unwrap().len(), 1);
    assert_eq!(page["files"][0]["filename"], "old.whl");
    assert_eq!(
        sandbox.refusals().await,
        ["mixed too-new in part", "mixed age-unknown in part"]
    );

    sandbox
        .get("/simple/new/")
        .await
        .assert_error(403, "at least 7 days old");
    sandbox
        .get("/simple/undated/")
        .await
        .assert_error(403, "gives no date");
    assert_eq!(
        sandbox.refusals().await,
        ["new too-new", "undated age-unknown"]
    );

    sandbox
        .get("/files/mixed/new.whl")
        .await
        .assert_error(403, "at least 7 days old");
    sandbox
        .get("/files/mixed/new.whl.metadata")
        .await
        .assert_error(404, "has no file");
    sandbox
        .get("/files/mixed/undated.whl")
        .await
        .assert_error(403, "gives no date");
    assert_eq!(fake.count("/f"), 0);
}

#[tokio::test]
async fn the_mirror_is_read_only_and_has_no_root_or_search() {
    let fake = Fake::start().await;
    let sandbox = Sandbox::new(Pypi, &fake.url, json!({}));

    for method in ["POST", "PUT", "DELETE", "PATCH", "OPTIONS"] {
        let request = Request::builder().method(method).uri("/simple/a/");
        sandbox.send(request).await.assert_error(405, "read-only");
    }
    for path in [
        "/",
        "/simple/",
        "/search?q=a",
        "/simple/../admin/",
        "/simple/a%20b/",
    ] {
        sandbox.get(path).await.assert_error(404, "only packages");
    }
    assert!(fake.requests().is_empty());
}

#[tokio::test]
async fn head_costs_no_download_and_ranges_are_declined() {
    let fake = Fake::start().await;
    fake.publish("a", b"wheel");
    let sandbox = Sandbox::new(Pypi, &fake.url, json!({}));

    let head = sandbox.send(Request::head("/files/a/a.whl")).await;
    head.assert_is(b"");
    assert_eq!(head.headers["content-length"], "5");
    assert_eq!(head.headers["accept-ranges"], "none");
    assert_eq!(fake.count("/a.whl"), 0);
    sandbox
        .send(Request::get("/files/a/a.whl").header("range", "bytes=1-2"))
        .await
        .assert_is(b"wheel");
}
