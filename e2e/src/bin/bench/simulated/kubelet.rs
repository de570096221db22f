//! What the stand-in needs of a kubelet: a heartbeat, reporting that Pods run, ending them, and exec.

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
use super::{MARK, NAME, supervisor};
use crate::api::NodeApi;

const HEARTBEAT: Duration = Duration::from_secs(10);
const WRITES_AT_ONCE: usize = 32;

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
        () = sync_pods(&api) => Ok(()),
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

async fn sync_pods(api: &NodeApi) {
    let pods = Api::<PartialObjectMeta<Pod>>::namespaced(api.client.clone(), SANDBOX_NAMESPACE);
    let ours = watcher::Config::default().fields(&format!("spec.nodeName={NAME}"));
    let sync = async |pod: watcher::Result<PartialObjectMeta<Pod>>| {
        if let Ok(pod) = pod
            && let Err(error) = sync_pod(api, &pod).await
        {
            eprintln!("the stand-in node cannot write a Pod: {error:#}");
        }
    };
    watcher(pods, ours)
        .default_backoff()
        .applied_objects()
        .for_each_concurrent(WRITES_AT_ONCE, &sync)
        .await;
}

async fn sync_pod(api: &NodeApi, pod: &PartialObjectMeta<Pod>) -> Result<()> {
    let path = format!(
        "api/v1/namespaces/{SANDBOX_NAMESPACE}/pods/{}",
        pod.name_any()
    );
    match pod.metadata.deletion_grace_period_seconds {
        // While many Pods are starting, the operator connects to one only when it is reported to run.
        // The annotation records that report, as this watch shows no status.
        None if !pod.annotations().contains_key(MARK) => {
            let running = json!({"metadata": {"annotations": {MARK: "running"}}, "status": {"phase": "Running"}});
            api.write(Method::PATCH, &format!("{path}/status"), &running)
                .await
        }
        // A deleted Pod stays until its kubelet deletes it again, without grace.
        Some(1..) => {
            api.write(Method::DELETE, &path, &json!({"gracePeriodSeconds": 0}))
                .await
        }
        _ => Ok(()),
    }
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
