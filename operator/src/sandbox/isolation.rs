//! What a sandbox must prove before it is given code.

use sandglass_crds::{Isolation, Kernel, SandboxSettings};
use sandglass_protocol::Proof;

use super::failure::{Reason, StartFailure};

/// Judges all but the network block, for which see [`judge_probe`].
pub fn judge(proof: Proof, settings: &SandboxSettings) -> Result<Isolation, StartFailure> {
    let class = &settings.runtime_class_name;
    let failure = if settings.kernel == Kernel::Gvisor && !proof.gvisor {
        format!("the Pod is not under gVisor: check the handler of the RuntimeClass {class}")
    } else if !proof.non_root {
        "the Pod runs as root".into()
    } else if !proof.read_only_root {
        "the Pod's root file system is writable".into()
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
    };

    #[test]
    fn each_missing_proof_fails_closed() {
        let judged = |proof, kernel| {
            judge(
                proof,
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
    fn a_dead_network_proves_nothing_for_a_run_that_will_have_network() {
        assert!(judge_probe(false, false, false).is_ok());
        assert!(judge_probe(true, false, true).is_ok());
        assert!(judge_probe(true, false, false).is_err());
        assert!(judge_probe(false, true, false).is_err() && judge_probe(true, true, true).is_err());
    }
}
