//! Tells whether a job changed a file through `mmap`.
//!
//! gVisor updates no timestamp for such a write, so only the file's content shows it.

use std::io::{self, Read};

const READ_BYTES: usize = 1 << 20;

pub fn checksum(mut file: impl Read) -> io::Result<u32> {
    let (mut hasher, mut buffer) = (crc32fast::Hasher::new(), vec![0; READ_BYTES]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize()),
            length => hasher.update(&buffer[..length]),
        }
    }
}
