//! One conversation, as a caller uses it.

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{Body, StatusCode, Url};

use crate::{Cluster, Mcp, ToolResult, Value, http, json, unique};

pub struct Chat {
    pub mcp: Mcp,
    pub id: String,
}

impl Chat {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            mcp: cluster.mcp(),
            id: unique("chat"),
        }
    }

    pub async fn call(&self, tool: &str, mut arguments: Value) -> ToolResult {
        arguments["conversation_id"] = json!(self.id);
        self.mcp.call(tool, arguments).await
    }

    pub async fn bash(&self, code: &str) -> ToolResult {
        self.call("execute_code", json!({"language": "bash", "code": code}))
            .await
    }

    pub async fn python(&self, code: &str) -> ToolResult {
        self.call("execute_code", json!({"language": "python", "code": code}))
            .await
    }

    /// Uploads with the tool, requires success, and gives the download link.
    pub async fn upload(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let result = self.try_upload(name, content).await.ok();
        result["file"]["url"].as_str().expect("a link").into()
    }

    pub async fn try_upload(&self, name: &str, content: impl AsRef<[u8]>) -> ToolResult {
        self.call(
            "upload_file",
            json!({"filename": name, "content": STANDARD.encode(content)}),
        )
        .await
    }

    /// The address of the `PUT` route. The name is escaped as one segment, slashes included.
    pub fn put_url(&self, name: &str) -> Url {
        let mut url = Url::parse(self.mcp.base_url()).expect("the gateway's URL");
        url.path_segments_mut().expect("an HTTP URL").extend([
            "conversations",
            &self.id,
            "files",
            name,
        ]);
        url
    }

    pub async fn put(&self, name: &str, body: impl Into<Body>) -> (StatusCode, Value) {
        let request = self
            .mcp
            .http
            .put(self.put_url(name))
            .bearer_auth(&self.mcp.token)
            .body(body);
        let response = request.send().await.expect("the gateway answers");
        (
            response.status(),
            response.json().await.expect("the answer is JSON"),
        )
    }

    /// The names that `list_files` gives, over all its pages.
    pub async fn names(&self) -> Vec<String> {
        let (mut names, mut offset) = (Vec::new(), json!(0));
        while !offset.is_null() {
            let page = self
                .call("list_files", json!({"offset": offset}))
                .await
                .ok();
            names.extend(names_in(&page));
            offset = page["next_offset"].clone();
        }
        names
    }

    /// A small text file, by `read_file`.
    pub async fn read(&self, name: &str) -> String {
        self.call("read_file", json!({"filename": name}))
            .await
            .ok()
            .string("text")
            .into()
    }
}

pub fn names_in(result: &ToolResult) -> Vec<String> {
    let files = result["files"].as_array().into_iter().flatten();
    files
        .map(|file| file["name"].as_str().expect("a name").into())
        .collect()
}

/// Fetches a link, with no token.
pub async fn download(url: impl Into<Value>) -> Vec<u8> {
    let url = url.into();
    let response = http()
        .get(url.as_str().expect("a link"))
        .send()
        .await
        .expect("the gateway answers");
    assert_eq!(response.status(), StatusCode::OK, "{url}");
    response.bytes().await.expect("the whole file").into()
}

pub async fn status_of(url: &str) -> StatusCode {
    http()
        .get(url)
        .send()
        .await
        .expect("the gateway answers")
        .status()
}

/// Bytes in which a misplaced stretch shows.
pub fn pattern(size: usize) -> Vec<u8> {
    // A prime length, so that no block boundary falls on a repeat.
    let period: Vec<u8> = (0..65_521_u32)
        .map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8)
        .collect();
    let mut bytes = period.repeat(size.div_ceil(period.len()));
    bytes.truncate(size);
    bytes
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}
