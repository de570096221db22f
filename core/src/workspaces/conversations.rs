//! Lists the requester's conversations.

use sandglass_store::{Owner, Page, Scope, WorkspaceId};

use super::service::Workspaces;
use crate::{caller::Requester, error::Error};

impl Workspaces {
    /// Those that have had a file, a package, a session or an upload link, and have not expired or been erased.
    pub async fn conversations(
        &self,
        requester: &Requester,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page, Error> {
        let principal = requester.admitted(&self.allowances)?;
        let owner = Owner::of(&principal);
        let mut page = self.store.conversations(owner, cursor, limit).await?;
        page.ids.retain(|id| {
            requester.check_may_use(id).is_ok()
                && !self
                    .erasures
                    .is_pending(owner, Some(WorkspaceId::of(&principal, id)))
        });
        Ok(page)
    }

    /// Fails unless the requester has a conversation with this id.
    pub async fn check_exists(
        &self,
        requester: &Requester,
        conversation: &str,
    ) -> Result<(), Error> {
        let id = self.locate(requester, conversation)?;
        if self.erasures.wait_for(id.owner(), Some(id)).await.is_ok()
            && self.store.holds(Scope::Conversation(id)).await?
        {
            return Ok(());
        }
        Err(Error::not_found(
            "There is no such conversation. It begins when a file is stored in it.",
        ))
    }
}
