//! What `pods/exec` runs: a pipe between its own streams and the server's socket.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use sandglass_protocol::frame::CHUNK_BYTES;

use crate::boot::SOCKET;

/// An exec can start before PID 1 has made the socket.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn run() -> io::Result<()> {
    let started = Instant::now();
    let socket = loop {
        match UnixStream::connect(SOCKET) {
            Ok(socket) => break socket,
            Err(error) if started.elapsed() > PATIENCE => return Err(error),
            Err(_) => std::thread::sleep(Duration::from_millis(10)),
        }
    };
    let (stdin, stdout) = (
        io::stdin().as_fd().try_clone_to_owned()?,
        io::stdout().as_fd().try_clone_to_owned()?,
    );
    let inward = socket.try_clone()?;
    // When the operator goes away, the only sign is the end of standard input.
    std::thread::spawn(move || std::process::exit(copy(File::from(stdin), inward).is_err().into()));
    copy(socket, File::from(stdout))
}

/// Not `io::copy`, which would splice, and gVisor's exec streams are not ordinary pipes.
fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length])?,
        }
    }
}
