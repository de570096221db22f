//! Tells the operator of uploads, so that it can copy them into a Pod before the conversation's next run.

use std::{collections::HashMap, time::Duration};

use kube::{Api, Client};
use sandglass_crds::{
    Preparation, PreparationSpec, PreparedSettings, WorkspaceOwner, is_worth_preparing,
};
use sandglass_store::{Snapshot, WorkspaceId};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout_at},
};

use crate::runs::in_time;

/// A hint waits for a pause this long, so that the files of one batch of uploads make one hint.
const DEBOUNCE: Duration = Duration::from_millis(250);
/// The least time between hints, which bounds what they write to etcd.
const SPACING: Duration = Duration::from_millis(100);
/// Further hints are dropped.
const MAX_WAITING: usize = 64;

pub struct Preparations {
    settings: PreparedSettings,
    uploads: mpsc::Sender<(WorkspaceId, Option<WorkspaceOwner>)>,
}

impl Preparations {
    pub fn start(client: Client, settings: PreparedSettings) -> Self {
        let (uploads, receiver) = mpsc::channel(MAX_WAITING);
        tokio::spawn(send_hints(Api::all(client), receiver));
        Self { settings, uploads }
    }

    /// `now` is the workspace after the upload. The holder of an upload link does not know its `owner`.
    pub(crate) fn note_upload(&self, now: &Snapshot, owner: Option<WorkspaceOwner>) {
        let is_covered = owner
            .as_ref()
            .is_none_or(|it| self.settings.covers(&it.principal().tenant));
        if self.settings.enabled && is_covered && is_worth_preparing(now.files().len(), now.bytes())
        {
            let _ = self.uploads.try_send((now.id(), owner));
        }
    }
}

async fn send_hints(
    api: Api<Preparation>,
    mut uploads: mpsc::Receiver<(WorkspaceId, Option<WorkspaceOwner>)>,
) {
    let mut waiting = HashMap::new();
    loop {
        let next = (waiting.iter())
            .map(|(id, (due, _))| (*due, *id))
            .min_by_key(|(due, _)| *due);
        let upload = match next {
            Some((due, id)) if due <= Instant::now() => {
                let owner = waiting.remove(&id).and_then(|(_, owner)| owner);
                send(&api, id, owner).await;
                sleep(SPACING).await;
                continue;
            }
            Some((due, _)) => timeout_at(due, uploads.recv()).await,
            None => Ok(uploads.recv().await),
        };
        match upload {
            Ok(Some((id, owner))) if waiting.len() < MAX_WAITING => {
                waiting.insert(id, (Instant::now() + DEBOUNCE, owner));
            }
            Ok(None) => return,
            Ok(Some(_)) | Err(_) => {}
        }
    }
}

async fn send(api: &Api<Preparation>, id: WorkspaceId, owner: Option<WorkspaceOwner>) {
    let workspace = id.to_string();
    // With 256 names, no more than that pile up while there is no operator.
    let name = format!("upload-{}", &workspace[workspace.len() - 2..]);
    let hint = Preparation::new(&name, PreparationSpec { workspace, owner });
    if let Err(error) = in_time(api.create(&Default::default(), &hint)).await {
        tracing::debug!(%error, "cannot create a Preparation");
    }
}
