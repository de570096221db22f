//! Publishing to a registry, and installing from there.

use std::net::TcpListener;
use std::process::Stdio;

use sandglass_e2e::{Cluster, Component, NAMESPACE, Program, Server, Value};
use sandglass_e2e::{ensure, helm, http, inside, installed_values, json, until};
use tokio::process::{Child, Command};

/// The other runners are pushed the same way, and take minutes to compress.
const PUBLISHED: [&str; 4] = ["operator", "gateway", "supervisor", "typescript"];

/// One registry at one address on both loopbacks: the machine's for pushing, and the node's for pulling.
struct Registry {
    address: String,
    _servers: (Child, Server),
    _folder: tempfile::TempDir,
}

impl Registry {
    async fn start() -> Self {
        let free = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
        let address = free.expect("a free port").to_string();
        let folder = tempfile::tempdir().expect("a temporary folder");
        let settings = json!({
            "version": "0.1",
            "log": {"level": "error", "accesslog": {"disabled": true}},
            "storage": {"filesystem": {"rootdirectory": folder.path()}},
            "http": {"addr": address},
        });
        let file = folder.path().join("settings.yaml").display().to_string();
        std::fs::write(&file, settings.to_string()).expect("room for the settings");

        // It logs an error for each layer that a push asks about and it does not have yet.
        let outside = Command::new("registry")
            .args(["serve", &file])
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn();
        let servers = (
            outside.expect("the registry starts"),
            Server::start(&["registry", "serve", &file]),
        );
        let url = format!("http://{address}/v2/");
        until("both ends of the registry answer", async || {
            http()
                .get(&url)
                .send()
                .await
                .map_err(|error| error.to_string())?;
            let tried = inside("curl").args(["--fail", &url]).run().await;
            ensure(tried.success, tried)
        })
        .await;
        Self {
            address,
            _servers: servers,
            _folder: folder,
        }
    }
}

#[tokio::test]
async fn the_published_chart_runs_the_images_published_with_it() {
    let cluster = Cluster::connect().await;
    let registry = Registry::start().await;
    let prefix = format!("{}/team", registry.address);
    let push = [
        "xtask",
        "images",
        "--push",
        &prefix,
        "--plain-http",
        "--only",
        &PUBLISHED.join(","),
    ];
    Program::new("cargo").args(push).ok().await;

    // Nothing in these values says where the published images are.
    let mut values =
        serde_json::from_slice::<Value>(&std::fs::read(installed_values()).unwrap()).unwrap();
    values["image"] = json!({});
    let images = values["images"].as_object_mut().unwrap();
    images.retain(|name, _| !PUBLISHED.contains(&name.as_str()));
    for (name, image) in images {
        image["repository"] = json!(format!("localhost/sandglass-{name}"));
    }
    let chart = format!("oci://{prefix}/charts/sandglass");
    let upgrade = helm(&[
        "upgrade",
        NAMESPACE,
        &chart,
        "--plain-http",
        "--reset-values",
        "--values",
        "-",
    ]);
    upgrade.stdin(values.to_string()).ok().await;
    cluster.settled().await;

    let version = env!("CARGO_PKG_VERSION");
    let gateway = cluster
        .pods_of(Component::Gateway)
        .await
        .remove(0)
        .spec
        .unwrap();
    assert_eq!(
        gateway.containers[0].image,
        Some(format!("{prefix}/sandglass-gateway:{version}"))
    );
    let runner = cluster.runners().get("typescript").await.unwrap();
    assert_eq!(
        runner.spec.image,
        format!("{prefix}/sandglass-typescript:{version}")
    );
    cluster
        .mcp()
        .run("typescript", "console.log(6 * 7)")
        .await
        .printed("42\n");
}
