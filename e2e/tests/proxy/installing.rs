//! Each way of installing a package, and what becomes of it.

use kube::ResourceExt;
use sandglass_crds::names;
use sandglass_e2e::upstreams::{NPM_HOST, PYPI_HOST};
use sandglass_e2e::{Outcome, Value, json};

use crate::support::{NO_PACKAGES_NAMESPACE, Suite};

/// Requires that a result's or a status's `packages` are these, in any order.
#[track_caller]
fn assert_packages(packages: &Value, expected: &[&str]) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut found: Vec<_> = (packages.as_array().into_iter().flatten())
        .map(|package| format!("{} {}", text(&package["name"]), text(&package["version"])))
        .collect();
    found.sort();
    assert_eq!(found, expected);
}

const SCRIPT: &str = r#"# /// script
# dependencies = ["tiny-inline"]
# ///
import tiny_greeting, tiny_inline
print(tiny_greeting.__version__, tiny_inline.__version__)"#;

const SHELL: &str = "set -e
pip install --quiet tiny-pip
uv pip install --quiet tiny-uv
npm install --silent tiny-shell
tiny-greet";

const NODE: &str = r#"import { version } from "tiny-module";
const python = "import tiny_greeting, tiny_words, tiny_inline, tiny_pip, tiny_uv; print(tiny_words.__version__)";
console.log(version, require("tiny-common").version, require("tiny-shell").version);
console.log(require("node:child_process").execFileSync("python3", ["-c", python], { encoding: "utf8" }).trim());"#;

#[tokio::test]
async fn packages_last_for_their_conversation_and_are_seen_by_no_other() {
    let suite = Suite::join().await;
    let (chat, other) = (suite.chat(), suite.chat());
    // The index also has tiny-greeting 2.0 and tiny-common 2.0.0, so a second resolution would show.
    let asked = ["tiny-greeting<2", "npm:tiny-common@1", "npm:tiny-module"];
    let first = chat
        .install("python", &asked, SCRIPT)
        .await
        .printed("1.0 1.0\n");
    let installed = [
        "@tiny/words 1.0.0",
        "tiny-common 1.0.0",
        "tiny-greeting 1.0",
        "tiny-inline 1.0",
        "tiny-module 1.0.0",
        "tiny-words 1.0",
    ];
    assert_packages(&first["packages"], &installed);
    assert_packages(
        &json!(suite.cluster.status_of(&first).await.packages),
        &installed,
    );
    first.says("tiny-greeting 1.0");

    let (shell, elsewhere) = tokio::join!(
        chat.run("bash", SHELL),
        other.run("python", "import tiny_greeting")
    );
    let shell = shell.printed("tiny_greeting 1.0\n");
    assert_packages(
        &shell["packages"],
        &["tiny-pip 1.0", "tiny-shell 1.0.0", "tiny-uv 1.0"],
    );
    // The index has a package of that name, and nothing guesses that it is meant.
    elsewhere
        .refused("No module named 'tiny_greeting'")
        .says("its name on PyPI in `packages`");

    let _outage = suite.upstreams.take_indexes_down();
    let before = suite.upstreams.requests().len();
    let node = chat
        .install("javascript", &["tiny-common", "pypi:tiny-greeting"], NODE)
        .await;
    let node = node.printed("1.0.0 1.0.0 1.0.0\n1.0\n");
    assert_packages(
        &node["packages"],
        &["tiny-common 1.0.0", "tiny-greeting 1.0"],
    );
    assert_eq!(suite.upstreams.requests().len(), before);
    assert_eq!(chat.files().await, [""; 0]);
}

#[tokio::test]
async fn a_session_shares_its_packages_with_one_shot_runs() {
    let suite = Suite::join().await;
    let chat = suite.chat();
    let magic = chat
        .cell(&[], "%pip install --quiet tiny-magic\nimport tiny_magic")
        .await
        .ok();
    assert_packages(&magic["packages"], &["tiny-magic 1.0"]);
    chat.install(
        "python",
        &["tiny-greeting"],
        "import tiny_magic; print(tiny_magic.__version__)",
    )
    .await
    .printed("1.0\n");
    chat.cell(
        &[],
        "import tiny_greeting; print(tiny_greeting.__version__, tiny_magic.__version__)",
    )
    .await
    .printed("2.0 1.0\n");
    chat.end_session().await;
}

