//! Something for sandboxes to try to reach.

use std::path::PathBuf;

use crate::{Server, ensure, inside, until};

/// The node's address. It exists only inside the cluster.
pub const NODE: &str = "10.88.0.1";

/// A TCP server on the node that greets each connection with `hello`, and counts them.
pub struct Listener {
    pub port: u16,
    log: PathBuf,
    _server: Server,
    _folder: tempfile::TempDir,
}

impl Listener {
    /// Returns once a connection from the node has worked, so that a later failure means a block.
    pub async fn start() -> Self {
        let port = rand::random_range(20_000..30_000);
        let folder = tempfile::tempdir().expect("a temporary folder");
        let log = folder.path().join("peers");
        std::fs::write(&log, "").expect("a temporary file");
        let listen = format!("TCP-LISTEN:{port},bind={NODE},fork,reuseaddr");
        let greet = format!(
            "SYSTEM:echo $SOCAT_PEERADDR >>{}; echo hello",
            log.display()
        );
        let server = Server::start(&["socat", &listen, &greet]);
        until("the listener answers", async || {
            let tried = inside("socat")
                .args(["-u", &format!("TCP:{NODE}:{port}"), "-"])
                .run()
                .await;
            ensure(tried.stdout == "hello\n", tried)
        })
        .await;
        Self {
            port,
            log,
            _server: server,
            _folder: folder,
        }
    }

    /// How many connections have come from anywhere but the node itself.
    pub fn visits(&self) -> usize {
        let peers = std::fs::read_to_string(&self.log).expect("the listener's log");
        peers.lines().filter(|peer| *peer != NODE).count()
    }

    /// A Python program whose first act is to connect. It prints `reached` or `blocked`.
    pub fn visitor(&self) -> String {
        format!(
            "import socket\n\
             try: socket.create_connection(('{NODE}', {}), 1).recv(1); print('reached')\n\
             except OSError: print('blocked')",
            self.port
        )
    }
}
