//! Kubernetes events, for what needs a person. Each is also a warning in the log.

use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Client, Resource, ResourceExt};
use tracing::{debug, warn};

use crate::client::timed;
use crate::text::clip;

/// The API server takes a note of 1,024 bytes.
const NOTE_CHARS: usize = 250;

#[derive(Clone)]
pub struct Events(Recorder);

impl Events {
    pub fn new(client: Client) -> Self {
        Self(Recorder::new(client, "sandglass-operator".into()))
    }

    /// Publishes in the background. Repeats are counted on the first event.
    pub fn warn(&self, about: &impl Resource<DynamicType = ()>, reason: &str, note: &str) {
        let object = about.object_ref(&());
        warn!(
            kind = object.kind,
            name = about.name_any(),
            reason,
            "{note}"
        );
        let (recorder, note) = (self.0.clone(), Some(clip(note, NOTE_CHARS)));
        let event = Event {
            type_: EventType::Warning,
            reason: reason.into(),
            note,
            action: "Reconcile".into(),
            secondary: None,
        };
        tokio::spawn(async move {
            if let Err(error) = timed(recorder.publish(&event, &object)).await {
                debug!(%error, "cannot publish an event");
            }
        });
    }
}
