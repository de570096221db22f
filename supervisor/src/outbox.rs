//! How far one connection has been told of a run. A new connection starts a new outbox.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use sandglass_protocol::frame::CHUNK_BYTES;
use sandglass_protocol::{Exit, FileHeader, Report, Stream, Symlink};

use crate::collect::Changes;
use crate::connection::Connection;
use crate::run::Run;
use crate::staging::Folders;
use crate::workspace::Workspace;

/// Tails are sent while the program runs because running out of memory takes the supervisor too.
const TAIL_INTERVAL: Duration = Duration::from_millis(200);

/// All there is to say about a run that is over, besides its output.
pub struct Conclusion {
    pub exit: Exit,
    pub changes: Changes,
    /// Absent when changes to the packages are not kept.
    pub packages: Option<Changes>,
}

#[derive(Default)]
pub struct Outbox {
    heads_sent: [usize; 2],
    tails_sent_at: [u64; 2],
    next_tail: Option<Instant>,
    /// What is left of the conclusion, once there is one.
    closing: Option<VecDeque<Item>>,
    /// Whether the files that are left are the packages'.
    is_at_packages: bool,
}

enum Item {
    Report(Report),
    Saved { stream: Stream, sent: usize },
    File(String),
    Content { file: File, left: u64 },
}

impl Outbox {
    /// Queues on `connection` what is new, as far as it has room. Returns whether more could go at once.
    /// After an error the connection must be closed. The next one starts over, with the files as they are then.
    pub fn pump(
        &mut self,
        run: &Run,
        conclusion: Option<&Conclusion>,
        folders: &Folders,
        connection: &mut Connection,
    ) -> io::Result<bool> {
        if self.closing.is_none() && connection.has_room() && !run.holds_output() {
            self.send_output(run, conclusion.is_some(), connection);
            self.closing = conclusion.map(|conclusion| items(run, conclusion));
        }
        let Some(closing) = &mut self.closing else {
            return Ok(conclusion.is_some());
        };
        while connection.has_room()
            && let Some(item) = closing.pop_front()
        {
            self.is_at_packages |= matches!(item, Item::Report(Report::Packages));
            let packages = folders.packages.as_ref().filter(|_| self.is_at_packages);
            if let Some(rest) =
                item.send(run, packages.unwrap_or(&folders.workspace), connection)?
            {
                closing.push_front(rest);
            }
        }
        Ok(!closing.is_empty())
    }

    /// When a tail that is being held back should go.
    pub fn due(&self, run: &Run) -> Option<Instant> {
        let is_behind = |stream| self.tail_to_send(run, stream).is_some();
        self.next_tail
            .filter(|_| !run.holds_output() && Stream::BOTH.into_iter().any(is_behind))
    }

    fn tail_to_send<'a>(&self, run: &'a Run, stream: Stream) -> Option<&'a [u8]> {
        let capture = &run.output[stream as usize];
        capture
            .tail()
            .filter(|_| capture.bytes > self.tails_sent_at[stream as usize])
    }

    fn send_output(&mut self, run: &Run, is_final: bool, connection: &mut Connection) {
        let now = Instant::now();
        let tails_are_due = is_final || self.next_tail.is_none_or(|due| due <= now);
        for stream in Stream::BOTH {
            let (index, capture) = (stream as usize, &run.output[stream as usize]);
            for chunk in capture.head()[self.heads_sent[index]..].chunks(CHUNK_BYTES) {
                connection.send(&Report::Head(stream), chunk);
            }
            self.heads_sent[index] = capture.head().len();
            if tails_are_due && let Some(tail) = self.tail_to_send(run, stream) {
                connection.send(
                    &Report::Tail {
                        stream,
                        bytes: capture.bytes,
                        chars: capture.chars,
                    },
                    tail,
                );
                self.tails_sent_at[index] = capture.bytes;
                self.next_tail = Some(now + TAIL_INTERVAL);
            }
        }
    }
}

fn items(
    run: &Run,
    Conclusion {
        exit,
        changes,
        packages,
    }: &Conclusion,
) -> VecDeque<Item> {
    let mut items = VecDeque::from([Item::Report(Report::Exited(exit.clone()))]);
    for stream in Stream::BOTH.into_iter().filter(|_| run.job.keep.is_some()) {
        if let Some(saved) = run.output[stream as usize].saved() {
            items.push_back(Item::Report(Report::Saved {
                stream,
                size: saved.len() as u64,
            }));
            items.push_back(Item::Saved { stream, sent: 0 });
        }
    }
    items.extend(items_of(changes));
    if let Some(packages) = packages {
        items.push_back(Item::Report(Report::Packages));
        items.extend(items_of(packages));
    }
    items.push_back(Item::Report(Report::End));
    items
}

fn items_of(changes: &Changes) -> impl Iterator<Item = Item> {
    let removed = changes.removed.iter().cloned().map(Report::Removed);
    let folders = changes.empty_folders.iter().cloned().map(Report::Directory);
    let written = changes.written.iter().cloned().map(Item::File);
    removed.chain(folders).map(Item::Report).chain(written)
}

impl Item {
    /// Sends one frame, and returns what is left.
    fn send(
        self,
        run: &Run,
        workspace: &Workspace,
        connection: &mut Connection,
    ) -> io::Result<Option<Self>> {
        match self {
            Self::Report(report) => connection.send(&report, &[]),
            Self::Saved { stream, sent } => {
                let saved = run.output[stream as usize].saved().unwrap_or_default();
                if let Some(chunk) = saved[sent..].chunks(CHUNK_BYTES).next() {
                    connection.send(&Report::Data, chunk);
                    return Ok(Some(Self::Saved {
                        stream,
                        sent: sent + chunk.len(),
                    }));
                }
            }
            Self::File(name) => {
                if let Ok((file, metadata)) = workspace.root.read(&name) {
                    let (size, executable) = (metadata.len(), metadata.mode() & 0o100 != 0);
                    connection.send(
                        &Report::File(FileHeader {
                            name,
                            size,
                            executable,
                            modified: metadata.mtime(),
                        }),
                        &[],
                    );
                    return Ok((size > 0).then_some(Self::Content { file, left: size }));
                }
                // If it is no link either, a background process has removed it since the scan.
                if let (Ok(target), true) = (workspace.root.read_link(&name), run.operator.symlinks)
                {
                    connection.send(&Report::Symlink(Symlink { name, target }), &[]);
                }
            }
            Self::Content { mut file, left } => {
                let mut chunk = vec![0; left.min(CHUNK_BYTES as u64) as usize];
                // This fails if a background process has shortened the file since its size was announced.
                file.read_exact(&mut chunk)?;
                connection.send(&Report::Data, &chunk);
                let left = left - chunk.len() as u64;
                return Ok((left > 0).then_some(Self::Content { file, left }));
            }
        }
        Ok(None)
    }
}
