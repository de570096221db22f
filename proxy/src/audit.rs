//! One audit line for each connection. It holds only what the operator signed and what the proxy validated.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sandglass_protocol::grant::Grant;
use sandglass_protocol::tunnel::{Index, Purpose};

use crate::host::Host;
use crate::meter::Meter;
use crate::metrics::Metrics;
use crate::refusal::Refusal;

/// How many of one Pod's refusals get a line in each window. A program can be refused thousands of times a second.
const MAX_REFUSAL_LINES: u64 = 50;
/// How many Pods' refusals get lines in each window.
const MAX_PEERS: usize = 4096;

/// What is known of a connection. The fields are filled in as it gets further.
pub struct Record {
    pub peer: IpAddr,
    pub purpose: &'static str,
    pub grant: Option<Arc<Grant>>,
    pub host: Option<Host>,
    pub port: Option<u16>,
    /// The address that was dialled.
    pub address: Option<SocketAddr>,
    pub meter: Arc<Meter>,
}

impl Record {
    pub fn new(peer: IpAddr) -> Self {
        Self {
            peer,
            purpose: "unknown",
            grant: None,
            host: None,
            port: None,
            address: None,
            meter: Arc::new(Meter::start()),
        }
    }

    pub fn set_purpose(&mut self, purpose: &Purpose) {
        self.purpose = match purpose {
            Purpose::Lookup { .. } => "lookup",
            Purpose::Connect { .. } => "connect",
            Purpose::Mirror(Index::Pypi) => "pypi",
            Purpose::Mirror(Index::Npm) => "npm",
            Purpose::Renew => "renew",
        };
    }
}

/// How a connection ended.
#[derive(Clone, Copy)]
pub enum Outcome {
    /// A lookup or a renewal succeeded. Nothing left the proxy, so this is counted and not logged.
    Answered,
    Refused(Refusal),
    /// Both sides closed it.
    Closed,
    /// One side reset it, or broke the protocol.
    Broken,
    /// The proxy cut it off.
    Cut(Refusal),
}

impl Outcome {
    fn verdict_and_reason(self) -> (&'static str, &'static str) {
        match self {
            Self::Answered => ("allowed", "answered"),
            Self::Refused(refusal) => ("refused", refusal.reason()),
            Self::Closed => ("allowed", "closed"),
            Self::Broken => ("allowed", "broken"),
            Self::Cut(refusal) => ("allowed", refusal.reason()),
        }
    }
}

#[derive(Default)]
pub struct Audit {
    /// The refusals in this window, by address, because a peer without a grant has no name.
    refusals: Mutex<HashMap<IpAddr, u64>>,
}

impl Audit {
    pub fn write(&self, record: &Record, outcome: Outcome, metrics: &Metrics) {
        let (verdict, reason) = outcome.verdict_and_reason();
        metrics.count_connection(record.purpose, verdict, reason);
        match outcome {
            Outcome::Answered => return,
            Outcome::Refused(_) if !self.count_refusal(record.peer) => {
                metrics.suppressed_audit_lines.inc();
                return;
            }
            _ => {}
        }
        let grant = record.grant.as_deref();
        let run = grant.and_then(|grant| grant.run.as_ref());
        tracing::info!(
            target: "audit",
            namespace = run.map(|run| run.namespace.as_str()),
            caller = run.and_then(|run| run.caller.as_deref()),
            execution = run.map(|run| run.execution.as_str()),
            pod = grant.map(|grant| grant.pod.as_str()),
            peer = %record.peer,
            purpose = record.purpose,
            host = record.host.as_ref().map(Host::as_str),
            port = record.port,
            address = record.address.map(|address| address.ip().to_string()),
            verdict,
            reason,
            sent_bytes = record.meter.sent.load(Relaxed),
            received_bytes = record.meter.received.load(Relaxed),
            requests = record.meter.requests.load(Relaxed),
            refused_requests = record.meter.refused_requests.load(Relaxed),
            duration_ms = record.meter.elapsed_ms(),
            "connection"
        );
    }

    /// Starts a new window, and says how many refusals got no line in the last.
    pub fn end_window(&self) {
        let refusals = std::mem::take(&mut *self.lock());
        for (peer, count) in refusals {
            if count > MAX_REFUSAL_LINES {
                let suppressed = count - MAX_REFUSAL_LINES;
                tracing::info!(target: "audit", %peer, suppressed, "further refusals");
            }
        }
    }

    /// Returns whether the refusal gets a line.
    fn count_refusal(&self, peer: IpAddr) -> bool {
        let mut refusals = self.lock();
        if refusals.len() >= MAX_PEERS && !refusals.contains_key(&peer) {
            return false;
        }
        let count = refusals.entry(peer).or_default();
        *count += 1;
        *count <= MAX_REFUSAL_LINES
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<IpAddr, u64>> {
        self.refusals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_pods_refusals_use_up_only_its_own_lines() {
        let audit = Audit::default();
        let (noisy, quiet) = (IpAddr::from([10, 0, 0, 1]), IpAddr::from([10, 0, 0, 2]));
        let lines = (0..1000).filter(|_| audit.count_refusal(noisy)).count();
        assert_eq!(lines as u64, MAX_REFUSAL_LINES);
        assert!(audit.count_refusal(quiet));
        audit.end_window();
        assert!(audit.count_refusal(noisy));
    }
}
