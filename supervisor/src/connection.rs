//! The connection to the operator. It never blocks, so a stalled reader cannot hold up a deadline.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use sandglass_protocol::frame::{self, CHUNK_BYTES, Decoder, Frame, MAX_REQUEST_BYTES};
use sandglass_protocol::{HEARTBEAT, Report, Request};

pub struct Connection {
    socket: UnixStream,
    decoder: Decoder,
    unsent: Vec<u8>,
    last_report: Instant,
}

impl Connection {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            decoder: Decoder::new(MAX_REQUEST_BYTES),
            unsent: Vec::new(),
            last_report: Instant::now(),
        })
    }

    /// The requests that one read completes. An error means that the connection is over.
    pub fn receive(&mut self, buffer: &mut [u8]) -> io::Result<Vec<Frame<Request>>> {
        match self.socket.read(buffer) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(length) => self.decoder.push(&buffer[..length]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        std::iter::from_fn(|| self.decoder.take().map_err(io::Error::other).transpose()).collect()
    }

    /// Queues a report.
    pub fn send(&mut self, report: &Report, payload: &[u8]) {
        frame::encode(report, payload, &mut self.unsent);
        self.last_report = Instant::now();
    }

    /// Writes as much as the socket takes. An error means that the connection is over.
    pub fn flush(&mut self) -> io::Result<()> {
        if self
            .heartbeat_due()
            .is_some_and(|due| due <= Instant::now())
        {
            self.send(&Report::Heartbeat, &[]);
        }
        while !self.unsent.is_empty() {
            match self.socket.write(&self.unsent) {
                Ok(written) => drop(self.unsent.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn heartbeat_due(&self) -> Option<Instant> {
        self.is_flushed().then(|| self.last_report + HEARTBEAT)
    }

    pub fn is_flushed(&self) -> bool {
        self.unsent.is_empty()
    }

    /// Whether to queue more. This is the bound on the queue.
    pub fn has_room(&self) -> bool {
        self.unsent.len() < CHUNK_BYTES
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
