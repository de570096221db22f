//! Fills the local cluster's volume with one caller's users, which would take the gateway many minutes.
//!
//! It writes with the store's own code, without `fsync`. The volume is root's, so the work is done on the node.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::local::LocalFileSystem;
use sandglass_crds::{Allowance, FileName, Limits, Principal, Tenant};
use sandglass_e2e::{Deferred, Program, inside, kubectl};
use sandglass_store::{Area, LinkKey, Owner, Quota, Snapshot, Store, WorkspaceId};

use crate::context::OWN_NAMESPACE;

pub const CONVERSATIONS_PER_USER: usize = 10;
/// The one file of each conversation.
pub const FILE: &str = "notes.txt";
pub const CONTENT: [u8; 1024] = [b'a'; 1024];
const USERS_AT_ONCE: usize = 16;
/// The hex digits that a workspace's id starts with, which name its tenant's folders.
const TENANT_DIGITS: usize = 20;

/// A caller of the benchmark's namespace, on one volume.
#[derive(clap::Args)]
pub struct Place {
    /// The UID of the volume's claim.
    claim: String,
    caller: String,
}

pub fn user(number: usize) -> String {
    format!("user-{number}")
}

pub fn conversation(number: usize) -> String {
    format!("conversation-{number}")
}

/// Gives the caller this many users. All its users are removed when the result is dropped.
pub async fn fill(caller: &str, users: usize) -> Result<Deferred> {
    let claim = kubectl(&[
        "get",
        "pvc",
        "sandglass-store",
        "--output=jsonpath={.metadata.uid}",
    ]);
    let (claim, program) = (claim.ok().await, env::current_exe()?);
    // The servers are not root, and must be able to change what is written.
    let on_node = |task: &str| -> Program {
        inside("sh")
            .args(["-c", r#"umask 0 && exec "$@""#, "sh"])
            .args([&program])
            .args([task, &claim, caller])
    };
    let removal = on_node("remove-users").on_drop();
    on_node("store-users").args([users.to_string()]).ok().await;
    Ok(removal)
}

impl Place {
    /// On the node.
    pub async fn store_users(&self, count: usize) -> Result<()> {
        let volume = self.volume()?;
        let objects = Arc::new(LocalFileSystem::new_with_prefix(&volume)?);
        let store = Store::new(objects, LinkKey::new(b"no link is made with this key")?).await?;
        stream::iter(0..count)
            .map(Ok)
            .try_for_each_concurrent(USERS_AT_ONCE, |number| {
                store_user(&store, self.principal(Some(user(number))))
            })
            .await?;
        write_to_disk(&volume).await;
        Ok(())
    }

    /// On the node. Erasing them would leave a marker for each conversation.
    pub async fn remove_users(&self) -> Result<()> {
        let volume = self.volume()?;
        let id = WorkspaceId::of(&self.principal(None), "any").to_string();
        for tree in fs::read_dir(volume.join("users"))? {
            let folder = tree?.path().join(&id[..TENANT_DIGITS]);
            if folder.exists() {
                remove_folder(&folder)
                    .await
                    .with_context(|| format!("cannot remove {}", folder.display()))?;
            }
        }
        write_to_disk(&volume).await;
        Ok(())
    }

    fn principal(&self, user: Option<String>) -> Principal {
        let tenant = Tenant {
            namespace: OWN_NAMESPACE.into(),
            caller: Some(self.caller.clone()),
        };
        Principal { tenant, user }
    }

    /// On the node, the kubeconfig is in the cluster's state folder, as the volumes are.
    fn volume(&self) -> Result<PathBuf> {
        let kubeconfig = PathBuf::from(env::var("KUBECONFIG")?);
        let state = kubeconfig.ancestors().nth(2).context("not on the node")?;
        let volume = state.join("var-lib/volumes").join(&self.claim);
        ensure!(
            volume.is_dir(),
            "there is no volume at {}",
            volume.display()
        );
        Ok(volume)
    }
}

async fn store_user(store: &Store, principal: Principal) -> Result<()> {
    let quota = Quota::new(&Limits::default(), Allowance::default().storage_mb);
    for conversation in (0..CONVERSATIONS_PER_USER).map(conversation) {
        store.register(&principal, &conversation).await?;
        let empty = Snapshot::empty(WorkspaceId::of(&principal, &conversation));
        let mut changes = store.begin(&empty, quota);
        changes
            .put(Area::Files, FileName::new(FILE)?, &CONTENT)
            .await?;
        changes.commit().await?;
    }
    let owner = Owner::of(&principal);
    let mut ledger = store.ledger(owner).await?;
    let bytes = CONVERSATIONS_PER_USER * CONTENT.len();
    ledger.set_stored_bytes(bytes as u64, Timestamp::now());
    Ok(store.put_ledger(owner, &ledger).await?)
}

/// Removes several entries at once, since a file system may wait for the disk as it frees each block.
async fn remove_folder(folder: &Path) -> io::Result<()> {
    stream::iter(fs::read_dir(folder)?)
        .try_for_each_concurrent(USERS_AT_ONCE, async |entry| {
            if entry.file_type()?.is_dir() {
                tokio::fs::remove_dir_all(entry.path()).await
            } else {
                tokio::fs::remove_file(entry.path()).await
            }
        })
        .await?;
    fs::remove_dir_all(folder)
}

/// Otherwise the servers' own `fsync` would wait for it, while they are being timed.
async fn write_to_disk(volume: &Path) {
    Program::new("sync")
        .args(["--file-system"])
        .args([volume])
        .ok()
        .await;
}
