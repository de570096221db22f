//! Carries connections between network namespaces: from the machine's loopback into the cluster, and from
//! the cluster to a package index.
//!
//! A socket stays in the namespace that it was made in. So [`listen`] binds in one and hands the
//! socket through `nsenter` to [`serve`], whose own connections are made in the other.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs},
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};

use crate::{command, shell::Run};

/// Each connection costs two threads.
const MAX_CONNECTIONS: usize = 4096;
/// Nothing answers at the address of a Service that was deleted, not even with a refusal.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub fn listen(address: SocketAddr, command: &[String]) -> Result<()> {
    let listener =
        TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    let (program, arguments) = command.split_first().context("no command to run")?;
    Err(Command::new(program)
        .args(arguments)
        .stdin(OwnedFd::from(listener))
        .exec()
        .into())
}

pub fn serve(target: String) -> Result<()> {
    let listener = TcpListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let target = Arc::new(Target {
        name: target,
        address: Mutex::new(None),
    });
    for client in listener.incoming().flatten() {
        if Arc::strong_count(&target) > MAX_CONNECTIONS {
            eprintln!("{}: more than {MAX_CONNECTIONS} connections", target.name);
            continue;
        }
        let target = Arc::clone(&target);
        thread::spawn(move || {
            if let Err(error) = target.connect().and_then(|server| relay(&client, &server)) {
                eprintln!("{}: {error:#}", target.name);
            }
        });
    }
    Ok(())
}

/// A Service is reached at its cluster IP, so kube-proxy picks a ready Pod for each connection.
struct Target {
    name: String,
    /// Kept while it works: a look-up takes far longer than a call to the gateway.
    address: Mutex<Option<SocketAddr>>,
}

impl Target {
    fn connect(&self) -> Result<TcpStream> {
        let known = || self.address.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = *known();
        if let Some(stream) =
            cached.and_then(|to| TcpStream::connect_timeout(&to, CONNECT_TIMEOUT).ok())
        {
            return Ok(stream);
        }
        let mut failure = anyhow!("it has no address");
        for address in self.look_up()?.to_socket_addrs()? {
            *known() = Some(address);
            match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
                Ok(stream) => return Ok(stream),
                Err(error) => failure = error.into(),
            }
        }
        Err(failure)
    }

    /// Gives HOST:PORT.
    fn look_up(&self) -> Result<String> {
        let Some((namespace, service)) = self.name.split_once('/') else {
            return Ok(self.name.clone());
        };
        let output = "--output=jsonpath={.spec.clusterIP}:{.spec.ports[0].port}";
        command!(
            "kubectl",
            "get",
            "service",
            service,
            "--namespace",
            namespace,
            output
        )
        .text()
    }
}

fn relay(client: &TcpStream, server: &TcpStream) -> Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| pump(client, server));
        pump(server, client);
    });
    Ok(())
}

/// Copies one direction, and passes on how it ended: the gateway cancels a run when its client leaves.
fn pump(mut from: &TcpStream, mut to: &TcpStream) {
    let mut buffer = [0; 64 << 10];
    // Shutting down a socket that is already closed fails, and leaves nothing to do.
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return drop(to.shutdown(Shutdown::Write)),
            // A server may answer and close before it has read all of a request. Its answer is
            // still owed to the client, so the other direction is left to finish.
            Ok(count) if to.write_all(&buffer[..count]).is_err() => return,
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(_) => return drop(to.shutdown(Shutdown::Both)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair() -> (TcpStream, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let near = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        (near, listener.accept().unwrap().0)
    }

    #[test]
    fn each_end_of_stream_is_passed_on_by_itself() {
        let ((mut client, front), (back, mut server)) = (pair(), pair());
        let relaying = thread::spawn(move || relay(&front, &back));

        client.write_all(b"question").unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(io::read_to_string(&server).unwrap(), "question");
        server.write_all(b"answer").unwrap();
        drop(server);
        assert_eq!(io::read_to_string(&client).unwrap(), "answer");
        relaying.join().unwrap().unwrap();
    }
}
