//! The steps in docs/workspaces.md, and what can then be tried on the copy without harm to the original.

use sandglass_e2e::{
    Cluster, Program, Scratch, Value,
    chat::{Chat, download},
    json, kubectl, repository, unique,
};

use super::check_expiry;

/// The example Pod, on `claim` and with an image that the local cluster has.
async fn shell_on(cluster: &Cluster, claim: &str) -> Scratch {
    let example = std::fs::read_to_string(repository().join("examples/store-shell.yaml"))
        .expect("the example");
    let mut pod: Value = serde_yaml::from_str(&example).expect("the example is YAML");
    pod["metadata"]["name"] = json!(unique("store-shell"));
    pod["spec"]["containers"][0]["image"] = json!(
        cluster
            .runners()
            .get("bash")
            .await
            .expect("a Runner")
            .spec
            .image
    );
    pod["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"] = json!(claim);
    let pod = Scratch::create(pod).await;
    kubectl(&[
        "wait",
        "--for=condition=Ready",
        "--timeout=90s",
        "pod",
        &pod.name,
    ])
    .ok()
    .await;
    pod
}

/// Runs the one line of the manual that contains `words`.
async fn follow_manual(words: &str, pod: &Scratch, folder: &std::path::Path) {
    let manual =
        std::fs::read_to_string(repository().join("docs/workspaces.md")).expect("the manual");
    let line = manual
        .lines()
        .find(|line| line.contains(words))
        .expect("the manual has this step");
    let script = format!("cd \"$1\" && {}", line.replace("store-shell", &pod.name));
    Program::new("sh")
        .args(["-c", &script, "sh"])
        .args([folder])
        .ok()
        .await;
}

#[tokio::test]
async fn a_backup_restores_onto_another_volume_where_workspaces_expire() {
    let cluster = Cluster::connect().await;
    cluster.configure(json!({})).await;
    let chat = Chat::new(&cluster);
    let link = chat.upload("año.csv", "a,b\n").await;
    chat.bash("seq 100000 > numbers").await.ok();
    let claim = Scratch::create(json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": unique("restored")},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}},
    }))
    .await;
    let (original, copy) = tokio::join!(
        shell_on(&cluster, "sandglass-store"),
        shell_on(&cluster, &claim.name)
    );

    let folder = tempfile::tempdir().unwrap();
    follow_manual("tar -c", &original, folder.path()).await;
    chat.upload("after-the-backup", "1").await;
    follow_manual("tar -x", &copy, folder.path()).await;
    let storage = json!({"volume": {"existingClaim": claim.name}});
    let reconfigured = cluster.reconfigure(json!({"storage": storage})).await;
    chat.bash("ls; tail -1 numbers")
        .await
        .printed("año.csv\nnumbers\n100000\n");
    assert_eq!(download(link.as_str()).await, b"a,b\n");

    let blobs = async || {
        // Folders vanish under it as they are emptied, so its exit status means nothing.
        let script = "find /store -path '*/blobs/*' -type f | wc -l";
        kubectl(&["exec", &copy.name, "--", "sh", "-c", script])
            .ok()
            .await
            .trim()
            .parse()
            .unwrap()
    };
    check_expiry(&cluster, storage, blobs).await;

    reconfigured.restore().await;
    assert_eq!(
        chat.names().await,
        ["after-the-backup", "año.csv", "numbers"]
    );
}
