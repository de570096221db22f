//! Runs the corpus with a launcher and with a new interpreter, and requires that nobody could tell which.

use futures::future::join_all;
use sandglass_e2e::{Cluster, Scratch, ToolResult, Value, json};

use crate::corpus::{self, Program};
use crate::{files, run_with};

/// The same image as `language`, with `command` started after the code has arrived.
async fn without_launcher(language: &str, command: &str) -> Scratch {
    let cluster = Cluster::connect().await;
    cluster
        .scratch_runner(language, |spec| {
            spec.launcher = None;
            spec.env.remove("BASH_ENV");
            spec.run = Some(vec![command.into(), "{file}".into()]);
        })
        .await
}

/// Python with every sandbox started as those of its data pool are. The pool itself may be empty.
pub async fn with_data_libraries() -> Scratch {
    let cluster = Cluster::connect().await;
    cluster
        .scratch_runner("python", |spec| {
            spec.launcher.get_or_insert_default().push("--data".into())
        })
        .await
}

/// All that a caller sees of a run.
fn observed(result: &ToolResult) -> Value {
    // Node's own frames are not the same ones when its main module starts from a callback.
    let is_internal =
        |line: &&str| line.trim_start().starts_with("at ") && line.contains("node:internal");
    let stderr: Vec<_> = result
        .stderr()
        .lines()
        .filter(|line| !is_internal(line))
        .collect();
    let files = result["files"].as_array().into_iter().flatten();
    let files: Vec<_> = files.map(|file| (&file["name"], &file["size"])).collect();
    json!([
        result["outcome"],
        result["exitCode"],
        result["stdout"],
        stderr,
        files
    ])
}

async fn compare(programs: &[Program], fresh: &str, launched: &[&str]) {
    for program in programs {
        let mut more = json!({"stdin": "one\ntwo\n", "additional_files": files(program.files)});
        more["environment"] = program
            .environment
            .iter()
            .map(|(name, value)| (*name, *value))
            .collect();
        let languages = [fresh].into_iter().chain(launched.iter().copied());
        let results =
            join_all(languages.map(|language| run_with(language, program.code, more.clone())))
                .await;
        let (expected, others) = results.split_first().expect("the fresh run");
        // Or else both could be broken in the same way.
        assert!(
            expected.stdout().contains(program.prints),
            "{}\n{expected:?}",
            program.about
        );
        for result in others {
            assert_eq!(
                observed(result),
                observed(expected),
                "{}\n{result:?}",
                program.about
            );
        }
    }
}

#[tokio::test]
async fn python_is_like_a_new_interpreter_in_both_pools() {
    let (fresh, data) = (
        without_launcher("python", "/usr/bin/python3").await,
        with_data_libraries().await,
    );
    compare(corpus::PYTHON, &fresh.name, &["python", &data.name]).await;
}

#[tokio::test]
async fn javascript_is_like_a_new_node() {
    let fresh = without_launcher("javascript", "node").await;
    compare(corpus::JAVASCRIPT, &fresh.name, &["javascript"]).await;
}

#[tokio::test]
async fn typescript_is_like_a_new_bun() {
    let fresh = without_launcher("typescript", "bun").await;
    compare(corpus::JAVASCRIPT, &fresh.name, &["typescript"]).await;
}

#[tokio::test]
async fn bash_is_like_a_new_shell() {
    let fresh = without_launcher("bash", "bash").await;
    compare(corpus::BASH, &fresh.name, &["bash"]).await;
}

#[tokio::test]
async fn no_two_python_runs_share_a_random_seed() {
    let data = with_data_libraries().await;
    let code =
        "import random, numpy\nprint(random.random(), numpy.random.rand(), hash('a'), sep='\\n')";
    let results = join_all([(); 2].map(|()| crate::run(&data.name, code))).await;
    let [first, second] = [&results[0], &results[1]].map(|result| result.stdout().lines());
    assert_eq!(
        first
            .zip(second)
            .filter(|(one, other)| one != other)
            .count(),
        3,
        "{results:?}"
    );
}
