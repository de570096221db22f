//! The API server, for the parts of the benchmark that run on the node.

use anyhow::{Result, ensure};
use kube::client::ConfigExt;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

/// Writes go through reqwest. This crate is built without optimisation, and kube's generic code would be
/// too, which would count towards the floor.
#[derive(Clone)]
pub struct NodeApi {
    pub client: kube::Client,
    http: reqwest::Client,
    server: String,
}

impl NodeApi {
    pub async fn connect() -> Result<Self> {
        // This chooses the TLS provider, too.
        let client = sandglass_e2e::Cluster::connect().await.client;
        let config = kube::Config::infer().await?;
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_backend_preconfigured(config.rustls_client_config()?);
        Ok(Self {
            client,
            http: http.build()?,
            server: config.cluster_url.to_string(),
        })
    }

    /// `path` has no leading slash. A `PATCH` is a merge patch.
    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<()> {
        let media = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = self.http.request(method, format!("{}{path}", self.server));
        let response = request
            .header(CONTENT_TYPE, media)
            .body(body.to_string())
            .send()
            .await?;
        let (status, answer) = (response.status(), response.bytes().await?);
        ensure!(
            status.is_success(),
            "{path} got {status}: {}",
            String::from_utf8_lossy(&answer)
        );
        Ok(())
    }
}
