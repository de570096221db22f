//! What a caller and its users have used. The operator keeps the ledgers, in the file store.

use std::ops::RangeInclusive;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::{Timestamp, civil::Date};
use sandglass_crds::Principal;
use sandglass_store::{Day, Owner, Page};

use super::service::Workspaces;
use crate::{caller::Requester, error::Error};

const USERS_AT_ONCE: usize = 8;

pub struct UsageRequest<'a> {
    pub days: RangeInclusive<Date>,
    /// Where the page of users starts.
    pub cursor: Option<&'a str>,
    pub limit: usize,
}

pub struct UsageReport {
    /// The caller's, with that of all its users, erased ones too. For a request that names a user, that user's.
    pub total: Usage,
    pub users: Vec<(String, Usage)>,
    pub next_cursor: Option<String>,
}

#[derive(Clone)]
pub struct Usage {
    /// The days on which there was a run, or on which the stored size changed.
    pub days: Vec<(Date, Day)>,
    /// The size of all files now. For an owner with very many, it is up to an hour old.
    pub stored_bytes: u64,
}

impl Workspaces {
    pub async fn usage(
        &self,
        requester: &Requester,
        request: UsageRequest<'_>,
    ) -> Result<UsageReport, Error> {
        let (principal, days) = (requester.principal(), &request.days);
        let owner = Owner::of(&principal);
        let total = self.usage_of(owner, days).await?;
        if let Some(user) = principal.user {
            let users = vec![(user, total.clone())];
            return Ok(UsageReport {
                total,
                users,
                next_cursor: None,
            });
        }
        let Page { ids, next } = self
            .store
            .users(owner, request.cursor, request.limit)
            .await?;
        let with_owner = |user: String| {
            let principal = Principal {
                user: Some(user.clone()),
                ..principal.clone()
            };
            (user, Owner::of(&principal))
        };
        let mut users: Vec<_> = ids.into_iter().map(with_owner).collect();
        users.retain(|(_, owner)| !self.erasures.is_pending(*owner, None));
        let users = stream::iter(users)
            .map(|(user, owner)| async move {
                Ok::<_, Error>((user, self.usage_of(owner, days).await?))
            })
            .buffered(USERS_AT_ONCE)
            .try_collect()
            .await?;
        Ok(UsageReport {
            total,
            users,
            next_cursor: next,
        })
    }

    async fn usage_of(&self, owner: Owner, days: &RangeInclusive<Date>) -> Result<Usage, Error> {
        let (mut ledger, measured) =
            tokio::try_join!(self.store.ledger(owner), self.store.stored_bytes(owner))?;
        if let Some(bytes) = measured {
            ledger.set_stored_bytes(bytes, Timestamp::now());
        }
        Ok(Usage {
            stored_bytes: ledger.stored_bytes(),
            days: ledger
                .days
                .into_iter()
                .filter(|(date, _)| days.contains(date))
                .collect(),
        })
    }
}
