//! A conversation that knows which Pod is prepared for it. The `faults` and `proxy` suites use it too.

#![allow(dead_code, reason = "each suite uses a part")]

use kube::ResourceExt;
use kube::api::ListParams;
use reqwest::Method;
use sandglass_crds::names::{self, PREPARED, PREPARED_FOR_LABEL, STATE_LABEL};
use sandglass_crds::{Principal, Tenant};
use sandglass_e2e::{Cluster, Mcp, ToolResult, Value, json, unique, until};
use sandglass_store::WorkspaceId;

pub struct Conversation {
    pub cluster: Cluster,
    pub mcp: Mcp,
    pub id: String,
    language: &'static str,
    /// What the label of its prepared Pod says.
    key: String,
}

impl Conversation {
    /// Its user is new too.
    pub async fn start(language: &'static str) -> Self {
        let (cluster, user, id) = (Cluster::connect().await, unique("user"), unique("chat"));
        let tenant = Tenant {
            namespace: "sandglass".into(),
            caller: Some("default".into()),
        };
        let workspace = WorkspaceId::of(
            &Principal {
                tenant,
                user: Some(user.clone()),
            },
            &id,
        );
        Self {
            mcp: cluster.mcp().as_user(&user),
            key: names::sha256_hex(format!("{workspace}/{language}").as_bytes())[..32].into(),
            cluster,
            id,
            language,
        }
    }

    pub async fn call(&self, code: &str, mut options: Value) -> ToolResult {
        options["language"] = self.language.into();
        (options["conversation_id"], options["code"]) = (self.id.as_str().into(), code.into());
        self.mcp.execute(options).await
    }

    /// Waits for the prepared Pod, and requires that the call runs in it.
    pub async fn follow_up(&self, code: &str, options: Value) -> ToolResult {
        let pod = self.prepared_pod().await;
        let result = self.call(code, options).await;
        assert_eq!(self.pod_of(&result).await, pod, "{result:?}");
        until("the used Pod no longer looks prepared", async || {
            sandglass_e2e::ensure(!self.prepared_pods().await.contains(&pod), &pod)
        })
        .await;
        result
    }

    pub async fn pod_of(&self, result: &ToolResult) -> String {
        self.cluster
            .status_of(result)
            .await
            .pod
            .expect("it had a Pod")
    }

    pub async fn prepared_pod(&self) -> String {
        until("one Pod is prepared", async || {
            match &self.prepared_pods().await[..] {
                [pod] => Ok(pod.clone()),
                pods => Err(format!("{pods:?}")),
            }
        })
        .await
    }

    async fn prepared_pods(&self) -> Vec<String> {
        let selector = format!("{STATE_LABEL}={PREPARED},{PREPARED_FOR_LABEL}={}", self.key);
        let pods = self
            .cluster
            .sandboxes()
            .list(&ListParams::default().labels(&selector))
            .await;
        let pods = pods.expect("Pods can be listed").into_iter();
        pods.filter(|pod| pod.metadata.deletion_timestamp.is_none())
            .map(|pod| pod.name_any())
            .collect()
    }

    pub async fn put(&self, name: &str, content: impl Into<reqwest::Body>) {
        let path = format!("/v1/conversations/{}/files/{name}", self.id);
        let response = self
            .mcp
            .route(Method::PUT, &path)
            .body(content)
            .send()
            .await;
        response
            .and_then(|it| it.error_for_status())
            .expect("the file is stored");
    }

    pub async fn delete(&self, name: &str) {
        let arguments = json!({"conversation_id": self.id, "filename": name});
        self.mcp.call("delete_file", arguments).await.ok();
    }

    /// This also leaves the bounds on prepared Pods to other tests.
    pub async fn erase(&self) {
        let response = self
            .mcp
            .route(Method::DELETE, &format!("/v1/conversations/{}", self.id))
            .send()
            .await;
        response
            .and_then(|it| it.error_for_status())
            .expect("it is erased");
    }
}

/// Makes a workspace that is worth preparing, in Bash.
pub const MANY_FILES: &str = "mkdir many; for n in {1..99}; do echo $n >many/$n; done";
