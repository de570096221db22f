//! The API clients for the sandbox namespace.

use std::net::IpAddr;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Event, Pod};
use kube::{Api, Client};
use sandglass_crds::Settings;
use tokio_util::task::TaskTracker;

use crate::proxy::Proxy;

/// Starts, labels and deletes sandbox Pods. Its methods are in `start.rs` and `labels.rs`.
#[derive(Clone)]
pub struct SandboxPods {
    pub pods: Api<Pod>,
    pub settings: Arc<Settings>,
    pub proxy: Option<Proxy>,
    pub(super) events: Api<Event>,
    pub(super) operator_ip: IpAddr,
    /// Counts the new Pods that do not take an exec yet.
    pub(super) connecting: TaskTracker,
}

impl SandboxPods {
    pub fn new(
        client: Client,
        settings: Arc<Settings>,
        proxy: Option<Proxy>,
        operator_ip: IpAddr,
    ) -> Self {
        let namespace = &settings.sandbox.namespace;
        Self {
            pods: Api::namespaced(client.clone(), namespace),
            events: Api::namespaced(client, namespace),
            settings,
            proxy,
            operator_ip,
            connecting: TaskTracker::new(),
        }
    }
}
