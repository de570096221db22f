//! From a Pod that exists to a sandbox that may be given code.

use std::net::SocketAddr;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use sandglass_crds::{Isolation, names};
use sandglass_protocol::{Report, Request};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::api::SandboxPods;
use super::connection::{Connection, ConnectionError};
use super::failure::{Reason, StartFailure};
use super::isolation;
use crate::client::timed;
use crate::listeners::{CONTROL_PORT, FORBIDDEN_PORT};
use crate::proxy::{Permission, RENEWAL_INTERVAL};

/// Long enough to pull a large image.
const PULL_TIME: Duration = Duration::from_secs(600);
const WARM_UP_TIME: Duration = Duration::from_secs(180);
/// Some network plugins leave a new Pod open for its first seconds.
const POLICY_TIME: Duration = Duration::from_secs(15);

/// With more Pods starting than this, the node is busy, and they wait for its word instead of trying to connect.
const MAX_EAGER_PODS: usize = 3;
/// How often such a Pod is tried all the same, in case the watch is behind.
const PATIENCE: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(100);

/// Why one stream did not lead to a proven sandbox.
enum ProofError {
    /// Another stream may do better.
    Disconnected,
    Failed(StartFailure),
}

impl From<StartFailure> for ProofError {
    fn from(failure: StartFailure) -> Self {
        Self::Failed(failure)
    }
}

impl From<ConnectionError> for ProofError {
    fn from(error: ConnectionError) -> Self {
        match error {
            ConnectionError::Closed | ConnectionError::Exec(_) => Self::Disconnected,
            ConnectionError::Frame(_) => {
                Self::Failed(Reason::StartFailed.because(error.to_string()))
            }
        }
    }
}

impl SandboxPods {
    /// Connects to an unused Pod as soon as it can be, and has it prove its isolation. `is_running` is cancelled
    /// when the Pod's status says so.
    pub async fn start(
        &self,
        pod: &Pod,
        network: bool,
        is_running: &CancellationToken,
    ) -> Result<(Connection, Isolation), StartFailure> {
        let slow = |what: &str, time: Duration| {
            Reason::StartFailed.because(format!("{what} within {} s", time.as_secs()))
        };
        let installs = pod.labels().contains_key(names::INSTALLS_LABEL);
        let install_seconds = if installs {
            self.settings.packages.install_seconds
        } else {
            0
        };
        let warm_up_time = WARM_UP_TIME + Duration::from_secs(install_seconds.into());
        loop {
            let mut connection = timeout(PULL_TIME, self.connect(pod, is_running))
                .await
                .map_err(|_| slow("the Pod did not start", PULL_TIME))??;
            let warm_up = async {
                let first = if installs {
                    self.let_install(&pod.name_any(), &mut connection).await?
                } else {
                    connection.next().await?.message
                };
                self.prove(first, &mut connection, network).await
            };
            match timeout(warm_up_time, warm_up).await {
                Ok(Ok(isolation)) => return Ok((connection, isolation)),
                // If it is the Pod that ended, the watch says why and cancels this.
                Ok(Err(ProofError::Disconnected)) => sleep(Duration::from_millis(200)).await,
                Ok(Err(ProofError::Failed(failure))) => return Err(failure),
                Err(_) => return Err(slow("the launcher was not ready", warm_up_time)),
            }
        }
    }

    /// The newest warning about a Pod. Some failures, such as a node without the runtime, show nowhere else.
    pub async fn last_warning(&self, pod: &str) -> Option<String> {
        let about = ListParams::default()
            .fields(&format!("involvedObject.name={pod},type=Warning"))
            .limit(20);
        timed(self.events.list(&about))
            .await
            .ok()?
            .items
            .pop()?
            .message
    }

