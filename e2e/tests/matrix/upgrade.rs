//! From the release to this checkout, with work in flight.

use std::cell::Cell;

use sandglass_e2e::{Cluster, NAMESPACE, Outcome, Program, SANDBOX_NAMESPACE};
use sandglass_e2e::{helm, http, installed_values, json, kubectl};

use crate::in_flight::{Chat, LongRun, count_until};

fn variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: run `cargo xtask test matrix upgrade`"))
}

/// `how` is `--reuse-values` or `--reset-values`.
fn upgrade_to_checkout(how: &str) -> Program {
    helm(&[
        "upgrade",
        "--install",
        NAMESPACE,
        "charts/sandglass",
        how,
        "--values",
        &installed_values(),
    ])
}

async fn install_release(cluster: &Cluster) {
    let (chart, values) = (
        variable("SANDGLASS_RELEASED_CHART"),
        variable("SANDGLASS_RELEASED_VALUES"),
    );
    cluster.uninstall().await;
    // Helm leaves these, and the release must bring its own.
    kubectl(&["delete", "namespace", SANDBOX_NAMESPACE])
        .ok()
        .await;
    let definitions = ["erasures", "executions", "preparations", "runners"]
        .map(|it| format!("{it}.sandglass.dev"));
    kubectl(&["delete", "crd"]).args(definitions).ok().await;
    helm(&["install", NAMESPACE, &chart, "--values", &values])
        .ok()
        .await;
    cluster.settled().await;
    cluster.warm("bash", 1).await;
}

async fn largest_memory_mb(cluster: &Cluster) -> Option<u64> {
    cluster.mcp().call("list_runners", json!({})).await["limits"]["maxMemoryMb"].as_u64()
}

/// Upgrades twice, as an administrator would who first keeps the old values and then takes the new defaults.
/// Each caller counts its calls, without keys or retries.
async fn upgrade_under_load(cluster: &Cluster) {
    let is_over = Cell::new(false);
    let upgrade = async {
        for (how, memory_mb) in [("--reuse-values", 2048), ("--reset-values", 4096)] {
            upgrade_to_checkout(how).ok().await;
            cluster.settled().await;
            assert_eq!(
                largest_memory_mb(cluster).await,
                Some(memory_mb),
                "after {how}"
            );
        }
        is_over.set(true);
    };
    let (files, session) = (Chat::new(cluster), Chat::new(cluster));
    tokio::join!(
        upgrade,
        count_until(&is_over, async || files
            .run("bash", "echo >>log; sleep 2; wc -l <log")
            .await),
        count_until(&is_over, async || session
            .in_session("sleep 0.5; echo $((++count))")
            .await),
    );
    session.end_session().await;
}

#[tokio::test]
async fn an_upgrade_from_the_release_loses_nothing_and_runs_nothing_twice() {
    let cluster = Cluster::connect().await;
    let _restore = upgrade_to_checkout("--reset-values")
        .args(["--wait"])
        .on_drop();
    install_release(&cluster).await;

    // The copy keeps the released image, with the released supervisor in it.
    let old_runner = cluster.scratch_runner("bash", |_| ()).await;
    let chat = Chat::new(&cluster);
    let make = "mkdir -p bin empty; echo 'echo ran' >bin/tool; chmod +x bin/tool; echo kept >note";
    let made = chat.run("bash", make).await.ok();
    chat.in_session("idle=remembered").await.ok();
    let long = LongRun::start(&cluster).await;

    upgrade_under_load(&cluster).await;

    long.wake().await;
    long.assert_ran_once().await;
    assert_eq!(cluster.status_of(&made).await.outcome, Some(Outcome::Ok));
    let download = http()
        .get(made.file("note")["url"].as_str().unwrap())
        .send()
        .await
        .unwrap();
    assert_eq!(download.text().await.unwrap(), "kept\n");
    chat.run("bash", "bin/tool; cat note; ls -d empty")
        .await
        .printed("ran\nkept\nempty\n");
    chat.in_session("echo $idle").await.printed("remembered\n");
    chat.run(&old_runner.name, "cat note")
        .await
        .printed("kept\n");

    // The released supervisor knows no links. It must still work beside one, and not be taken to have deleted it.
    chat.run("bash", "ln -s note alias").await.ok();
    chat.run(&old_runner.name, "echo one-shot >>note")
        .await
        .ok();
    chat.in_session("echo session >>note; echo $idle")
        .await
        .printed("remembered\n");
    chat.run("bash", "readlink alias; cat alias")
        .await
        .printed("note\nkept\none-shot\nsession\n");
    chat.end_session().await;
}
