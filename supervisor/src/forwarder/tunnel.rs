//! The forwarder's connections to the proxy, and the grant that opens them.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::SocketAddr;
use std::os::unix::net::UnixDatagram;
use std::rc::Rc;
use std::time::Duration;

use sandglass_protocol::tunnel::{Answer, MAX_LINE_BYTES, Open, Purpose};
use sandglass_protocol::{Access, MAX_NOTES};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::TcpStream;
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::control::{self, Notice, Order};

/// For one replica. A Pod that is gone does not even refuse a connection.
const CONNECT_TIME: Duration = Duration::from_secs(2);
/// Longer than the proxy takes to resolve a host and connect to it.
const ANSWER_TIME: Duration = Duration::from_secs(30);

pub struct Proxy {
    control: UnixDatagram,
    access: RefCell<Option<Rc<Access>>>,
    /// The replica that answered last. Staying with it makes its limits on a run the run's limits.
    preferred: Cell<Option<SocketAddr>>,
    /// Each open tunnel holds a clone of its replica's token.
    in_use: RefCell<BTreeMap<SocketAddr, Rc<()>>>,
    /// What has been noted under the current grant.
    notes: RefCell<BTreeSet<String>>,
}

/// A connection whose first line the proxy has answered.
pub struct Tunnel {
    pub answer: Answer,
    pub stream: BufReader<TcpStream>,
    _in_use: Rc<()>,
}

impl Proxy {
    pub fn new(control: UnixDatagram) -> io::Result<Self> {
        control.set_nonblocking(true)?;
        Ok(Self {
            control,
            access: RefCell::default(),
            preferred: Cell::default(),
            in_use: RefCell::default(),
            notes: RefCell::default(),
        })
    }

    /// Takes up each grant as it comes. Ends only with an error.
    pub async fn follow_grants(&self) -> io::Result<()> {
        let watched = tokio::net::UnixDatagram::from_std(self.control.try_clone()?)?;
        let read_all = || {
            self.access();
            Err(io::ErrorKind::WouldBlock.into())
        };
        watched.async_io(Interest::READABLE, read_all).await
    }

    /// The newest access. The server sends it before it starts the program, so reading here never misses it.
    pub fn access(&self) -> Option<Rc<Access>> {
        while let Ok(Order::Access(access)) = control::receive(&self.control) {
            self.notes.borrow_mut().clear();
            if let Some(access) = &access {
                self.renew(&access.grant);
            }
            self.access.replace(access.map(Rc::new));
        }
        self.access.borrow().clone()
    }

    /// Tells the caller something, unless it is a repeat or there has been enough.
    pub fn note(&self, note: String) {
        let mut notes = self.notes.borrow_mut();
        if notes.len() < MAX_NOTES && notes.insert(note.clone()) {
            self.notify(&Notice::Note(note));
        }
    }

    pub fn notify(&self, notice: &Notice) {
        // The queue is full only after more notes than a run can give.
        let _ = control::send(&self.control, notice);
    }

    /// Tries the replicas in turn, until one answers.
    pub async fn open(&self, access: &Access, purpose: Purpose) -> io::Result<Tunnel> {
        let open = Open {
            grant: access.grant.clone(),
            purpose,
        };
        let mut replicas = access.replicas.clone();
        replicas.sort_by_key(|replica| Some(*replica) != self.preferred.get());
        let mut failure = io::Error::other("it has no ready replica");
        for replica in replicas {
            let in_use = self.in_use.borrow_mut().entry(replica).or_default().clone();
            match handshake(replica, &open).await {
                Ok((answer, stream)) => {
                    self.preferred.set(Some(replica));
                    return Ok(Tunnel {
                        answer,
                        stream,
                        _in_use: in_use,
                    });
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// Shows the grant to each replica that has a tunnel open. One that misses it gets the next.
    fn renew(&self, grant: &str) {
        let mut in_use = self.in_use.borrow_mut();
        in_use.retain(|_, token| Rc::strong_count(token) > 1);
        for &replica in in_use.keys() {
            let open = Open {
                grant: grant.into(),
                purpose: Purpose::Renew,
            };
            spawn_local(async move { handshake(replica, &open).await });
        }
    }
}

async fn handshake(replica: SocketAddr, open: &Open) -> io::Result<(Answer, BufReader<TcpStream>)> {
    let stream = timeout(CONNECT_TIME, TcpStream::connect(replica)).await??;
    stream.set_nodelay(true)?;
    // The reader is kept, as it may hold what a server said first.
    let (mut stream, mut line) = (BufReader::new(stream), String::new());
    stream
        .write_all((serde_json::to_string(open)? + "\n").as_bytes())
        .await?;
    let mut first_line = (&mut stream).take(MAX_LINE_BYTES as u64);
    timeout(ANSWER_TIME, first_line.read_line(&mut line)).await??;
    Ok((serde_json::from_str(&line)?, stream))
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;
    use tokio::task::LocalSet;

    use super::*;

    fn access(grant: &str, replicas: &[SocketAddr]) -> Order {
        Order::Access(Some(Access {
            grant: grant.into(),
            replicas: replicas.into(),
            indexes: Vec::new(),
            egress: true,
        }))
    }

    /// Takes one connection, and says `Connected` and `hello` in one write.
    async fn accept(replica: &TcpListener) -> (Open, BufReader<TcpStream>) {
        let (mut stream, mut line) = (
            BufReader::new(replica.accept().await.unwrap().0),
            String::new(),
        );
        stream.read_line(&mut line).await.unwrap();
        stream.write_all(b"\"Connected\"\nhello").await.unwrap();
        (serde_json::from_str(&line).unwrap(), stream)
    }

    #[tokio::test]
    async fn a_tunnel_goes_to_a_replica_that_answers_and_is_renewed_there() {
        let bind = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (replica, gone) = (bind().await, bind().await.local_addr().unwrap());
        let (server, control) = UnixDatagram::pair().unwrap();
        let proxy = Proxy::new(control).unwrap();
        let test = async {
            control::send(
                &server,
                &access("first", &[gone, replica.local_addr().unwrap()]),
            )
            .unwrap();
            let first = proxy.access().unwrap();
            let purpose = Purpose::Connect {
                host: "db.example.com".into(),
                port: 5432,
            };
            let (tunnel, (open, _stream)) =
                tokio::join!(proxy.open(&first, purpose.clone()), accept(&replica));
            assert_eq!(
                open,
                Open {
                    grant: "first".into(),
                    purpose
                }
            );
            let (mut tunnel, mut greeting) = (tunnel.unwrap(), [0; 5]);
            tunnel.stream.read_exact(&mut greeting).await.unwrap();
            assert_eq!(&greeting, b"hello");

            // The replica is no longer listed, as while it drains.
            control::send(&server, &access("second", &[gone])).unwrap();
            proxy.access();
            let renewal = Open {
                grant: "second".into(),
                purpose: Purpose::Renew,
            };
            assert_eq!(accept(&replica).await.0, renewal);
        };
        LocalSet::new().run_until(test).await;
    }
}
