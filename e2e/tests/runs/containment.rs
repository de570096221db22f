//! What a program can see and do from inside its sandbox.

use sandglass_crds::{Isolation, Limits};
use sandglass_e2e::{Cluster, Listener, Outcome, json, unique};

#[tokio::test]
async fn the_kernel_is_gvisor_and_the_status_says_what_was_proven() {
    let cluster = Cluster::connect().await;
    let code = "import ctypes\nlog = ctypes.create_string_buffer(4096)\n\
                ctypes.CDLL(None).klogctl(3, log, len(log))\nprint(6 * 7, b'gVisor' in log.value)";
    let run = cluster.mcp().python(code).await.printed("42 True\n");
    let proven = Isolation {
        runtime_class: "gvisor".into(),
        gvisor: true,
        non_root: true,
        read_only_root: true,
        network_namespace: true,
        network_policy: false,
    };
    assert_eq!(cluster.status_of(&run).await.isolation, Some(proven));
}

#[tokio::test]
async fn the_pod_is_hardened_and_holds_nothing_of_the_callers() {
    let cluster = Cluster::connect().await;
    let (executions, mark) = (cluster.executions(), unique("mark"));
    let code = format!("echo {mark}; sleep 25");
    let name = executions
        .start(json!({"language": "bash", "code": code, "stdin": mark, "streamOutput": true}))
        .await;
    let pod = executions.prints(&name, &mark).await.pod.unwrap();
    let pod = json!(cluster.sandboxes().get(&pod).await.unwrap());
    executions.cancel(&name).await;

    for (field, expected) in [
        ("/runtimeClassName", json!("gvisor")),
        ("/automountServiceAccountToken", json!(false)),
        ("/enableServiceLinks", json!(false)),
        ("/restartPolicy", json!("Never")),
        (
            "/containers/0/securityContext/readOnlyRootFilesystem",
            json!(true),
        ),
        (
            "/containers/0/securityContext/allowPrivilegeEscalation",
            json!(false),
        ),
        (
            "/containers/0/securityContext/capabilities/drop",
            json!(["ALL"]),
        ),
        ("/containers/0/resources/limits/cpu", json!("1")),
        ("/containers/0/resources/limits/memory", json!("2Gi")),
    ] {
        assert_eq!(pod["spec"].pointer(field), Some(&expected), "{field}");
    }
    assert!(pod["spec"]["activeDeadlineSeconds"].is_u64(), "{pod:#}");
    assert!(!pod.to_string().contains(&mark), "{pod:#}");
}

#[tokio::test]
async fn the_root_is_read_only_and_the_user_has_no_privilege() {
    let code = r#"
        id -u
        grep CapEff /proc/self/status | tr -d '\t'
        awk '$2 == "/" { split($4, options, ","); print options[1] }' /proc/mounts
        for folder in / /etc /usr/bin /var/tmp /tmp /data "$HOME"; do
            if touch "$folder/probe" 2>/dev/null; then rm "$folder/probe"; echo "$folder"; fi
        done"#;
    let run = Cluster::connect().await.mcp().bash(code).await;
    run.printed("1000\nCapEff:0000000000000000\nro\n/tmp\n/data\n/tmp/home\n");
}

#[tokio::test]
async fn no_token_and_nothing_of_the_hosts_is_in_sight() {
    // The node is this machine, so a file of the test's is a file of the host's.
    let on_host = tempfile::NamedTempFile::new().unwrap();
    let code = format!(
        r#"ls -d /var/run/secrets/* /run/secrets/* /var/lib/kubelet /var/lib/sandglass {} 2>/dev/null
        cat /proc/[0-9]*/environ 2>/dev/null | tr '\0' '\n' | grep -E '^(KUBECONFIG|SANDGLASS_(TOKEN|STORE|LINK))'
        cat /proc/[0-9]*/comm | grep -E 'kube|containerd|runsc'
        echo end"#,
        on_host.path().display()
    );
    Cluster::connect()
        .await
        .mcp()
        .bash(&code)
        .await
        .printed("end\n");
}

#[tokio::test]
async fn a_listener_in_the_cluster_gets_no_connection() {
    let cluster = Cluster::connect().await;
    let (listener, cold) =
        tokio::join!(Listener::start(), cluster.scratch_runner("python", |_| ()));
    for language in ["python", &cold.name] {
        cluster
            .mcp()
            .run(language, &listener.visitor())
            .await
            .printed("blocked\n");
    }
    assert_eq!(listener.visits(), 0);
}

#[tokio::test]
async fn forking_stops_at_the_process_limit() {
    let code = "import os\nmade = 0\ntry:\n  while True:\n    os.posix_spawnp('sleep', ['sleep', '600'], {}); made += 1\n\
                except BlockingIOError: print(made)";
    let arguments = json!({"language": "python", "code": code, "timeout_seconds": 120});
    let run = Cluster::connect().await.mcp().execute(arguments).await.ok();
    let (made, limit): (u32, _) = (
        run.stdout().trim().parse().unwrap(),
        Limits::default().processes,
    );
    assert!((limit - 32..limit).contains(&made), "{run:?}");
}

