//! What is particular to Bash.

use sandglass_e2e::{Outcome, json};

use crate::{file_names, files, mcp, run, run_with};

#[tokio::test]
async fn the_process_limit_is_not_used_up_over_time() {
    let code = r#"
        for n in $(seq 100); do /bin/true || exit; done
        for n in $(seq 16); do sleep 0.2 & done; wait
        . ./lib.sh; greet "$(nproc)""#;
    let library = files(&[("lib.sh", "greet() { echo \"done $1\"; }")]);
    let more = json!({"additional_files": library, "timeout_seconds": 55});
    run_with("bash", code, more)
        .await
        .printed("done 1\n")
        .has("stderr", "");
}

#[tokio::test]
async fn the_scripts_folder_is_the_workspace_and_its_path_opens_the_script() {
    let code = r#"# first line
        here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
        if [[ $1 ]]; then echo "again $here"; exit; fi
        echo 'echo new' >lib.sh; echo 'echo namesake' >main.sh
        source "$(dirname "$0")/lib.sh"; source "${0%/*}/lib.sh"; source "$here/main.sh"
        echo "$here $(dirname "$(readlink -f "$0")") ${BASH_SOURCE[0]%/*} $(dirname a/b)"
        echo '${0%/*}'
        head -1 "$0"; bash "$0" again; ls -A "$here""#;
    let expected = "new\nnew\nnamesake\n/data /data /data a\n${0%/*}\n# first line\nagain /data\nlib.sh\nmain.sh\n";
    run("bash", code).await.printed(expected).has("stderr", "");

    let own_path = r#"# first line
        head -1 "$(cd "$(dirname "$0")" && pwd)/$(basename "$0")""#;
    run("bash", own_path).await.printed("# first line\n");
}

#[tokio::test]
async fn output_through_a_process_substitution_arrives_though_a_daemon_holds_the_pipe() {
    let code = "exec > >(tee run.log) 2>&1; sleep 600 & echo first";
    let result = run("bash", code).await.printed("first\n");
    assert_eq!(file_names(&result), ["run.log"]);
    assert_eq!(result.file("run.log")["size"], 6);
}

#[tokio::test]
async fn a_script_saved_on_windows_runs_and_validates_as_the_clean_one_does() {
    let code =
        "\u{feff}#!/bin/bash\r\nfor n in 1 \\\r\n  2; do\r\n  cat <<END\r\n$n\r\nEND\r\ndone\r\n";
    run_with("bash", code, json!({"entrypoint_filename": "job.sh"}))
        .await
        .printed("1\n2\n")
        .has("stderr", "");
    let mcp = mcp().await;
    mcp.call("validate_code", json!({"language": "bash", "code": code}))
        .await
        .has("valid", true);
    let invalid = json!({"language": "bash", "code": format!("{code}fi\r\n")});
    assert_eq!(
        mcp.call("validate_code", invalid).await["errors"][0]["line"],
        8
    );
}

#[tokio::test]
async fn other_carriage_returns_stay_and_a_workspace_script_that_has_them_is_named() {
    let code = "cat <<END\nHost: a\r\nEND\nbash tools/x.sh";
    let more =
        json!({"additional_files": files(&[("tools/x.sh", "if true; then\r\n  echo\r\nfi\r\n")])});
    let result = run_with("bash", code, more)
        .await
        .ended(Outcome::Error)
        .has("stdout", "Host: a\r\n");
    result.says("tools/x.sh had Windows line ends");
}
