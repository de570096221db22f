//! A server on the node that writes down what programs tell it.

use sandglass_e2e::{
    NODE, SANDBOX_NAMESPACE, Scratch, Server, ensure, inside, json, unique, until,
};

/// One report from a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// The Pod's address as the ledger saw it, and its host name.
    pub pod: String,
    pub call: String,
    /// The program's last act, and not its first.
    pub is_end: bool,
}

pub struct Ledger {
    pub port: u16,
    folder: tempfile::TempDir,
    _server: Server,
    _opening: Scratch,
}

impl Ledger {
    /// Returns once it listens, and a NetworkPolicy lets sandboxes reach it and nothing else.
    pub async fn start() -> Self {
        let (port, folder) = (
            rand::random_range(20_000..30_000),
            tempfile::tempdir().expect("a folder"),
        );
        let file = folder.path().join("marks");
        std::fs::write(&file, "").expect("a temporary file");
        // The answer follows the write, so a program that has gone on has left its mark.
        let note = format!(
            "SYSTEM:read -r line && echo $SOCAT_PEERADDR/$line >>{}; echo noted",
            file.display()
        );
        let listen = format!("TCP-LISTEN:{port},bind={NODE},fork,reuseaddr,backlog=64");
        let server = Server::start(&["socat", "-t", "30", &listen, &note]);
        let rule =
            json!({"to": [{"ipBlock": {"cidr": format!("{NODE}/32")}}], "ports": [{"port": port}]});
        let opening = Scratch::create(json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": {"name": unique("ledger"), "namespace": SANDBOX_NAMESPACE},
            "spec": {"podSelector": {}, "policyTypes": ["Egress"], "egress": [rule]},
        }))
        .await;
        until("the ledger answers", async || {
            let tried = inside("socat")
                .args(["-t", "5", "-", &format!("TCP:{NODE}:{port}")])
                .run()
                .await;
            ensure(tried.stdout == "noted\n", tried)
        })
        .await;
        Self {
            port,
            folder,
            _server: server,
            _opening: opening,
        }
    }

    pub fn marks(&self) -> Vec<Mark> {
        let text =
            std::fs::read_to_string(self.folder.path().join("marks")).expect("the ledger's file");
        let mark = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [pod, call, stage] => Mark {
                pod: pod.into(),
                call: call.into(),
                is_end: stage == "end",
            },
            _ => panic!("the ledger has a broken line: {line:?}"),
        };
        text.lines().map(mark).collect()
    }
}

/// Bash that leaves a mark, and waits until it is written.
pub fn report(port: u16, call: &str, stage: &str) -> String {
    format!("{{ echo \"$HOSTNAME {call} {stage}\" >&7; read -r _ <&7; }} 7<>/dev/tcp/{NODE}/{port}")
}
