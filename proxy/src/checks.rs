//! Tries each mirror and each rule's hosts, for `doctor`. No request and no credential is sent to a rule's host.

use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use sandglass_protocol::tunnel::Index;
use serde::Serialize;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::host::HostPattern;
use crate::proxy::Proxy;
use crate::rules::Rule;
use crate::{inspect, network};

/// The time for all checks together.
const CHECK_TIME: Duration = Duration::from_secs(8);
/// How long results are reused, so that asking often does not flood the hosts.
const CACHE_TIME: Duration = Duration::from_secs(5);
const MAX_AT_ONCE: usize = 64;

#[derive(Serialize, Clone)]
pub struct Check {
    name: String,
    ok: bool,
    detail: String,
}

#[derive(Default)]
pub struct Checks {
    latest: Mutex<Option<(Instant, Vec<Check>)>>,
}

impl Checks {
    pub async fn get(&self, proxy: &Proxy) -> Vec<Check> {
        let mut latest = self.latest.lock().await;
        match &*latest {
            Some((made, checks)) if made.elapsed() < CACHE_TIME => checks.clone(),
            _ => {
                let checks = run_all(proxy).await;
                *latest = Some((Instant::now(), checks.clone()));
                checks
            }
        }
    }
}

async fn run_all(proxy: &Proxy) -> Vec<Check> {
    let deadline = Instant::now() + CHECK_TIME;
    let mut checks: Vec<BoxFuture<'_, Check>> = Vec::new();
    for (index, name) in [(Index::Pypi, "pypi mirror"), (Index::Npm, "npm mirror")] {
        if proxy.mirror.serves(index) {
            checks.push(run(name.into(), deadline, proxy.mirror.check(index)).boxed());
        }
    }
    for (set, rule) in proxy.rules.iter() {
        for pattern in &rule.hosts {
            for &port in &rule.ports {
                let name = format!("rule set {set}: {pattern}:{port}");
                checks.push(run(name, deadline, check_rule(proxy, rule, pattern, port)).boxed());
            }
        }
    }
    futures::stream::iter(checks)
        .buffered(MAX_AT_ONCE)
        .collect()
        .await
}

async fn run(
    name: String,
    deadline: Instant,
    check: impl Future<Output = Result<String, String>>,
) -> Check {
    let result = timeout_at(deadline, check)
        .await
        .unwrap_or_else(|_| Err(format!("no answer within {} s", CHECK_TIME.as_secs())));
    Check {
        name,
        ok: result.is_ok(),
        detail: result.unwrap_or_else(|problem| problem),
    }
}

async fn check_rule(
    proxy: &Proxy,
    rule: &Rule,
    pattern: &HostPattern,
    port: u16,
) -> Result<String, String> {
    let mut findings = Vec::new();
    if let Some(credential) = &rule.credential {
        credential.read().await.map_err(|error| error.to_string())?;
        findings.push("the credential can be read");
    }
    let HostPattern::Exact(host) = pattern else {
        findings.push("a wildcard names no host to try");
        return Ok(findings.join(", "));
    };
    let (stream, _) = network::dial(&*proxy.network, host, port, rule.allow_private)
        .await
        .map_err(|refusal| refusal.to_string())?;
    findings.push("the port is open");
    if rule.needs_inspection() && !rule.allow_plain_http {
        inspect::verify_host(&rule.tls, host, stream)
            .await
            .map_err(|rejection| rejection.to_string())?;
        findings.push("the certificate is trusted");
    }
    Ok(findings.join(", "))
}
