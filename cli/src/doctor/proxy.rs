//! Asks the proxy whether it reaches its mirrors and the hosts of its rules. Only it has their credentials.

use std::time::Duration;

use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt, api::ListParams};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    time::timeout,
};

use super::{
    installation::Installation,
    probes,
    proxy_verdicts::{self, Finding, NAME},
    verdicts::{self, Verdict},
};

const SELECTOR: &str = "app.kubernetes.io/name=sandglass,app.kubernetes.io/component=proxy";
const METRICS_PORT: u16 = 9090;
/// The proxy answers within 10 s, and the rest is for the port-forward.
const DEADLINE: Duration = Duration::from_secs(25);
const MAX_ANSWER_BYTES: u64 = 4 << 20;

/// Gives nothing where the proxy is not installed.
pub async fn probe(installation: &Installation) -> Vec<(String, Verdict)> {
    if !installation.settings.has_proxy() {
        return Vec::new();
    }
    let replicas = probes::replicas(installation, NAME).await;
    let can_ask = replicas.as_ref().is_ok_and(|it| it.ready > 0);
    let verdict = replicas.map_or_else(verdicts::untried, |it| proxy_verdicts::replicas(&it));
    let mut results = vec![("proxy".into(), verdict)];
    if can_ask {
        let findings = timeout(DEADLINE, findings(installation)).await;
        match findings.context("the proxy did not answer").flatten() {
            Ok(findings) => results.extend(findings.iter().map(Finding::judge)),
            Err(cause) => results.push(("mirrors and rule sets".into(), verdicts::untried(cause))),
        }
    }
    results
}

/// Goes by a port-forward, which `networkPolicies.metricsFrom` does not block.
async fn findings(installation: &Installation) -> anyhow::Result<Vec<Finding>> {
    let pods = Api::<Pod>::namespaced(installation.client.clone(), &installation.namespace);
    let listed = pods.list(&ListParams::default().labels(SELECTOR)).await?;
    // During an upgrade, the newest Pod has the new settings.
    let pod = (listed.into_iter().filter(probes::is_serving))
        .max_by_key(ResourceExt::creation_timestamp)
        .context("no proxy Pod is ready")?;
    let mut forwarder = pods.portforward(&pod.name_any(), &[METRICS_PORT]).await?;
    let mut stream = forwarder
        .take_stream(METRICS_PORT)
        .context("the port was not forwarded")?;
    stream.write_all(b"GET /checks HTTP/1.0\r\n\r\n").await?;
    let body = read_body(stream).await;
    forwarder.abort();
    serde_json::from_slice(&body?)
        .context("cannot read the proxy's answer; use the plugin of the same version")
}

/// Reads by the stated length, because a port-forward may stay open after the proxy has closed its end.
async fn read_body(stream: impl AsyncRead + Unpin) -> anyhow::Result<Vec<u8>> {
    let mut lines = BufReader::new(stream.take(MAX_ANSWER_BYTES)).lines();
    let status = lines.next_line().await?.unwrap_or_default();
    ensure!(
        status.split(' ').nth(1) == Some("200"),
        "the proxy answered {status:?}"
    );
    let mut length = MAX_ANSWER_BYTES;
    while let Some(header) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        if let Some(value) = header.to_ascii_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse()?;
        }
    }
    let mut body = Vec::new();
    let mut rest = lines.into_inner().take(length);
    rest.read_to_end(&mut body).await?;
    Ok(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_body_of_a_good_answer_is_read() {
        let good = b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\n[]and more";
        assert_eq!(read_body(&good[..]).await.unwrap(), b"[]");
        let bad = b"HTTP/1.0 404 Not Found\r\n\r\n[]";
        let error = read_body(&bad[..]).await.unwrap_err();
        assert!(error.to_string().contains("404"), "{error}");
    }
}
