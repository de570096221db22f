//! Output that a busy program puts into shared memory, sparing it a system call for each write. Unlike a buffer of its
//! own, this can still be read when the program has crashed or been killed. See `docs/launchers.md`.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use sandglass_protocol::{JOB_DIR, Stream};

use crate::root::Root;

/// The file has the count of bytes written, the count of bytes read, and then the ring.
const WRITTEN_AT: u64 = 0;
const READ_AT: u64 = 8;
const RING_AT: u64 = 16;
const RING_BYTES: u64 = 1 << 20;

pub struct Ring {
    file: File,
    read: u64,
}

impl Ring {
    pub fn open(stream: Stream) -> io::Result<Self> {
        let name = format!("ring-{}", stream as usize + 1);
        let file = Root::open(Path::new(JOB_DIR))?.update(&name)?;
        Ok(Self {
            read: count(&file, READ_AT)?,
            file,
        })
    }

    /// How much the program has written by now. It can write anything there, so that is bounded.
    pub fn written(&self) -> u64 {
        count(&self.file, WRITTEN_AT).map_or(self.read, |it| {
            it.clamp(self.read, self.read.saturating_add(RING_BYTES))
        })
    }

    /// The output up to `written`, whose room the program then has again.
    pub fn take(&mut self, written: u64) -> io::Result<Vec<u8>> {
        let (start, length) = (self.read % RING_BYTES, written - self.read);
        let mut bytes = vec![0; length as usize];
        let (to_the_end, wrapped) = bytes.split_at_mut(length.min(RING_BYTES - start) as usize);
        self.file.read_exact_at(to_the_end, RING_AT + start)?;
        self.file.read_exact_at(wrapped, RING_AT)?;
        if length > 0 {
            self.read = written;
            self.file.write_all_at(&written.to_ne_bytes(), READ_AT)?;
        }
        Ok(bytes)
    }
}

fn count(file: &File, at: u64) -> io::Result<u64> {
    let mut bytes = [0; 8];
    file.read_exact_at(&mut bytes, at)?;
    Ok(u64::from_ne_bytes(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_wraps_around_and_a_false_count_is_bounded() {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(b"ab", RING_AT + RING_BYTES - 2).unwrap();
        file.write_all_at(b"cd", RING_AT).unwrap();
        file.write_all_at(&(RING_BYTES + 2).to_ne_bytes(), WRITTEN_AT)
            .unwrap();
        let mut ring = Ring {
            file,
            read: RING_BYTES - 2,
        };
        assert_eq!(ring.take(ring.written()).unwrap(), b"abcd");
        assert_eq!(count(&ring.file, READ_AT).unwrap(), RING_BYTES + 2);
        for (claimed, length) in [(0, 0), (u64::MAX, RING_BYTES)] {
            ring.file
                .write_all_at(&claimed.to_ne_bytes(), WRITTEN_AT)
                .unwrap();
            assert_eq!(ring.take(ring.written()).unwrap().len() as u64, length);
        }
    }
}
