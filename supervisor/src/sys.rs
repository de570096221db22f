//! Every call that needs `unsafe`, each behind a safe function.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use nix::errno::Errno;
use nix::sys::signal::SigSet;
use nix::unistd::{ForkResult, Pid};
use sandglass_protocol::Usage;

/// Runs `child` in a new process, which exits with the code that it returns.
pub fn fork(child: impl FnOnce() -> io::Result<i32>) -> io::Result<Pid> {
    // SAFETY: only the forwarder starts threads, and it never forks, so no lock can be held across the fork.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => std::process::exit(child().unwrap_or_else(|error| {
            eprintln!("sandglass-supervisor: {error}");
            1
        })),
    }
}

/// Closes, in a forked child, a descriptor whose owner lives on in the parent.
pub fn close_inherited(descriptor: BorrowedFd<'_>) {
    // SAFETY: a child of `fork` exits without returning, so the owner is never used or dropped in it.
    unsafe { libc::close(descriptor.as_raw_fd()) };
}

/// What waiting for a child found.
pub enum Reaped {
    Child {
        pid: Pid,
        status: ExitStatus,
        usage: Usage,
    },
    AllRunning,
    NoChildren,
}

/// Collects one child that has ended.
pub fn reap(block: bool) -> io::Result<Reaped> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which zero is valid.
    let mut used: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals of the right types.
    let pid = unsafe {
        libc::wait4(
            -1,
            &mut status,
            if block { 0 } else { libc::WNOHANG },
            &mut used,
        )
    };
    let millis = |time: libc::timeval| (time.tv_sec * 1000 + time.tv_usec / 1000).unsigned_abs();
    match Errno::result(pid) {
        Ok(0) | Err(Errno::EINTR) => Ok(Reaped::AllRunning),
        Ok(pid) => Ok(Reaped::Child {
            pid: Pid::from_raw(pid),
            status: ExitStatus::from_raw(status),
            usage: Usage {
                cpu_ms: millis(used.ru_utime) + millis(used.ru_stime),
                peak_bytes: used.ru_maxrss.unsigned_abs() * 1024,
            },
        }),
        Err(Errno::ECHILD) => Ok(Reaped::NoChildren),
        Err(error) => Err(error.into()),
    }
}

/// Makes `command` start with no signal blocked, and with `extra` as descriptors 3, 4 and so on.
/// Those in `extra` must be numbered above the ones that they become.
pub fn prepare_child(command: &mut Command, extra: Vec<RawFd>) {
    let prepare = move || {
        SigSet::empty().thread_set_mask()?;
        for (from, to) in extra.iter().zip(3..) {
            // SAFETY: this runs in the child, where nothing else uses the numbers being replaced.
            Errno::result(unsafe { libc::dup2(*from, to) })?;
        }
        Ok(())
    };
    // SAFETY: the closure neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
}

/// The start of the kernel's log, or nothing where it cannot be read.
pub fn kernel_log() -> Vec<u8> {
    const READ_ALL: i32 = 3;
    let mut log = vec![0_u8; 4096];
    // SAFETY: the kernel writes at most the given length into the buffer.
    let length = unsafe { libc::klogctl(READ_ALL, log.as_mut_ptr().cast(), 4096) };
    log.truncate(usize::try_from(length).unwrap_or(0));
    log
}

/// The names of this network namespace's interfaces.
pub fn interfaces() -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    // SAFETY: the list ends with a zero index, holds C strings until then, and is freed once, after use.
    unsafe {
        let list = libc::if_nameindex();
        if list.is_null() {
            return Err(io::Error::last_os_error());
        }
        let mut entry = list;
        while (*entry).if_index != 0 {
            names.push(
                CStr::from_ptr((*entry).if_name)
                    .to_string_lossy()
                    .into_owned(),
            );
            entry = entry.add(1);
        }
        libc::if_freenameindex(list);
    }
    Ok(names)
}

/// Brings the loopback interface up.
pub fn raise_loopback() -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    // SAFETY: `ifreq` is plain data, for which zero is valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: this request reads one `ifreq`.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}
