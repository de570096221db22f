//! The gateway's HTTP interface.

use std::{path::Path, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::{
    Body, Client, Method, RequestBuilder, Response, StatusCode,
    header::{CONTENT_LENGTH, HeaderValue},
};
use sandglass_crds::FileName;
use serde_json::{Value, json};
use tokio::fs::File;
use tokio_util::io::ReaderStream;
use url::Url;

use crate::{
    connect::{Token, is_loopback},
    ids,
    terminal::printable,
};

/// Web application firewalls refuse a request without one.
const USER_AGENT: &str = concat!("kubectl-sandglass/", env!("CARGO_PKG_VERSION"));
const CONNECT_DEADLINE: Duration = Duration::from_secs(15);
/// Shorter than proxies and the kubelet keep an idle connection, so that a call never meets a dead one.
const IDLE_CONNECTION: Duration = Duration::from_secs(30);
const CHUNK_BYTES: usize = 256 * 1024;
/// The shortest token of a download link. One that expires, or is a user's, is longer.
const MIN_TOKEN_CHARS: usize = 64;

#[derive(Clone)]
pub struct Gateway {
    http: Client,
    endpoint: Url,
    token: Option<Token>,
    user: Option<HeaderValue>,
}

impl Gateway {
    pub fn new(endpoint: Url, token: Option<Token>) -> anyhow::Result<Self> {
        let endpoint = self::endpoint(endpoint)?;
        let mut http = Client::builder()
            .user_agent(USER_AGENT)
            .connect_timeout(CONNECT_DEADLINE)
            .pool_idle_timeout(IDLE_CONNECTION);
        if endpoint.host_str().is_some_and(is_loopback) {
            http = http.no_proxy();
        }
        Ok(Self {
            http: http.build()?,
            endpoint,
            token,
            user: None,
        })
    }

    /// Acts for one of the caller's users, if one is given. As at the gateway, the first that is named counts.
    pub fn for_user(mut self, user: Option<&str>) -> anyhow::Result<Self> {
        if self.user.is_none() {
            self.user = user.map(ids::header).transpose()?;
        }
        Ok(self)
    }

    /// The address of a route beside the MCP endpoint. Each segment may be any text.
    pub fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> anyhow::Result<Url> {
        let segments = segments.into_iter().map(ids::segment);
        let path = segments.collect::<anyhow::Result<Vec<_>>>()?.join("/");
        Ok(self.endpoint.join(&path)?)
    }

    /// Any status but a success is an error.
    pub async fn get(&self, url: Url) -> anyhow::Result<Response> {
        self.succeed(self.request(Method::GET, url)).await
    }

    /// Any status but a success is an error.
    pub async fn delete(&self, url: Url) -> anyhow::Result<Response> {
        self.succeed(self.request(Method::DELETE, url)).await
    }

    /// A POST to the MCP endpoint, for [`Self::send`].
    pub fn post(&self) -> RequestBuilder {
        self.request(Method::POST, self.endpoint.clone())
    }

    /// Calls a tool, and gives its structured result. A tool error is an error.
    pub async fn call(&self, tool: &str, arguments: Value) -> anyhow::Result<Value> {
        let params = json!({"name": tool, "arguments": arguments});
        let request = self
            .post()
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
        let mut reply: Value = self.succeed(request).await?.json().await?;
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
        let route = ["conversations", &conversation, "files"];
        let url = self.url(route.into_iter().chain(name.as_str().split('/')))?;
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

        let body = Body::wrap_stream(ReaderStream::with_capacity(file, CHUNK_BYTES));
        let request = self
            .request(Method::PUT, url)
            .header(CONTENT_LENGTH, metadata.len())
            .body(body);
        // A stream cannot be sent again, so a token that has expired is renewed by a request that can.
        let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
        self.succeed(self.post().json(&ping)).await?;
        Ok(self.succeed(request).await?.json().await?)
    }

    /// Starts a download by way of this connection, since a link's own host may be out of reach from here.
    pub async fn download(&self, link: &str) -> anyhow::Result<Response> {
        let request = self.http.get(rebase(link, &self.endpoint)?);
        successful(request.send().await).await
    }

    fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let mut request = self.http.request(method, url);
        if let Some(user) = &self.user {
            request = request.header("Sandglass-User", user);
        }
        request
    }

    /// Sends a request with the token, and once more if that was refused and there is a newer one. The outer error
    /// is a failure to get a token.
    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<reqwest::Result<Response>> {
        let Some(source) = &self.token else {
            return Ok(request.send().await);
        };
        let (token, again) = (source.get(None).await?, request.try_clone());
        let answer = request.bearer_auth(&token).send().await;
        // The gateway has done nothing for a request that it answers with 401.
        let is_refused = (answer.as_ref()).is_ok_and(|it| it.status() == StatusCode::UNAUTHORIZED);
        if let Some(request) = again.filter(|_| is_refused) {
            let newer = source.get(Some(&token)).await?;
            if newer != token {
                return Ok(request.bearer_auth(newer).send().await);
            }
        }
        Ok(answer)
    }

    async fn succeed(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        successful(self.send(request).await?).await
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

async fn successful(answer: reqwest::Result<Response>) -> anyhow::Result<Response> {
    let response = answer.context("cannot reach the gateway")?;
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
        .or(json["message"].as_str())
        .or(json["detail"].as_str());
    printable(message.unwrap_or(body))
}

fn rebase(link: &str, endpoint: &Url) -> anyhow::Result<Url> {
    let is_capability = |rest: &str| {
        rest.split('/').next().is_some_and(|token| {
            token.len() >= MIN_TOKEN_CHARS && token.bytes().all(|it| it.is_ascii_hexdigit())
        })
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
        let endpoint = Url::parse("http://127.0.0.1:9/base/mcp").unwrap();
        for token in ["a".repeat(64), "a".repeat(96)] {
            let link = format!("https://public.example/files/x/files/{token}/files/a%20%23.txt");
            let expected = format!("http://127.0.0.1:9/base/files/{token}/files/a%20%23.txt");
            assert_eq!(rebase(&link, &endpoint).unwrap().as_str(), expected);
        }
    }

    #[test]
    fn the_cause_is_found_in_any_body() {
        for body in [
            r#"{"error": {"message": "why"}}"#,
            r#"{"success": false, "message": "why"}"#,
            r#"{"status": 404, "detail": "why"}"#,
            "why\n",
        ] {
            assert_eq!(cause(body), "why");
        }
    }
}
