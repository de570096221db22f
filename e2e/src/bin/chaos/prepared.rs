//! Notes which Pods were prepared for a conversation, to show that the run has put some to use.

use std::collections::BTreeSet;

use futures::StreamExt;
use kube::ResourceExt;
use kube::runtime::{WatchStreamExt, watcher};
use sandglass_crds::names::PREPARED_FOR_LABEL;
use sandglass_e2e::Cluster;
use tokio::sync::watch;

use crate::load::Call;

pub struct Sightings(watch::Receiver<BTreeSet<String>>);

impl Sightings {
    pub fn start(cluster: &Cluster) -> Self {
        let (names, seen) = watch::channel(BTreeSet::new());
        let pods = watcher(
            cluster.sandboxes(),
            watcher::Config::default().labels(PREPARED_FOR_LABEL),
        );
        tokio::spawn(
            pods.default_backoff()
                .touched_objects()
                .for_each(move |pod| {
                    names.send_modify(|names| names.extend(pod.map(|pod| pod.name_any())));
                    std::future::ready(())
                }),
        );
        Self(seen)
    }

    /// Without those of sessions, whose later calls stay in the Pod.
    pub fn calls_served(&self, calls: &[Call]) -> usize {
        let executions = calls
            .iter()
            .filter(|call| !call.in_session)
            .flat_map(|call| &call.executions);
        let pods = executions.filter_map(|it| it.status.as_ref()?.pod.as_ref());
        pods.filter(|pod| self.0.borrow().contains(*pod)).count()
    }
}