#[tokio::test]
async fn typescript_installs_packages_and_keeps_them() {
    let chat = Suite::join().await.chat();
    let code = r#"import { version } from "tiny-module";
console.log(version as string, require("tiny-common").version);"#;
    let first = chat
        .install("typescript", &["tiny-module", "tiny-common@1"], code)
        .await;
    assert_packages(
        &first.printed("1.0.0 1.0.0\n")["packages"],
        &[
            "@tiny/words 1.0.0",
            "tiny-common 1.0.0",
            "tiny-module 1.0.0",
        ],
    );
    chat.run("typescript", code).await.printed("1.0.0 1.0.0\n");
}

const PROJECT: &str = r#"set -e
mkdir app && cd app
echo '{}' >package.json
npm install --silent tiny-project
uv venv --quiet
. .venv/bin/activate
uv pip install --quiet tiny-project
node --print 'require.resolve("tiny-project")'
python -c 'import tiny_project; print(tiny_project.__file__)'"#;

#[tokio::test]
async fn a_projects_own_packages_are_ordinary_files() {
    let chat = Suite::join().await.chat();
    let files = [
        "app/node_modules/tiny-project/index.js",
        "app/.venv/lib/python3.13/site-packages/tiny_project/__init__.py",
    ];
    let run = chat.run("bash", PROJECT).await;
    let run = run.printed(&format!("/data/{}\n/data/{}\n", files[0], files[1]));
    assert_packages(&run["packages"], &[]);
    for file in files {
        chat.call("read_file", json!({"filename": file}))
            .await
            .ok()
            .says("1.0");
    }
}

#[tokio::test]
async fn a_package_of_the_image_costs_no_request() {
    let suite = Suite::join().await;
    let asked = async || {
        suite.connections(r#"purpose="pypi""#).await + suite.connections(r#"purpose="npm""#).await
    };
    let before = (asked().await, suite.upstreams.requests().len());
    let packages = ["requests", "Jinja2>=3", "npm:papaparse"];
    let run = suite
        .chat()
        .install("python", &packages, "print(1)")
        .await
        .printed("1\n");
    assert_eq!(run["packages"].as_array().map(Vec::len), Some(3), "{run:?}");
    assert_eq!((asked().await, suite.upstreams.requests().len()), before);
}

#[tokio::test]
async fn another_version_of_a_preloaded_library_takes_its_place() {
    let suite = Suite::join().await;
    let chat = suite.chat();
    // The second run's interpreter has also imported the image's numpy before it is given the conversation's.
    for packages in [&["numpy==1.0"][..], &[]] {
        let pods = suite.pods_once_warm("data").await;
        let run = chat
            .install("python", packages, "import numpy; print(numpy.__version__)")
            .await;
        let name = suite.cluster.status_of(&run.printed("1.0\n")).await.pod;
        let pod = pods
            .iter()
            .find(|pod| pod.metadata.name == name)
            .expect("a warm Pod");
        assert_eq!(pod.labels()[names::POOL_LABEL], "data");
    }
}

#[tokio::test]
async fn a_runner_installs_its_packages_for_everyone() {
    let suite = Suite::join().await;
    let runner = suite
        .cluster
        .scratch_runner("python", |spec| spec.install = vec!["tiny-runner".into()])
        .await;
    let code =
        "import tiny_runner; print(tiny_runner.__file__.startswith('/sandglass/runner-packages/'))";
    // Even for a caller who may install nothing.
    let executions = suite.cluster.executions_in(NO_PACKAGES_NAMESPACE);
    let status = executions
        .run(json!({"language": runner.name, "code": code}))
        .await;
    assert_eq!(
        (status.outcome, status.stdout.as_deref()),
        (Some(Outcome::Ok), Some("True\n")),
        "{status:#?}"
    );
}

const UPLOADS: &str = r#"
import os, urllib.error, urllib.request

pypi, npm = os.environ["SANDGLASS_PYPI"], os.environ["SANDGLASS_NPM"].rstrip("/")
for method, url in ("GET", f"{pypi}/simple/tiny-words/"), ("POST", f"{pypi}/"), ("PUT", f"{npm}/tiny-mine"), ("DELETE", f"{npm}/tiny-common"):
    try:
        print(urllib.request.urlopen(urllib.request.Request(url, method=method)).status)
    except urllib.error.HTTPError as error:
        print(error.status)"#;

#[tokio::test]
async fn nothing_can_be_uploaded_to_a_mirror() {
    let suite = Suite::join().await;
    suite
        .cluster
        .mcp()
        .python(UPLOADS)
        .await
        .printed("200\n405\n405\n405\n");
    let mut writes = suite.upstreams.requests();
    writes.retain(|it| [PYPI_HOST, NPM_HOST].contains(&it.host.as_str()) && it.method != "GET");
    assert!(writes.is_empty(), "{writes:#?}");
}
