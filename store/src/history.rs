//! Reading the newest manifest, and adding the next.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use object_store::{ObjectStoreExt, PutMode, path::Path};
use sandglass_crds::FileName;

use crate::{
    Area, Error, File, Result, Store, WorkspaceId, id::MANIFESTS, large, manifest::Manifest,
};

/// How often a writer that lost the race for a number starts again.
pub(crate) const ATTEMPTS: u32 = 40;
/// A use is recorded at most this often, so that reads seldom write.
const TOUCH_EVERY: Duration = Duration::from_secs(24 * 3600);
/// Far less than the time for which the collector leaves a superseded manifest in place.
const PROMPT: Duration = Duration::from_secs(60);

/// A workspace at one moment. Its content stays readable for [`crate::Retention::grace`] after it is replaced.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub(crate) id: WorkspaceId,
    /// 0 when nothing is stored.
    pub(crate) version: u64,
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) taken: Instant,
}

impl Snapshot {
    /// Spares the lookup for a workspace whose random id was only just drawn. If it does exist, the commit is
    /// rebased like any other.
    pub fn empty(id: WorkspaceId) -> Self {
        Self {
            id,
            version: 0,
            manifest: Arc::default(),
            taken: Instant::now(),
        }
    }

    pub fn id(&self) -> WorkspaceId {
        self.id
    }

    /// Counts the commits, and is 0 while nothing has been stored.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The version that last erased the workspace, or 0.
    pub fn epoch(&self) -> u64 {
        self.manifest.epoch
    }

    /// Counts the commits since the workspace was made or last erased.
    pub fn commits(&self) -> u64 {
        self.version.saturating_sub(self.epoch())
    }

    /// Whether nothing has been stored, or all of it has been erased. A caller cannot tell the two apart.
    pub fn is_new(&self) -> bool {
        self.commits() == 0
    }

    pub fn files(&self) -> &BTreeMap<FileName, File> {
        &self.manifest.files
    }

    /// Folders to create even if no file is in them.
    pub fn directories(&self) -> &BTreeSet<FileName> {
        &self.manifest.directories
    }

    pub fn get(&self, area: Area, name: &FileName) -> Option<&File> {
        match area {
            Area::Files => self.manifest.files.get(name),
            Area::Outputs => self
                .manifest
                .outputs
                .iter()
                .find(|(other, _)| other == name)
                .map(|(_, file)| file),
        }
    }

    /// This snapshot with no file but `name`. As the base of a slow write of that file, it lets the rest of a
    /// large manifest be freed.
    pub fn narrowed_to(self, name: &FileName) -> Self {
        let files = self
            .files()
            .get(name)
            .map(|file| (name.clone(), file.clone()))
            .into_iter()
            .collect();
        let manifest = Manifest {
            files,
            expired: self.expired(),
            ..self.manifest.emptied()
        };
        Self {
            manifest: Arc::new(manifest),
            ..self
        }
    }

    /// The size of all files.
    pub fn bytes(&self) -> u64 {
        self.manifest.file_bytes()
    }

    /// When the workspace was emptied for being idle. It says so until something is written to it again.
    pub fn expired(&self) -> Option<Timestamp> {
        self.manifest.expired
    }

    /// [`Self::expired`] as a sentence for the caller.
    pub fn expiry_notice(&self) -> Option<String> {
        let day = self.expired()?.strftime("%Y-%m-%d");
        Some(format!(
            "This conversation's workspace expired on {day} after being idle, and its files were deleted."
        ))
    }
}

impl Store {
    /// The workspace as it is now. One that was never written is empty.
    pub async fn snapshot(&self, id: WorkspaceId) -> Result<Snapshot> {
        for _ in 0..ATTEMPTS {
            let version = self.newest_version(id).await?;
            match self.snapshot_at(id, version).await {
                // Superseded and collected since the listing.
                Err(Error::Backend(object_store::Error::NotFound { .. })) => {}
                other => return other,
            }
        }
        Err(Error::Contended)
    }

