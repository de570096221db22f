//! Makes programs size their thread pools by the sandbox's CPU limit.
//!
//! The node's processors show through gVisor. A thread for each would slow a program down, and on a large
//! node use up its limit on processes. Libraries count processors in three ways, and each is covered here.

use std::io;

use nix::sched::{CpuSet, sched_setaffinity};
use nix::unistd::Pid;
use sandglass_protocol::{CPUS_VARIABLE, Config};

use crate::namespaces;

/// What `sysconf` reads, and with it C++'s `hardware_concurrency` and DuckDB.
const ONLINE_CPUS: &str = "/sys/devices/system/cpu/online";
/// Python and its children, OpenMP (with `nproc`), OpenBLAS, numba, polars, OpenCV and Go.
const THREAD_VARIABLES: [&str; 7] = [
    "PYTHON_CPU_COUNT",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "GOMAXPROCS",
];

/// The variables that cap threads, but for those that the image sets itself.
pub fn variables(config: &Config) -> impl Iterator<Item = (&'static str, &String)> {
    let unset = THREAD_VARIABLES
        .into_iter()
        .filter(|name| std::env::var_os(name).is_none());
    unset.zip(config.env.get(CPUS_VARIABLE).into_iter().cycle())
}

/// Hides the other processors from this process and its children. Only for gVisor, where affinity is merely what
/// a program is told. On another kernel it would crowd all sandboxes onto the first processors.
pub fn hide_others(config: &Config) -> io::Result<()> {
    let count = config
        .env
        .get(CPUS_VARIABLE)
        .and_then(|count| count.parse().ok());
    let count: usize = count
        .filter(|count| *count > 0)
        .ok_or(io::ErrorKind::InvalidInput)?;
    if count >= std::thread::available_parallelism()?.get() {
        return Ok(());
    }
    let mut visible = CpuSet::new();
    (0..count).try_for_each(|cpu| visible.set(cpu))?;
    sched_setaffinity(Pid::this(), &visible)?;
    if config.inner_namespaces {
        namespaces::cover_file(ONLINE_CPUS, "cpus", &format!("0-{}\n", count - 1))?;
    }
    Ok(())
}
