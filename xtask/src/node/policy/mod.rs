//! NetworkPolicy for the local cluster, whose bridge enforces none by itself.
//!
//! Like a real network plugin, it learns a Pod's address from the container runtime and has the
//! rules in place before the Pod starts. The address reaches the Pod's status only seconds later.

pub mod cni;
mod objects;
mod rules;
mod watch;

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    net::Ipv4Addr,
    os::unix::net::{UnixListener, UnixStream},
    sync::mpsc::{self, SyncSender},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};

use self::{
    cni::Attachment,
    objects::{Labels, Namespace, Pod, Policy},
    rules::Endpoint,
    watch::Change,
};
use crate::{command, shell::Run};

const SOCKET: &str = "/run/network-policy.sock";
/// How old a Pod must be before policy applies to it, in seconds, or `never`.
const DELAY_FILE: &str = "/run/node/policy-delay";
/// CoreDNS runs on the node, but policies expect the Pod that other clusters have.
const DNS_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 88, 0, 10);
const SYNC_TIMEOUT: Duration = Duration::from_secs(30);
/// A full queue holds the watches back.
const QUEUE_LENGTH: usize = 1024;

enum Event {
    Pod(Change<Pod>),
    Namespace(Change<Namespace>),
    Policy(Change<Policy>),
    /// The attachments or the delay have changed, and someone waits to hear that they are in force.
    Sync(UnixStream),
}

#[derive(Default)]
struct World {
    pods: BTreeMap<String, Pod>,
    namespaces: BTreeMap<String, Namespace>,
    policies: BTreeMap<String, Policy>,
    attachments: Vec<Attachment>,
    delay: Option<Duration>,
}

pub fn enforce() -> Result<()> {
    let (sender, events) = mpsc::sync_channel(QUEUE_LENGTH);
    watch::start("/api/v1/pods", sender.clone(), Event::Pod)?;
    watch::start("/api/v1/namespaces", sender.clone(), Event::Namespace)?;
    watch::start(
        "/apis/networking.k8s.io/v1/networkpolicies",
        sender.clone(),
        Event::Policy,
    )?;
    accept_syncs(sender)?;

    let mut world = World::default();
    world.read_files()?;
    let mut applied = String::new();
    loop {
        let first = events.recv_timeout(world.until_next_due()).ok();
        let mut waiting = Vec::new();
        for event in first.into_iter().chain(events.try_iter()) {
            match event {
                Event::Pod(change) => change.apply(&mut world.pods),
                Event::Namespace(change) => change.apply(&mut world.namespaces),
                Event::Policy(change) => change.apply(&mut world.policies),
                Event::Sync(stream) => waiting.push(stream),
            }
        }
        if !waiting.is_empty() {
            world.read_files()?;
        }
        // Most events change no rule, and then cost no process.
        let wanted = world.ruleset();
        if wanted != applied {
            command!("nft", "--file", "-").feed(&wanted)?;
            applied = wanted;
        }
        for mut stream in waiting {
            // One who has stopped waiting needs no answer.
            let _ = stream.write_all(b"\n");
        }
    }
}

pub fn sync() -> Result<()> {
    let mut stream =
        UnixStream::connect(SOCKET).context("the NetworkPolicy enforcer is not running")?;
    stream.set_read_timeout(Some(SYNC_TIMEOUT))?;
    stream
        .read_exact(&mut [0])
        .context("the NetworkPolicy enforcer did not answer")
}

fn accept_syncs(sender: SyncSender<Event>) -> Result<()> {
    if fs::exists(SOCKET)? {
        fs::remove_file(SOCKET)?;
    }
    let listener = UnixListener::bind(SOCKET)?;
    thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .try_for_each(|stream| sender.send(Event::Sync(stream)).ok())
    });
    Ok(())
}

impl World {
    fn read_files(&mut self) -> Result<()> {
        self.attachments = cni::attachments()?;
        self.delay = fs::read_to_string(DELAY_FILE)?
            .trim()
            .parse()
            .ok()
            .map(Duration::from_secs);
        Ok(())
    }

    /// How long until the delay runs out for some Pod.
    fn until_next_due(&self) -> Duration {
        let left = |attachment: &Attachment| self.delay?.checked_sub(attachment.age());
        self.attachments
            .iter()
            .filter_map(left)
            .min()
            .unwrap_or(Duration::MAX)
    }

    fn ruleset(&self) -> String {
        let dns = Pod::new(
            "kube-system",
            Labels::from([("k8s-app".into(), "kube-dns".into())]),
        );
        let mut endpoints = vec![Endpoint {
            address: DNS_ADDRESS,
            pod: Some(&dns),
            enforced: false,
        }];
        endpoints.extend(self.attachments.iter().map(|attachment| Endpoint {
            address: attachment.address,
            pod: self.pods.get(&attachment.pod_uid),
            enforced: self.delay.is_some_and(|delay| attachment.age() >= delay),
        }));
        let policies: Vec<_> = self.policies.values().collect();
        let namespaces: Vec<_> = self.namespaces.values().collect();
        rules::ruleset(&policies, &namespaces, &endpoints)
    }
}