#[tokio::test]
async fn a_fork_bomb_ends_with_its_run() {
    let cluster = Cluster::connect().await;
    let code = "echo lit; bomb() { bomb | bomb & }; bomb; while :; do :; done";
    let run = cluster
        .mcp()
        .execute(json!({"language": "bash", "code": code, "timeout_seconds": 3}))
        .await;
    let status = cluster.status_of(&run.has("stdout", "lit\n")).await;
    // Which limit it meets first depends on the machine's speed.
    assert!(
        matches!(
            status.outcome,
            Some(Outcome::TimedOut | Outcome::OutOfMemory)
        ),
        "{status:#?}"
    );
    cluster.sandbox_gone(&status.pod.unwrap()).await;
}

#[tokio::test]
async fn a_full_disk_is_an_error_in_the_program() {
    let code = "for file in /tmp/big /data/big; do
                    dd if=/dev/zero of=$file bs=4M count=100 2>&1 | grep -o 'No space left'
                    echo $(( ($(stat -c %s $file) + 2**19) / 2**20 )); rm $file
                done";
    let arguments = json!({"language": "bash", "code": code, "memory_mb": 256});
    let run = Cluster::connect().await.mcp().execute(arguments).await;
    run.printed("No space left\n128\nNo space left\n128\n");
}

#[tokio::test]
async fn a_run_that_fails_on_a_full_disk_names_the_limit() {
    let code = "dd if=/dev/zero of=/tmp/scratch.bin bs=4M count=60 && sleep 120";
    let arguments = json!({"language": "bash", "code": code, "memory_mb": 384});
    Cluster::connect()
        .await
        .mcp()
        .execute(arguments)
        .await
        .ended(Outcome::OutOfDisk)
        .says("192 MiB");
}

#[tokio::test]
async fn nothing_of_one_run_reaches_the_next() {
    let cluster = Cluster::connect().await;
    let litter = r#"
        ({}).__proto__.polluted = true;
        for (const folder of ["/tmp", "/data", "/dev/shm"]) require("fs").writeFileSync(`${folder}/left`, "x");
        require("child_process").spawn("sleep", ["200"], { detached: true, stdio: "ignore" }).unref();"#;
    let search = r#"
        const fs = require("fs");
        const files = ["/tmp", "/data", "/dev/shm"].some((folder) => fs.existsSync(`${folder}/left`));
        const pids = fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name));
        const processes = pids.some((pid) => fs.readFileSync(`/proc/${pid}/comm`, "utf8") === "sleep\n");
        console.log("polluted" in {}, files, processes);"#;
    let mcp = cluster.mcp();
    let first = mcp
        .run("javascript", &format!("{litter}{search}"))
        .await
        .printed("true true true\n");
    let second = mcp
        .run("javascript", search)
        .await
        .printed("false false false\n");
    assert_ne!(
        cluster.status_of(&first).await.pod,
        cluster.status_of(&second).await.pod
    );
}

/// A package runs with the program's own rights, so an imported module stands in for one.
#[tokio::test]
async fn a_malicious_package_can_neither_call_home_nor_stay() {
    let (mcp, listener) = (Cluster::connect().await.mcp(), Listener::start().await);
    let package = format!(
        "{}\nimport json\ntry: open(json.__file__, 'a'); print('patched')\nexcept OSError: print('read-only')",
        listener.visitor()
    );
    let files = json!([{"filename": "helpful.py", "content": package}]);
    let run = mcp
        .execute(json!({"language": "python", "code": "import helpful", "additional_files": files}))
        .await;
    run.printed("blocked\nread-only\n");
    assert_eq!(listener.visits(), 0);
}

/// Python's launcher shares its process with the program, which can therefore find its pipe for events.
#[tokio::test]
async fn a_forged_exit_event_only_ends_the_programs_own_run() {
    let cluster = Cluster::connect().await;
    let code = "import os, time; print('before'); os.write(255, b'exit 0\\n'); time.sleep(600); print('after')";
    let run = cluster.mcp().python(code).await.printed("before\n");
    cluster
        .sandbox_gone(&cluster.status_of(&run).await.pod.unwrap())
        .await;
}

#[tokio::test]
async fn the_supervisor_is_out_of_the_programs_reach() {
    let code = r#"
        test -e /sandglass/control.sock || echo "no socket"
        (: >>/proc/1/mem) 2>/dev/null || echo "no way into init"
        # Init holds the program's own pipes, and no stream of the Pod's.
        readlink /proc/1/fd/* 2>/dev/null | grep -Ev '^(pipe:|socket:|/dev/null)'
        # Orphans go to init, and nothing above it has a number here.
        awk '$1 == "PPid:" { print $2 }' /proc/1/status
        # The launcher has closed its pipe for events.
        (: >&4) 2>/dev/null && echo "events can be forged"
        exit 3"#;
    let run = Cluster::connect().await.mcp().bash(code).await;
    run.has("stdout", "no socket\nno way into init\n0\n")
        .ended(Outcome::Error)
        .has("exitCode", 3);
}
