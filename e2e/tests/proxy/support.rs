//! The release and the servers that all of these tests share.

use k8s_openapi::api::core::v1::Pod;
use sandglass_e2e::upstreams::{RULE_SET, Upstreams};
use sandglass_e2e::{
    Cluster, Component, Executions, Mcp, Scratch, ToolResult, Value, ensure, json, unique, until,
};
use tokio::sync::OnceCell;

/// Its callers have the rule set. Those of other namespaces have none.
pub const EGRESS_NAMESPACE: &str = "test-egress";
/// Its callers may not install packages.
pub const NO_PACKAGES_NAMESPACE: &str = "test-no-packages";
/// Room for aiohttp, and not for `tiny-huge`.
pub const CONVERSATION_MB: u32 = 32;

/// What outlives a test. It holds no connection, since each test has a runtime of its own.
struct Shared {
    upstreams: Upstreams,
    egress_token: String,
    _namespaces: [Scratch; 2],
}

pub struct Suite {
    pub cluster: Cluster,
    pub upstreams: &'static Upstreams,
    /// The gateway, as a caller that has the rule set.
    pub egress: Mcp,
}

impl Suite {
    /// The first test to call this starts the servers and reconfigures the release.
    pub async fn join() -> Self {
        static SHARED: OnceCell<Shared> = OnceCell::const_new();
        let cluster = Cluster::connect().await;
        let shared = SHARED.get_or_init(|| set_up(&cluster)).await;
        Self {
            egress: cluster.mcp().with_token(&shared.egress_token),
            upstreams: &shared.upstreams,
            cluster,
        }
    }

    /// A new conversation of the caller `default`.
    pub fn chat(&self) -> Chat {
        Chat {
            mcp: self.cluster.mcp(),
            id: unique("chat"),
        }
    }

    /// Runs code with network, as the caller that has the rule set. `$MARK` lets it tag its requests.
    pub async fn online(&self, language: &str, code: &str, mark: &str) -> ToolResult {
        let arguments = json!({
            "language": language, "code": code, "network": true, "environment": {"MARK": mark}, "timeout_seconds": 60,
        });
        self.egress.execute(arguments).await
    }

    /// The Executions of the caller that has the rule set.
    pub fn egress_executions(&self) -> Executions {
        self.cluster.executions_in(EGRESS_NAMESPACE)
    }

    /// Waits until one of Python's pools has a Pod ready, and gives all of Python's Pods. The Runner's status
    /// would not do, as it hides short dips.
    pub async fn pods_once_warm(&self, pool: &str) -> Vec<Pod> {
        let labels = format!(r#"runner="python",pool="{pool}""#);
        until(&format!("the pool {pool} has a warm Pod"), async || {
            let warm = self
                .sum(Component::Operator, "sandglass_pool_warm_pods", &labels)
                .await;
            ensure(warm > 0, warm)
        })
        .await;
        self.cluster.sandboxes_of("python").await
    }

    /// How many connections with this label the proxy's replicas have finished.
    pub async fn connections(&self, label: &str) -> u64 {
        self.sum(Component::Proxy, "sandglass_proxy_connections_total", label)
            .await
    }

    /// The sum, over the component's Pods, of the metric's series whose labels contain `label`.
    async fn sum(&self, component: Component, metric: &str, label: &str) -> u64 {
        let metrics = self.cluster.metrics_of(component).await;
        metrics
            .lines()
            .filter(|line| line.starts_with(metric) && line.contains(label))
            .filter_map(|line| line.rsplit_once(' ')?.1.parse::<u64>().ok())
            .sum()
    }
}

async fn set_up(cluster: &Cluster) -> Shared {
    let (upstreams, egress, no_packages) = tokio::join!(
        Upstreams::start(),
        cluster.named_namespace(EGRESS_NAMESPACE),
        cluster.named_namespace(NO_PACKAGES_NAMESPACE),
    );
    let caller = cluster.scratch_caller(&egress).await;
    cluster.configure(values(&upstreams)).await;
    cluster.warm("python", 1).await;
    Shared {
        upstreams,
        egress_token: caller.token,
        _namespaces: [egress, no_packages],
    }
}

fn values(upstreams: &Upstreams) -> Value {
    let mut values = upstreams.values();
    values["packages"]["conversationMb"] = json!(CONVERSATION_MB);
    values["allowances"]["namespaces"] = json!({
        EGRESS_NAMESPACE: {"egress": [RULE_SET]},
        NO_PACKAGES_NAMESPACE: {"packages": false},
    });
    // Only Python keeps pools, and they cannot grow: a Pod that no test uses takes the processor from one that does.
    for language in ["bash", "c", "cpp", "go", "javascript", "typescript"] {
        values["runners"][language]["pools"] = json!([]);
    }
    values["runners"]["python"]["pools"] = json!([
        {"name": "plain", "min": 2, "max": 2},
        {"name": "data", "min": 1, "max": 1, "args": ["--data"], "imports": ["numpy"]},
    ]);
    values["canary"]["intervalSeconds"] = json!(0);
    values
}

/// One conversation.
pub struct Chat {
    mcp: Mcp,
    id: String,
}

impl Chat {
    pub async fn call(&self, tool: &str, mut arguments: Value) -> ToolResult {
        arguments["conversation_id"] = json!(self.id);
        self.mcp.call(tool, arguments).await
    }

    pub async fn run(&self, language: &str, code: &str) -> ToolResult {
        self.install(language, &[], code).await
    }

    /// Runs the code with the argument `packages`.
    pub async fn install(&self, language: &str, packages: &[&str], code: &str) -> ToolResult {
        let arguments = json!({"language": language, "code": code, "packages": packages, "timeout_seconds": 60});
        self.call("execute_code", arguments).await
    }

    /// Runs the code in the conversation's Python session.
    pub async fn cell(&self, packages: &[&str], code: &str) -> ToolResult {
        let arguments =
            json!({"language": "python", "code": code, "packages": packages, "keep_state": true});
        self.call("execute_code", arguments).await
    }

    pub async fn end_session(&self) {
        self.call("end_session", json!({"language": "python"}))
            .await
            .ok();
    }

    /// The names that `list_files` gives.
    pub async fn files(&self) -> Vec<String> {
        let listed = self.call("list_files", json!({})).await.ok();
        let files = listed["files"].as_array().expect("a list of files");
        files
            .iter()
            .map(|file| file["name"].as_str().expect("a name").into())
            .collect()
    }
}
