//! The one-off jobs that the chart runs around an install, an upgrade or an uninstall.

use anyhow::Context;
use k8s_openapi::api::core::v1::{Pod, Secret};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use sandglass_crds::names::{ENVIRONMENT_LABEL, RUNNER_LABEL};
use tracing::info;

use crate::client::{self, timed};

#[derive(clap::Subcommand)]
pub enum Hook {
    /// Brings the cluster's resource definitions up to this version, which Helm does not.
    ApplyCrds,
    /// Creates a Secret with one random value, unless the Secret exists.
    EnsureSecret {
        #[arg(long)]
        name: String,
        #[arg(long)]
        key: String,
    },
    /// Removes every sandbox Pod and environment Secret from a namespace.
    RemoveSandboxes {
        #[arg(long)]
        namespace: String,
    },
}

impl Hook {
    pub async fn run(self, client: Client) -> anyhow::Result<()> {
        match self {
            Self::ApplyCrds => apply_crds(client).await,
            Self::EnsureSecret { name, key } => ensure_secret(client, name, key).await,
            Self::RemoveSandboxes { namespace } => remove_sandboxes(client, &namespace).await,
        }
    }
}

async fn apply_crds(client: Client) -> anyhow::Result<()> {
    let api = Api::<CustomResourceDefinition>::all(client);
    for definition in sandglass_crds::definitions() {
        let name = definition.name_any();
        timed(api.patch(
            &name,
            &PatchParams::apply("sandglass").force(),
            &Patch::Apply(definition),
        ))
        .await
        .with_context(|| format!("cannot apply {name}"))?;
        info!(name, "applied");
    }
    Ok(())
}

async fn ensure_secret(client: Client, name: String, key: String) -> anyhow::Result<()> {
    let secret = Secret {
        metadata: ObjectMeta {
            name: Some(name.clone()),
            ..ObjectMeta::default()
        },
        string_data: Some([(key, hex::encode(rand::random::<[u8; 32]>()))].into()),
        ..Secret::default()
    };
    match timed(Api::default_namespaced(client).create(&PostParams::default(), &secret)).await {
        Ok(_) => info!(name, "created"),
        Err(error) if client::code(&error) == Some(409) => info!(name, "kept"),
        Err(error) => {
            return Err(error).with_context(|| format!("cannot create the Secret {name}"));
        }
    }
    Ok(())
}

async fn remove_sandboxes(client: Client, namespace: &str) -> anyhow::Result<()> {
    let (how, labelled) = (DeleteParams::default(), |label| {
        ListParams::default().labels(label)
    });
    Api::<Pod>::namespaced(client.clone(), namespace)
        .delete_collection(&how, &labelled(RUNNER_LABEL))
        .await?;
    Api::<Secret>::namespaced(client, namespace)
        .delete_collection(&how, &labelled(ENVIRONMENT_LABEL))
        .await?;
    Ok(())
}
