//! The server's one blocking call.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// Something to wait for: what to call it, its descriptor if it has one now, and for what.
pub type Interest<'a, T> = (T, Option<BorrowedFd<'a>>, PollFlags);

/// Waits until some interests are ready or `deadline` comes, and names those that are, in order.
pub fn for_any<T: Copy>(
    interests: &[Interest<'_, T>],
    deadline: Option<Instant>,
) -> io::Result<Vec<T>> {
    let (names, mut descriptors): (Vec<T>, Vec<_>) = interests
        .iter()
        .filter_map(|(name, descriptor, flags)| Some((*name, PollFd::new((*descriptor)?, *flags))))
        .unzip();
    let timeout = deadline.map_or(PollTimeout::NONE, |deadline| {
        // Rounded up, or the last millisecond would be a busy loop.
        let left =
            deadline.saturating_duration_since(Instant::now()) + Duration::from_nanos(999_999);
        PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX)
    });
    match poll(&mut descriptors, timeout) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(names
        .into_iter()
        .zip(descriptors)
        .filter(|(_, it)| it.any() != Some(false))
        .map(|(name, _)| name)
        .collect())
}
