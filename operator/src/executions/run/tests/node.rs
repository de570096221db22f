//! Pods whose supervisors follow a script: every job prints a line, deletes `input` and writes `output`.
//! One that may keep packages also installs `library`, and one that asks for `unknown` is refused.
//! Code that is `import NAME` reports that module. `crash` ends the container, and `grow` does so near its memory limit.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use sandglass_crds::{Isolation, Runner};
use sandglass_protocol::frame::{Decoder, encode};
use sandglass_protocol::{
    Access, Ending, Exit, FileHeader, HEARTBEAT, Job, Proof, Report, Request, Stream,
};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::executions::source::{ConnectError, SandboxSource};
use crate::pools::{
    AcquireError, Charge, Holder, PodHandle, PodRequest, Sandbox, Spare, SpareRequest,
};
use crate::sandbox::diagnose::Death;
use crate::sandbox::{Connection, PoolKey, SessionLabel};

pub const PRINTED: &str = "a line that is longer than the smallest limit on output\n";
const RUN_TIME: Duration = Duration::from_secs(2);
/// That of a job with egress, which outlasts a grant.
pub const LONG_RUN_TIME: Duration = Duration::from_secs(100);
const PIPE_BYTES: usize = 64 << 10;

#[derive(Clone, Default)]
pub struct Node(Arc<Mutex<Pods>>);

#[derive(Default)]
pub struct Pods {
    pub by_name: BTreeMap<String, Pod>,
    /// So many of the next Pods are deleted just as they are handed out.
    pub doomed: usize,
    /// What a supervisor takes over each read of its stream.
    pub read_time: Duration,
    /// Whether supervisors say that they were set up for the proxy.
    pub have_proxy: bool,
    /// Whether supervisors are too old to be prepared.
    pub are_old: bool,
}

#[derive(Default)]
pub struct Pod {
    pub key: PoolKey,
    pub jobs: Vec<Job>,
    /// Every grant after the job's own.
    pub renewals: Vec<Access>,
    /// The names of the files that it was sent.
    pub files: Vec<String>,
    /// What the files that it holds are now, by name.
    pub held: BTreeMap<String, Vec<u8>>,
    /// Present once it has been told to preload.
    pub modules: Option<Vec<String>>,
    /// Present while it is lent. Cancelling it takes the Pod back.
    pub loan: Option<CancellationToken>,
    /// Absent once it is deleted.
    pub presence: Option<Arc<()>>,
    pub gone: CancellationToken,
    pub is_released: bool,
    has_crashed: bool,
}

/// The node as one leader sees it.
pub struct Source {
    pub node: Node,
    /// A leader that has crashed deletes nothing, although its handles are dropped here.
    pub has_crashed: Arc<AtomicBool>,
}

