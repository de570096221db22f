//! Memory and processor time, from `/proc`. The local cluster's processes all show there.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;
use sandglass_e2e::{Cluster, Component};

use crate::samples::Samples;

/// The unit of times in `/proc`, which Linux fixes for all programs.
const TICK_MS: f64 = 10.0;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(20);

pub const SERVERS: [(&str, Component); 2] = [
    ("gateway", Component::Gateway),
    ("operator", Component::Operator),
];
/// By the start of their names, of which Linux keeps 15 bytes.
const CONTROL_PLANE: [(&str, &[&str]); 3] = [
    ("api-server", &["kube-apiserver"]),
    ("etcd", &["etcd"]),
    ("controllers", &["kube-scheduler", "kube-controller"]),
];

/// All replicas of one part of the system.
pub struct Group {
    pub name: &'static str,
    pids: Vec<u32>,
}

/// The gateway and the operator.
pub async fn servers(cluster: &Cluster) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    for (name, component) in SERVERS {
        groups.push(Group::of(cluster, name, component).await?);
    }
    Ok(groups)
}

/// The most resident memory that each of the proxy's replicas has had, in MiB.
pub async fn proxy_peaks(cluster: &Cluster) -> Result<Vec<f64>> {
    Group::of(cluster, "proxy", Component::Proxy)
        .await?
        .mib("VmHWM:")
}

impl Group {
    async fn of(cluster: &Cluster, name: &'static str, component: Component) -> Result<Self> {
        let pods = cluster.pods_of(component).await;
        let uids: Vec<_> = pods.iter().filter_map(|pod| pod.uid()).collect();
        Self::find(name, |program, cgroups| {
            program.starts_with("sandglass-") && uids.iter().any(|uid| cgroups.contains(uid))
        })
    }

    fn find(name: &'static str, is_member: impl Fn(&str, &str) -> bool) -> Result<Self> {
        let all = fs::read_dir("/proc")?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let read =
            |pid: u32, file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        let pids: Vec<_> = all
            .filter(|&pid| is_member(&read(pid, "comm"), &read(pid, "cgroup")))
            .collect();
        ensure!(
            !pids.is_empty(),
            "the {name} has no process here, so this is not the local cluster"
        );
        Ok(Self { name, pids })
    }

    /// A field of `/proc/PID/status`, in MiB, for each replica.
    fn mib(&self, field: &str) -> Result<Vec<f64>> {
        let of = |pid| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
            let kib = status
                .lines()
                .find_map(|line| line.strip_prefix(field))?
                .split_whitespace()
                .next()?;
            Some(kib.parse::<f64>().ok()? / 1024.0)
        };
        self.pids
            .iter()
            .map(of)
            .collect::<Option<_>>()
            .with_context(|| format!("the {} ended", self.name))
    }

    fn cpu_ms(&self) -> Result<f64> {
        let of = |pid| {
            let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
            let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
            user_and_system
                .map(|ticks| Some(ticks.parse::<f64>().ok()? * TICK_MS))
                .sum::<Option<f64>>()
        };
        self.pids
            .iter()
            .map(of)
            .sum::<Option<_>>()
            .with_context(|| format!("the {} ended", self.name))
    }
}

/// Adds each replica's resident memory as `WHEN.SERVER`, and the part that no file backs as `WHEN.SERVER.heap`.
pub async fn note_memory(cluster: &Cluster, when: &str, samples: &mut Samples) -> Result<()> {
    for group in servers(cluster).await? {
        samples.extend(&format!("{when}.{}", group.name), group.mib("VmRSS:")?);
        samples.extend(
            &format!("{when}.{}.heap", group.name),
            group.mib("RssAnon:")?,
        );
    }
    Ok(())
}

/// Does `work`, and adds the most by which each replica's resident memory rose as `rise.SERVER`.
pub async fn note_rise(
    cluster: &Cluster,
    samples: &mut Samples,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let groups = servers(cluster).await?;
    let read = || {
        groups
            .iter()
            .map(|group| group.mib("VmRSS:"))
            .collect::<Result<Vec<_>>>()
    };
    let (before, mut work) = (read()?, std::pin::pin!(work));
    let mut peaks = before.clone();
    loop {
        let ended = tokio::time::timeout(SAMPLE_INTERVAL, &mut work).await;
        peaks
            .iter_mut()
            .flatten()
            .zip(read()?.concat())
            .for_each(|(peak, now)| *peak = peak.max(now));
        if let Ok(result) = ended {
            result?;
            break;
        }
    }
    for ((group, before), peaks) in groups.iter().zip(before).zip(peaks) {
        samples.extend(
            &format!("rise.{}", group.name),
            peaks.iter().zip(before).map(|(peak, was)| peak - was),
        );
    }
    Ok(())
}

/// Counts processor time from its making on.
pub struct CpuMeter {
    groups: Vec<(Group, f64)>,
    machine: (f64, f64),
}

impl CpuMeter {
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        let mut groups = servers(cluster).await?;
        for (name, programs) in CONTROL_PLANE {
            groups.push(Group::find(name, |program, cgroups| {
                programs.iter().any(|start| program.starts_with(start))
                    && cgroups.contains("/sandglass-")
            })?);
        }
        let groups = groups
            .into_iter()
            .map(|group| group.cpu_ms().map(|ms| (group, ms)));
        Ok(Self {
            groups: groups.collect::<Result<_>>()?,
            machine: machine_ms()?,
        })
    }

    /// Adds the milliseconds for each of `runs` as `cpu.GROUP` and `cpu.rest`, and the machine's load as `busy`.
    pub fn note(&self, runs: usize, samples: &mut Samples) -> Result<()> {
        let (busy, idle) = machine_ms()?;
        let (busy, idle) = (busy - self.machine.0, idle - self.machine.1);
        let mut rest = busy;
        for (group, before) in &self.groups {
            let used = group.cpu_ms()? - before;
            samples.add(&format!("cpu.{}", group.name), used / runs as f64);
            rest -= used;
        }
        samples.add("cpu.rest", rest / runs as f64);
        samples.add("busy", busy / (busy + idle));
        Ok(())
    }
}

/// The time that all processors together have been busy, and idle.
fn machine_ms() -> Result<(f64, f64)> {
    let stat = fs::read_to_string("/proc/stat")?;
    let ticks: Vec<f64> = stat
        .split_whitespace()
        .skip(1)
        .map_while(|word| word.parse().ok())
        .collect();
    let [user, nice, system, idle, waiting, interrupts, soft] =
        *ticks.first_chunk().context("no times")?;
    Ok((
        (user + nice + system + interrupts + soft) * TICK_MS,
        (idle + waiting) * TICK_MS,
    ))
}
