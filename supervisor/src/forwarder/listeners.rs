//! The forwarder's sockets in the program's network: the resolver, the mirrors, and each allowed host's ports.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::net::UnixDatagram;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use nix::unistd::Pid;
use sandglass_protocol::tunnel::{Answer, Index, Purpose};
use sandglass_protocol::{Access, Config};
use tokio::io::copy_bidirectional_with_sizes;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::Semaphore;
use tokio::task::{LocalSet, spawn_local};

use super::control::{self, Notice, Order};
use super::dns::{self, Query, Resolution};
use super::tunnel::{Proxy, Tunnel};
use crate::namespaces;

/// Connections and queries in progress. Further ones wait. The proxy has its own, lower limit for a run.
const MAX_TASKS: usize = 512;
/// The hosts that one sandbox can look up, which wildcard rules would leave without bound.
const MAX_HOSTS: usize = 256;
/// The first host's address. The next has the next.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 64, 0, 1);
/// Listened on even if no rule opens them, so that the usual mistake gets the proxy's refusal and not the kernel's.
const WEB_PORTS: [u16; 2] = [80, 443];
/// Few, large reads are much cheaper under gVisor.
const BUFFER_BYTES: usize = 64 * 1024;
/// After a failed accept, which is mostly for want of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

struct Listeners {
    proxy: Proxy,
    config: Config,
    init: Pid,
    hosts: RefCell<BTreeMap<String, Host>>,
    tasks: Arc<Semaphore>,
}

struct Host {
    address: Ipv4Addr,
    /// Those that are listened on.
    ports: Vec<u16>,
    /// The last access for which it was found allowed, and all its ports listened on.
    ready_for: Weak<Access>,
}

/// The forwarder's whole life.
pub fn serve(config: &Config, control: UnixDatagram) -> io::Result<()> {
    let Order::Listen { init } = control::receive(&control)? else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    LocalSet::new().block_on(&runtime, async {
        let listeners = Rc::new(Listeners {
            proxy: Proxy::new(control)?,
            config: config.clone(),
            init: Pid::from_raw(init),
            hosts: RefCell::default(),
            tasks: Arc::new(Semaphore::new(MAX_TASKS)),
        });
        listeners.proxy.notify(&match listeners.start() {
            Ok(()) => Notice::Listening,
            Err(error) => Notice::Note(format!("cannot listen in the program's network: {error}")),
        });
        listeners.proxy.follow_grants().await
    })
}

impl Listeners {
    fn start(self: &Rc<Self>) -> io::Result<()> {
        if self.config.packages.is_some() {
            self.listen(
                Index::ALL
                    .map(|index| (index.address(), Purpose::Mirror(index)))
                    .into(),
            )?;
        }
        if self.config.egress.is_some() {
            let socket = self.in_programs_network(|| std::net::UdpSocket::bind(dns::ADDRESS))??;
            socket.set_nonblocking(true)?;
            spawn_local(
                self.clone()
                    .answer_queries(Rc::new(UdpSocket::from_std(socket)?)),
            );
        }
        Ok(())
    }

