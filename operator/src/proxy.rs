//! The operator's side of the proxy: it knows the ready replicas, and signs grants.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::runtime::reflector::{self, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client};
use sandglass_crds::deadlines::TAKEOVER_TIME;
use sandglass_crds::{PackageIndex, Requirement, Settings};
use sandglass_protocol::grant::{Grant, GrantKey, GrantedRun};
use sandglass_protocol::tunnel::Index;
use sandglass_protocol::{Access, Install};
use tracing::warn;

pub const RENEWAL_INTERVAL: Duration = Duration::from_secs(20);
const GRANT_LIFETIME: Duration = Duration::from_secs(90);
// A leader that dies just before a renewal leaves time for two changes of leader.
const _: () =
    assert!(GRANT_LIFETIME.as_secs() >= RENEWAL_INTERVAL.as_secs() + 2 * TAKEOVER_TIME.as_secs());

/// Sandboxes connect to the Pods of this headless Service. A cluster IP would not work under gVisor where the
/// network plugin balances at the socket, as Cilium can.
const SERVICE: &str = "sandglass-proxy";
const PORT_NAME: &str = "tunnel";
/// How many replicas one sandbox is told of.
const MAX_REPLICAS: usize = 4;
const FIRST_LIST_TIME: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[group(id = "proxy")]
pub struct Options {
    /// The key that signs grants, where there is a proxy.
    #[arg(long, env = "SANDGLASS_GRANT_KEY_FILE")]
    grant_key_file: Option<PathBuf>,
    /// The certificate of the proxy's authority, where there are egress rules.
    #[arg(long, env = "SANDGLASS_AUTHORITY_FILE")]
    authority_file: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Proxy {
    /// In PEM. Sandboxes trust it from their start.
    pub authority: Option<String>,
    key: GrantKey,
    endpoints: Store<EndpointSlice>,
}

/// What a Pod may do through the proxy.
#[derive(Clone, Debug, Default)]
pub struct Permission {
    /// Absent for a Pod that installs its Runner's packages.
    pub run: Option<GrantedRun>,
    pub indexes: Vec<PackageIndex>,
    pub rule_sets: Vec<String>,
}

impl Proxy {
    /// Starts to follow the replicas, if the installation has the proxy.
    pub async fn connect(
        client: Client,
        options: &Options,
        settings: &Settings,
    ) -> anyhow::Result<Option<Self>> {
        if !settings.has_proxy() {
            return Ok(None);
        }
        let read = |path: &Path| {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let key_file = options.grant_key_file.as_deref();
        let key = GrantKey::new(
            read(key_file.context("packages and egress need --grant-key-file")?)?.as_bytes(),
        )?;
        let authority = options.authority_file.as_deref().map(read).transpose()?;

        let (endpoints, writer) = reflector::store();
        let of_service =
            watcher::Config::default().labels(&format!("kubernetes.io/service-name={SERVICE}"));
        let watch = watcher(Api::default_namespaced(client), of_service)
            .default_backoff()
            .reflect(writer);
        tokio::spawn(watch.for_each(async |event| {
            if let Err(error) = event {
                warn!(%error, "cannot watch the proxy's endpoints");
            }
        }));
        // Runs that need no proxy must not wait for it.
        let _ = tokio::time::timeout(FIRST_LIST_TIME, endpoints.wait_until_ready()).await;
        Ok(Some(Self {
            authority,
            key,
            endpoints,
        }))
    }

    /// A new grant for the Pod that has these addresses, and where to show it.
    pub fn access(&self, permission: &Permission, pod: &str, addresses: &[IpAddr]) -> Access {
        let expires = Timestamp::now().as_duration().unsigned_abs() + GRANT_LIFETIME;
        let grant = Grant {
            pod: pod.into(),
            addresses: addresses.into(),
            run: permission.run.clone(),
            packages: !permission.indexes.is_empty(),
            rule_sets: permission.rule_sets.clone(),
            expires_ms: expires.as_millis().try_into().unwrap_or(u64::MAX),
        };
        let slices = self.endpoints.state();
        let mut replicas: Vec<_> = slices
            .iter()
            .flat_map(|slice| ready_replicas(slice))
            .collect();
        // Each Pod has its own order, which spreads Pods over the replicas and stays the same at a renewal.
        replicas.sort_by_key(|replica| {
            BuildHasherDefault::<DefaultHasher>::new().hash_one((pod, replica))
        });
        replicas.truncate(MAX_REPLICAS);
        Access {
            grant: self.key.sign(&grant),
            replicas,
            indexes: permission.indexes.iter().copied().map(index).collect(),
            egress: !permission.rule_sets.is_empty(),
        }
    }
}

/// The order to install `requirements`, if there are any.
pub fn install(requirements: &[Requirement], settings: &Settings) -> Option<Install> {
    let mut install = Install {
        timeout_ms: u64::from(settings.packages.install_seconds) * 1000,
        ..Install::default()
    };
    for requirement in requirements {
        let of_index = install
            .requirements
            .entry(index(requirement.index))
            .or_default();
        of_index.push(requirement.text.clone());
    }
    (!requirements.is_empty()).then_some(install)
}

fn index(index: PackageIndex) -> Index {
    match index {
        PackageIndex::Pypi => Index::Pypi,
        PackageIndex::Npm => Index::Npm,
    }
}

fn ready_replicas(slice: &EndpointSlice) -> Vec<SocketAddr> {
    let mut ports = slice.ports.iter().flatten();
    let port = ports.find(|port| port.name.as_deref() == Some(PORT_NAME));
    let Some(port) = port.and_then(|port| u16::try_from(port.port?).ok()) else {
        return Vec::new();
    };
    // The API says to take an endpoint without the condition as ready.
    let ready = slice
        .endpoints
        .iter()
        .filter(|it| it.conditions.as_ref().and_then(|it| it.ready) != Some(false));
    ready
        .filter_map(|endpoint| {
            Some(SocketAddr::new(
                endpoint.addresses.first()?.parse().ok()?,
                port,
            ))
        })
        .collect()
}

#[cfg(test)]
pub mod tests {
    use serde_json::json;

    use super::*;

    pub fn key() -> GrantKey {
        GrantKey::new(&[b'k'; 32]).unwrap()
    }

    /// One with two ready replicas and one that is not.
    pub fn proxy() -> Proxy {
        let slice = json!({
            "metadata": {"name": "sandglass-proxy-1"},
            "addressType": "IPv4",
            "ports": [{"name": "metrics", "port": 9090}, {"name": "tunnel", "port": 8080}],
            "endpoints": [
                {"addresses": ["10.0.0.1"], "conditions": {"ready": true}},
                {"addresses": ["10.0.0.2"], "conditions": {"ready": false}},
                {"addresses": ["10.0.0.3"]},
            ],
        });
        let (endpoints, mut writer) = reflector::store();
        writer.apply_watcher_event(&watcher::Event::Apply(
            serde_json::from_value(slice).unwrap(),
        ));
        Proxy {
            authority: None,
            key: key(),
            endpoints,
        }
    }

    #[test]
    fn pods_are_spread_over_the_ready_replicas() {
        let orders = (0..20).map(|pod| {
            let access = proxy().access(&Permission::default(), &format!("pod-{pod}"), &[]);
            access
                .replicas
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(" ")
        });
        assert_eq!(
            Vec::from_iter(std::collections::BTreeSet::from_iter(orders)),
            ["10.0.0.1:8080 10.0.0.3:8080", "10.0.0.3:8080 10.0.0.1:8080"]
        );
    }
}
