//! Objects that a test makes for itself.

use sandglass_crds::RunnerSpec;
use serde_json::{Value, json};

use crate::{Cluster, Mcp, kubectl, unique};

/// An object that is deleted when this is dropped, also after a failure.
#[must_use = "dropping it deletes the object"]
pub struct Scratch {
    pub name: String,
    manifest: String,
}

impl Scratch {
    /// Creates the object that `manifest` describes.
    pub async fn create(manifest: Value) -> Self {
        let name = manifest["metadata"]["name"]
            .as_str()
            .expect("a manifest with a name")
            .into();
        let manifest = manifest.to_string();
        kubectl(&["create", "--validate=strict", "--filename=-"])
            .stdin(&manifest)
            .ok()
            .await;
        Self { name, manifest }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let delete = kubectl(&[
            "delete",
            "--ignore-not-found",
            "--wait=false",
            "--filename=-",
        ]);
        delete.stdin(&self.manifest).clean_up();
    }
}

impl Cluster {
    /// A new, empty namespace.
    pub async fn scratch_namespace(&self) -> Scratch {
        Scratch::create(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": unique("test")}}),
        )
        .await
    }

    /// The same under a name that `e2e/cluster/values.yaml` gives an allowance.
    pub async fn named_namespace(&self, name: &str) -> Scratch {
        kubectl(&["delete", "namespace", name, "--ignore-not-found"])
            .ok()
            .await;
        Scratch::create(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        )
        .await
    }

    /// The gateway as a new ServiceAccount that has the role `sandglass-user` in `namespace`, where its
    /// Executions then go. It lasts as long as the namespace.
    pub async fn scratch_caller(&self, namespace: &Scratch) -> Mcp {
        let (account, namespace) = (unique("caller"), namespace.name.as_str());
        let create = |what: &[&str]| {
            kubectl(&["--namespace", namespace, "create"])
                .args(what)
                .ok()
        };
        create(&["serviceaccount", &account]).await;
        let subject = format!("--serviceaccount={namespace}:{account}");
        create(&[
            "rolebinding",
            &account,
            "--clusterrole=sandglass-user",
            &subject,
        ])
        .await;
        self.mcp().with_token(
            create(&["token", &account, "--audience=sandglass"])
                .await
                .trim(),
        )
    }

    /// A Runner whose Pods cannot start.
    pub async fn runner_without_image(&self) -> Scratch {
        let change = |spec: &mut RunnerSpec| {
            (spec.image, spec.image_pull_policy) =
                ("localhost/absent:1".into(), Some("Never".into()));
        };
        self.scratch_runner("bash", change).await
    }

    /// A copy of the installed Runner `like` under a new name, without aliases, extensions or pools,
    /// after `change` has had its way. Returns once the gateway offers it.
    pub async fn scratch_runner(
        &self,
        like: &str,
        change: impl FnOnce(&mut RunnerSpec),
    ) -> Scratch {
        let original = self
            .runners()
            .get(like)
            .await
            .expect("the Runner to copy exists")
            .spec;
        let mut spec = RunnerSpec {
            aliases: Vec::new(),
            extensions: Vec::new(),
            pools: Vec::new(),
            ..original
        };
        change(&mut spec);
        let runner = sandglass_crds::Runner::new(&unique("test"), spec);
        let runner = Scratch::create(json!(runner)).await;
        crate::until("the gateway offers the new Runner", async || {
            let listed = self.mcp().call("list_runners", json!({})).await;
            crate::ensure(listed.text().contains(&runner.name), listed)
        })
        .await;
        runner
    }
}
