//! How a run's end looks from a shell.

use sandglass_crds::{ExecutionStatus, Outcome};

/// As with `docker run` and `timeout`: the fault was not the program's.
pub const NOT_THE_PROGRAMS: u8 = 125;
pub const INTERRUPTED: u8 = 130;
const TIMED_OUT: u8 = 124;
const KILLED: u8 = 137;
/// In Linux's order, whatever this machine is.
const SIGNALS: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT \
                       STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

pub fn exit_code(status: &ExecutionStatus) -> u8 {
    match status.outcome {
        Some(Outcome::Ok) => 0,
        Some(Outcome::Error | Outcome::CompileError) => status
            .exit_code
            .and_then(|code| u8::try_from(code).ok())
            .unwrap_or(1)
            .max(1),
        Some(Outcome::Signalled) => {
            let name = status
                .signal
                .as_deref()
                .and_then(|name| name.strip_prefix("SIG"));
            SIGNALS
                .split(' ')
                .zip(129..)
                .find(|(known, _)| Some(*known) == name)
                .map_or(128, |(_, code)| code)
        }
        Some(Outcome::TimedOut) => TIMED_OUT,
        Some(Outcome::OutOfMemory | Outcome::OutOfDisk) => KILLED,
        Some(Outcome::Cancelled) => INTERRUPTED,
        Some(Outcome::Rejected | Outcome::Unavailable | Outcome::Lost) | None => NOT_THE_PROGRAMS,
    }
}

/// What to add to the program's own output, if anything.
pub fn remark(status: &ExecutionStatus) -> Option<String> {
    Some(format!(
        "sandglass: {}: {}",
        status.outcome?,
        status.message.as_ref()?
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_success_is_zero() {
        for (status, expected) in [
            (json!({"outcome": "Ok", "exitCode": 0}), 0),
            (json!({"outcome": "Error", "exitCode": 7}), 7),
            (json!({"outcome": "Error", "exitCode": 256}), 1),
            (json!({"outcome": "CompileError", "exitCode": 0}), 1),
            (json!({"outcome": "Signalled", "signal": "SIGSEGV"}), 139),
            (json!({"outcome": "Signalled", "signal": "SIGSYS"}), 159),
            (json!({"outcome": "Signalled", "signal": "SIGRTMIN"}), 128),
            (json!({"outcome": "TimedOut"}), 124),
            (json!({"outcome": "OutOfDisk", "exitCode": 0}), 137),
            (json!({"outcome": "Lost", "exitCode": 0}), 125),
        ] {
            assert_eq!(
                exit_code(&serde_json::from_value(status.clone()).unwrap()),
                expected,
                "{status}"
            );
        }
    }
}
