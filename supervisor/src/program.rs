//! The server's hold on the program: its pipes, and init.

use std::io::{self, BufRead, BufReader, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sandglass_protocol::{Config, Stream};

use crate::init::{self, Notice, Pipes, SpawnRequest};
use crate::sys;

/// The most that a pipe can hold, so one read of this size empties it.
pub const PIPE_BYTES: usize = 1024 * 1024;

pub struct Program {
    pub has_only_loopback: bool,
    pub init: Pid,
    /// Gone if the program killed init.
    notices: Option<BufReader<UnixStream>>,
    stdin: Option<PipeWriter>,
    unsent_input: io::Cursor<Vec<u8>>,
    outputs: [Option<PipeReader>; 2],
    wake: PipeWriter,
    events: Option<PipeReader>,
}

impl Program {
    /// Makes the pipes and starts init, which starts nothing yet. Init closes the server's `sockets`.
    pub fn prepare(config: &Config, sockets: &[BorrowedFd]) -> io::Result<Self> {
        let (notices, requests) = UnixStream::pair()?;
        let (stdin_end, stdin) = io::pipe()?;
        let (stdout, stdout_end) = io::pipe()?;
        let (stderr, stderr_end) = io::pipe()?;
        let (wake_end, wake) = io::pipe()?;
        let (events, events_end) = io::pipe()?;
        let ours = [
            stdin.as_fd(),
            stdout.as_fd(),
            stderr.as_fd(),
            wake.as_fd(),
            events.as_fd(),
        ];
        for pipe in ours {
            fcntl(pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        // Fewer, larger reads are much cheaper under gVisor. Where this is refused, the default size serves.
        for pipe in [&stdout, &stderr] {
            let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(PIPE_BYTES as _));
        }

        let pipes = Pipes {
            stdin: Some(stdin_end.into()),
            stdout: stdout_end.into(),
            stderr: stderr_end.into(),
            control: [OwnedFd::from(wake_end), events_end.into()],
        };
        let init = sys::fork(|| {
            ours.into_iter()
                .chain([notices.as_fd()])
                .chain(sockets.iter().copied())
                .for_each(sys::close_inherited);
            init::run(config, &requests, pipes)
        })?;
        drop(requests);

        let mut program = Self {
            has_only_loopback: false,
            init,
            notices: Some(BufReader::new(notices)),
            stdin: Some(stdin),
            unsent_input: io::Cursor::default(),
            outputs: [Some(stdout), Some(stderr)],
            wake,
            events: Some(events),
        };
        match program.read_notice() {
            Notice::Ready { only_loopback } => Ok(Self {
                has_only_loopback: only_loopback,
                ..program
            }),
            other => Err(io::Error::other(format!("init did not start: {other:?}"))),
        }
    }

    /// Has init start a command.
    pub fn start(&self, request: &SpawnRequest) -> io::Result<()> {
        init::send(
            self.notices
                .as_ref()
                .ok_or(ErrorKind::BrokenPipe)?
                .get_ref(),
            request,
        )
    }

    /// Tells the launcher that its job is in place.
    pub fn wake(&mut self) -> io::Result<()> {
        self.wake.write_all(b"\n")
    }

    /// Signals init, unless it is gone.
    pub fn signal(&self, signal: Signal) {
        let _ = kill(self.init, signal);
    }

    /// Starts to feed standard input, which is closed after `input`.
    pub fn give_input(&mut self, input: Vec<u8>) {
        self.unsent_input = io::Cursor::new(input);
        self.write_input();
    }

    /// Feeds as much as the pipe takes. A program that stops reading just does not get the rest.
    pub fn write_input(&mut self) {
        let Some(stdin) = &mut self.stdin else { return };
        while let Ok(rest @ [_, ..]) = self.unsent_input.fill_buf() {
            match stdin.write(rest) {
                Ok(written) => self.unsent_input.consume(written),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(_) => break,
            }
        }
        self.stdin = None;
    }

    pub fn read_output<'a>(&mut self, stream: Stream, buffer: &'a mut [u8]) -> &'a [u8] {
        read_available(&mut self.outputs[stream as usize], buffer)
    }

    pub fn read_events<'a>(&mut self, buffer: &'a mut [u8]) -> &'a [u8] {
        read_available(&mut self.events, buffer)
    }

    /// Init sends one notice for each request, so none is ever left in the buffer unseen by `poll`.
    pub fn read_notice(&mut self) -> Notice {
        let mut line = String::new();
        let _ = self
            .notices
            .as_mut()
            .map(|notices| notices.read_line(&mut line));
        serde_json::from_str(&line).unwrap_or_else(|_| {
            // The kernel kills all in a PID namespace when its init dies.
            self.notices = None;
            Notice::Ended {
                status: Signal::SIGKILL as i32,
                usage: Default::default(),
            }
        })
    }

    pub fn input_fd(&self) -> Option<BorrowedFd<'_>> {
        self.stdin
            .as_ref()
            .filter(|_| !self.unsent_input.get_ref().is_empty())
            .map(AsFd::as_fd)
    }

    pub fn output_fd(&self, stream: Stream) -> Option<BorrowedFd<'_>> {
        self.outputs[stream as usize].as_ref().map(AsFd::as_fd)
    }

    pub fn events_fd(&self) -> Option<BorrowedFd<'_>> {
        self.events.as_ref().map(AsFd::as_fd)
    }

    pub fn notices_fd(&self) -> Option<BorrowedFd<'_>> {
        self.notices
            .as_ref()
            .map(|notices| notices.get_ref().as_fd())
    }
}

/// One read that never waits. A pipe at its end is dropped, so that `poll` stops reporting it.
fn read_available<'a>(pipe: &mut Option<PipeReader>, buffer: &'a mut [u8]) -> &'a [u8] {
    match pipe.as_mut().map(|pipe| pipe.read(buffer)) {
        Some(Ok(length @ 1..)) => return &buffer[..length],
        Some(Err(error))
            if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
        _ => *pipe = None,
    }
    &[]
}
