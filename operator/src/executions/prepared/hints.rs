//! Prepares Pods after uploads, which the gateways announce with a Preparation each.

use futures::StreamExt;
use kube::api::DeleteParams;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use sandglass_crds::{ExecutionSpec, Preparation, WorkspaceOwner, validate};
use sandglass_store::WorkspaceId;
use tracing::warn;

use super::registry::PreparedPods;
use super::wish::Wish;
use crate::client::{self, timed};

const HINTS_AT_ONCE: usize = 8;

/// Never returns. A hint that is lost costs only time, so none is tried twice.
pub async fn follow_hints(client: Client, prepared: Option<&PreparedPods>) {
    let Some(prepared) = prepared else {
        return std::future::pending().await;
    };
    let api = Api::<Preparation>::all(client);
    let hints = watcher(api.clone(), watcher::Config::default())
        .default_backoff()
        .applied_objects();
    hints
        .for_each_concurrent(HINTS_AT_ONCE, async |hint| match hint {
            Ok(hint) => follow(&hint, &api, prepared).await,
            Err(error) => warn!(%error, "cannot watch Preparations"),
        })
        .await;
}

async fn follow(hint: &Preparation, api: &Api<Preparation>, prepared: &PreparedPods) {
    // This comes first. An upload whose own hint finds this one in its place is then read below.
    if let Err(error) = timed(api.delete(&hint.name_any(), &DeleteParams::default())).await
        && client::code(&error) != Some(404)
    {
        warn!(%error, "cannot delete a Preparation");
    }
    if !prepared.refresh(|id| id.to_string() == hint.spec.workspace)
        && let Some(wish) = hint
            .spec
            .owner
            .as_ref()
            .and_then(|owner| wish(owner, prepared))
    {
        prepared.prepare(wish).await;
    }
}

/// For a run that asks for nothing special. An upload is most often data, which a special pool has libraries for.
fn wish(owner: &WorkspaceOwner, prepared: &PreparedPods) -> Option<Wish> {
    let (settings, principal) = (&prepared.services.settings, owner.principal());
    let runner = prepared.services.runner(&settings.prepared.after_upload)?;
    let spec = ExecutionSpec {
        code: "0".into(),
        user: principal.user.clone(),
        ..ExecutionSpec::default()
    };
    let plan = validate(&spec, &runner, &principal.tenant, settings).ok()?;
    Some(Wish {
        special_pool: runner.spec.pools.get(1).map(|pool| pool.name.clone()),
        ..Wish::new(
            WorkspaceId::of(&principal, &owner.conversation),
            principal,
            &runner,
            &plan,
        )
    })
}
