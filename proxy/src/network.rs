//! From an allowed name to a connection: resolve once, filter the addresses, and dial one of those very addresses.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::address::Scope;
use crate::host::Host;
use crate::refusal::Refusal;

const RESOLVE_TIME: Duration = Duration::from_secs(6);
/// The time for each address. It lets the kernel send its SYN three times.
const CONNECT_TIME: Duration = Duration::from_secs(4);
const MAX_ADDRESSES: usize = 3;
/// Each lookup holds one of the runtime's 512 blocking threads, also after its time limit. Files need the others.
const MAX_LOOKUPS: usize = 256;

/// The resolver and the dialer. Tests have their own, since the address filter forbids loopback.
#[async_trait::async_trait]
pub trait Network: Send + Sync {
    async fn resolve(&self, host: &Host) -> io::Result<Vec<IpAddr>>;
    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream>;
}

/// Connects to the first address of `host` that passes the filter and answers. A rule must allow `host`, because
/// even a DNS query can carry data out.
pub(crate) async fn dial(
    network: &dyn Network,
    host: &Host,
    port: u16,
    allow_private: bool,
) -> Result<(TcpStream, SocketAddr), Refusal> {
    let addresses = timeout(RESOLVE_TIME, network.resolve(host))
        .await
        .unwrap_or_else(|elapsed| Err(elapsed.into()))
        .inspect_err(|error| tracing::debug!(%host, %error, "cannot resolve"))
        .map_err(|_| Refusal::Unresolved)?;
    let mut refusal = Refusal::Unresolved;
    let mut allowed = Vec::new();
    for address in addresses {
        match Scope::of(address) {
            Scope::Forbidden => refusal = Refusal::ForbiddenAddress,
            Scope::Private if !allow_private => refusal = Refusal::PrivateAddress,
            _ => allowed.push(SocketAddr::new(address.to_canonical(), port)),
        }
    }
    for address in allowed.into_iter().take(MAX_ADDRESSES) {
        match connect(network, address).await {
            Ok(stream) => return Ok((stream, address)),
            Err(error) => refusal = Refusal::Unreachable(error.kind()),
        }
    }
    Err(refusal)
}

/// Connects to an address that [`dial`] has chosen.
pub(crate) async fn connect(network: &dyn Network, address: SocketAddr) -> io::Result<TcpStream> {
    let stream = timeout(CONNECT_TIME, network.connect(address)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// The Pod's own resolver and network.
pub struct SystemNetwork {
    /// The text of `/etc/hosts`, which has the Pod's `hostAliases`. The C library finds no absolute name there.
    hosts: String,
    resolv_conf: String,
    lookups: Arc<Semaphore>,
}

impl SystemNetwork {
    #[expect(clippy::new_without_default, reason = "it reads files")]
    pub fn new() -> Self {
        Self {
            hosts: std::fs::read_to_string("/etc/hosts").unwrap_or_default(),
            resolv_conf: std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default(),
            lookups: Arc::new(Semaphore::new(MAX_LOOKUPS)),
        }
    }
}

#[async_trait::async_trait]
impl Network for SystemNetwork {
    async fn resolve(&self, host: &Host) -> io::Result<Vec<IpAddr>> {
        let aliased = aliases(&self.hosts, host);
        if !aliased.is_empty() {
            return Ok(aliased);
        }
        let name = absolute_name(&self.resolv_conf, host);
        let permit = self.lookups.clone().acquire_owned().await;
        tokio::task::spawn_blocking(move || {
            let _permit = permit;
            Ok((name, 0).to_socket_addrs()?.map(|it| it.ip()).collect())
        })
        .await?
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        TcpStream::connect(address).await
    }
}

fn aliases(hosts: &str, host: &Host) -> Vec<IpAddr> {
    let address_on = |line: &str| {
        let mut words = line.split('#').next()?.split_whitespace();
        let address = words.next()?.parse().ok()?;
        words
            .any(|name| name.eq_ignore_ascii_case(host.as_str()))
            .then_some(address)
    };
    hosts.lines().filter_map(address_on).collect()
}

/// The name with a final dot, which turns search domains off. With them, a Service `example` in a namespace `com`
/// would answer for `example.com`. Only a name that ends in `.svc` is completed, with the cluster's domain.
fn absolute_name(resolv_conf: &str, host: &Host) -> String {
    let cluster_domain = resolv_conf
        .lines()
        .filter_map(|line| line.strip_prefix("search"))
        .flat_map(str::split_whitespace)
        .filter_map(|domain| domain.strip_prefix("svc."))
        .min_by_key(|domain| domain.len());
    match cluster_domain {
        Some(domain) if host.as_str().ends_with(".svc") => {
            format!("{host}.{}.", domain.trim_end_matches('.'))
        }
        _ => format!("{host}."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_domains_complete_only_a_service_name() {
        let conf =
            "nameserver 10.96.0.10\nsearch svc.svc.k8s.example svc.k8s.example k8s.example\n";
        for (conf, host, expected) in [
            (conf, "example.com", "example.com."),
            (conf, "db.team", "db.team."),
            (conf, "db.team.svc", "db.team.svc.k8s.example."),
            ("", "db.team.svc", "db.team.svc."),
        ] {
            assert_eq!(absolute_name(conf, &host.parse().unwrap()), expected);
        }
    }

    #[test]
    fn host_aliases_are_found() {
        let hosts = "# 192.0.2.9 db\n192.0.2.1\tapi.example.com\tDB # old\n2001:db8::1 db\n";
        let found = |host: &str| format!("{:?}", aliases(hosts, &host.parse().unwrap()));
        assert_eq!(found("db"), "[192.0.2.1, 2001:db8::1]");
        assert_eq!(found("old"), "[]");
    }
}
