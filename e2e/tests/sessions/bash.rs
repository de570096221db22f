//! A Bash session takes what a script takes, and outlives it.

use sandglass_e2e::{Cluster, Outcome, json};

use crate::notebook::{Notebook, state};

async fn notebook() -> Notebook {
    Notebook::new(Cluster::connect().await.mcp(), "bash")
}

#[tokio::test]
async fn what_ends_a_script_ends_only_the_call() {
    let notebook = notebook().await;
    let define = r#"
        declare -A sizes=([a b]=$'1\n2') empty; list=(x 'y z'); export E=e; readonly R=r; count=0
        mkdir d; cd d; shopt -s nullglob; exec 3>log
        fail() { false; }
        hide() { local count=99 list leaked=1; local -r frozen=1; echo "$missing"; }"#;
    notebook.run(define).await.printed("");

    let endings = [
        (
            "set -e; trap 'echo failed $? $LINENO' ERR; false",
            1,
            "failed 1 1\n",
        ),
        ("set -e; trap 'echo failed' ERR; fail", 1, ""),
        (
            "set -Eeuo pipefail; trap 'echo failed; exit 9' ERR; fail",
            9,
            "failed\n",
        ),
        ("set -euo pipefail; echo $missing", 1, ""),
        ("set -u; echo $missing", 1, ""),
        ("set -eu; trap 'echo left $?' EXIT; hide", 1, "left 1\n"),
        (": ${missing:?}", 1, ""),
        ("set -e; source nothing.sh", 1, ""),
        ("set -e; exit 3", 3, ""),
        ("builtin exit 4", 4, ""),
        ("exec no-such-command", 127, ""),
        ("kill $$", 143, ""),
    ];
    for (code, exit_code, stdout) in endings {
        let result = notebook
            .run(&format!("((++count)); {code}\necho after"))
            .await
            .ended(Outcome::Error);
        let result = result
            .has("exitCode", exit_code)
            .has("stdout", stdout)
            .has("session", state(true, true));
        assert!(!result.stderr().contains("/opt/sandglass"), "{result:?}");
    }
    notebook
        .run("again() { again; }; again")
        .await
        .ended(Outcome::Error)
        .says("nesting level");

    let show = r#"
        echo "$count ${sizes[a b]} ${empty@a} ${list[1]} $(printenv E) ${R@a} $PWD ${leaked-no} ${frozen-no}" none*
        type -t fail; echo open >&3; cat log; ls /proc/self/fd | xargs"#;
    let expected = format!(
        "{} 1\n2 A y z e r /data/d no no\nfunction\nopen\n0 1 2 3 4\n",
        endings.len()
    );
    notebook.run(show).await.printed(&expected);

    notebook
        .run("sleep 600 & server=$!; : ${missing:?}")
        .await
        .says("background processes still run");
    notebook.run("kill $server").await.ok();
    notebook.end().await;
}

#[tokio::test]
async fn traps_run_as_a_scripts_do_and_last_for_one_call() {
    let notebook = notebook().await;
    for (code, exit_code, stdout) in [
        ("trap 'echo left $?' EXIT; echo body", 0, "body\nleft 0\n"),
        (
            "trap 'echo left $?; exit 5; echo after' EXIT; exit 3",
            5,
            "left 3\n",
        ),
        (
            "set -e; trap 'echo left $?' 0; (exit 7); echo after",
            7,
            "left 7\n",
        ),
        (
            "trap 'echo left' EXIT; trap -p EXIT; trap - EXIT",
            0,
            "trap -- 'echo left' EXIT\n",
        ),
        ("(trap 'echo inner' EXIT); echo outer", 0, "inner\nouter\n"),
        (
            "trap 'echo failed' ERR; f() { false; true; }; f; false",
            1,
            "failed\n",
        ),
        (
            "f() { trap 'echo returned; trap - RETURN' RETURN; echo body; }; f",
            0,
            "body\nreturned\n",
        ),
        ("false; echo plain", 0, "plain\n"),
    ] {
        notebook
            .run(code)
            .await
            .has("exitCode", exit_code)
            .has("stdout", stdout)
            .has("stderr", "");
    }
    let stopped = notebook
        .run_with(
            "trap 'echo left' EXIT; sleep 600",
            json!({"timeout_seconds": 1}),
        )
        .await;
    stopped
        .ended(Outcome::TimedOut)
        .has("stdout", "left\n")
        .has("session", state(true, true));
    notebook.end().await;
}

#[tokio::test]
async fn each_call_starts_with_its_streams_and_nothing_it_declares_breaks_the_next() {
    let notebook = notebook().await;
    notebook
        .run("exec >out.txt 2>&1; trap 'echo left' EXIT; echo hidden")
        .await
        .printed("");
    notebook
        .run("cat out.txt; exec <&- >&- 2>&- 3>&- 4>&-")
        .await
        .printed("hidden\nleft\n");

    let logged = notebook
        .run("exec > >(sleep 0.1; tee run.log) 2>&1; echo first")
        .await
        .printed("first\n");
    assert_eq!(logged.file("run.log")["size"], 6);
    notebook
        .run("exec > >(tee run.log); sleep 600 & echo second")
        .await
        .printed("second\n");

    let shadow = r#"
        for name in : cd declare echo eval exec export local mapfile printf read return set source trap unset; do
          builtin eval "$name() { builtin echo mine; }"
        done
        PATH=/nowhere; readonly IFS=x; builtin set -aCf"#;
    notebook.run(shadow).await.printed("");
    notebook
        .run("if (")
        .await
        .ended(Outcome::CompileError)
        .says("line 2");
    notebook
        .run("${missing:?}")
        .await
        .ended(Outcome::Error)
        .has("session", state(true, true));
    let inputs = json!({"variables": {"v": 1}, "environment": {"E": "e"}});
    notebook
        .run_with(r#"echo; builtin echo "$v $E $PATH""#, inputs)
        .await
        .printed("mine\n1 e /nowhere\n");
    notebook.end().await;
}

#[tokio::test]
async fn a_call_has_its_time_zone_its_folder_and_any_line_ends() {
    let notebook = notebook().await;
    let zones = "printf '%(%Z)T ' 0; date -d @0 +%Z";
    notebook.run(zones).await.printed("UTC UTC\n");
    notebook
        .run_with(zones, json!({"environment": {"TZ": "Asia/Tokyo"}}))
        .await
        .printed("JST JST\n");

    let beside = r#"echo 'echo new' >lib.sh; . "$(dirname "$0")/lib.sh"; . "${BASH_SOURCE%/*}/lib.sh"
        [[ $0 == "${BASH_SOURCE[0]}" ]] && head -c 4 "$0""#;
    notebook.run(beside).await.printed("new\nnew\necho");
    notebook
        .run("\u{feff}if true; then\r\n  echo clean\r\nfi\r\n")
        .await
        .printed("clean\n");
    notebook.end().await;
}
