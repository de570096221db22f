//! The other processes of the sandbox, as `/proc` shows them.

use std::fs;

use nix::unistd::Pid;

/// Every process in sight but this one.
pub fn others() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let (all, this) = (
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()),
        Pid::this(),
    );
    all.map(Pid::from_raw).filter(move |pid| *pid != this)
}

pub fn parent_of(process: Pid) -> Option<Pid> {
    status_field(process, "PPid:")?
        .parse()
        .ok()
        .map(Pid::from_raw)
}

/// Whether it is running or about to, rather than waiting for input or for time to pass.
pub fn is_busy(process: Pid) -> bool {
    status_field(process, "State:").is_some_and(|state| state.starts_with(['R', 'D']))
}

fn status_field(process: Pid, name: &str) -> Option<String> {
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
}
