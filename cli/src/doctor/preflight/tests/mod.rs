//! Clusters as tables: their objects and what the probes saw go in, and the verdicts and values come out.

mod network;
mod nodes;
mod probes;

use k8s_openapi::api::core::v1::Node;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    network::Enforcement,
    nodes::rounds,
    report::{Admission, Findings, Outcome, Report, Trial},
    sandbox::{Inside, Kernel},
    survey::Survey,
};

fn object<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("a valid object")
}

/// A ready amd64 node. `taints` are keys.
fn node(name: &str, mut labels: Value, taints: &[&str]) -> Node {
    if labels["kubernetes.io/arch"].is_null() {
        labels["kubernetes.io/arch"] = json!("amd64");
    }
    labels["kubernetes.io/hostname"] = json!(name);
    let taints = taints
        .iter()
        .map(|key| json!({"key": key, "value": "x", "effect": "NoSchedule"}));
    object(json!({
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": Vec::from_iter(taints)},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    }))
}

/// A cluster that needs no values.
fn cluster() -> Survey {
    let default = json!({"storageclass.kubernetes.io/is-default-class": "true"});
    Survey {
        version: "v1.34.1".into(),
        nodes: vec![node("a", json!({}), &[])],
        runtime_classes: object(json!([{"metadata": {"name": "gvisor"}, "handler": "runsc"}])),
        storage_classes: object(
            json!([{"metadata": {"name": "disk", "annotations": default}, "provisioner": "csi"}]),
        ),
        system_services: object(
            json!([{"spec": {"clusterIP": "10.96.0.10", "selector": {"k8s-app": "kube-dns"}}}]),
        ),
        ..Survey::default()
    }
}

fn inside() -> Inside {
    Inside {
        kernel: Kernel::Gvisor,
        total_mb: 256,
        limit_mb: 256,
        has_namespaces: true,
        resolver: "10.96.0.10".parse().ok(),
    }
}

/// Tries every node that the doctor could, with the outcome that `outcome` gives for its name.
fn findings(survey: &Survey, outcome: impl Fn(&str) -> Outcome) -> Findings {
    let targets = rounds(&survey.nodes, survey.runtime_class(None)).concat();
    let trials = targets.into_iter().map(|target| Trial {
        outcome: outcome(target.node.as_deref().unwrap_or_default()),
        target,
    });
    Findings {
        trials: trials.collect(),
        policy: Some(Ok(Enforcement::Prompt)),
        ..Findings::default()
    }
}

fn healthy(survey: &Survey) -> Findings {
    findings(survey, |_| Outcome::Ran(inside()))
}

fn report(survey: &Survey, findings: &Findings) -> Report {
    let mut report = Report::of_platform(survey);
    report.add_findings(survey, None, findings);
    report
}

/// The printed values, each of which must be one that the chart has.
fn values(report: &Report) -> Value {
    let values: Value = serde_yaml::from_str(&report.values()).expect("YAML");
    assert_known(&values, &chart_values());
    values
}

/// An empty map among the chart's defaults takes any key.
fn assert_known(values: &Value, defaults: &Value) {
    let Some(defaults) = defaults.as_object().filter(|map| !map.is_empty()) else {
        return;
    };
    for (key, value) in values.as_object().expect("a map") {
        assert!(defaults.contains_key(key), "the chart has no {key}");
        assert_known(value, &defaults[key]);
    }
}

fn chart_values() -> Value {
    serde_yaml::from_str(include_str!("../../../../../charts/sandglass/values.yaml")).expect("YAML")
}

#[track_caller]
fn says(report: &Report, start: &str, words: &str) {
    let text = report.describe().replace("\n      ", " ");
    let is_it = |line: &str| line.starts_with(start) && line.contains(words);
    assert!(
        text.lines().any(is_it),
        "no {start:?} with {words:?} in:\n{text}"
    );
}

#[test]
fn a_healthy_cluster_passes_and_needs_no_values() {
    let report = report(&cluster(), &healthy(&cluster()));
    let text = report.describe();
    assert_eq!(
        text.lines().filter(|it| it.starts_with("ok")).count(),
        9,
        "{text}"
    );
    assert!(!report.has_failed());
    assert_eq!(values(&report), json!({}));
}

#[test]
fn the_version_is_read_as_each_platform_writes_it() {
    for (version, level) in [
        ("v1.30.0", "ok"),
        ("v1.31.2-eks-7f9249a", "ok"),
        ("v1.100.1+k3s1", "ok"),
        ("v1.29.15-gke.100", "FAIL"),
        ("v1.4.0", "FAIL"),
        ("devel", "warn"),
    ] {
        let survey = Survey {
            version: version.into(),
            ..cluster()
        };
        says(&Report::of_platform(&survey), level, version);
    }
}

#[test]
fn unsupported_platforms_are_named() {
    let openshift = Survey {
        api_groups: vec!["security.openshift.io".into()],
        ..cluster()
    };
    says(
        &Report::of_platform(&openshift),
        "FAIL  platform",
        "OpenShift is not supported",
    );

    let with_system = |info: Value| {
        let mut node = node("a", json!({}), &[]);
        node.status.get_or_insert_default().node_info = Some(object(info));
        node
    };
    let labelled = |key: &str, value: &str| node("a", json!({key: value}), &[]);
    for (node, name) in [
        (
            labelled("eks.amazonaws.com/compute-type", "fargate"),
            "Fargate",
        ),
        (
            labelled("eks.amazonaws.com/compute-type", "auto"),
            "EKS Auto Mode",
        ),
        (labelled("kubernetes.io/os", "windows"), "Windows"),
        (
            with_system(json!({"osImage": "Bottlerocket OS 1.50.0"})),
            "Bottlerocket",
        ),
        (
            with_system(json!({"containerRuntimeVersion": "cri-o://1.34.0"})),
            "CRI-O",
        ),
    ] {
        let mut survey = Survey {
            nodes: vec![node],
            ..cluster()
        };
        says(&Report::of_platform(&survey), "FAIL  platform", name);
        survey.nodes.extend(cluster().nodes);
        says(&Report::of_platform(&survey), "ok    platform", name);
    }
    for (version, level) in [("v1.39.2", "warn  platform"), ("v1.40.0", "ok    platform")] {
        let nodes = vec![labelled("minikube.k8s.io/version", version)];
        says(
            &Report::of_platform(&Survey { nodes, ..cluster() }),
            level,
            "",
        );
    }
}

#[test]
fn a_refusal_or_an_injected_volume_fails() {
    let injected = Admission::Admitted {
        has_seccomp: true,
        foreign_volumes: vec!["token".into()],
    };
    for (admission, words) in [
        (Admission::Refused("by\u{1b}policy".into()), "by policy"),
        (injected, "may not have: token"),
    ] {
        let findings = Findings {
            admission,
            ..Findings::default()
        };
        says(&report(&cluster(), &findings), "FAIL  admission", words);
    }
}

#[test]
fn the_seccomp_profile_goes_if_it_is_refused_or_hides_gvisor() {
    let admission = Admission::Admitted {
        has_seccomp: false,
        foreign_volumes: Vec::new(),
    };
    let refused = Findings {
        admission,
        ..healthy(&cluster())
    };
    let hidden = findings(&cluster(), |_| {
        Outcome::Ran(Inside {
            kernel: Kernel::FilteredGvisor,
            ..inside()
        })
    });
    for findings in [refused, hidden] {
        let report = report(&cluster(), &findings);
        assert!(!report.has_failed());
        assert_eq!(
            values(&report),
            json!({"sandbox": {"seccompProfile": false, "podSecurityLevel": "baseline"}})
        );
    }
}

#[test]
fn one_node_without_limits_or_exec_fails() {
    let mut survey = cluster();
    survey.nodes.push(node("b", json!({}), &[]));
    let with_b = |outcome: fn() -> Outcome| {
        let of = |name: &str| {
            if name == "b" {
                outcome()
            } else {
                Outcome::Ran(inside())
            }
        };
        report(&survey, &findings(&survey, of))
    };
    let unlimited = with_b(|| {
        Outcome::Ran(Inside {
            total_mb: 2048,
            ..inside()
        })
    });
    says(&unlimited, "FAIL  limits", "2048 MiB on b,");
    says(
        &with_b(|| {
            Outcome::Ran(Inside {
                total_mb: 600,
                ..inside()
            })
        }),
        "ok    limits",
        "",
    );
    says(
        &with_b(|| Outcome::NoExec("403".into())),
        "FAIL  exec",
        "on b: 403",
    );
}

#[test]
fn storage_needs_a_class_that_can_make_a_volume() {
    let class = |name: &str, provisioner: &str, is_default: bool| {
        let mark = json!({"storageclass.kubernetes.io/is-default-class": is_default.to_string()});
        json!({"metadata": {"name": name, "annotations": mark}, "provisioner": provisioner})
    };
    let none = json!({"storage": {"type": "none"}});
    let gp2 = json!({"storage": {"volume": {"storageClass": "gp2"}}});
    for (classes, drivers, expected) in [
        (json!([]), vec![], &none),
        (
            json!([class("local", "kubernetes.io/no-provisioner", true)]),
            vec![],
            &none,
        ),
        (
            json!([class("gp2", "kubernetes.io/aws-ebs", true)]),
            vec![],
            &none,
        ),
        (
            json!([class("gp2", "kubernetes.io/aws-ebs", false)]),
            vec!["ebs.csi.aws.com".into()],
            &gp2,
        ),
    ] {
        let survey = Survey {
            storage_classes: object(classes),
            csi_drivers: drivers,
            ..cluster()
        };
        let report = report(&survey, &healthy(&survey));
        says(&report, "warn  storage", "bucket");
        assert_eq!(&values(&report), expected);
    }
}
