//! Workspaces as callers see them: tools, links and HTTP routes over the file store.

mod budget;
mod content;
mod edit;
mod failure;
mod image;
mod image_check;
mod lines;
mod link;
mod lookup;
mod near;
mod overview;
mod pattern;
mod reduce;
mod results;
mod routes;
mod save;
mod text;
mod tools;

use std::time::Duration;

use anyhow::anyhow;
use clap::Parser;
use sandglass_crds::{Allowances, FileName, Limits, MIB, Settings, Tenant};
use sandglass_process::FairSemaphore;
use sandglass_store::{Owner, Snapshot, Store, StoreOptions, WorkspaceId};

use self::{
    budget::{Budget, Reservation},
    failure::Failure,
};
pub use self::{
    link::FileLink,
    lookup::NEW_CONVERSATION,
    overview::folder_line,
    results::{RunFiles, folders_schema},
    routes::routes,
    tools::TOOLS,
};
use crate::{app::App, auth::Caller, json::excerpt};

/// As long as an Execution allows.
const MAX_CONVERSATION_CHARS: usize = 256;
/// The memory that all uploads together may hold in buffers. Further ones wait.
const UPLOAD_BUFFER_BYTES: u64 = 64 * MIB;
/// Downloads in progress. Further ones are told to retry.
const DOWNLOADS: u64 = 128;
/// The size of the text that may be worked on at once. The work takes about four times as much memory.
const TEXT_MIB: u32 = 24;
const TEXT_QUEUE_TIME: Duration = Duration::from_secs(30);

/// The gateway's use of the file store.
pub struct Files {
    store: Store,
    limits: Limits,
    allowances: Allowances,
    idle: Duration,
    upload_buffers: FairSemaphore<Owner>,
    downloads: FairSemaphore<Owner>,
    /// In MiB.
    text: Budget,
    /// In images, since decoding one can take 200 MB.
    reductions: Budget,
}

impl Files {
    /// `None` where no store is configured.
    pub async fn from_env<G: Default>(settings: &Settings<G>) -> anyhow::Result<Option<Self>> {
        #[derive(Parser)]
        struct Environment {
            #[command(flatten)]
            store: StoreOptions,
        }
        let options = Environment::try_parse_from(["sandglass-gateway"])?.store;
        let store = options.open().await.map_err(|error| anyhow!(error.detail()))?;
        Ok(store.map(|store| Self {
            store: store.with_link_generations(&settings.link_generations),
            limits: settings.limits.clone(),
            allowances: settings.allowances.clone(),
            idle: Duration::from_secs(settings.retention.workspace_idle_seconds.into()),
            upload_buffers: FairSemaphore::new(UPLOAD_BUFFER_BYTES),
            downloads: FairSemaphore::new(DOWNLOADS),
            text: Budget::new("file operations", TEXT_MIB),
            reductions: Budget::new("image reductions", 1),
        }))
    }

    fn of(app: &App) -> Result<&Self, Failure> {
        app.files.as_ref().ok_or_else(|| Failure::not_found("This installation has no file store."))
    }

    /// The workspace as it is now. Looking counts as a use, which puts off expiry.
    async fn visit(&self, id: WorkspaceId) -> Result<Snapshot, Failure> {
        Ok(self.store.visit(id, self.idle).await?)
    }

    /// Waits until there is memory for working on so many bytes of text.
    async fn reserve_for_text(&self, bytes: u64) -> Result<Reservation, Failure> {
        self.text.reserve(bytes.div_ceil(MIB), TEXT_QUEUE_TIME).await
    }

    fn storage_mb(&self, caller: &Caller) -> u32 {
        let tenant = Tenant { namespace: caller.namespace.clone(), caller: Some(caller.name.clone()) };
        self.allowances.of(&tenant).storage_mb
    }
}

/// Short enough for a model to copy. It needs only be unique among one caller's conversations.
pub fn new_conversation_id() -> String {
    hex::encode(rand::random::<[u8; 10]>())
}

fn workspace(caller: &Caller, conversation: &str) -> WorkspaceId {
    WorkspaceId::new(&caller.namespace, Some(&caller.name), conversation)
}

/// Refuses an id that no run could name, before files are stored under it.
fn check_conversation(id: &str) -> Result<(), Failure> {
    if id.chars().count() > MAX_CONVERSATION_CHARS {
        return Err(Failure::bad_request(format!(
            "`conversation_id` may have at most {MAX_CONVERSATION_CHARS} characters."
        )));
    }
    Ok(())
}

fn file_name(text: &str) -> Result<FileName, Failure> {
    FileName::new(text).map_err(|cause| {
        Failure::bad_request(format!("{:?} cannot be a file's name: {cause}.", excerpt(text, 80)))
    })
}
