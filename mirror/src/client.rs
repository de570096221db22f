//! What the mirror keeps for each sandbox.

use std::sync::{Arc, Mutex};

use crate::lock;
use crate::refusal::Refusal;
use crate::turns::Turns;

const MAX_REFUSALS: usize = 20;

/// One run of one Pod. It remembers what was refused, and bounds what is in flight.
#[derive(Default, Debug)]
pub struct Client {
    refusals: Arc<Mutex<Vec<Refusal>>>,
    pub(crate) turns: Arc<Turns>,
}

impl Client {
    /// The client for the same Pod's next run. It shares the turns, because a session's connections can outlast
    /// a run.
    pub fn for_next_run(&self) -> Self {
        Self {
            refusals: Arc::default(),
            turns: self.turns.clone(),
        }
    }

    /// Keeps one refusal of each kind for a package. When the list is full, the oldest partial one goes
    /// first: a large install has many, and they must not push out the refusal that stopped it.
    pub(crate) fn record(&self, refusal: &Refusal) {
        let mut refusals = lock(&self.refusals);
        match refusals
            .iter_mut()
            .find(|old| old.package == refusal.package && old.kind == refusal.kind)
        {
            Some(_) if refusal.partial => {}
            Some(old) => old.clone_from(refusal),
            None => refusals.push(refusal.clone()),
        }
        if refusals.len() > MAX_REFUSALS {
            let least_useful = refusals.iter().position(|old| old.partial).unwrap_or(0);
            refusals.remove(least_useful);
        }
    }

    pub(crate) fn peek(&self) -> Vec<Refusal> {
        lock(&self.refusals).clone()
    }

    pub(crate) fn take(&self) -> Vec<Refusal> {
        std::mem::take(&mut lock(&self.refusals))
    }

    /// The same list, for a download that may fail after its reply has begun.
    pub(crate) fn share(&self) -> Self {
        Self {
            refusals: self.refusals.clone(),
            turns: self.turns.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use sandglass_protocol::tunnel::Index;

    use super::*;
    use crate::name::Package;
    use crate::refusal::Kind;

    #[test]
    fn hidden_versions_never_push_out_a_refusal() {
        let package = |name: &str| Package::parse(Index::Npm, name).unwrap();
        let denied = Refusal::new(&package("bad"), Kind::Denied, String::new());
        let client = Client::default();
        for number in 0..100 {
            client.record(&Refusal::partial(
                &package(&format!("p{number}")),
                Kind::TooNew,
                String::new(),
            ));
            if number == 30 || number == 31 {
                client.record(&denied);
            }
        }
        let refusals = client.take();
        assert_eq!(refusals.len(), MAX_REFUSALS);
        assert_eq!(refusals[0], denied);
        assert!(refusals[1..].iter().all(|refusal| refusal.partial));
    }
}
