//! `kubectl sandglass cp`.

use std::{env, fs};

use sandglass_e2e::{Cluster, Program, kubectl};

use crate::support::binary;

/// Through kubectl, which finds the plugin on `PATH`.
fn cp(source: &str, destination: &str) -> Program {
    let plugins = binary("kubectl-sandglass")
        .parent()
        .expect("a folder")
        .display()
        .to_string();
    kubectl(&["sandglass", "cp", source, destination]).env(
        "PATH",
        format!("{plugins}:{}", env::var("PATH").expect("a PATH")),
    )
}

#[tokio::test]
async fn a_file_goes_in_and_comes_back_byte_for_byte() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name).display().to_string();
    let content: Vec<u8> = (0..3_000_000u32).map(|n| (n % 251) as u8).collect();
    fs::write(at("ćw #2 50%.bin"), &content).unwrap();
    fs::write(at("note"), "text").unwrap();
    fs::create_dir(at("back")).unwrap();

    let stored = cp(&at("ćw #2 50%.bin"), ":in/").ok().await;
    let (id, name) = stored.trim_end().split_once(':').unwrap();
    assert_eq!(name, "in/ćw #2 50%.bin");
    // An empty URL means a port-forward.
    cp(stored.trim_end(), &at("back"))
        .env("SANDGLASS_URL", "")
        .ok()
        .await;
    assert!(fs::read(at("back/ćw #2 50%.bin")).unwrap() == content);

    cp(&at("note"), &format!("{id}:renamed.txt")).ok().await;
    assert_eq!(cp(&format!("{id}:renamed.txt"), "-").ok().await, "text");

    cp(&format!("{id}:absent"), &at("note"))
        .run()
        .await
        .failed_with("has no file \"absent\"");
    assert_eq!(fs::read_to_string(at("note")).unwrap(), "text");
    cp(&at("note"), &format!("{id}:../up"))
        .run()
        .await
        .failed_with("`..`");
    cp(&at("back"), ":")
        .run()
        .await
        .failed_with("not a regular file");
}

#[tokio::test]
async fn a_link_is_copied_as_its_file_and_only_from_within_the_workspace() {
    let code = "mkdir lib; printf text > lib/x; ln -s lib folder; ln -s /etc/passwd outward";
    let run = Cluster::connect().await.mcp().bash(code).await.ok();
    let (id, folder) = (run.string("conversation_id"), tempfile::tempdir().unwrap());
    let local = folder.path().display().to_string();

    cp(&format!("{id}:outward"), &local)
        .run()
        .await
        .failed_with("leads outside");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    cp(&format!("{id}:/mnt/data/folder/x"), &local).ok().await;
    let copy = folder.path().join("x");
    assert!(!copy.is_symlink() && fs::read(copy).unwrap() == b"text");
}
