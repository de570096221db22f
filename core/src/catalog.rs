//! What can be run here: the Runners and the snippets, as they are now.

use std::{path::PathBuf, sync::Arc};

use futures::{FutureExt, StreamExt};
use kube::{
    Api, Client, ResourceExt,
    runtime::{WatchStreamExt, reflector, watcher},
};
use sandglass_crds::{Allowance, Runner};

use crate::{
    caller::Requester,
    mounted::{Entries, Mounted},
    offer::Offer,
    settings::Settings,
};

pub struct Catalog {
    pub settings: Settings,
    has_store: bool,
    runners: reflector::Store<Runner>,
    snippets: Mounted<Entries>,
}

impl Catalog {
    /// Starts to follow the cluster's Runners and the folder of snippets.
    pub fn start(
        client: &Client,
        settings: Settings,
        has_store: bool,
        snippets_dir: Option<PathBuf>,
    ) -> anyhow::Result<Self> {
        let snippets = Mounted::follow(snippets_dir, Entries::clone)?;
        Ok(Self {
            settings,
            has_store,
            runners: follow_runners(client),
            snippets,
        })
    }

    /// Until the Runners have been listed, every language would seem to be unknown.
    pub fn is_ready(&self) -> bool {
        matches!(self.runners.wait_until_ready().now_or_never(), Some(Ok(())))
    }

    pub fn runners(&self) -> Vec<Arc<Runner>> {
        self.runners.state()
    }

    /// By file name.
    pub fn snippets(&self) -> Arc<Entries> {
        self.snippets.get()
    }

    /// The part of all this that `requester` may use.
    pub fn offer(&self, requester: &Requester) -> Offer<'_> {
        Offer {
            has_fixed_conversation: requester.conversation().is_some(),
            ..self.offer_within(
                self.settings
                    .allowances
                    .of_principal(&requester.principal()),
            )
        }
    }

    /// What may be shown to someone who has no token: the default allowance, with no host and no snippet.
    pub fn public_offer(&self) -> Offer<'_> {
        let default = self.settings.allowances.default.clone();
        Offer {
            snippets: Vec::new(),
            ..self.offer_within(Allowance {
                egress: Vec::new(),
                ..default
            })
        }
    }

    fn offer_within(&self, allowance: Allowance) -> Offer<'_> {
        let mut runners = self.runners();
        runners.retain(|runner| allowance.allows_language(&runner.name_any()));
        runners.sort_by_key(|runner| runner.name_any());
        let snippets = self.snippets().keys().cloned().collect();
        Offer {
            settings: &self.settings,
            allowance,
            store: self.has_store,
            runners,
            snippets,
            has_fixed_conversation: false,
        }
    }
}

fn follow_runners(client: &Client) -> reflector::Store<Runner> {
    let (store, writer) = reflector::store();
    let events = watcher(
        Api::<Runner>::all(client.clone()),
        watcher::Config::default(),
    )
    .default_backoff()
    .modify(|runner| runner.managed_fields_mut().clear())
    .reflect(writer);
    tokio::spawn(events.for_each(async |event| {
        if let Err(error) = event {
            tracing::warn!(%error, "cannot watch Runners");
        }
    }));
    store
}
