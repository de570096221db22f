//! The three things that the stand-in needs of a kubelet: a heartbeat, ending Pods, and exec.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::core::PartialObjectMeta;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use reqwest::Method;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sandglass_e2e::{NODE, Program, SANDBOX_NAMESPACE, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::spdy::Exec;
use super::{NAME, supervisor};
use crate::api::NodeApi;

const HEARTBEAT: Duration = Duration::from_secs(10);
const DELETES_AT_ONCE: usize = 32;

/// Runs on the node until it is killed.
pub async fn serve() -> Result<()> {
    let (api, listener) = (
        NodeApi::connect().await?,
        TcpListener::bind(format!("{NODE}:0")).await?,
    );
    let (tls, port) = (tls().await?, listener.local_addr()?.port());
    tokio::select! {
        result = stay_ready(&api, port) => result,
        result = serve_execs(listener, tls) => result,
        () = end_deleted_pods(&api) => Ok(()),
    }
}

async fn stay_ready(api: &NodeApi, port: u16) -> Result<()> {
    let room = json!({"cpu": "1000", "memory": "10Ti", "pods": "5000"});
    loop {
        let status = json!({"status": {
            "capacity": room,
            "allocatable": room,
            "addresses": [{"type": "InternalIP", "address": NODE}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
            "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": format!("{:.0}", Timestamp::now())}],
        }});
        api.write(
            Method::PATCH,
            &format!("api/v1/nodes/{NAME}/status"),
            &status,
        )
        .await?;
        tokio::time::sleep(HEARTBEAT).await;
    }
}

/// A deleted Pod stays until its kubelet deletes it again, without grace.
async fn end_deleted_pods(api: &NodeApi) {
    let pods = Api::<PartialObjectMeta<Pod>>::namespaced(api.client.clone(), SANDBOX_NAMESPACE);
    let ours = watcher::Config::default().fields(&format!("spec.nodeName={NAME}"));
    let end = async |pod: watcher::Result<PartialObjectMeta<Pod>>| {
        let Some(pod) = pod
            .ok()
            .filter(|pod| pod.metadata.deletion_grace_period_seconds > Some(0))
        else {
            return;
        };
        let path = format!(
            "api/v1/namespaces/{SANDBOX_NAMESPACE}/pods/{}",
            pod.name_any()
        );
        if let Err(error) = api
            .write(Method::DELETE, &path, &json!({"gracePeriodSeconds": 0}))
            .await
        {
            eprintln!("the stand-in node cannot end a Pod: {error:#}");
        }
    };
    watcher(pods, ours)
        .default_backoff()
        .applied_objects()
        .for_each_concurrent(DELETES_AT_ONCE, &end)
        .await;
}

async fn serve_execs(listener: TcpListener, tls: TlsAcceptor) -> Result<()> {
    loop {
        let ((stream, _), tls) = (listener.accept().await?, tls.clone());
        stream.set_nodelay(true)?;
        // Every exec ends with its connection cut, so an error here is no news. A call that it harms fails.
        tokio::spawn(async move {
            supervisor::serve(Exec::accept(tls.accept(stream).await?).await?).await
        });
    }
}

/// The local cluster's API server takes any certificate from a kubelet.
async fn tls() -> Result<TlsAcceptor> {
    let arguments =
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=stand-in";
    let pem = Program::new("openssl")
        .args(arguments.split(' '))
        .ok()
        .await;
    let (certificate, key) = (
        CertificateDer::from_pem_slice(pem.as_bytes())?,
        PrivateKeyDer::from_pem_slice(pem.as_bytes())?,
    );
    #[allow(deprecated, reason = "the workspace builds only one provider")]
    let config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    Ok(Arc::new(config).into())
}
