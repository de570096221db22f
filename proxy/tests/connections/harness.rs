//! A running proxy with a network, a clock and a log that the test controls.

use std::cell::RefCell;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use sandglass_protocol::grant::{Grant, GrantKey, GrantedRun};
use sandglass_protocol::tunnel::{Answer, Open, Purpose};
use sandglass_proxy::host::Host;
use sandglass_proxy::{Files, Network, Proxy};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::servers::{self, Authority};

pub const HOST: &str = "api.example.com";
pub const PUBLIC: [u8; 4] = [203, 0, 113, 1];
const KEY: &[u8] = &[b'k'; 32];

// Each test has a thread and a runtime of its own.
thread_local! {
    static START: Instant = Instant::now();
    static LOG: RefCell<Vec<u8>> = RefCell::default();
}

fn now_ms() -> u64 {
    START.with(|start| start.elapsed().as_millis() as u64)
}

/// Moves the proxy's clock and its timers forward.
pub async fn advance(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

/// Fails a test that would otherwise hang.
pub async fn in_time<T>(future: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(Duration::from_secs(60), future).await;
    result.expect("it did not happen in time")
}

struct LogWriter;

impl io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| io::Write::write(log, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// All that this test's proxy has logged, at any level.
pub fn log() -> String {
    LOG.with_borrow(|log| String::from_utf8(log.clone()).unwrap())
}

/// Waits for an audit line with this reason.
pub async fn audit_line(reason: &str) -> Value {
    in_time(async {
        loop {
            let log = log();
            let mut lines = log.lines().map(|line| line.parse::<Value>().unwrap());
            match lines.find(|line| line["target"] == "audit" && line["reason"] == reason) {
                Some(line) => return line,
                None => tokio::task::yield_now().await,
            }
        }
    })
    .await
}

/// Resolves every name to `addresses`, and leads every connection to the test's own server.
pub struct FakeNetwork {
    server: SocketAddr,
    pub addresses: Mutex<Vec<IpAddr>>,
    /// What the proxy has resolved and dialled, in order.
    pub calls: Mutex<Vec<String>>,
}

#[async_trait::async_trait]
impl Network for FakeNetwork {
    async fn resolve(&self, host: &Host) -> io::Result<Vec<IpAddr>> {
        self.calls.lock().unwrap().push(host.to_string());
        Ok(self.addresses.lock().unwrap().clone())
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.calls.lock().unwrap().push(address.to_string());
        TcpStream::connect(self.server).await
    }
}

pub struct Harness {
    pub tunnel: SocketAddr,
    pub metrics: SocketAddr,
    pub network: Arc<FakeNetwork>,
    pub authority: Authority,
    pub stop: CancellationToken,
    pub served: JoinHandle<anyhow::Result<()>>,
    folder: TempDir,
}

/// Settings with one rule set, `api`. Each rule is for port 443 of [`HOST`], unless it says otherwise.
pub fn settings(mut rules: Value) -> Value {
    for rule in rules.as_array_mut().unwrap() {
        let rule = rule.as_object_mut().unwrap();
        rule.entry("hosts").or_insert(json!([HOST]));
        rule.entry("ports").or_insert(json!([443]));
    }
    json!({
        "limits": {"connections": 100, "connectionsPerRun": 10, "mbPerRun": 100, "idleSeconds": 9000},
        "shutdownSeconds": 300,
        "ruleSets": {"api": rules},
    })
}

/// A grant for this test's address, which opens the set `api` for so many seconds.
pub fn grant(seconds: u64) -> Grant {
    Grant {
        pod: "python-1".into(),
        addresses: vec![Ipv4Addr::LOCALHOST.into()],
        run: Some(GrantedRun {
            namespace: "team".into(),
            execution: "run-1".into(),
            caller: Some("alice".into()),
        }),
        packages: false,
        rule_sets: vec!["api".into()],
        expires_ms: now_ms() + seconds * 1000,
    }
}

pub fn connect_to(host: &str, port: u16) -> Purpose {
    let host = host.into();
    Purpose::Connect { host, port }
}

#[track_caller]
pub fn assert_refused(answer: Answer, cause: &str) {
    assert!(
        matches!(&answer, Answer::Refused(it) if it.contains(cause)),
        "{answer:?}"
    );
}

/// Sends `line` as the first line of a connection, and reads the answer.
pub async fn exchange(stream: &mut TcpStream, line: &str) -> Answer {
    stream.write_all(line.as_bytes()).await.unwrap();
    let mut answer = Vec::new();
    while !answer.ends_with(b"\n") {
        answer.push(in_time(stream.read_u8()).await.unwrap());
    }
    serde_json::from_slice(&answer).unwrap()
}

pub fn first_line(grant: &Grant, purpose: Purpose) -> String {
    let grant = GrantKey::new(KEY).unwrap().sign(grant);
    format!("{}\n", json!(Open { grant, purpose }))
}

impl Harness {
    /// A proxy with one plain rule, in front of a server that echoes.
    pub async fn with_echo() -> Self {
        Self::start(settings(json!([{}])), servers::echo().await).await
    }

    pub async fn start(settings: Value, server: SocketAddr) -> Self {
        static LOGGING: Once = Once::new();
        LOGGING.call_once(|| {
            let log = tracing_subscriber::fmt().json().flatten_event(true);
            log.with_max_level(tracing::Level::TRACE)
                .with_writer(|| LogWriter)
                .init();
        });
        let (folder, authority) = (TempDir::new().unwrap(), Authority::new());
        let write = |name, content: &[u8]| {
            std::fs::write(folder.path().join(name), content).unwrap();
            folder.path().join(name)
        };
        write("tls.crt", authority.pem().as_bytes());
        write("tls.key", authority.key_pem().as_bytes());
        let files = Files {
            settings: write("settings.yaml", settings.to_string().as_bytes()),
            grant_key: write("key", KEY),
            authority: Some(folder.path().into()),
            secrets: folder.path().join("secrets"),
            cache: folder.path().join("cache"),
        };
        std::fs::create_dir_all(files.secrets.join("api")).unwrap();
        std::fs::create_dir(&files.cache).unwrap();
        let network = Arc::new(FakeNetwork {
            server,
            addresses: Mutex::new(vec![PUBLIC.into()]),
            calls: Mutex::default(),
        });
        let proxy = Proxy::new(&files, network.clone(), now_ms).unwrap();
        let (tunnel, metrics) = (listen().await, listen().await);
        let stop = CancellationToken::new();
        Self {
            tunnel: tunnel.local_addr().unwrap(),
            metrics: metrics.local_addr().unwrap(),
            served: tokio::spawn(sandglass_proxy::serve(
                proxy,
                tunnel,
                metrics,
                stop.clone().cancelled_owned(),
            )),
            network,
            authority,
            stop,
            folder,
        }
    }

    /// Sets the key `token` of the Secret `api`.
    pub fn set_secret(&self, value: &str) {
        std::fs::write(self.folder.path().join("secrets/api/token"), value).unwrap();
    }

    pub fn calls(&self) -> Vec<String> {
        self.network.calls.lock().unwrap().clone()
    }

    pub async fn open(&self, grant: &Grant, purpose: Purpose) -> (Answer, TcpStream) {
        let mut stream = TcpStream::connect(self.tunnel).await.unwrap();
        (
            exchange(&mut stream, &first_line(grant, purpose)).await,
            stream,
        )
    }

    pub async fn ask(&self, grant: &Grant, purpose: Purpose) -> Answer {
        self.open(grant, purpose).await.0
    }

    /// A tunnel to port 443 of [`HOST`].
    pub async fn connect(&self, grant: &Grant) -> TcpStream {
        let (answer, stream) = self.open(grant, connect_to(HOST, 443)).await;
        assert_eq!(answer, Answer::Connected);
        stream
    }

    /// The whole response of the metrics port.
    pub async fn get(&self, path: &str) -> String {
        let mut stream = TcpStream::connect(self.metrics).await.unwrap();
        let request = format!("GET {path} HTTP/1.0\r\n\r\n");
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        in_time(stream.read_to_string(&mut response)).await.unwrap();
        response
    }
}

pub async fn listen() -> TcpListener {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap()
}

pub async fn assert_echoes(stream: &mut (impl AsyncReadExt + AsyncWriteExt + Unpin)) {
    stream.write_u8(7).await.unwrap();
    assert_eq!(in_time(stream.read_u8()).await.unwrap(), 7);
}

pub async fn assert_reset(stream: &mut TcpStream) {
    let error = in_time(stream.read_u8()).await.unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
}
