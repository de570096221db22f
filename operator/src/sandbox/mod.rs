//! One sandbox Pod: its spec, the stream into it, what it must prove, and why it failed.

pub mod diagnose;
mod isolation;
mod labels;
mod link;
mod start;
mod template;

use std::net::IpAddr;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Event, Pod};
use kube::{Api, Client};
use sandglass_crds::Settings;
use tokio_util::task::TaskTracker;

pub use labels::SessionMarks;
pub use link::{Link, LinkError};
pub use template::{Kind, Template, data_bytes};

/// The way to the sandbox namespace.
#[derive(Clone)]
pub struct Sandboxes {
    pub pods: Api<Pod>,
    pub settings: Arc<Settings>,
    events: Api<Event>,
    operator_ip: IpAddr,
    /// Counts the new Pods that do not take an exec yet.
    connecting: TaskTracker,
}

impl Sandboxes {
    pub fn new(client: Client, settings: Arc<Settings>, operator_ip: IpAddr) -> Self {
        let namespace = &settings.sandbox.namespace;
        let (pods, events) = (Api::namespaced(client.clone(), namespace), Api::namespaced(client, namespace));
        Self { pods, events, settings, operator_ip, connecting: TaskTracker::new() }
    }
}

/// Why sandboxes of some kind cannot be had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub reason: Reason,
    pub message: String,
}

/// These are the reasons of a Runner's `Ready` condition, so their names are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The quota or the nodes are full. It may pass by itself.
    NoCapacity,
    /// The API server does not take the Pod.
    PodRefused,
    ImageUnavailable,
    StartFailed,
    IsolationFailed,
}

impl Reason {
    pub fn because(self, message: impl AsRef<str>) -> Trouble {
        Trouble { reason: self, message: crate::text::clip(message.as_ref(), 2000) }
    }
}

/// `true` on an idle Pod, which the cluster autoscaler may take, and `false` on a claimed one.
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
