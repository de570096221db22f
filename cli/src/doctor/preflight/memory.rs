//! Whether gVisor enforces a Pod's limits. It does if it has found the Pod's cgroup, whose memory it then reports.

use sandglass_crds::is_memory_limited;

use super::report::{Findings, Report, names};
use crate::doctor::verdicts::{CGROUPS, Verdict, fail};

pub fn judge(report: &mut Report, findings: &Findings) {
    let (unlimited, seen): (Vec<_>, Vec<_>) = (findings.under_gvisor())
        .filter(|(_, inside)| !is_memory_limited(inside.limit_mb, inside.total_mb))
        .unzip();
    if let Some(inside) = seen.first() {
        let problem = format!(
            "a sandbox limited to {} MiB has {} MiB on {}, so neither memory nor CPU is limited",
            inside.limit_mb,
            inside.total_mb,
            names(&unlimited)
        );
        report.add("limits", fail(problem, CGROUPS));
    } else if let Some((_, inside)) = findings.under_gvisor().next() {
        let finding = format!(
            "a sandbox limited to {} MiB has {} MiB",
            inside.limit_mb, inside.total_mb
        );
        report.add("limits", Verdict::Pass(finding));
    }
}
