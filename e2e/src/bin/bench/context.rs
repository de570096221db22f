//! What every row starts from.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Namespace, Node, Pod};
use kube::Api;
use kube::api::{DeleteParams, ListParams};
use reqwest::Method;
use sandglass_crds::{Execution, Pool};
use sandglass_e2e::{
    Cluster, Mcp, NAMESPACE, Scratch, ToolResult, Value, ensure, json, until, within,
};
use tokio::time::Instant;

use crate::amounts::Amounts;
use crate::metrics::Leader;

/// Holds the peer's Pods, and the Executions of every caller but `default`.
pub const OWN_NAMESPACE: &str = "sandglass-bench";
const DELETES_AT_ONCE: usize = 8;
const CLEAN_UP_TIME: Duration = Duration::from_secs(300);

pub struct Bench {
    pub cluster: Cluster,
    pub leader: Leader,
    pub namespace: Scratch,
    /// The caller `default`, on connections that stay open, as an MCP client's do.
    pub mcp: Mcp,
    /// Calls between two waits for a node at rest.
    pub round: usize,
    pub amounts: Amounts,
    /// Those of `default`, which do not go with the namespace.
    executions: RefCell<Vec<String>>,
}

/// A call's result, and the milliseconds from its request to that.
pub struct Timed {
    pub ms: f64,
    pub result: ToolResult,
}

pub fn ms_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1000.0
}

/// Calls `execute_code`, and requires that the program printed `1`.
pub async fn print_one(mcp: &Mcp, arguments: Value) -> Timed {
    let start = Instant::now();
    let result = mcp.execute(arguments).await;
    Timed {
        ms: ms_since(start),
        result: result.printed("1\n"),
    }
}

/// The arguments of `print(1)` for a Runner that is Python, or a copy of it.
pub fn python(runner: &str) -> Value {
    json!({"language": runner, "code": "print(1)"})
}

impl Bench {
    pub async fn start(amounts: Amounts) -> Self {
        let cluster = Cluster::connect().await;
        let client = reqwest::Client::builder()
            .no_proxy()
            .timeout(Duration::from_secs(120));
        Self {
            mcp: Mcp {
                http: client.build().expect("an HTTP client"),
                ..cluster.mcp()
            },
            leader: Leader::new(cluster.clone()),
            namespace: cluster.named_namespace(OWN_NAMESPACE).await,
            executions: RefCell::default(),
            cluster,
            round: amounts.round.into(),
            amounts,
        }
    }

    /// One amount for a real run, and another for `--quick`.
    pub fn amount<T>(&self, real: T, quick: T) -> T {
        if self.amounts.quick { quick } else { real }
    }

    /// The number of samples in a row of follow-ups.
    pub fn samples(&self) -> u16 {
        self.amount(self.amounts.samples, 1)
    }

    /// As [`print_one`], for `default`.
    pub async fn call(&self, arguments: Value) -> Timed {
        let timed = print_one(&self.mcp, arguments).await;
        self.executions
            .borrow_mut()
            .push(timed.result.execution().into());
        timed
    }

    /// The same, once all pools are full and no Pod is starting or being removed.
    pub async fn call_at_rest(&self, arguments: Value) -> Timed {
        self.leader.at_rest().await;
        self.call(arguments).await
    }

    /// Erases a conversation of `default`.
    pub async fn erase(&self, conversation: &str) -> Result<()> {
        let request = self
            .mcp
            .route(Method::DELETE, &format!("/v1/conversations/{conversation}"));
        request.send().await?.error_for_status()?;
        Ok(())
    }

    /// Follows a link that a result gave.
    pub async fn download(&self, link: &str) -> Result<Vec<u8>> {
        let response = self.mcp.http.get(link).send().await?.error_for_status()?;
        Ok(response.bytes().await?.into())
    }

    /// A new caller, whose Executions go with the namespace.
    pub async fn new_caller(&self) -> Mcp {
        self.mcp
            .with_token(&self.cluster.scratch_caller(&self.namespace).await.token)
    }

    /// A copy of the Python Runner whose only pool is a plain one of this size.
    pub async fn python_with_pool(&self, size: u32) -> Scratch {
        let pool = Pool {
            name: "plain".into(),
            min: size,
            max: size,
            args: Vec::new(),
            imports: Vec::new(),
        };
        let pools = if size == 0 { Vec::new() } else { vec![pool] };
        self.cluster
            .scratch_runner("python", |spec| (spec.pools, spec.canary) = (pools, None))
            .await
    }

    pub fn own_pods(&self) -> Api<Pod> {
        Api::namespaced(self.cluster.client.clone(), OWN_NAMESPACE)
    }

    /// Removes what an earlier row left running, and waits until the node has nothing to do.
    pub async fn clear_the_node(&self) -> Result<()> {
        let (pods, all) = (self.own_pods(), ListParams::default());
        pods.delete_collection(&DeleteParams::default(), &all)
            .await?;
        until("the benchmark's own Pods are gone", async || {
            let left = pods
                .list_metadata(&all)
                .await
                .map_err(|error| error.to_string())?;
            ensure(left.items.is_empty(), left.items.len())
        })
        .await;
        self.leader.at_rest().await;
        Ok(())
    }

    /// The hardware and the versions, in a sentence.
    pub async fn machine(&self) -> Result<String> {
        let nodes = Api::<Node>::all(self.cluster.client.clone())
            .list(&ListParams::default())
            .await?;
        let node = nodes
            .into_iter()
            .find_map(|node| node.status?.node_info)
            .context("there is no node")?;
        let field = |file, name| {
            let text = std::fs::read_to_string(file).ok()?;
            Some(
                text.lines()
                    .find(|line| line.starts_with(name))?
                    .split_once(':')?
                    .1
                    .trim()
                    .to_owned(),
            )
        };
        let kib = field("/proc/meminfo", "MemTotal")
            .and_then(|it| it.trim_end_matches(" kB").parse().ok());
        Ok(format!(
            "One node with {} cores ({}) and {:.0} GiB, Kubernetes {}.",
            std::thread::available_parallelism()?,
            field("/proc/cpuinfo", "model name").unwrap_or(node.architecture),
            kib.unwrap_or(f64::NAN) / 1024.0 / 1024.0,
            node.kubelet_version,
        ))
    }

    /// Removes the Executions and the namespace.
    pub async fn finish(self) -> Result<()> {
        drop(self.namespace);
        let executions = Api::<Execution>::namespaced(self.cluster.client.clone(), NAMESPACE);
        let delete =
            async |name: String| match executions.delete(&name, &DeleteParams::default()).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
                deleted => deleted.map(drop),
            };
        stream::iter(self.executions.take())
            .map(Ok)
            .try_for_each_concurrent(DELETES_AT_ONCE, &delete)
            .await?;

        let namespaces = Api::<Namespace>::all(self.cluster.client.clone());
        within(
            CLEAN_UP_TIME,
            "the benchmark's namespace is gone",
            async || {
                let found = namespaces
                    .get_opt(OWN_NAMESPACE)
                    .await
                    .map_err(|error| error.to_string())?;
                ensure(found.is_none(), found.map(|namespace| namespace.status))
            },
        )
        .await;
        self.leader.at_rest().await;
        Ok(())
    }
}
