//! The cases of the `files` suite, on a real S3 server.

use futures::{FutureExt, StreamExt, stream};
use sandglass_e2e::{
    Cluster, Component, Finished, Scratch, Server, ensure, inside, json, unique, until,
};
use tempfile::TempDir;

use super::{
    applications::erased,
    cases::{self, Chat, download},
    check_expiry,
};

/// The node's address, which exists only in the cluster's network namespace.
const HOST: &str = "10.88.0.1";
const BUCKET: &str = "workspaces";
const ACCESS_KEY: &str = "tests";

struct SeaweedFs {
    _server: Server,
    _folder: TempDir,
    secret_key: String,
}

impl SeaweedFs {
    fn start() -> Self {
        let (folder, secret_key) = (
            tempfile::tempdir().expect("a temporary folder"),
            unique("secret"),
        );
        let identity = json!({
            "name": "tests",
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": secret_key}],
            "actions": ["Admin", "Read", "Write", "List"],
        });
        let path = folder.path().display();
        std::fs::write(
            format!("{path}/s3.json"),
            json!({"identities": [identity]}).to_string(),
        )
        .expect("room");
        let server = Server::start(&[
            "weed",
            &format!("-logdir={path}"),
            "-alsologtostderr=false",
            "server",
            &format!("-dir={path}"),
            &format!("-ip={HOST}"),
            "-master.telemetry=false",
            "-master.electionTimeout=500ms",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=32",
            "-volume.port=8334",
            "-volume.preStopSeconds=0",
            "-s3",
            "-s3.port.iceberg=0",
            &format!("-s3.config={path}/s3.json"),
        ]);
        Self {
            _server: server,
            _folder: folder,
            secret_key,
        }
    }

    async fn make_bucket(&self) {
        until("the bucket takes data", async || {
            // This fails once the bucket exists, and the release's first write makes it too.
            let made = self.request("PUT", "").await;
            let written = self.request("PUT", "/ready").await;
            ensure(written.success, (made, written))
        })
        .await;
    }

    /// The keys of the objects that have `text` in their key or their content.
    async fn search(&self, text: &str) -> Vec<String> {
        let listing = self
            .request("GET", "?list-type=2&prefix=a%2Fprefix%2F")
            .await
            .ok();
        assert!(listing.contains("<IsTruncated>false"));
        let mut found = Vec::new();
        for key in listing
            .split("<Key>")
            .skip(1)
            .filter_map(|rest| rest.split('<').next())
        {
            if key.contains(text)
                || self
                    .request("GET", &format!("/{key}"))
                    .await
                    .stdout
                    .contains(text)
            {
                found.push(key.to_owned());
            }
        }
        found
    }

    fn endpoint() -> String {
        format!("http://{HOST}:8333")
    }

    async fn request(&self, method: &str, path: &str) -> Finished {
        inside("curl")
            .args([
                "--silent",
                "--show-error",
                "--fail-with-body",
                "--noproxy",
                "*",
                "--request",
                method,
            ])
            .args([
                "--aws-sigv4",
                "aws:amz:us-east-1:s3",
                "--user",
                &format!("{ACCESS_KEY}:{}", self.secret_key),
            ])
            .args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"])
            .args([format!("{}/{BUCKET}{path}", Self::endpoint())])
            .run()
            .await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_case_holds_on_s3() {
    let cluster = Cluster::connect().await;
    let server = SeaweedFs::start();
    let keys = json!({"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": server.secret_key});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": unique("s3")}, "stringData": keys});
    let secret = Scratch::create(secret).await;
    let storage = json!({"type": "s3", "s3": {
        "bucket": BUCKET, "prefix": "a/prefix", "region": "us-east-1",
        "endpoint": SeaweedFs::endpoint(), "existingSecret": secret.name,
    }});
    tokio::join!(
        server.make_bucket(),
        cluster.configure(json!({"storage": storage}))
    );

    // First, while the bucket is small enough to read whole.
    erased::nothing_is_left(&cluster.mcp(), async |text| server.search(text).await).await;

    let chat = Chat::new(&cluster);
    let link = chat.upload("keep.txt", "kept").await;
    macro_rules! as_futures {
        ($($module:ident::$case:ident,)*) => { [$(cases::$module::$case(cluster.clone()).boxed_local(),)*] };
    }
    stream::iter(with_every_case!(as_futures))
        .buffer_unordered(3)
        .count()
        .await;

    cluster
        .restart(&[Component::Gateway, Component::Operator])
        .await;
    chat.bash("cat keep.txt").await.printed("kept");
    assert_eq!(download(link).await, b"kept");

    let blobs = async || {
        let listing = server
            .request("GET", "?list-type=2&prefix=a%2Fprefix%2Fblobs%2F")
            .await
            .ok();
        listing.matches("<Key>").count()
    };
    check_expiry(&cluster, storage, blobs).await;
}
