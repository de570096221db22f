//! A session while a run has it.

use jiff::Timestamp;
use sandglass_crds::Isolation;

use super::annotation::Annotation;
use super::registry::{Idle, IdleSandbox, Interpreter, SharedRegistry};
use crate::pools::Holder;
use crate::sandbox::SessionLabel;

/// A run renews the annotation on its session's Pod only when that is this old. So a new leader may think that
/// the session has been idle this much longer than it has.
const ANNOTATION_SECONDS: i64 = 10;

/// Ends when it is dropped, unless it was given back with [`Self::keep`].
pub struct Session {
    pub interpreter: Interpreter,
    /// Whether its interpreter has had a run.
    pub is_continued: bool,
    /// Why the session before this one ended.
    pub earlier_end: Option<String>,
    pub(super) key: String,
    pub(super) holder: Holder,
    pub(super) registry: SharedRegistry,
}

impl Session {
    /// Goes on with a new interpreter. The session keeps its place in the counts.
    pub fn start_over(&mut self, cause: &str) {
        if self.is_continued {
            self.is_continued = false;
            self.earlier_end = Some(cause.into());
            self.interpreter = Interpreter {
                started: Timestamp::now(),
                ..Interpreter::default()
            };
        }
    }

    /// Records that the background run of this name has the session, until it is given back.
    pub fn reserve_for(&self, run: String) {
        if let Some(entry) = self.registry.lock().entries.get_mut(&self.key) {
            entry.background_run = Some(run);
        }
    }

    /// Gives the session back, for the next run.
    pub fn keep(mut self, sandbox: IdleSandbox) {
        let idle = Idle {
            interpreter: std::mem::take(&mut self.interpreter),
            sandbox,
            since: Timestamp::now(),
        };
        if let Some(entry) = self.registry.lock().entries.get_mut(&self.key) {
            (entry.idle, entry.background_run) = (Some(idle), None);
        }
    }

    /// Ends the session, and remembers why for its conversation's next one.
    pub fn end(self, cause: &str) {
        self.registry
            .lock()
            .record_ending(self.key.clone(), cause.into());
    }

    /// What to write on the Pod for a run that starts now, unless it was written recently.
    pub fn label_update(&mut self, isolation: Isolation) -> Option<SessionLabel> {
        let (interpreter, now) = (&mut self.interpreter, Timestamp::now());
        if now.duration_since(interpreter.annotated).as_secs() < ANNOTATION_SECONDS
            && self.is_continued
        {
            return None;
        }
        interpreter.annotated = now;
        let annotation = Annotation {
            holder: self.holder.clone(),
            started: interpreter.started,
            last_run: now,
            isolation,
            requested_memory_mb: interpreter.requested_memory_mb,
        };
        Some(annotation.into_label(self.key.clone()))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let entries = &mut self.registry.lock().entries;
        if entries
            .get(&self.key)
            .is_some_and(|entry| entry.idle.is_none())
        {
            entries.remove(&self.key);
        }
    }
}
