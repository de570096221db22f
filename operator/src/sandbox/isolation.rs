//! What a sandbox must prove before it is given code.

use std::net::IpAddr;

use sandglass_crds::{Isolation, Kernel, MIB, SandboxSettings, is_memory_limited};
use sandglass_protocol::{InterfaceAddress, Proof};

use super::failure::{Reason, StartFailure};

/// Judges all but the network block, for which see [`judge_probe`].
pub fn judge(
    proof: Proof,
    memory_mb: u32,
    settings: &SandboxSettings,
) -> Result<Isolation, StartFailure> {
    let class = &settings.runtime_class_name;
    let failure = if settings.kernel == Kernel::Gvisor && !proof.gvisor {
        format!(
            "the Pod is not under gVisor: check the handler of the RuntimeClass {class}. If that is runsc with \
             `oci-seccomp`, which hides gVisor's log, set sandbox.seccompProfile to false"
        )
    } else if !proof.non_root {
        "the Pod runs as root".into()
    } else if !proof.read_only_root {
        "the Pod's root file system is writable".into()
    } else if let Some(seen_mb) = proof.memory_bytes.map(|bytes| bytes / MIB)
        && proof.gvisor
        && settings.require_memory_limit
        && !is_memory_limited(memory_mb.into(), seen_mb)
    {
        format!(
            "the memory limit is not in force: the Pod's is {memory_mb} MiB, and gVisor has {seen_mb} MiB. Upgrade \
             runsc, or give it `systemd-cgroup` where the kubelet uses that driver (sandbox.requireMemoryLimit)"
        )
    } else {
        return Ok(Isolation {
            runtime_class: if settings.kernel == Kernel::UnsafeHost {
                "unsafe: none".into()
            } else {
                class.clone()
            },
            gvisor: proof.gvisor,
            non_root: proof.non_root,
            read_only_root: proof.read_only_root,
            network_namespace: proof.network_namespace,
            network_policy: false,
        });
    };
    Err(Reason::IsolationFailed.because(failure))
}

/// Refuses a Pod that has a way out which no probe of `probed` takes, since a policy may not cover that. EKS gives
/// the Pods of an IPv6 cluster such an interface for IPv4.
pub fn judge_addresses(own: &[InterfaceAddress], probed: &[IpAddr]) -> Result<(), StartFailure> {
    let is_routable = |it: &&InterfaceAddress| !matches!(it.address, IpAddr::V6(ip) if ip.is_unicast_link_local());
    let own: Vec<_> = own.iter().filter(is_routable).collect();
    let is_covered = |it: &&InterfaceAddress| {
        it.interface == own[0].interface
            && probed.iter().any(|ip| ip.is_ipv4() == it.address.is_ipv4())
    };
    if own.iter().all(is_covered) {
        return Ok(());
    }
    let listed: Vec<_> = own
        .iter()
        .map(|it| format!("{} on {}", it.address, it.interface))
        .collect();
    Err(Reason::IsolationFailed.because(format!(
        "the NetworkPolicy cannot be proven: the Pod has a second interface, or an address family that the operator \
         lacks ({})",
        listed.join(", ")
    )))
}

/// Whether a probe shows the NetworkPolicy in force.
pub fn judge_probe(
    network: bool,
    reached_forbidden: bool,
    reached_control: bool,
) -> Result<(), StartFailure> {
    let failure = if reached_forbidden {
        "the NetworkPolicy is not enforced: the Pod reached an address that it forbids. The cluster needs a network plugin that enforces policies"
    } else if network && !reached_control {
        "the NetworkPolicy cannot be proven: the Pod does not reach even the operator's control port, which it allows"
    } else {
        return Ok(());
    };
    Err(Reason::IsolationFailed.because(failure))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: Proof = Proof {
        gvisor: true,
        non_root: true,
        read_only_root: true,
        network_namespace: true,
        memory_bytes: Some(256 * MIB),
    };

    #[test]
    fn each_missing_proof_fails_closed() {
        let judged = |proof, kernel| {
            judge(
                proof,
                256,
                &SandboxSettings {
                    kernel,
                    ..SandboxSettings::default()
                },
            )
        };
        for (proof, kernel, expected) in [
            (
                Proof {
                    gvisor: false,
                    ..ALL
                },
                Kernel::Gvisor,
                "not under gVisor",
            ),
            (
                Proof {
                    non_root: false,
                    ..ALL
                },
                Kernel::Guest,
                "as root",
            ),
            (
                Proof {
                    read_only_root: false,
                    ..ALL
                },
                Kernel::UnsafeHost,
                "writable",
            ),
        ] {
            assert!(
                judged(proof, kernel)
                    .unwrap_err()
                    .message
                    .contains(expected)
            );
        }
        let host = Proof {
            gvisor: false,
            ..ALL
        };
        assert_eq!(judged(host, Kernel::Guest).unwrap().runtime_class, "gvisor");
        assert_eq!(
            judged(host, Kernel::UnsafeHost).unwrap().runtime_class,
            "unsafe: none"
        );
    }

    #[test]
    fn gvisor_must_not_have_the_nodes_memory() {
        let passes = |memory_mb: Option<u64>, gvisor, require_memory_limit| {
            let proof = Proof {
                memory_bytes: memory_mb.map(|mb| mb * MIB),
                gvisor,
                ..ALL
            };
            let settings = SandboxSettings {
                kernel: Kernel::Guest,
                require_memory_limit,
                ..SandboxSettings::default()
            };
            judge(proof, 256, &settings).is_ok()
        };
        assert!(!passes(Some(4096), true, true));
        assert!(passes(Some(400), true, true), "a RuntimeClass's overhead");
        assert!(
            passes(None, true, true),
            "a supervisor of the first release"
        );
        assert!(passes(Some(4096), false, true) && passes(Some(4096), true, false));
    }

    #[test]
    fn a_way_out_that_no_probe_takes_is_refused() {
        for (own, probed, expected) in [
            ("", "10.0.0.1", true),
            ("eth0=10.0.0.2 eth0=fe80::2", "10.0.0.1", true),
            ("eth0=10.0.0.2 eth0=fd00::2", "10.0.0.1 fd00::1", true),
            ("eth0=10.0.0.2 eth0=fd00::2", "10.0.0.1", false),
            (
                "eth0=fd00::2 v4if0=169.254.172.2",
                "fd00::1 169.254.172.1",
                false,
            ),
        ] {
            let addresses: Vec<_> = (own.split_whitespace().filter_map(|it| it.split_once('=')))
                .map(|(interface, ip)| InterfaceAddress {
                    interface: interface.into(),
                    address: ip.parse().unwrap(),
                })
                .collect();
            let probed: Vec<_> = probed.split(' ').map(|ip| ip.parse().unwrap()).collect();
            assert_eq!(
                judge_addresses(&addresses, &probed).is_ok(),
                expected,
                "{own}"
            );
        }
    }

    #[test]
    fn a_dead_network_proves_nothing_for_a_run_that_will_have_network() {
        assert!(judge_probe(false, false, false).is_ok());
        assert!(judge_probe(true, false, true).is_ok());
        assert!(judge_probe(true, false, false).is_err());
        assert!(judge_probe(false, true, false).is_err() && judge_probe(true, true, true).is_err());
    }
}
