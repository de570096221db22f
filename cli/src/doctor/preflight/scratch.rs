//! The namespace that holds the probes, and what is done with a Pod in it.

use std::{io, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{Event, Namespace, Pod, ServiceAccount},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{AttachParams, DeleteParams, ListParams, Patch, PatchParams, PostParams},
};
use serde_json::{from_value, json};
use tokio::{
    io::AsyncReadExt,
    time::{Instant, sleep, timeout},
};

use super::{
    Options, pod,
    progress::{self, Progress},
};

const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";
/// For one request to the API server, or one command in a Pod.
const REQUEST_TIME: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;

pub struct Scratch<'a> {
    client: Client,
    name: String,
    pub options: &'a Options,
}

/// Does `work` in a new namespace, which is deleted whether that ends, fails or is interrupted.
pub async fn with<T>(
    client: Client,
    options: &Options,
    work: impl AsyncFnOnce(&Scratch) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let interrupted = interruption()?;
    let name = format!("sandglass-doctor-{:08x}", rand::random::<u32>());
    eprintln!("Trying the cluster for an install, with Pods in the namespace {name}.");
    let scratch = Scratch {
        client,
        name,
        options,
    };
    // An interruption waits for this, or the deletion could overtake the creation.
    let result = match scratch.create().await {
        Ok(()) => tokio::select! {
            result = work(&scratch) => result,
            () = interrupted => Err(anyhow!("interrupted")),
        },
        Err(cause) => Err(cause.context("cannot create a namespace for the probes")),
    };
    if let Err(cause) = scratch.remove().await {
        eprintln!("warning: {cause:#}");
    }
    result
}

/// From this call on, the signals that would end the process complete the future instead.
#[cfg(unix)]
fn interruption() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

#[cfg(windows)]
fn interruption() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}

/// Gives a request its time limit.
pub async fn bounded<T>(request: impl Future<Output = kube::Result<T>>) -> anyhow::Result<T> {
    let answer = timeout(REQUEST_TIME, request).await;
    answer
        .context("the API server did not answer")?
        .map_err(in_words)
}

/// A refusal as the API server worded it. kube's own text repeats that three times, among the status's fields.
pub fn in_words(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow!(status.message),
        other => other.into(),
    }
}

impl Scratch<'_> {
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.name)
    }

    fn namespaces(&self) -> Api<Namespace> {
        Api::all(self.client.clone())
    }

    /// It is labelled as the chart labels the sandboxes' namespace.
    async fn create(&self) -> anyhow::Result<()> {
        let labels = json!({POD_SECURITY: "restricted", "istio-injection": "disabled"});
        let namespace = from_value(json!({"metadata": {"name": self.name, "labels": labels}}))?;
        let post = PostParams::default();
        bounded(self.namespaces().create(&post, &namespace)).await?;
        // The default account appears a little later, and a Pod is refused until it does.
        let account = from_value(json!({"metadata": {"name": pod::ACCOUNT}}))?;
        bounded(self.api::<ServiceAccount>().create(&post, &account)).await?;
        Ok(())
    }

    /// The cluster finishes the removal by itself.
    async fn remove(&self) -> anyhow::Result<()> {
        let deletion = async {
            let namespaces = self.namespaces();
            if namespaces.get_opt(&self.name).await?.is_some() {
                (namespaces.delete(&self.name, &DeleteParams::default())).await?;
            }
            Ok(())
        };
        bounded(deletion)
            .await
            .with_context(|| format!("the namespace {} may be left", self.name))
    }

    /// Lowers the Pod Security level, which a Pod without a seccomp profile needs.
    pub async fn allow_baseline(&self) -> anyhow::Result<()> {
        let patch = Patch::Merge(json!({"metadata": {"labels": {POD_SECURITY: "baseline"}}}));
        bounded((self.namespaces()).patch(&self.name, &PatchParams::default(), &patch)).await?;
        Ok(())
    }

    /// The Pod as the cluster would store it. It is not created.
    pub async fn dry_run(&self, pod: &Pod) -> anyhow::Result<Pod> {
        let post = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        bounded(self.api().create(&post, pod)).await
    }

    /// Creates the Pod, and waits until it runs, cannot run, or is out of time.
    pub async fn start(&self, pod: &Pod) -> anyhow::Result<(Pod, Progress)> {
        let (pods, events) = (self.api::<Pod>(), self.api::<Event>());
        let deadline = Instant::now() + self.options.start_timeout;
        let created = bounded(pods.create(&PostParams::default(), pod)).await?;
        let name = created.name_any();
        let of_pod = ListParams::default().fields(&format!("involvedObject.name={name}"));
        loop {
            sleep(POLL_INTERVAL).await;
            let pod = bounded(pods.get(&name)).await?;
            let progress = progress::of(&pod, &bounded(events.list(&of_pod)).await?.items);
            if !matches!(progress, Progress::Waiting(_)) || Instant::now() >= deadline {
                return Ok((pod, progress));
            }
        }
    }

    /// Frees a Pod's room early. A failure is harmless, as the Pod also goes with the namespace.
    pub async fn discard(&self, pod: &Pod) {
        let (pods, name) = (self.api::<Pod>(), pod.name_any());
        let _ = bounded(pods.delete(&name, &DeleteParams::default())).await;
    }

    /// Runs a script by exec, which is how the operator reaches a sandbox, and gives its output.
    pub async fn exec(&self, pod: &Pod, script: &str) -> anyhow::Result<String> {
        let run = async {
            let attach = (AttachParams::default().container(pod::CONTAINER)).stderr(false);
            let (pods, name) = (self.api::<Pod>(), pod.name_any());
            let mut process = pods.exec(&name, pod::shell(script), &attach).await?;
            let stdout = process.stdout().context("the exec has no output")?;
            let status = process.take_status().context("the exec has no status")?;
            let mut output = Vec::new();
            (stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output)).await?;
            let Some(status) = status.await else {
                bail!("the exec's stream broke");
            };
            ensure!(
                status.status.as_deref() == Some("Success"),
                "{}",
                status.message.unwrap_or_default()
            );
            Ok(String::from_utf8_lossy(&output).into_owned())
        };
        let ended = timeout(REQUEST_TIME, run).await;
        ended.context("the exec did not answer")?
    }
}
