//! What each credential is good for. Writes here are dry runs: only the API server's answer matters.

use futures::future::join_all;
use sandglass_e2e::{Cluster, Finished, NAMESPACE, SANDBOX_NAMESPACE, Value, json, kubectl};

const GATEWAY: &str = "--as=system:serviceaccount:sandglass:sandglass-gateway";
const OPERATOR: &str = "--as=system:serviceaccount:sandglass:sandglass-operator";

/// Asserts which of `rights`, each the words of a `kubectl auth can-i`, the user has in `namespace`.
async fn assert_rights(user: &str, namespace: &str, rights: &[(&str, bool)]) {
    join_all(rights.iter().map(async |(right, expected)| {
        let answer = kubectl(&["auth", "can-i", user, "--namespace", namespace])
            .args(right.split(' '))
            .run()
            .await;
        assert!(
            answer
                .stdout
                .starts_with(if *expected { "yes" } else { "no" }),
            "{answer:#?}"
        );
    }))
    .await;
}

async fn try_create(options: &[&str], manifest: &Value) -> Finished {
    kubectl(&["create", "--dry-run=server", "--filename=-"])
        .args(options)
        .stdin(manifest.to_string())
        .run()
        .await
}

#[tokio::test]
async fn not_even_an_administrator_can_pose_as_a_caller_or_forge_a_result() {
    let executions = Cluster::connect().await.executions();
    let posing = json!({
        "apiVersion": "sandglass.dev/v1alpha1", "kind": "Execution", "metadata": {"name": "posing"},
        "spec": {"language": "bash", "code": "true", "caller": "default"},
    });
    try_create(&[], &posing)
        .await
        .failed_with("only the Sandglass gateway may set spec.caller");
    try_create(&[GATEWAY], &posing).await.ok();

    let name = executions
        .start(json!({"language": "none", "code": "true"}))
        .await;
    let forged = json!({"status": {"stdout": "forged"}}).to_string();
    let patch = kubectl(&[
        "patch",
        "execution",
        &name,
        "--subresource=status",
        "--type=merge",
        "--dry-run=server",
    ]);
    patch
        .args(["--patch", &forged])
        .run()
        .await
        .failed_with("only the Sandglass operator may write the status");
}

#[tokio::test]
async fn the_gateways_credential_reaches_no_pod_and_reads_no_secret() {
    Cluster::connect().await;
    let in_sandboxes = [
        ("create secrets", true),
        ("get secrets", false),
        ("create pods", false),
        ("get pods --subresource=exec", false),
    ];
    assert_rights(GATEWAY, SANDBOX_NAMESPACE, &in_sandboxes).await;
    let at_home = [
        ("create executions", true),
        ("get secrets", false),
        ("patch runners", false),
        ("patch executions --subresource=status", false),
        ("update executions --subresource=status", false),
    ];
    assert_rights(GATEWAY, NAMESPACE, &at_home).await;

    let token = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
        "metadata": {"name": "env-token", "annotations": {"kubernetes.io/service-account.name": "default"}},
    });
    try_create(&[GATEWAY, "--namespace", SANDBOX_NAMESPACE], &token)
        .await
        .failed_with("only a run's environment");
}

#[tokio::test]
async fn the_operators_credential_ends_at_the_sandbox_namespace_and_makes_only_sandboxes() {
    Cluster::connect().await;
    let elsewhere = [
        "create pods",
        "get pods --subresource=exec",
        "get secrets",
        "update networkpolicies",
        "patch executions",
        "patch runners",
    ];
    assert_rights(OPERATOR, NAMESPACE, &elsewhere.map(|right| (right, false))).await;

    let sandbox = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"},
        "spec": {
            "runtimeClassName": "gvisor", "automountServiceAccountToken": false,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "trial", "image": "localhost/none", "resources": {"limits": {"memory": "64Mi"}},
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    });
    let options = [OPERATOR, "--namespace", SANDBOX_NAMESPACE];
    try_create(&options, &sandbox).await.ok();
    for (field, value, cause) in [
        (
            "runtimeClassName",
            Value::Null,
            "must have the RuntimeClass gvisor",
        ),
        ("automountServiceAccountToken", json!(true), "no token"),
        ("hostNetwork", json!(true), "violates PodSecurity"),
    ] {
        let mut pod = sandbox.clone();
        pod["spec"][field] = value;
        try_create(&options, &pod).await.failed_with(cause);
    }
}

#[tokio::test]
async fn the_shipped_roles_hold_only_where_they_are_bound() {
    let namespace = Cluster::connect().await.scratch_namespace().await;
    for (role, may_run) in [("viewer", false), ("user", true)] {
        let bind = [
            format!("--clusterrole=sandglass-{role}"),
            format!("--user={role}"),
        ];
        kubectl(&[
            "create",
            "rolebinding",
            role,
            "--namespace",
            &namespace.name,
        ])
        .args(bind)
        .ok()
        .await;
        let user = format!("--as={role}");
        let rights = [
            ("list executions", true),
            ("create executions", may_run),
            ("patch executions", may_run),
        ];
        assert_rights(&user, &namespace.name, &rights).await;
        assert_rights(&user, NAMESPACE, &[("get executions", false)]).await;
    }
}