    /// The kubelet reports a running Pod a second or more after an exec works, so this keeps trying. But each try
    /// costs the API server two TLS handshakes, and on a busy node nine in ten would be too early.
    async fn connect(
        &self,
        pod: &Pod,
        is_running: &CancellationToken,
    ) -> Result<Connection, StartFailure> {
        let (started, _connecting) = (Instant::now(), self.connecting.token());
        loop {
            let latest = Instant::now() + PATIENCE;
            while self.connecting.len() > MAX_EAGER_PODS
                && !is_running.is_cancelled()
                && Instant::now() < latest
            {
                is_running.run_until_cancelled(sleep(TICK)).await;
            }
            match Connection::open(&self.pods, pod).await {
                Ok((connection, None)) => return Ok(connection),
                Ok((_, Some(_))) => {
                    return Err(
                        Reason::StartFailed.because("a Pod that should be unused has had a job")
                    );
                }
                Err(error) if error.is_forbidden() => {
                    let advice = "the operator needs `get` and `create` on pods/exec, and no admission policy may deny it";
                    return Err(Reason::PodRefused.because(format!("{error}; {advice}")));
                }
                Err(error @ (ConnectionError::Closed | ConnectionError::Exec(_))) => {
                    debug!(%error, "the Pod is not up yet")
                }
                Err(error) => return Err(Reason::StartFailed.because(error.to_string())),
            }
            sleep(pause(started.elapsed(), self.connecting.len())).await;
        }
    }

    /// Keeps the Pod in grants for the mirrors alone, until its first report says how its Runner's packages went.
    async fn let_install(
        &self,
        pod: &str,
        connection: &mut Connection,
    ) -> Result<Report, ProofError> {
        let Some(proxy) = self
            .proxy
            .as_ref()
            .filter(|_| connection.supervisor.packages)
        else {
            let cause = "the Runner's `install` needs inner namespaces and a supervisor of this release, and its Pod lacks one of them";
            return Err(Reason::StartFailed.because(cause).into());
        };
        let permission = Permission {
            indexes: self.settings.packages.indexes.clone(),
            ..Permission::default()
        };
        loop {
            let access = proxy.access(&permission, pod, &connection.addresses);
            // As during the first install, when the operator may be up before the proxy.
            if access.replicas.is_empty() {
                sleep(Duration::from_millis(250)).await;
                continue;
            }
            connection.send(&Request::Access(access), &[]).await?;
            if let Ok(report) = timeout(RENEWAL_INTERVAL, connection.next()).await {
                return Ok(report?.message);
            }
        }
    }

    async fn prove(
        &self,
        first: Report,
        connection: &mut Connection,
        network: bool,
    ) -> Result<Isolation, ProofError> {
        let isolation = match first {
            Report::Ready(proof) => isolation::judge(proof, &self.settings.sandbox),
            Report::Failed(cause) => Err(Reason::StartFailed.because(cause)),
            _ => Err(Reason::StartFailed.because("the supervisor sent a report out of order")),
        }?;
        if isolation.network_namespace && !network {
            return Ok(isolation);
        }
        self.probe(connection, network).await?;
        Ok(Isolation {
            network_policy: true,
            ..isolation
        })
    }

    async fn probe(&self, connection: &mut Connection, network: bool) -> Result<(), ProofError> {
        let at = |port| SocketAddr::new(self.operator_ip, port);
        let probe = Request::Probe {
            forbidden: at(FORBIDDEN_PORT),
            control: network.then(|| at(CONTROL_PORT)),
        };
        let deadline = Instant::now() + POLICY_TIME;
        loop {
            connection.send(&probe, &[]).await?;
            let Report::Probed { forbidden, control } = connection.next().await?.message else {
                return Err(Reason::StartFailed
                    .because("the launcher ended before its job")
                    .into());
            };
            match isolation::judge_probe(network, forbidden, control) {
                Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(250)).await,
                judged => return Ok(judged?),
            }
        }
    }
}

/// The time between two tries to connect. A try costs the API server and the kubelet CPU that the Pods need
/// to start, so Pods that start together share one pace.
fn pause(waited: Duration, connecting: usize) -> Duration {
    let shared = TICK * connecting.clamp(1, 5) as u32;
    (waited / 8).clamp(shared, Duration::from_secs(2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tries_slow_down_with_time_and_with_company() {
        let pause =
            |seconds, connecting| pause(Duration::from_secs(seconds), connecting).as_millis();
        assert_eq!([pause(0, 1), pause(0, 3), pause(0, 50)], [100, 300, 500]);
        assert_eq!(
            [pause(8, 1), pause(8, 50), pause(600, 1)],
            [1000, 1000, 2000]
        );
    }
}
