//! What an administrator relies on: surviving faults, monitoring, and the kubectl plugin.

mod chaos;
mod doctor;
mod monitoring;
mod plugin;

pub use monitoring::every_panel_has_data_and_every_alert_has_its_metrics;
use sandglass_e2e::{Cluster, Scratch};

async fn runner_without_image(cluster: &Cluster) -> Scratch {
    let change = |spec: &mut sandglass_crds::RunnerSpec| {
        (spec.image, spec.image_pull_policy) = ("localhost/absent:1".into(), Some("Never".into()));
    };
    cluster.scratch_runner("bash", change).await
}
