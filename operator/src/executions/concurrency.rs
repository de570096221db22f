//! Holds tenants and their users to `concurrentRuns` and `backgroundRuns`.

use sandglass_crds::{Allowance, Allowances, Principal, Tenant};
use tokio::sync::OwnedSemaphorePermit;

use super::semaphore::KeyedSemaphore;

/// A count of runs, kept for each tenant and for each of its users.
pub struct Concurrency {
    limit: fn(&Allowance) -> u32,
    tenants: KeyedSemaphore<Tenant>,
    users: KeyedSemaphore<Principal>,
    /// Lets only one run of each user wait for the tenant's permit at a time. Those waiters are served in order,
    /// so the users take turns however many runs each of them has queued.
    next_in_line: KeyedSemaphore<Principal>,
}

/// A run's place in both counts.
pub struct Permit {
    _tenant: OwnedSemaphorePermit,
    _user: Option<OwnedSemaphorePermit>,
}

/// The limit that a run found used up.
#[derive(Debug, PartialEq, Eq)]
pub struct Exhausted {
    /// "caller" or "user".
    pub whose: &'static str,
    pub limit: u32,
}

impl Concurrency {
    pub fn new(limit: fn(&Allowance) -> u32) -> Self {
        Self {
            limit,
            tenants: KeyedSemaphore::default(),
            users: KeyedSemaphore::default(),
            next_in_line: KeyedSemaphore::default(),
        }
    }

    /// Safe to cancel.
    pub async fn acquire(&self, principal: &Principal, allowances: &Allowances) -> Permit {
        let (of_tenant, of_user) = self.limits(principal, allowances);
        let user = match of_user {
            Some(limit) => Some(self.users.acquire(principal.clone(), limit).await),
            None => None,
        };
        let _next_in_line = self.next_in_line.acquire(principal.clone(), 1).await;
        Permit {
            _tenant: self
                .tenants
                .acquire(principal.tenant.clone(), of_tenant)
                .await,
            _user: user,
        }
    }

    pub fn try_acquire(
        &self,
        principal: &Principal,
        allowances: &Allowances,
    ) -> Result<Permit, Exhausted> {
        let (of_tenant, of_user) = self.limits(principal, allowances);
        let user = of_user.map(|limit| {
            (self.users.try_acquire(principal.clone(), limit)).ok_or(Exhausted {
                whose: "user",
                limit,
            })
        });
        let user = user.transpose()?;
        let tenant = self
            .tenants
            .try_acquire(principal.tenant.clone(), of_tenant);
        Ok(Permit {
            _tenant: tenant.ok_or(Exhausted {
                whose: "caller",
                limit: of_tenant,
            })?,
            _user: user,
        })
    }

    /// The tenant's limit, and the user's if that is lower.
    fn limits(&self, principal: &Principal, allowances: &Allowances) -> (u32, Option<u32>) {
        let of_tenant = (self.limit)(&allowances.of(&principal.tenant));
        let own = (self.limit)(&allowances.of_principal(principal));
        (of_tenant, (own < of_tenant).then_some(own))
    }
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream::FuturesUnordered};

    use super::*;

    fn user(name: &str) -> Principal {
        Principal {
            user: Some(name.into()),
            ..Principal::default()
        }
    }

    #[tokio::test]
    async fn a_user_with_one_run_does_not_wait_behind_anothers_flood() {
        let mut allowances = Allowances::default();
        allowances.default.concurrent_runs = 1;
        let concurrency = Concurrency::new(|it| it.concurrent_runs);
        let run = async |name: &'static str| {
            let _permit = concurrency.acquire(&user(name), &allowances).await;
            tokio::task::yield_now().await;
            name
        };
        let runs: FuturesUnordered<_> = ["a", "a", "a", "a", "a", "b"]
            .map(run)
            .into_iter()
            .collect();
        assert_eq!(runs.collect::<String>().await, "aabaaa");
    }

    #[test]
    fn a_refusal_says_whose_limit_it_was() {
        let mut allowances = Allowances::default();
        allowances.default.background_runs = 2;
        allowances.default.per_user.background_runs = Some(1);
        let concurrency = Concurrency::new(|it| it.background_runs);
        let tries =
            ["a", "a", "b", "c"].map(|name| concurrency.try_acquire(&user(name), &allowances));
        let refusals = tries
            .each_ref()
            .map(|it| it.as_ref().err().map(|it| (it.whose, it.limit)));
        assert_eq!(
            refusals,
            [None, Some(("user", 1)), None, Some(("caller", 2))]
        );
    }
}
