//! Wires the controllers together, and ends them in good order.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use kube::Client;
use sandglass_crds::Settings;
use sandglass_store::StoreOptions;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tracing::{error, info, warn};

use crate::executions::{self, Context, PoolSource};
use crate::health::Health;
use crate::leader::Election;
use crate::metrics::Metrics;
use crate::pools::Pools;
use crate::proxy::{self, Proxy};
use crate::sandbox::SandboxPods;
use crate::{canary, listeners, policies, pools};

/// These two are within the Pod's 30 seconds of grace.
const DRAIN_TIME: Duration = Duration::from_secs(20);
const HANDOVER_TIME: Duration = Duration::from_secs(3);
const WRITES_AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct Options {
    /// The settings file.
    #[arg(long, env = "SANDGLASS_SETTINGS")]
    settings: PathBuf,
    /// This replica's name in the election.
    #[arg(long, env = "POD_NAME")]
    pod_name: String,
    /// Where sandboxes aim their probes.
    #[arg(long, env = "POD_IP")]
    pod_ip: IpAddr,
    /// All of the Pod's addresses, so that sandboxes of a dual-stack cluster can probe both families.
    #[arg(long, env = "POD_IPS", value_delimiter = ',')]
    pod_ips: Vec<IpAddr>,
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    proxy: proxy::Options,
}

pub async fn run(client: Client, options: Options) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let settings = Arc::new(Settings::load(&options.settings)?);
    let store = options
        .store
        .open()
        .await?
        .map(|store| store.with_link_generations(&settings.link_generations));
    let proxy = Proxy::connect(client.clone(), &options.proxy, &settings).await?;
    let metrics = Arc::new(Metrics::new());
    let mut election = Election::join(client.clone(), options.pod_name).await?;
    let mut pod_ips = vec![options.pod_ip];
    pod_ips.extend(options.pod_ips.iter().filter(|ip| **ip != options.pod_ip));
    listeners::start(&pod_ips, metrics.clone()).await?;

    tokio::select! {
        result = election.win() => result?,
        _ = terminate.recv() => return election.leave().await,
    }
    info!("leading");
    metrics.leader.set(1);
    let health = Health::default();
    let sandboxes = SandboxPods::new(client.clone(), settings.clone(), proxy.clone(), pod_ips);
    let (pools, pool_controller) =
        pools::controller(client.clone(), sandboxes.clone(), metrics.clone(), &health);
    let source = Arc::new(PoolSource {
        pools: pools.clone(),
        sandboxes: sandboxes.clone(),
    });
    let context = Arc::new(Context::new(
        client, settings, source, store, proxy, metrics,
    ));
    let mut pool_controller = tokio::spawn(pool_controller);
    let mut the_rest = tokio::spawn(lead(
        context.clone(),
        sandboxes.clone(),
        pools.clone(),
        health.clone(),
    ));
    let is_orderly = tokio::select! {
        _ = &mut pool_controller => bail!("the pool controller ended"),
        result = &mut the_rest => result.map_err(Into::into).flatten(),
        // Starting again is the surest way to forget all that a leader knew.
        () = election.lost() => Err(anyhow!("another replica has taken the lease")),
        () = health.broken() => {
            error!("a watch keeps failing, so this replica gives up the lease");
            Ok(())
        }
        _ = terminate.recv() => Ok(()),
    };
    if is_orderly.is_ok()
        && tokio::time::timeout(DRAIN_TIME, context.shutdown.drain())
            .await
            .is_err()
    {
        warn!("leaving runs in the middle of a transfer");
    }
    // The pools stop first. They would remove the Pod of every run that is dropped here, and the
    // next leader is to finish those runs.
    let unused = tokio::select! {
        biased;
        unused = pools.leave() => unused,
        _ = pool_controller => Vec::new(),
    };
    the_rest.abort();
    is_orderly?;
    // Before the lease, as the next leader removes the Pods that it does not find free.
    let handover = stream::iter(&unused)
        .map(|pod| sandboxes.give_up(pod))
        .buffer_unordered(WRITES_AT_ONCE);
    let _ = tokio::time::timeout(HANDOVER_TIME, handover.count()).await;
    election.leave().await
}

/// Ends only with an error.
async fn lead(
    context: Arc<Context>,
    sandboxes: SandboxPods,
    pools: Pools,
    health: Health,
) -> anyhow::Result<()> {
    pools.synced().await;
    context.sessions.recover(&sandboxes, &pools).await?;
    let Context {
        client, settings, ..
    } = context.as_ref();
    let (stop_runs, requests_to_stop) = mpsc::channel(1);
    let controllers = [
        executions::control(context.clone(), pools.clone(), requests_to_stop, &health).boxed(),
        executions::carry_out_erasures(context.clone(), stop_runs).boxed(),
        executions::follow_hints(client.clone(), context.prepared.as_ref()).boxed(),
        context.meter.keep_ledgers().boxed(),
        executions::collect_garbage(&context).boxed(),
        canary::run(client.clone(), pools, settings.canary.interval_seconds).boxed(),
        policies::keep(client.clone(), &settings.sandbox).boxed(),
    ];
    // `select!` would poll them all for each event, before the run that it brings could start.
    FuturesUnordered::from_iter(controllers).next().await;
    bail!("a controller ended")
}
