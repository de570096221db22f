//! What goes wrong. Each fault names its victim by container id or Pod name, on the local cluster only.

use std::time::Duration;

use clap::ValueEnum;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::api::{DeleteParams, ListParams};
use kube::{Api, ResourceExt};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use sandglass_crds::names;
use sandglass_e2e::{
    Cluster, Component, NAMESPACE, Outage, Program, cluster_command, ensure, kubectl, until,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Fault {
    /// SIGKILL for the leading operator
    KillLeader,
    /// SIGKILL for a gateway
    KillGateway,
    /// A claimed sandbox Pod is deleted without grace
    KillSandbox,
    /// SIGKILL for the API server
    RestartApiServer,
    /// SIGSTOP for the leader until the standby leads, then SIGCONT
    PauseLeader,
    /// The file store refuses every access for some seconds
    RemoveStore,
}

/// Whole shuffled rounds, so that even a short run has one of each.
pub fn plan(count: usize, only: &[Fault], random: &mut StdRng) -> Vec<Fault> {
    let rounds = std::iter::repeat_with(|| {
        let mut round = if only.is_empty() {
            Fault::value_variants()
        } else {
            only
        }
        .to_vec();
        round.shuffle(random);
        round
    });
    rounds.flatten().take(count).collect()
}

impl Fault {
    pub async fn cause(self, cluster: &Cluster, random: &mut StdRng) {
        let pods: Api<Pod> = Api::namespaced(cluster.client.clone(), NAMESPACE);
        // Drawn for every fault, so that one's choice never shifts the next one's.
        let (choice, outage_ms) = (
            usize::from(random.random::<u16>()),
            random.random_range(1000..4000),
        );
        match self {
            Self::KillLeader => kill(&pods, &leader(cluster, &pods).await).await,
            Self::KillGateway => {
                let victim = until("a gateway runs", async || {
                    pick(
                        cluster
                            .pods_of(Component::Gateway)
                            .await
                            .into_iter()
                            .filter(is_running),
                        choice,
                    )
                });
                kill(&pods, &victim.await).await;
            }
            Self::KillSandbox => {
                let claimed = ListParams::default().labels(&format!(
                    "{}={}",
                    names::STATE_LABEL,
                    names::CLAIMED
                ));
                let victim = until("a sandbox is claimed", async || {
                    let all = cluster
                        .sandboxes()
                        .list(&claimed)
                        .await
                        .map_err(|error| error.to_string())?;
                    pick(
                        all.into_iter()
                            .filter(|pod| pod.metadata.deletion_timestamp.is_none()),
                        choice,
                    )
                });
                delete(&cluster.sandboxes(), &victim.await).await;
            }
            Self::RestartApiServer => {
                cluster_command(&["restart", "kube-apiserver"]).ok().await;
                until("the API server is back", async || {
                    let tried = kubectl(&["get", "--raw=/readyz", "--request-timeout=5s"])
                        .run()
                        .await;
                    ensure(tried.success, tried)
                })
                .await;
            }
            Self::PauseLeader => pause_leader(cluster, &pods).await,
            Self::RemoveStore => {
                let _outage = Outage::of_store().await;
                tokio::time::sleep(Duration::from_millis(outage_ms)).await;
            }
        }
    }
}

async fn pause_leader(cluster: &Cluster, pods: &Api<Pod>) {
    let old = leader(cluster, pods).await;
    signal(&old, "SIGSTOP").ok().await;
    let paused = signal(&old, "SIGCONT").on_drop();
    until("the standby has the lease", async || {
        let holder = holder(cluster).await?;
        ensure(holder != old.name_any(), holder)
    })
    .await;
    drop(paused);
    until("the old leader has stepped down", async || {
        let now = pods
            .get(&old.name_any())
            .await
            .map_err(|error| error.to_string())?;
        ensure(
            !is_running(&now) || container_id(&now) != container_id(&old),
            container(&now),
        )
    })
    .await;
    delete(pods, &old).await;
}

async fn holder(cluster: &Cluster) -> Result<String, String> {
    let leases: Api<Lease> = Api::namespaced(cluster.client.clone(), NAMESPACE);
    let lease = leases
        .get("sandglass-operator")
        .await
        .map_err(|error| error.to_string())?;
    lease
        .spec
        .and_then(|spec| spec.holder_identity)
        .ok_or("nobody has the lease".into())
}

async fn leader(cluster: &Cluster, pods: &Api<Pod>) -> Pod {
    until("an operator leads", async || {
        let pod = pods
            .get(&holder(cluster).await?)
            .await
            .map_err(|error| error.to_string())?;
        // The kubelet's word can be seconds old. Continuing a process that runs does nothing.
        let is_alive = is_running(&pod) && signal(&pod, "SIGCONT").run().await.success;
        ensure(is_alive, container(&pod))?;
        Ok(pod)
    })
    .await
}

async fn kill(pods: &Api<Pod>, pod: &Pod) {
    signal(pod, "SIGKILL").ok().await;
    delete(pods, pod).await;
}

/// For a server, this spares the run the kubelet's ever longer waits between restarts.
async fn delete(pods: &Api<Pod>, pod: &Pod) {
    match pods
        .delete(&pod.name_any(), &DeleteParams::default().grace_period(0))
        .await
    {
        Ok(_) => {}
        Err(kube::Error::Api(status)) if status.code == 404 => {}
        Err(error) => panic!("cannot delete {}: {error}", pod.name_any()),
    }
}

fn signal(pod: &Pod, name: &str) -> Program {
    let id = container_id(pod).expect("a running Pod has a container");
    cluster_command(&["ctr", "tasks", "kill", "--signal", name, id])
}

fn pick(pods: impl Iterator<Item = Pod>, choice: usize) -> Result<Pod, String> {
    let mut pods: Vec<_> = pods.collect();
    let index = choice.checked_rem(pods.len()).ok_or("there is none")?;
    Ok(pods.swap_remove(index))
}

fn container(pod: &Pod) -> Option<&ContainerStatus> {
    pod.status.as_ref()?.container_statuses.as_ref()?.first()
}

fn container_id(pod: &Pod) -> Option<&str> {
    container(pod)?
        .container_id
        .as_deref()?
        .strip_prefix("containerd://")
}

fn is_running(pod: &Pod) -> bool {
    let state = container(pod).and_then(|container| container.state.as_ref());
    pod.metadata.deletion_timestamp.is_none() && state.is_some_and(|state| state.running.is_some())
}
