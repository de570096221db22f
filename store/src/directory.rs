//! The ids of conversations and users. Paths hold only hashes, so listing them takes these records.

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectStoreExt, PutMode, path::Path};
use sandglass_crds::Principal;

use crate::{
    Owner, Result, Store, WorkspaceId,
    id::{CONVERSATIONS, NAMES},
};

const READS_AT_ONCE: usize = 16;

/// Ids in an order that is arbitrary, and the same from page to page.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Page {
    pub ids: Vec<String>,
    /// Where the next page starts, if there is one.
    pub next: Option<String>,
}

impl Store {
    /// Makes a conversation appear among its owner's, and a user among its tenant's. Call it before the first write,
    /// so that an erasure of the user finds a write that is still under way.
    pub async fn register(&self, principal: &Principal, conversation: &str) -> Result<()> {
        let record = WorkspaceId::of(principal, conversation).path(CONVERSATIONS);
        if !self.exists(&record).await? {
            self.register_user(principal).await?;
            self.put_record(&record, conversation).await?;
        }
        Ok(())
    }

    /// Makes a user appear among its tenant's. Does nothing for a principal that is no user.
    pub async fn register_user(&self, principal: &Principal) -> Result<()> {
        match &principal.user {
            Some(user) if !self.is_registered(Owner::of(principal)).await? => {
                self.put_record(&Owner::of(principal).path(NAMES), user)
                    .await
            }
            _ => Ok(()),
        }
    }

    /// Whether the owner is a user that has been registered, and not erased since.
    pub async fn is_registered(&self, user: Owner) -> Result<bool> {
        self.exists(&user.path(NAMES)).await
    }

    /// The owner's own conversations. Those of a tenant's users are not among the tenant's.
    pub async fn conversations(
        &self,
        owner: Owner,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page> {
        self.page(owner.path(CONVERSATIONS), after, limit).await
    }

    /// The users of the owner's tenant.
    pub async fn users(&self, owner: Owner, after: Option<&str>, limit: usize) -> Result<Page> {
        self.page(owner.users_folder(NAMES), after, limit).await
    }

    async fn page(&self, folder: Path, after: Option<&str>, limit: usize) -> Result<Page> {
        let mut records: Vec<_> = (self.list(&folder).await?.into_iter())
            .map(|object| object.location)
            .filter(|record| record.filename() > after)
            .collect();
        records.sort_unstable();
        let has_more = records.len() > limit;
        records.truncate(limit);
        let last = records.last().and_then(Path::filename);
        let next = last.filter(|_| has_more).map(str::to_owned);
        let ids = stream::iter(records)
            .map(|record| async move { self.get_object(&record).await })
            .buffered(READS_AT_ONCE)
            // One that has been erased since the listing is left out.
            .try_filter_map(async |id| Ok(id.map(|id| String::from_utf8_lossy(&id).into_owned())))
            .try_collect()
            .await?;
        Ok(Page { ids, next })
    }

    pub(crate) async fn exists(&self, path: &Path) -> Result<bool> {
        match self.objects.head(path).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            Err(cause) => Err(cause.into()),
        }
    }

    async fn put_record(&self, path: &Path, id: &str) -> Result<()> {
        self.put_object(path, id.to_owned().into(), PutMode::Overwrite)
            .await?;
        Ok(())
    }
}