impl Node {
    pub fn pods(&self) -> MutexGuard<'_, Pods> {
        self.0.lock().unwrap()
    }

    /// How many jobs each Pod was sent, oldest Pod first.
    pub fn job_counts(&self) -> Vec<usize> {
        self.pods()
            .by_name
            .values()
            .map(|pod| pod.jobs.len())
            .collect()
    }

    fn with_pod<T>(&self, name: &str, action: impl FnOnce(&mut Pod) -> T) -> T {
        action(self.pods().by_name.get_mut(name).unwrap())
    }

    fn open(&self, name: &str) -> Connection {
        let (operator, supervisor) = tokio::io::duplex(PIPE_BYTES);
        tokio::spawn(self.clone().supervise(name.into(), supervisor));
        let (reports, requests) = tokio::io::split(operator);
        let mut connection = Connection::over(requests, reports);
        connection.supervisor.prepare = !self.pods().are_old;
        connection.supervisor.release = true;
        connection.supervisor.egress = self.pods().have_proxy;
        connection.supervisor.packages = self.pods().have_proxy;
        connection
    }

    async fn supervise(self, name: String, mut stream: DuplexStream) -> std::io::Result<()> {
        if let Some(job) = self.with_pod(&name, |pod| pod.jobs.last().cloned()) {
            stream.write_all(&reports(&job)).await?;
        }
        let (mut decoder, mut buffer) = (Decoder::new(usize::MAX), vec![0; PIPE_BYTES]);
        loop {
            let Ok(read) = timeout(HEARTBEAT, stream.read(&mut buffer)).await else {
                stream.write_all(&frames([(Report::Heartbeat, "")])).await?;
                continue;
            };
            let length @ 1.. = read? else { return Ok(()) };
            decoder.push(&buffer[..length]);
            while let Some(frame) = decoder.take::<Request>().unwrap() {
                let job = match frame.message {
                    Request::Job(job) => job,
                    Request::Access(access) => {
                        self.with_pod(&name, |pod| pod.renewals.push(access));
                        continue;
                    }
                    Request::Release => {
                        self.with_pod(&name, |pod| pod.is_released = true);
                        continue;
                    }
                    Request::File(header) => {
                        self.with_pod(&name, |pod| {
                            pod.held.insert(header.name.clone(), Vec::new());
                            pod.files.push(header.name);
                        });
                        continue;
                    }
                    Request::Data => {
                        self.with_pod(&name, |pod| {
                            let file = pod.held.get_mut(pod.files.last().unwrap()).unwrap();
                            file.extend_from_slice(&frame.payload);
                        });
                        continue;
                    }
                    Request::Remove(file) => {
                        self.with_pod(&name, |pod| pod.held.remove(&file));
                        continue;
                    }
                    request @ (Request::Preload { .. } | Request::Stage) => {
                        if let Request::Preload { modules } = request {
                            self.with_pod(&name, |pod| pod.modules = Some(modules));
                        }
                        stream
                            .write_all(&frames([(Report::Ready(Proof::default()), "")]))
                            .await?;
                        continue;
                    }
                    _ => continue,
                };
                self.with_pod(&name, |pod| pod.jobs.push(*job.clone()));
                stream.write_all(&frames([(Report::Accepted, "")])).await?;
                if matches!(job.code.as_str(), "crash" | "grow") {
                    let is_near_limit = job.code == "grow";
                    self.with_pod(&name, |pod| pod.has_crashed = true);
                    return stream
                        .write_all(&frames([(Report::Memory { is_near_limit }, "")]))
                        .await;
                }
                if job.access.as_ref().is_some_and(|access| access.egress) {
                    for _ in 0..LONG_RUN_TIME.as_secs() / HEARTBEAT.as_secs() {
                        sleep(HEARTBEAT).await;
                        stream.write_all(&frames([(Report::Heartbeat, "")])).await?;
                    }
                } else {
                    sleep(RUN_TIME).await;
                }
                stream.write_all(&reports(&job)).await?;
            }
            let read_time = self.pods().read_time;
            sleep(read_time).await;
        }
    }
}

fn reports(job: &Job) -> Vec<u8> {
    let mut requirements = job
        .install
        .iter()
        .flat_map(|it| it.requirements.values().flatten());
    let install_failed = requirements.any(|name| name == "unknown");
    let exit = Exit {
        ending: if install_failed {
            Ending::Rejected("no such package".into())
        } else {
            Ending::Code(0)
        },
        duration_ms: 2000,
        usage: None,
        full: None,
        too_much_to_keep: false,
        skipped: Vec::new(),
        notes: Vec::new(),
        installed: Vec::new(),
        modules: job
            .code
            .strip_prefix("import ")
            .map(String::from)
            .into_iter()
            .collect(),
        install_failed,
        session_alive: job.session,
    };
    let file = |name: &str| {
        Report::File(FileHeader {
            name: name.into(),
            size: 4,
            executable: false,
            modified: 1,
        })
    };
    let mut bytes = frames([
        (Report::Head(Stream::Stdout), PRINTED),
        (Report::Exited(exit), ""),
        (Report::Removed("input".into()), ""),
        (file("output"), ""),
        (Report::Data, "made"),
    ]);
    if job.keep_packages.is_some() {
        bytes.extend(frames([
            (Report::Packages, ""),
            (file("library"), ""),
            (Report::Data, "code"),
        ]));
    }
    bytes.extend(frames([(Report::End, "")]));
    bytes
}

