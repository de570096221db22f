//! The workspaces that runs are using. The collector leaves those alone, so the version that a run was given lasts
//! as long as the run does.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use sandglass_store::WorkspaceId;

#[derive(Default)]
pub struct WorkspacesInUse(Mutex<HashMap<WorkspaceId, Weak<WorkspaceUse>>>);

/// Shared by the runs of one workspace, for as long as their lives overlap.
#[derive(Default)]
pub struct WorkspaceUse {
    has_background_run: AtomicBool,
}

impl WorkspacesInUse {
    pub fn enter(&self, id: WorkspaceId, is_background: bool) -> Arc<WorkspaceUse> {
        let mut all = self.lock();
        let shared = all.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| {
            all.retain(|_, shared| shared.strong_count() > 0);
            let shared = Arc::default();
            all.insert(id, Arc::downgrade(&shared));
            shared
        });
        shared
            .has_background_run
            .fetch_or(is_background, Ordering::Relaxed);
        shared
    }

    pub fn any(&self, test: impl Fn(WorkspaceId) -> bool) -> bool {
        (self.lock().iter()).any(|(id, shared)| shared.strong_count() > 0 && test(*id))
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<WorkspaceId, Weak<WorkspaceUse>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl WorkspaceUse {
    /// Whether two of the runs may have worked side by side. Without a background run, they take turns.
    pub fn is_concurrent(&self) -> bool {
        self.has_background_run.load(Ordering::Relaxed)
    }

    /// For a run that an earlier leader began. A background run may have come and gone beside it.
    pub fn assume_concurrent(&self) {
        self.has_background_run.store(true, Ordering::Relaxed);
    }
}
