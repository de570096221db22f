//! What is particular to Bash.

use sandglass_e2e::json;

use crate::{files, run_with};

#[tokio::test]
async fn the_process_limit_is_not_used_up_over_time() {
    let code = r#"
        for n in $(seq 100); do /bin/true || exit; done
        for n in $(seq 16); do sleep 0.2 & done; wait
        . ./lib.sh; greet "$(nproc)""#;
    let more = json!({"additional_files": files(&[("lib.sh", "greet() { echo \"done $1\"; }")])});
    run_with("bash", code, more).await.printed("done 1\n").has("stderr", "");
}