    /// A socket stays in the network that it was made in. A thread cannot return from there, so a new one makes it.
    fn in_programs_network<T: Send>(&self, make: impl FnOnce() -> T + Send) -> io::Result<T> {
        let (init, config) = (self.init, &self.config);
        std::thread::scope(|scope| {
            let work = move || namespaces::join_network(init, config).map(|()| make());
            let thread = std::thread::Builder::new().spawn_scoped(scope, work)?;
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Listens on each address that it can, and gives their ports. On another, the program may have its own server.
    fn listen(self: &Rc<Self>, targets: Vec<(SocketAddr, Purpose)>) -> io::Result<Vec<u16>> {
        let bound: Vec<_> = self.in_programs_network(|| {
            let bind =
                |(address, purpose)| Some((std::net::TcpListener::bind(address).ok()?, purpose));
            targets.into_iter().filter_map(bind).collect()
        })?;
        let mut ports = Vec::new();
        for (listener, purpose) in bound {
            listener.set_nonblocking(true)?;
            ports.push(listener.local_addr()?.port());
            spawn_local(
                self.clone()
                    .accept(TcpListener::from_std(listener)?, purpose),
            );
        }
        Ok(ports)
    }

    /// Runs `task` in the background, once there is room for it.
    async fn spawn(&self, task: impl Future + 'static) {
        let permit = self.tasks.clone().acquire_owned().await;
        spawn_local(async move {
            task.await;
            drop(permit);
        });
    }

    async fn answer_queries(self: Rc<Self>, socket: Rc<UdpSocket>) {
        let mut buffer = [0; dns::MAX_QUERY_BYTES];
        loop {
            let Ok((length, program)) = socket.recv_from(&mut buffer).await else {
                continue;
            };
            let (this, socket) = (self.clone(), socket.clone());
            self.spawn(async move {
                let query = Query::parse(&buffer[..length])?;
                let resolution = this.resolve(query.host()).await;
                socket
                    .send_to(&query.answer(resolution)?, program)
                    .await
                    .ok()
            })
            .await;
        }
    }

    async fn resolve(self: &Rc<Self>, host: Option<String>) -> Resolution {
        let Some(access) = self.proxy.access().filter(|access| access.egress) else {
            return Resolution::Failure;
        };
        let Some(host) = host else {
            return Resolution::NoRecord;
        };
        if let Some(known) = self.hosts.borrow().get(&host)
            && known.ready_for.ptr_eq(&Rc::downgrade(&access))
        {
            return Resolution::Address(known.address);
        }
        match self
            .open(&access, Purpose::Lookup { host: host.clone() })
            .await
            .map(|it| it.answer)
        {
            Some(Answer::Ports(ports)) => match self.add_host(&host, &ports, access) {
                Ok(address) => Resolution::Address(address),
                Err(error) => {
                    self.proxy.note(format!(
                        "The connection to {} failed: {error}",
                        host.escape_debug()
                    ));
                    Resolution::Failure
                }
            },
            Some(_) => Resolution::NoSuchHost,
            None => Resolution::Failure,
        }
    }

    fn add_host(
        self: &Rc<Self>,
        name: &str,
        ports: &[u16],
        access: Rc<Access>,
    ) -> io::Result<Ipv4Addr> {
        let mut hosts = self.hosts.borrow_mut();
        let count = hosts.len();
        if count >= MAX_HOSTS && !hosts.contains_key(name) {
            return Err(io::Error::other(format!(
                "a sandbox can reach at most {MAX_HOSTS} hosts"
            )));
        }
        let host = hosts.entry(name.into()).or_insert_with(|| Host {
            address: Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + count as u32),
            ports: Vec::new(),
            ready_for: Weak::new(),
        });
        let wanted = ports.iter().chain(&WEB_PORTS);
        let new: Vec<u16> = wanted
            .filter(|port| !host.ports.contains(port))
            .copied()
            .collect();
        if !new.is_empty() {
            let target = |&port| {
                (
                    (host.address, port).into(),
                    Purpose::Connect {
                        host: name.into(),
                        port,
                    },
                )
            };
            let bound = self.listen(new.iter().map(target).collect())?;
            host.ports.extend(bound);
        }
        match ports.iter().find(|port| !host.ports.contains(port)) {
            Some(port) => self.proxy.note(format!(
                "{name}:{port} cannot be reached while a server in the sandbox has port {port} on all addresses. \
                 Bind that server to 127.0.0.1"
            )),
            None => host.ready_for = Rc::downgrade(&access),
        }
        Ok(host.address)
    }

    async fn accept(self: Rc<Self>, listener: TcpListener, purpose: Purpose) {
        loop {
            match listener.accept().await {
                Ok((program, _)) => {
                    self.spawn(self.clone().carry(program, purpose.clone()))
                        .await
                }
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            }
        }
    }

    async fn carry(self: Rc<Self>, mut program: TcpStream, purpose: Purpose) {
        let carried = async {
            let access = self.proxy.access()?;
            let tunnel = self.open(&access, purpose).await;
            let mut tunnel = tunnel.filter(|tunnel| tunnel.answer == Answer::Connected)?;
            program.set_nodelay(true).ok()?;
            copy_bidirectional_with_sizes(
                &mut program,
                &mut tunnel.stream,
                BUFFER_BYTES,
                BUFFER_BYTES,
            )
            .await
            .ok()
        };
        if carried.await.is_none() {
            // Closing then resets the connection, so that the program does not take a cut stream for a whole one.
            let _ = program.set_zero_linger();
        }
    }

    /// Opens a tunnel, and tells the caller if it is refused or the proxy cannot be reached.
    async fn open(&self, access: &Access, purpose: Purpose) -> Option<Tunnel> {
        let target = match &purpose {
            Purpose::Lookup { host } => host.escape_debug().to_string(),
            Purpose::Connect { host, port } => format!("{}:{port}", host.escape_debug()),
            Purpose::Mirror(_) | Purpose::Renew => "the package mirror".into(),
        };
        let tunnel = self.proxy.open(access, purpose).await;
        match tunnel.as_ref().map(|tunnel| &tunnel.answer) {
            Ok(Answer::Refused(cause)) => {
                self.proxy
                    .note(format!("The connection to {target} was refused: {cause}"));
            }
            Err(error) => {
                self.proxy.note(format!(
                    "The connection to {target} failed, since the proxy did not answer: {error}"
                ));
            }
            Ok(_) => {}
        }
        tunnel.ok()
    }
}
