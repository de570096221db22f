//! A port-forward to the gateway, as a loopback listener. Whoever else connects to it still needs a token.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::Context;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt, api::ListParams};
use tokio::{
    io::{self, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::timeout,
};

const SELECTOR: &str = "app.kubernetes.io/name=sandglass,app.kubernetes.io/component=gateway";
const PORT: u16 = 8080;
const DEADLINE: Duration = Duration::from_secs(15);

/// Each connection picks a Pod anew, so the forward outlives an upgrade of the gateway.
pub async fn start(pods: Api<Pod>) -> anyhow::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await {
            tokio::spawn(relay(pods.clone(), connection));
        }
    });
    Ok(address)
}

pub async fn ready_gateway(pods: &Api<Pod>) -> anyhow::Result<Pod> {
    let listed = timeout(DEADLINE, pods.list(&ListParams::default().labels(SELECTOR))).await;
    let is_ready = |pod: &Pod| {
        let mut conditions = pod
            .status
            .iter()
            .flat_map(|status| status.conditions.iter().flatten());
        pod.metadata.deletion_timestamp.is_none()
            && conditions.any(|it| it.type_ == "Ready" && it.status == "True")
    };
    listed
        .context("the Kubernetes API did not answer")??
        .into_iter()
        .find(is_ready)
        .context("no gateway Pod is ready")
}

async fn relay(pods: Api<Pod>, mut local: TcpStream) {
    let opened = async {
        local.set_nodelay(true)?;
        let pod = ready_gateway(&pods).await?.name_any();
        let mut forwarder = timeout(DEADLINE, pods.portforward(&pod, &[PORT])).await??;
        let remote = forwarder
            .take_stream(PORT)
            .context("the port was not forwarded")?;
        anyhow::Ok((forwarder, remote))
    };
    match opened.await {
        Ok((forwarder, remote)) => {
            let ((mut from_local, mut to_local), (mut from_remote, mut to_remote)) =
                (local.split(), io::split(remote));
            // Either side closing ends both, so that the gateway sees a cancelled call as a disconnect.
            tokio::select! {
                _ = io::copy(&mut from_local, &mut to_remote) => {}
                _ = io::copy(&mut from_remote, &mut to_local) => {}
            }
            forwarder.abort();
        }
        Err(error) => {
            // Answering in HTTP gets the cause, such as a missing permission, to whoever made the request.
            let body = format!("cannot forward a port to the gateway: {error:#}");
            let head = format!(
                "HTTP/1.1 502 Bad Gateway\r\nconnection: close\r\ncontent-length: {}",
                body.len()
            );
            if local.readable().await.is_ok()
                && local
                    .write_all(format!("{head}\r\n\r\n{body}").as_bytes())
                    .await
                    .is_ok()
            {
                // Closing with the request unread would reset the connection and lose the answer.
                let _ = timeout(DEADLINE, io::copy(&mut local, &mut io::sink())).await;
            }
        }
    }
}
