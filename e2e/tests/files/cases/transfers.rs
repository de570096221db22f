//! Bytes in and out over HTTP.

use reqwest::StatusCode;
use sandglass_e2e::{
    Cluster, Program, Value,
    chat::{Chat, download, pattern, sha256, status_of},
    http, json,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub async fn content_is_exact_at_every_size(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let mut expected = String::new();
    let sized = [0, 1, 1_000_000, 65_537].map(|size| (size.to_string(), pattern(size)));
    for (name, content) in sized
        .into_iter()
        .chain([("all.bin".into(), (0..=255).collect())])
    {
        let link = chat.upload(&format!("./{name}"), &content).await;
        assert!(download(link).await == content, "{name}");
        expected += &format!("{}  {name}\n", sha256(&content));
    }
    for (name, field, value) in [
        ("t1", "text", "QUJD"),
        ("t2", "content", "UVVK\r\nRA"),
        ("t3", "content", "data:text/plain;base64,UVVKRA=="),
    ] {
        chat.call("upload_file", json!({"filename": name, field: value}))
            .await
            .ok();
        expected += &format!("{}  {name}\n", sha256(b"QUJD"));
    }
    chat.call("upload_file", json!({"filename": "t1", "content": "a,b"}))
        .await
        .refused("not valid base64");
    chat.bash("sha256sum *").await.printed(&expected);
}

pub async fn an_interrupted_upload_leaves_the_old_version(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    chat.upload("f", "old").await;
    let url = chat.put_url("f");
    for framing in [
        "Content-Length: 9000000\r\n",
        "Transfer-Encoding: chunked\r\n\r\n895440",
    ] {
        let (path, host, token) = (url.path(), url.authority(), &chat.mcp.token);
        let head = format!(
            "PUT {path} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n{framing}\r\n"
        );
        let mut stream = tokio::net::TcpStream::connect(host)
            .await
            .expect("the gateway listens");
        stream
            .write_all(&[head.as_bytes(), &pattern(5_000_000)].concat())
            .await
            .expect("the gateway reads");
        stream.shutdown().await.expect("the stream ends");
        let mut answer = String::new();
        stream
            .read_to_string(&mut answer)
            .await
            .expect("the gateway answers");
        assert!(answer.contains("interrupted"), "{answer}");
    }
    assert_eq!(chat.read("f").await, "old");
    let anonymous = http()
        .put(url)
        .body("new")
        .send()
        .await
        .expect("the gateway answers");
    assert_eq!(anonymous.status(), StatusCode::UNAUTHORIZED);
}

pub async fn downloads_have_types_and_ranges(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let content = pattern(5 << 20);
    let (_, receipt) = chat.put("data.xlsx", content.clone()).await;
    let link = receipt["file"]["url"].as_str().expect("a link");
    let get = async |url: &str, headers: &[(&str, &str)]| {
        let request = headers
            .iter()
            .fold(http().get(url), |request, (name, value)| {
                request.header(*name, *value)
            });
        request.send().await.expect("the gateway answers")
    };

    // This range spans two blobs.
    let part = get(link, &[("range", "bytes=4194300-4194310")]).await;
    let headers = part.headers().clone();
    assert_eq!(part.status(), StatusCode::PARTIAL_CONTENT);
    assert_eq!(headers["content-range"], "bytes 4194300-4194310/5242880");
    assert_eq!(
        headers["content-type"],
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    );
    assert_eq!(
        part.bytes().await.expect("a body"),
        content[4_194_300..=4_194_310]
    );
    let tag = headers["etag"].to_str().expect("an ASCII tag");
    for (headers, status) in [
        (
            &[("range", "bytes=5242880-")][..],
            StatusCode::RANGE_NOT_SATISFIABLE,
        ),
        (
            &[("range", "bytes=-1"), ("if-range", tag)],
            StatusCode::PARTIAL_CONTENT,
        ),
        (
            &[("range", "bytes=-1"), ("if-range", "\"another version\"")],
            StatusCode::OK,
        ),
        (&[("if-none-match", tag)], StatusCode::NOT_MODIFIED),
    ] {
        assert_eq!(get(link, headers).await.status(), status, "{headers:?}");
    }
    let head = http().head(link).send().await.expect("the gateway answers");
    assert_eq!(head.headers()["content-length"], "5242880");

    let page = get(&chat.upload("page.html", "<script></script>").await, &[]).await;
    let header = |name: &str| page.headers()[name].to_str().expect("ASCII");
    assert!(header("content-disposition").starts_with("attachment"));
    assert!(header("content-security-policy").starts_with("sandbox;"));
    assert_eq!(header("x-content-type-options"), "nosniff");
    let guessed = format!("{}/files/{}/page.html", chat.mcp.base_url(), "0".repeat(64));
    assert_eq!(status_of(&guessed).await, StatusCode::NOT_FOUND);
}

pub async fn an_upload_link_takes_a_file_from_curl(cluster: Cluster) {
    let named = cluster
        .mcp()
        .call("upload_file", json!({"filename": "in/año #1.csv"}))
        .await
        .ok();
    let chat = Chat {
        mcp: cluster.mcp(),
        id: named.string("conversation_id").into(),
    };
    let (named, open) = (
        named.string("upload_url"),
        chat.call("upload_file", json!({})).await.ok(),
    );
    assert!(chat.names().await.is_empty());

    let curl = async |arguments: &[&str]| -> Value {
        Program::new("curl")
            .args(["--silent", "--noproxy", "*"])
            .args(arguments)
            .stdin("a,b")
            .json()
            .await
    };
    let receipt = curl(&["-T", "-", named]).await;
    assert_eq!(
        receipt["file"],
        json!({"name": "in/año #1.csv", "size": 3}),
        "the link must not lead to others"
    );
    assert_eq!(
        curl(&["-T", "LICENSE", open.string("upload_url")]).await["success"],
        true
    );
    for (arguments, cause) in [
        (&["-T", "-", &format!("{named}.other")][..], "not valid"),
        (&["-F", "file=@LICENSE", named], "curl -T"),
        (&["-X", "PUT", "-F", "file=@LICENSE", named], "curl -T"),
    ] {
        let answer = curl(arguments).await;
        assert!(
            answer["success"] == false && answer.to_string().contains(cause),
            "{arguments:?}: {answer}"
        );
    }
    assert_eq!(chat.names().await, ["LICENSE", "in/año #1.csv"]);
    assert_eq!(chat.read("in/año #1.csv").await, "a,b");
}
