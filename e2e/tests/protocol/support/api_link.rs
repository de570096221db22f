//! A TCP relay to the Kubernetes API that a test can cut.

use std::net::SocketAddr;

use sandglass_e2e::kubectl;
use tokio::{
    io::copy_bidirectional,
    net::{TcpSocket, TcpStream},
    task::{JoinHandle, JoinSet},
};

pub struct ApiLink {
    address: SocketAddr,
    upstream: String,
    relay: Option<JoinHandle<()>>,
    /// Bound and never listening, so that the port stays this test's while connections to it are refused.
    _reserved: TcpSocket,
}

impl ApiLink {
    pub async fn start() -> Self {
        let server = kubectl(&[
            "config",
            "view",
            "--minify",
            "--output=jsonpath={.clusters[0].cluster.server}",
        ]);
        let upstream = server.ok().await.trim_start_matches("https://").to_owned();
        let reserved = bind(([127, 0, 0, 1], 0).into());
        let address = reserved.local_addr().expect("an address");
        let mut link = Self {
            address,
            upstream,
            relay: None,
            _reserved: reserved,
        };
        link.restore();
        link
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// Closes every connection, and refuses new ones.
    pub async fn cut(&mut self) {
        let relay = self.relay.take().expect("the link is up");
        relay.abort();
        let _ = relay.await;
    }

    pub fn restore(&mut self) {
        let (listener, upstream) = (
            bind(self.address).listen(64).expect("a listener"),
            self.upstream.clone(),
        );
        self.relay = Some(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((mut near, _)) = listener.accept().await {
                let mut far = TcpStream::connect(&upstream)
                    .await
                    .expect("the API server is reachable");
                connections.spawn(async move { copy_bidirectional(&mut near, &mut far).await });
            }
        }));
    }
}

fn bind(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().expect("a socket");
    socket
        .set_reuseaddr(true)
        .and_then(|()| socket.bind(address))
        .expect("a loopback port");
    socket
}
