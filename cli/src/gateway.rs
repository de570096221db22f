//! The gateway's HTTP interface.

use std::{path::Path, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::{Body, Client, Method, RequestBuilder, Response, header::CONTENT_LENGTH};
use sandglass_crds::FileName;
use serde_json::{Value, json};
use tokio::fs::File;
use tokio_util::io::ReaderStream;
use url::{Host, Url};

const CONNECT_DEADLINE: Duration = Duration::from_secs(15);
/// Shorter than proxies and the kubelet keep an idle connection, so that a call never meets a dead one.
const IDLE_CONNECTION: Duration = Duration::from_secs(30);
const CHUNK_BYTES: usize = 256 * 1024;
const MAX_ERROR_CHARS: usize = 500;

pub struct Gateway {
    http: Client,
    endpoint: Url,
    token: Option<String>,
}

impl Gateway {
    pub fn new(endpoint: Url, token: Option<String>) -> anyhow::Result<Self> {
        let endpoint = self::endpoint(endpoint)?;
        let mut http = Client::builder()
            .connect_timeout(CONNECT_DEADLINE)
            .pool_idle_timeout(IDLE_CONNECTION);
        if matches!(endpoint.host(), Some(Host::Ipv4(address)) if address.is_loopback()) {
            http = http.no_proxy();
        }
        Ok(Self {
            http: http.build()?,
            endpoint,
            token,
        })
    }

    /// A POST to the MCP endpoint.
    pub fn post(&self) -> RequestBuilder {
        self.request(Method::POST, self.endpoint.clone())
    }

    /// Calls a tool, and gives its structured result. A tool error is an error.
    pub async fn call(&self, tool: &str, arguments: Value) -> anyhow::Result<Value> {
        let params = json!({"name": tool, "arguments": arguments});
        let request = self
            .post()
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
        let mut reply: Value = succeed(request).await?.json().await?;
        if let Some(message) = reply["error"]["message"].as_str() {
            bail!("{message}");
        }
        let result = &mut reply["result"];
        ensure!(
            result["isError"] != true,
            "{}",
            result["content"][0]["text"]
                .as_str()
                .unwrap_or("the tool failed")
        );
        Ok(result["structuredContent"].take())
    }

    /// Streams a local file into a conversation, or a new one, and gives what `upload_file` would.
    pub async fn upload(
        &self,
        path: &Path,
        conversation: Option<&str>,
        name: &str,
    ) -> anyhow::Result<Value> {
        let name = FileName::new(name)
            .map_err(|cause| anyhow!("{name:?} cannot be a file's name: {cause}"))?;
        let conversation = conversation.map_or_else(
            || format!("{:020x}", rand::random::<u128>() >> 48),
            Into::into,
        );
        // A URL cannot carry these as a segment of its path.
        ensure!(
            !matches!(&*conversation, "." | ".."),
            "{conversation:?} cannot be a conversation's id"
        );
        // Opening a FIFO would wait for a writer.
        let metadata = tokio::fs::metadata(path)
            .await
            .with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            metadata.is_file(),
            "{} is not a regular file",
            path.display()
        );
        let file = File::open(path)
            .await
            .with_context(|| format!("cannot read {}", path.display()))?;

        let mut url = self.endpoint.clone();
        (url.path_segments_mut()
            .map_err(|()| anyhow!("the gateway's URL has no path"))?
            .pop())
        .extend(["conversations", &conversation, "files"])
        .extend(name.as_str().split('/'));
        let body = Body::wrap_stream(ReaderStream::with_capacity(file, CHUNK_BYTES));
        let request = self
            .request(Method::PUT, url)
            .header(CONTENT_LENGTH, metadata.len())
            .body(body);
        Ok(succeed(request).await?.json().await?)
    }

    /// Starts a download by way of this connection, since a link's own host may be out of reach from here.
    pub async fn download(&self, link: &str) -> anyhow::Result<Response> {
        succeed(self.http.get(rebase(link, &self.endpoint)?)).await
    }

    fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let request = self.http.request(method, url);
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }
}

/// The MCP endpoint, from itself or from the gateway's bare address.
pub fn endpoint(mut endpoint: Url) -> anyhow::Result<Url> {
    ensure!(
        matches!(endpoint.scheme(), "http" | "https"),
        "{endpoint} is not an http or https URL"
    );
    let base = endpoint
        .path()
        .trim_end_matches('/')
        .trim_end_matches("/mcp")
        .to_owned();
    endpoint.set_path(&format!("{base}/mcp"));
    Ok(endpoint)
}

async fn succeed(request: RequestBuilder) -> anyhow::Result<Response> {
    let response = request.send().await.context("cannot reach the gateway")?;
    let status = response.status();
    ensure!(
        status.is_success(),
        "the gateway answered {status}: {}",
        cause(&response.text().await?)
    );
    Ok(response)
}

/// The message in an error's body, whether the gateway or a proxy wrote it.
pub fn cause(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let message = json["error"]["message"]
        .as_str()
        .or(json["message"].as_str());
    message
        .unwrap_or(body)
        .trim()
        .chars()
        .take(MAX_ERROR_CHARS)
        .collect()
}

fn rebase(link: &str, endpoint: &Url) -> anyhow::Result<Url> {
    let is_capability = |rest: &str| {
        rest.split('/')
            .next()
            .is_some_and(|token| token.len() == 64)
    };
    let (start, _) = (link
        .match_indices("/files/")
        .find(|(start, route)| is_capability(&link[start + route.len()..])))
    .with_context(|| format!("{link} is not a download link"))?;
    Ok(endpoint.join(&link[start + 1..])?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_keeps_its_escapes_and_takes_the_endpoints_address() {
        let (token, endpoint) = (
            "a".repeat(64),
            Url::parse("http://127.0.0.1:9/base/mcp").unwrap(),
        );
        let link = format!("https://public.example/files/x/files/{token}/files/a%20%23.txt");
        let expected = format!("http://127.0.0.1:9/base/files/{token}/files/a%20%23.txt");
        assert_eq!(rebase(&link, &endpoint).unwrap().as_str(), expected);
    }

    #[test]
    fn the_cause_is_found_in_any_body() {
        for body in [
            r#"{"error": {"message": "why"}}"#,
            r#"{"success": false, "message": "why"}"#,
            "why\n",
        ] {
            assert_eq!(cause(body), "why");
        }
    }
}
