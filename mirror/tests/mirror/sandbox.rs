//! A mirror with its folders, and one sandbox that asks it.

use std::path::PathBuf;
use std::time::Duration;

use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use prometheus_client::registry::Registry;
use sandglass_mirror::{Body, Client, Mirror};
use sandglass_protocol::tunnel::Index;
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Sandbox {
    pub mirror: Mirror,
    pub folder: TempDir,
    index: Index,
    client: Client,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Whether the body ended without an error.
    pub complete: bool,
}

impl Sandbox {
    /// The cache holds 1 MiB.
    pub fn new(index: Index, server: &str, mut settings: Value) -> Self {
        let (key, path) = match index {
            Index::Pypi => ("pypi", "/simple"),
            Index::Npm => ("npm", "/npm/"),
        };
        settings["url"] = format!("{server}{path}").into();
        let settings = serde_json::from_value(json!({"cacheMb": 1, key: settings})).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let mirror = Mirror::new(&settings, &folder.path().join("secrets"), folder.path()).unwrap();
        Self {
            mirror,
            folder,
            index,
            client: Client::default(),
        }
    }

    pub async fn begin(&self, request: http::request::Builder) -> Response<Body> {
        self.begin_as(&self.client, request).await
    }

    pub async fn begin_as(
        &self,
        client: &Client,
        request: http::request::Builder,
    ) -> Response<Body> {
        let (parts, ()) = request.body(()).unwrap().into_parts();
        self.mirror.handle(self.index, parts, client).await
    }

    pub async fn send(&self, request: http::request::Builder) -> Reply {
        Reply::read(self.begin(request).await).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send(Request::get(path)).await
    }

    /// Gets the wheel of a project from `Fake::publish`.
    pub async fn wheel(&self, name: &str) -> Reply {
        self.get(&format!("/files/{name}/{name}.whl")).await
    }

    /// Takes the refusals, each as "PACKAGE KIND", with " in part" if some versions were served.
    pub async fn refusals(&self) -> Vec<String> {
        let refusals = self.get("/-/refusals").await.json();
        let describe = |refusal: &Value| {
            let [package, kind, message] =
                ["package", "kind", "message"].map(|key| refusal[key].as_str().unwrap());
            assert!(message.contains(package), "{message}");
            let extent = if refusal["partial"].as_bool().unwrap() {
                " in part"
            } else {
                ""
            };
            format!("{package} {kind}{extent}")
        };
        refusals.as_array().unwrap().iter().map(describe).collect()
    }

    /// Sets a key of the Secret `login`.
    pub fn set_secret(&self, key: &str, value: &str) {
        let folder = self.folder.path().join("secrets/login");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(key), value).unwrap();
    }

    pub fn cached_files(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.folder.path().join("files")).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    #[track_caller]
    pub fn assert_metric(&self, line: &str) {
        let (mut registry, mut text) = (Registry::default(), String::new());
        self.mirror.register_metrics(&mut registry);
        prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
        assert!(text.lines().any(|found| found == line), "{text}");
    }
}

impl Reply {
    pub async fn read(response: Response<Body>) -> Self {
        let (parts, mut frames) = response.into_parts();
        let mut reply = Self {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: Vec::new(),
            complete: true,
        };
        while let Some(frame) = frames.frame().await {
            match frame {
                Ok(frame) => reply.body.extend_from_slice(frame.data_ref().unwrap()),
                Err(_) => reply.complete = false,
            }
        }
        reply
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub fn assert_is(&self, content: &[u8]) {
        assert_eq!(
            (self.status, self.complete, self.body.len()),
            (200, true, content.len())
        );
        assert!(self.body == content);
    }

    /// Also asserts that the error gives away neither the mirror's address nor its words.
    #[track_caller]
    pub fn assert_error(&self, status: u16, cause: &str) {
        let text = String::from_utf8_lossy(&self.body);
        assert_eq!(self.status, status, "{text}");
        assert!(
            self.json()["error"].as_str().unwrap().contains(cause),
            "{text}"
        );
        assert!(
            !text.contains("127.0.0.1") && !text.contains("words from the mirror"),
            "{text}"
        );
    }
}

/// Moves the clock on. It runs at other times, or it would skip ahead whenever a test waits for a socket.
pub async fn pass(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}
