//! Servers that a test starts on loopback, which stop when they are dropped.

use std::{process::Stdio, time::Duration};

use kube::ResourceExt;
use sandglass_e2e::{Cluster, Component, Mcp, repository};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    sync::oneshot,
};

pub struct Background {
    pub child: Child,
    /// The line of standard output that said it was ready.
    pub announcement: String,
}

impl Background {
    /// Starts `command`, and waits for a line that contains `ready`. Its output is shown if the test fails.
    pub async fn start(command: &mut Command, ready: &'static str) -> Self {
        command
            .current_dir(repository())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        let mut child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let mut lines = BufReader::new(child.stdout.take().expect("a pipe")).lines();
        let (announce, announced) = oneshot::channel();
        tokio::spawn(async move {
            let mut announce = Some(announce);
            while let Ok(Some(line)) = lines.next_line().await {
                println!("{line}");
                if let Some(announce) = announce.take_if(|_| line.contains(ready)) {
                    let _ = announce.send(line);
                }
            }
        });
        match tokio::time::timeout(Duration::from_secs(90), announced).await {
            Ok(Ok(announcement)) => Self {
                child,
                announcement,
            },
            _ => panic!("{command:?} never printed {ready:?}"),
        }
    }
}

/// An address whose requests go to the installed gateway's replicas in turn.
pub struct Balancer {
    pub mcp: Mcp,
    _processes: Vec<Background>,
}

impl Balancer {
    /// With `sign_in`, requests need no token of their own.
    pub async fn start(cluster: &Cluster, sign_in: bool) -> Self {
        let (mut processes, mut balancer) = (Vec::new(), Command::new("node"));
        balancer.arg("e2e/clients/balancer.ts");
        for pod in cluster.pods_of(Component::Gateway).await {
            let mut forward = Command::new("kubectl");
            forward.args([
                "port-forward",
                "--address=127.0.0.1",
                &pod.name_any(),
                ":8080",
            ]);
            let forward = Background::start(&mut forward, "Forwarding from").await;
            balancer.arg(format!(
                "http://{}",
                forward.announcement.split(' ').nth(2).expect("an address")
            ));
            processes.push(forward);
        }
        assert!(
            processes.len() >= 2,
            "the installation has fewer than two gateway replicas"
        );
        let token = cluster.mcp().token;
        balancer.envs(sign_in.then_some(("BALANCER_TOKEN", &token)));
        let balancer = Background::start(&mut balancer, "http://").await;
        let mcp = Mcp::new(format!("{}/mcp", balancer.announcement), token);
        processes.push(balancer);
        Self {
            mcp,
            _processes: processes,
        }
    }
}
