//! PID 1: opens the socket, starts the server, and ends the Pod when told to.

use std::io;
use std::os::unix::net::UnixListener;

use nix::sys::signal::{SigSet, Signal};
use sandglass_protocol::Config;

use crate::program::Program;
use crate::server::Server;
use crate::{namespaces, proof, sys};

/// Where the relay finds the server. The inner namespaces mount over its folder.
pub const SOCKET: &str = "/sandglass/control.sock";

/// The server's exit code when the kernel refuses the inner namespaces.
const NAMESPACES_REFUSED: i32 = 78;

pub fn run(mut config: Config) -> io::Result<()> {
    let listener = UnixListener::bind(SOCKET)?;
    let signals = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM]);
    signals.thread_block()?;

    let mut server = sys::fork(|| serve(&listener, &config))?;
    while signals.wait()? == Signal::SIGCHLD {
        while let sys::Reaped::Child { pid, status, .. } = sys::reap(false)? {
            if pid != server {
                continue;
            }
            if status.code() != Some(NAMESPACES_REFUSED) || !config.inner_namespaces {
                return Err(io::Error::other(format!("the server ended: {status}")));
            }
            // Not a fallback to less isolation: the proof will lack the network namespace,
            // so the operator demands the NetworkPolicy in its place.
            config.inner_namespaces = false;
            server = sys::fork(|| serve(&listener, &config))?;
        }
    }
    Ok(())
}

fn serve(listener: &UnixListener, config: &Config) -> io::Result<i32> {
    let mut proof = proof::of_pod();
    let entered = if config.inner_namespaces {
        namespaces::enter_outer(config)
    } else {
        Ok(())
    };
    let program = match entered.and_then(|()| Program::prepare(config, listener)) {
        Ok(program) => program,
        Err(error) if config.inner_namespaces => {
            eprintln!("sandglass-supervisor: no inner namespaces: {error}");
            return Ok(NAMESPACES_REFUSED);
        }
        Err(error) => return Err(error),
    };
    proof.network_namespace = program.has_only_loopback;
    Server::new(listener, config, proof, program)?
        .run()
        .map(|()| 0)
}
