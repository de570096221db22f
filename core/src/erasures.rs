//! Asks the operator to erase a conversation or a user, and holds back their calls until it has.
//!
//! Every replica watches the Erasures. So links stop working as soon as one exists, even if the operator is down, and
//! nothing new can be stored that the operator would then erase too.

use std::{collections::HashMap, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Client, ResourceExt,
    runtime::{WatchStreamExt, wait::await_condition, watcher},
};
use sandglass_crds::{Allowances, Erasure, ErasureSpec, Principal, names::sha256_hex};
use sandglass_store::{Owner, Scope, Store, WorkspaceId};
use serde_json::json;
use tokio::{sync::watch, time::timeout};

use crate::{
    caller::Requester,
    error::{Error, ErrorKind},
    runs::{find_runs, in_time},
    workspaces::check_conversation,
};

/// How long a request to erase waits for the end. Stopping a run can take ten seconds.
const ERASE_WAIT: Duration = Duration::from_secs(15);
/// How long any other call in the scope waits. This also covers a watch that lags behind another replica's.
const CALL_WAIT: Duration = Duration::from_secs(2);
const MAX_PENDING_PER_CALLER: usize = 256;

/// By the Erasure's name: its tenant and its scope.
type Pending = HashMap<String, (Owner, Scope)>;

pub struct Erasures {
    client: Client,
    api: Api<Erasure>,
    store: Option<Store>,
    allowances: Allowances,
    /// Absent until the Erasures have been listed.
    pending: watch::Receiver<Option<Pending>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Erased {
    Done,
    /// Nothing of it can be reached any more, and the operator is yet to remove it.
    Pending,
}

impl Erasures {
    pub fn start(client: Client, store: Option<Store>, allowances: Allowances) -> Self {
        let (api, (sender, pending)) = (Api::all(client.clone()), watch::channel(None));
        tokio::spawn(follow(api.clone(), sender));
        Self {
            client,
            api,
            store,
            allowances,
            pending,
        }
    }

    /// Until the Erasures have been listed, what is being erased would seem to be there.
    pub fn is_ready(&self) -> bool {
        self.pending.borrow().is_some()
    }

    pub async fn erase_conversation(
        &self,
        requester: &Requester,
        conversation: &str,
    ) -> Result<Erased, Error> {
        check_conversation(conversation)?;
        requester.check_may_use(conversation)?;
        self.erase(requester.admitted(&self.allowances)?, Some(conversation))
            .await
    }

    /// A request that names a user can erase only that one.
    pub async fn erase_user(&self, requester: &Requester, user: &str) -> Result<Erased, Error> {
        if requester.user().is_some_and(|own| own != user) {
            return Err(no_such("user"));
        }
        let user = requester.clone().for_user(user, "A user's id")?;
        self.erase(user.principal(), None).await
    }

    /// Waits briefly for any erasure that takes a call of `owner` in `workspace`, and fails if one goes on.
    pub(crate) async fn wait_for(
        &self,
        owner: Owner,
        workspace: Option<WorkspaceId>,
    ) -> Result<(), Error> {
        let mut pending = self.pending.clone();
        let is_clear = |pending: &Option<Pending>| !covers(pending, owner, workspace);
        match timeout(CALL_WAIT, pending.wait_for(is_clear)).await {
            Ok(Ok(_)) => Ok(()),
            _ => {
                let message = "This conversation is being erased. Try again shortly, and it will be new and empty.";
                Err(Error::new(ErrorKind::Unavailable, message))
            }
        }
    }

    pub(crate) fn is_pending(&self, owner: Owner, workspace: Option<WorkspaceId>) -> bool {
        covers(&self.pending.borrow(), owner, workspace)
    }

    /// Without a store there is no record of sessions, so anything may exist.
    async fn exists(
        &self,
        principal: &Principal,
        conversation: Option<&str>,
    ) -> Result<bool, Error> {
        let (owner, workspace) = (
            Owner::of(principal),
            conversation.map(|id| WorkspaceId::of(principal, id)),
        );
        let Some(store) = &self.store else {
            return Ok(true);
        };
        Ok(self.is_pending(owner, workspace)
            || store
                .holds(workspace.map_or(Scope::User(owner), Scope::Conversation))
                .await?
            || !find_runs(&self.client, principal, conversation)
                .await?
                .is_empty())
    }

    async fn erase(
        &self,
        principal: Principal,
        conversation: Option<&str>,
    ) -> Result<Erased, Error> {
        let tenant = Owner::of(&principal).tenant();
        let of_tenant = |pending: &Pending| {
            pending
                .values()
                .filter(|(other, _)| *other == tenant)
                .count()
        };
        if self.pending.borrow().as_ref().map_or(0, of_tenant) >= MAX_PENDING_PER_CALLER {
            return Err(Error::busy("erasures"));
        }
        if !self.exists(&principal, conversation).await? {
            return Err(no_such(conversation.map_or("user", |_| "conversation")));
        }
        let spec = ErasureSpec {
            namespace: principal.tenant.namespace,
            caller: principal.tenant.caller,
            user: principal.user,
            conversation: conversation.map(str::to_owned),
        };
        // A repeated request gets the same name, and joins the first.
        let name = sha256_hex(json!(spec).to_string().as_bytes())[..32].to_owned();
        match in_time(
            self.api
                .create(&Default::default(), &Erasure::new(&name, spec)),
        )
        .await
        {
            Err(error) if error.code() != Some(409) => {
                let message =
                    format!("The erasure could not be recorded: {error}. Send the request again.");
                return Err(Error::new(ErrorKind::Unavailable, message).caused_by(error));
            }
            _ => {}
        }
        let is_gone = |erasure: Option<&Erasure>| erasure.is_none();
        Ok(
            match timeout(
                ERASE_WAIT,
                await_condition(self.api.clone(), &name, is_gone),
            )
            .await
            {
                Ok(Ok(_)) => Erased::Done,
                _ => Erased::Pending,
            },
        )
    }
}

fn no_such(kind: &str) -> Error {
    Error::not_found(format!(
        "There is no such {kind}, or it has been erased already."
    ))
}

/// Before the first list, anything might be covered.
fn covers(pending: &Option<Pending>, owner: Owner, workspace: Option<WorkspaceId>) -> bool {
    (pending.as_ref()).is_none_or(|pending| {
        pending
            .values()
            .any(|(_, scope)| scope.covers(owner, workspace))
    })
}

async fn follow(api: Api<Erasure>, pending: watch::Sender<Option<Pending>>) {
    let entry = |erasure: &Erasure| {
        let tenant = Owner::of(&erasure.spec.principal()).tenant();
        Some((erasure.name_any(), (tenant, Scope::of(&erasure.spec)?)))
    };
    let mut events = watcher(api, watcher::Config::default())
        .default_backoff()
        .boxed();
    let mut listed = Pending::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Init) => listed.clear(),
            Ok(watcher::Event::InitApply(erasure)) => listed.extend(entry(&erasure)),
            Ok(watcher::Event::InitDone) => {
                pending.send_modify(|all| *all = Some(std::mem::take(&mut listed)))
            }
            Ok(watcher::Event::Apply(erasure)) => {
                pending.send_modify(|all| all.get_or_insert_default().extend(entry(&erasure)));
            }
            Ok(watcher::Event::Delete(erasure)) => pending.send_modify(|all| {
                all.get_or_insert_default().remove(&erasure.name_any());
            }),
            Err(error) => tracing::warn!(%error, "cannot watch Erasures"),
        }
    }
}