fn frames<const N: usize>(reports: [(Report, &str); N]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (report, payload) in reports {
        encode(&report, payload.as_bytes(), &mut bytes);
    }
    bytes
}

impl Source {
    fn handle(&self, name: &str) -> PodHandle {
        let (node, has_crashed) = (self.node.clone(), self.has_crashed.clone());
        let release = move |name: &str| {
            if !has_crashed.load(Ordering::SeqCst) {
                node.with_pod(name, |pod| pod.presence = None);
            }
        };
        self.node.with_pod(name, |pod| PodHandle {
            name: name.into(),
            key: pod.key.clone(),
            image_digest: Arc::default(),
            presence: pod
                .presence
                .as_ref()
                .map(Arc::downgrade)
                .unwrap_or_default(),
            gone: pod.gone.clone(),
            release: Box::new(release),
        })
    }

    fn exists(&self, name: &str) -> bool {
        self.node.with_pod(name, |pod| pod.presence.is_some())
    }
}

#[async_trait]
impl SandboxSource for Source {
    fn runners(&self) -> Vec<Arc<Runner>> {
        let spec = json!({
            "image": "", "entrypoint": "main.sh", "launcher": ["sh"], "sessions": true,
            "installer": {"command": ["install"], "indexes": ["pypi"]},
        });
        vec![Arc::new(Runner::new(
            "bash",
            serde_json::from_value(spec).unwrap(),
        ))]
    }

    async fn acquire(&self, mut request: PodRequest) -> Result<Sandbox, AcquireError> {
        sleep(Duration::from_millis(1)).await;
        let name = {
            let mut pods = self.node.pods();
            let name = format!("pod-{:02}", pods.by_name.len());
            let presence = (pods.by_name.len() >= pods.doomed).then(Arc::default);
            pods.by_name.insert(
                name.clone(),
                Pod {
                    key: request.keys.remove(0),
                    presence,
                    ..Pod::default()
                },
            );
            name
        };
        Ok(Sandbox {
            pod: self.handle(&name),
            connection: self.node.open(&name),
            isolation: Isolation::default(),
        })
    }

    async fn borrow(&self, SpareRequest { key, principal, .. }: SpareRequest) -> Option<Spare> {
        let charge = Charge {
            holder: Holder::of(&principal),
            is_session: false,
        };
        let request = PodRequest {
            keys: vec![key],
            principal,
            charge,
            deadline: Instant::now(),
        };
        let (sandbox, evicted) = (self.acquire(request).await.ok()?, CancellationToken::new());
        self.node
            .with_pod(&sandbox.pod.name, |pod| pod.loan = Some(evicted.clone()));
        Some(Spare { sandbox, evicted })
    }

    async fn keep(&self, pod: &str, _: Charge) -> bool {
        let loan = self.node.with_pod(pod, |pod| pod.loan.take());
        loan.is_some_and(|evicted| !evicted.is_cancelled())
    }

    async fn label_prepared(&self, _: &str, _: &str) {}

    async fn adopt(&self, pod: &str, _: Charge) -> Option<PodHandle> {
        self.exists(pod).then(|| self.handle(pod))
    }

    async fn connect(&self, pod: &str) -> Result<(Connection, Option<String>), ConnectError> {
        // As with an exec, what was written to an earlier stream has arrived by then.
        sleep(Duration::from_millis(10)).await;
        if !self.exists(pod) {
            return Err(ConnectError::Deleted);
        }
        if self.node.with_pod(pod, |pod| pod.has_crashed) {
            return Err(ConnectError::Ended(Death::Crashed(128)));
        }
        let last_job = self
            .node
            .with_pod(pod, |pod| pod.jobs.last().map(|job| job.id.clone()));
        Ok((self.node.open(pod), last_job))
    }

    async fn label_claimed(&self, pod: &str, _: &str, _: Option<SessionLabel>) -> bool {
        self.exists(pod)
    }

    async fn delete(&self, pod: &str) -> kube::Result<()> {
        self.node.with_pod(pod, |pod| pod.presence = None);
        Ok(())
    }

    async fn last_warning(&self, _: &str) -> Option<String> {
        None
    }
}
