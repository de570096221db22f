//! The installation's limits, with the defaults that the chart ships.

use serde::{Deserialize, Serialize};

/// Bytes in a mebibyte.
pub const MIB: u64 = 1024 * 1024;

/// Whether gVisor enforces a sandbox's memory limit, judged by the total that it reports. If it has not found the
/// Pod's cgroup, that total is the node's.
pub fn is_memory_limited(limit_mb: u64, reported_mb: u64) -> bool {
    // gVisor sees the limit of the whole Pod, which includes a RuntimeClass's overhead and any injected container.
    const MARGIN_MB: u64 = 1024;
    reported_mb <= limit_mb + MARGIN_MB
}

/// Limits on one run, one upload and one workspace.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Limits {
    /// Run time for a run that names none.
    pub default_timeout_seconds: u32,
    /// The longest run time.
    pub max_timeout_seconds: u32,
    /// The longest run time of a background run, and its default.
    pub max_background_seconds: u32,
    /// The least time that a run waits for a sandbox, unless it names its own.
    pub start_timeout_seconds: u32,
    /// The least memory that a run may ask for. Below it, the sandbox itself does not fit.
    pub min_memory_mb: u32,
    /// The most memory that a run may ask for.
    pub max_memory_mb: u32,
    /// Processes and threads in a sandbox.
    pub processes: u32,
    /// Open files in each process.
    pub open_files: u32,
    /// The least size of `/tmp` and of `/dev/shm`. See [`Self::scratch_mb`].
    pub tmp_mb: u32,
    /// Code, standard input, variables and additional files together, as encoded in JSON.
    pub request_bytes: usize,
    /// Each output stream in a result, in characters.
    pub output_chars: usize,
    /// The saved copy of a stream that was cut.
    pub saved_output_mb: u32,
    /// One upload in a tool call.
    pub tool_upload_mb: u32,
    /// One upload over HTTP.
    pub put_upload_mb: u32,
    /// The size of a workspace.
    pub workspace_mb: u32,
    /// The files in a workspace.
    pub workspace_files: u32,
    /// Runs that may wait for a sandbox, over all callers.
    pub queued_runs: usize,
    /// What Executions may write to etcd in a minute, counting the whole object for every write.
    pub write_mb_per_minute: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            default_timeout_seconds: 30,
            max_timeout_seconds: 300,
            max_background_seconds: 3600,
            start_timeout_seconds: 25,
            min_memory_mb: 128,
            max_memory_mb: 4096,
            processes: 512,
            open_files: 4096,
            tmp_mb: 64,
            request_bytes: 512 * 1024,
            output_chars: 20_000,
            saved_output_mb: 10,
            tool_upload_mb: 16,
            put_upload_mb: 100,
            workspace_mb: 512,
            workspace_files: 50_000,
            queued_runs: 256,
            write_mb_per_minute: 100,
        }
    }
}

impl Limits {
    /// The size of `/tmp`, and of `/dev/shm`, in a sandbox that has `memory_mb`. Their files count as memory.
    pub fn scratch_mb(&self, memory_mb: u32) -> u32 {
        self.tmp_mb.max(memory_mb / 2)
    }
}

/// How long things are kept. Finished Executions go, oldest first, when any of their three bounds is passed.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Retention {
    /// The age of a finished Execution.
    pub execution_seconds: u32,
    /// The number of finished Executions.
    pub execution_count: usize,
    /// The size of all finished Executions.
    pub execution_mb: u32,
    /// How long a workspace may go unused.
    pub workspace_idle_seconds: u32,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            execution_seconds: 3600,
            execution_count: 5000,
            execution_mb: 256,
            workspace_idle_seconds: 30 * 24 * 3600,
        }
    }
}
