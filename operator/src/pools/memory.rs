//! The allowance `totalMemoryMb`: the memory limits of the Pods that one tenant or user holds, added up.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use sandglass_crds::{Principal, Settings};
use serde::{Deserialize, Serialize};

/// Who has a Pod, by ids that name nobody. Sessions' Pods carry this across upgrades.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    /// The tenant's id.
    pub owner: String,
    /// The principal's id, if that is a user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
}

impl Holder {
    pub fn of(principal: &Principal) -> Self {
        Self {
            owner: principal.tenant.id(),
            user: principal.user_id(),
        }
    }

    /// Whether what it holds counts against `account`: a user, or a whole tenant.
    pub fn is_within(&self, account: &Self) -> bool {
        self.owner == account.owner && (account.user.is_none() || self.user == account.user)
    }
}

/// Whose memory a Pod in use is.
#[derive(Clone)]
pub struct Charge {
    pub holder: Holder,
    /// A session keeps its Pod after the run, so waiting does not bring that memory back.
    pub is_session: bool,
}

/// Everyone's memory, for one pass over those who want some, in their order.
pub struct Accounts {
    settings: Arc<Settings>,
    /// The charge and the memory limit of each Pod in use.
    held: Vec<(Charge, u32)>,
    opened: BTreeMap<Principal, Account>,
}

impl Accounts {
    pub fn new(settings: Arc<Settings>, held: Vec<(Charge, u32)>) -> Self {
        Self {
            settings,
            held,
            opened: BTreeMap::new(),
        }
    }

    /// The user's account comes first, so that a run which waits for that holds up no other user's.
    pub fn reserve(&mut self, principal: &Principal, memory_mb: u32) -> Result<(), Overdraft> {
        self.account(principal).reserve(memory_mb)?;
        match principal.user {
            Some(_) => self.account(&principal.whole_tenant()).reserve(memory_mb),
            None => Ok(()),
        }
    }

    fn account(&mut self, principal: &Principal) -> &mut Account {
        self.opened.entry(principal.clone()).or_insert_with(|| {
            let limit_mb = self
                .settings
                .allowances
                .of_principal(principal)
                .total_memory_mb;
            Account::new(
                &Holder::of(principal),
                limit_mb,
                self.held.iter().map(|(charge, mb)| (charge, *mb)),
            )
        })
    }
}

/// One tenant's or user's memory.
struct Account {
    /// "caller" or "user".
    whose: &'static str,
    limit_mb: u64,
    /// Taken by Pods in use, or reserved in this pass.
    used_mb: u64,
    sessions_mb: u64,
    /// Later runs queue behind one that waits, so that small ones cannot starve a large one.
    has_queue: bool,
}

/// Why a run does not fit in its tenant's allowance. The text is for the caller.
#[derive(Debug)]
pub struct Overdraft {
    whose: &'static str,
    needed_mb: u64,
    limit_mb: u64,
    sessions_mb: u64,
}

impl Account {
    fn new<'a>(of: &Holder, limit_mb: u32, held: impl Iterator<Item = (&'a Charge, u32)>) -> Self {
        let mut account = Self {
            whose: if of.user.is_some() { "user" } else { "caller" },
            limit_mb: limit_mb.into(),
            used_mb: 0,
            sessions_mb: 0,
            has_queue: false,
        };
        for (charge, memory_mb) in held.filter(|(charge, _)| charge.holder.is_within(of)) {
            account.used_mb += u64::from(memory_mb);
            if charge.is_session {
                account.sessions_mb += u64::from(memory_mb);
            }
        }
        account
    }

    /// Sets memory aside for the next waiting run.
    fn reserve(&mut self, memory_mb: u32) -> Result<(), Overdraft> {
        let needed_mb = u64::from(memory_mb);
        if !self.has_queue && self.used_mb + needed_mb <= self.limit_mb {
            self.used_mb += needed_mb;
            return Ok(());
        }
        let overdraft = Overdraft {
            whose: self.whose,
            needed_mb,
            limit_mb: self.limit_mb,
            sessions_mb: self.sessions_mb,
        };
        self.has_queue |= overdraft.is_temporary();
        Err(overdraft)
    }
}

impl Overdraft {
    /// Whether the run will fit once the tenant's one-shot runs have ended.
    pub fn is_temporary(&self) -> bool {
        self.sessions_mb + self.needed_mb <= self.limit_mb
    }
}

impl fmt::Display for Overdraft {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            whose,
            needed_mb,
            limit_mb,
            sessions_mb,
        } = self;
        write!(
            formatter,
            "it needs {needed_mb} MiB, and of this {whose}'s {limit_mb} MiB (`totalMemoryMb`) "
        )?;
        if self.is_temporary() {
            write!(
                formatter,
                "its other runs left too little; wait for them, or lower memory_mb"
            )
        } else {
            write!(
                formatter,
                "its sessions hold {sessions_mb}; first end one with end_session, or lower memory_mb"
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What becomes of each waiting run of a tenant that may hold 1,000 MiB.
    fn verdicts(sessions: &[u32], runs: &[u32], waiting: &[u32]) -> String {
        let holder = Holder::of(&Principal::default());
        let [session, run] = [true, false].map(|is_session| Charge {
            holder: holder.clone(),
            is_session,
        });
        let held = sessions
            .iter()
            .map(|mb| (&session, *mb))
            .chain(runs.iter().map(|mb| (&run, *mb)));
        let mut account = Account::new(&holder, 1000, held);
        let words = waiting.iter().map(|mb| match account.reserve(*mb) {
            Ok(()) => "runs",
            Err(overdraft) if overdraft.is_temporary() => "waits",
            Err(_) => "refused",
        });
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn sessions_runs_and_earlier_waiters_all_count_and_the_limit_is_exact() {
        assert_eq!(verdicts(&[200], &[300], &[250, 250, 1]), "runs runs waits");
    }

    #[test]
    fn a_small_run_does_not_overtake_a_large_one_that_waits() {
        assert_eq!(verdicts(&[], &[500], &[800, 100]), "waits waits");
    }

    #[test]
    fn a_run_that_only_the_end_of_a_session_would_fit_is_refused_and_holds_up_no_other() {
        assert_eq!(verdicts(&[400, 400], &[], &[201, 200]), "refused runs");
        assert_eq!(verdicts(&[400], &[600], &[601, 600]), "refused waits");
    }
}