    /// 0 when nothing is stored.
    pub(crate) async fn newest_version(&self, id: WorkspaceId) -> Result<u64> {
        let manifests = self.list(&id.path(MANIFESTS)).await?;
        let versions = manifests.iter().filter_map(|it| version_of(&it.location));
        Ok(versions.max().unwrap_or(0))
    }

    /// Like [`Self::snapshot`], and counts as a use, which puts off expiry. `idle` is [`crate::Retention::idle`].
    pub async fn visit(&self, id: WorkspaceId, idle: Duration) -> Result<Snapshot> {
        for _ in 0..ATTEMPTS {
            let head = self.snapshot(id).await?;
            let now = Timestamp::now();
            if head.is_new()
                || head.expired().is_some()
                || !older_than(head.manifest.used, TOUCH_EVERY.min(idle / 10), now)
            {
                return Ok(head);
            }
            match self
                .append(
                    &head,
                    Manifest {
                        used: now,
                        ..Manifest::clone(&head.manifest)
                    },
                )
                .await
            {
                Ok(Some(touched)) => return Ok(touched),
                Ok(None) => {}
                // A full volume must not stop people from reading, or from finding what to delete.
                Err(error) => {
                    tracing::warn!(workspace = %id, error = error.detail(), "cannot record a use");
                    return Ok(head);
                }
            }
        }
        Err(Error::Contended)
    }

    /// The workspace as it was at `version`. That stays readable for [`crate::Retention::grace`] after it is replaced.
    pub async fn snapshot_at(&self, id: WorkspaceId, version: u64) -> Result<Snapshot> {
        let empty = Snapshot::empty(id);
        if version == 0 {
            return Ok(empty);
        }
        let stored = self.objects.get(&id.manifest(version)).await?;
        Ok(Snapshot {
            version,
            manifest: self.large.decode(id, stored).await?,
            ..empty
        })
    }

    /// Makes `manifest` the version after `parent`, or gives `None` if another writer was first.
    pub(crate) async fn append(
        &self,
        parent: &Snapshot,
        manifest: Manifest,
    ) -> Result<Option<Snapshot>> {
        let (id, version) = (parent.id, parent.version + 1);
        let manifest = Arc::new(manifest);
        let encoded = manifest.clone();
        let body =
            large::compute(manifest.entries(), move || serde_json::to_vec(&*encoded)).await??;
        let size = body.len() as u64;
        let put = match self
            .put_object(&id.manifest(version), body.into(), PutMode::Create)
            .await
        {
            Err(object_store::Error::AlreadyExists { .. }) => return Ok(None),
            other => other?,
        };
        if self.still_current(parent).await? {
            self.large.remember(id, put.e_tag, size, &manifest);
            return Ok(Some(Snapshot {
                id,
                version,
                manifest,
                taken: Instant::now(),
            }));
        }
        // Either a marker was forgotten just now, so that numbering starts again from 1, or an erasure freed the number.
        let was_marker = parent.expired().is_some() || (parent.is_new() && parent.epoch() > 0);
        if (was_marker && parent.taken.elapsed() < PROMPT)
            || self.snapshot(id).await?.epoch() > parent.version
        {
            self.delete_objects(vec![id.manifest(version)]).await?;
            return Ok(None);
        }
        Err(Error::TooSlow)
    }

    /// A number is free either because nobody took it or because the collector freed it again. The collector
    /// deletes the oldest first, so a parent that is still there proves the former.
    async fn still_current(&self, parent: &Snapshot) -> Result<bool> {
        if parent.version == 0 {
            return Ok(parent.taken.elapsed() < PROMPT);
        }
        self.exists(&parent.id.manifest(parent.version)).await
    }
}

pub(crate) fn version_of(path: &Path) -> Option<u64> {
    path.filename()?.strip_suffix(".json")?.parse().ok()
}

pub(crate) fn older_than(then: Timestamp, age: Duration, now: Timestamp) -> bool {
    Duration::try_from(now.duration_since(then)).is_ok_and(|elapsed| elapsed >= age)
}
