//! Each language behaves like a notebook.

use sandglass_e2e::{Cluster, Outcome, json};

use crate::notebook::{Notebook, state};

/// The same steps in one language's words. `x` is 41 after `define`.
struct Script {
    define: &'static str,
    answer: &'static str,
    fail: &'static str,
    exit_with_3: &'static str,
    never_end: [&'static str; 2],
    echo_inputs: &'static str,
}

/// Takes a session through every way in which a call can go wrong without losing the state.
async fn survives(language: &'static str, script: Script) -> Notebook {
    let notebook = Notebook::new(Cluster::connect().await.mcp(), language);
    notebook
        .run(script.define)
        .await
        .printed("")
        .has("session", state(false, true))
        .says("new, empty session");
    notebook
        .run(script.fail)
        .await
        .ended(Outcome::Error)
        .has("stdout", "")
        .says("oops");
    notebook
        .run(script.exit_with_3)
        .await
        .has("exitCode", 3)
        .has("stdout", "");
    notebook.run("if (").await.ended(Outcome::CompileError);
    for code in script.never_end {
        let stopped = notebook.run_with(code, json!({"timeout_seconds": 1})).await;
        stopped
            .ended(Outcome::TimedOut)
            .has("session", state(true, true));
    }
    notebook
        .run_with(script.answer, json!({"variables": {"a b": 1}}))
        .await
        .ended(Outcome::Rejected);
    notebook
        .run(script.answer)
        .await
        .printed("42\n")
        .says("Session: continued");
    for (x, text) in [(1, "a"), (2, "b")] {
        let inputs = json!({"stdin": text, "variables": {"x": x}, "environment": {"E": text}});
        notebook
            .run_with(script.echo_inputs, inputs)
            .await
            .printed(&format!("{x} {text} {text}\n"));
    }
    notebook
}

#[tokio::test]
async fn python() {
    let script = Script {
        define: "import asyncio, os, sys\nx = 41\ndef fail(): raise ValueError('oops')",
        answer: "await asyncio.sleep(0, x + 1)",
        fail: "fail()",
        exit_with_3: "exit(3); print('after')",
        never_end: ["while True: pass", "await asyncio.sleep(600)"],
        echo_inputs: "print(x, sys.stdin.read(), os.environ['E'])",
    };
    let notebook = survives("python", script).await;
    let failed = notebook.run("fail()").await.says("def fail(): raise");
    assert!(!failed.stderr().contains("sandglass"), "{failed:?}");
    notebook.run("x;").await.printed("");
    notebook
        .run("open('made.py', 'w').write('y = 5')\nimport made\nmade.y")
        .await
        .printed("5\n");
    notebook.end().await;
}

#[tokio::test]
async fn python_shows_tables_and_figures() {
    let notebook = Notebook::new(Cluster::connect().await.mcp(), "python");
    let table =
        "import pandas as pd\ndf = pd.DataFrame({f'column_{n}': [n, 2] for n in range(12)})\ndf";
    notebook
        .run(table)
        .await
        .ok()
        .says("column_5  column_6  column_7");
    for (code, file) in [
        ("axes = df.column_0.plot()", "figure-1.png"),
        ("axes.figure", "figure-2.png"),
    ] {
        let drawn = notebook.run(code).await.printed("");
        drawn.file(file);
        assert_eq!(drawn.blocks("image").len(), 1, "{drawn:?}");
    }
    notebook
        .run("len(df)")
        .await
        .printed("2\n")
        .has("files", json!([]));
    notebook.end().await;
}

#[tokio::test]
async fn bash() {
    let script = Script {
        define: "declare -i x=41; mkdir d; cd d; fail() { echo oops >&2; false; echo after; }",
        answer: "[[ $PWD == /data/d ]] && echo $((x + 1))",
        fail: "set -euo pipefail; fail; echo after",
        exit_with_3: "f() { exit 3; echo after; }; f; echo after",
        never_end: ["while :; do :; done", "sleep 600; echo after"],
        echo_inputs: "echo $x $(cat) $E",
    };
    let notebook = survives("bash", script).await;
    notebook
        .run("echo $(if)")
        .await
        .ended(Outcome::CompileError)
        .has("session", state(true, true));
    notebook.run("sleep 600 &").await.ok();
    notebook
        .run("kill -0 $! && echo running")
        .await
        .printed("running\n");
    notebook
        .run("exec true")
        .await
        .ok()
        .has("session", state(true, false))
        .says("variables are gone");
}

async fn declares_again(language: &'static str, define: &'static str) {
    let script = Script {
        define,
        answer: "await Promise.resolve(x + 1)",
        fail: "await null; fail()",
        exit_with_3: "process.exit(3); console.log('after')",
        never_end: ["while (true) {}", "await new Promise(() => {})"],
        echo_inputs: "console.log(`${x} ${readFileSync(0)} ${process.env.E}`)",
    };
    let notebook = survives(language, script).await;
    notebook
        .run("let x = 5; class Shape {}; const crypto = require('crypto'); x")
        .await
        .printed("5\n");
    let again = "import Papa from 'papaparse'; const Shape = 2; function fail() { return x }\n\
                 Papa.parse('a,b').data[0].length + Shape + fail() + crypto.randomBytes(1).length";
    notebook.run(again).await.printed("10\n");
    notebook.end().await;
}

#[tokio::test]
async fn javascript() {
    let define = "import { readFileSync } from 'node:fs'; const x = 41; function fail() { throw new Error('oops') }";
    declares_again("javascript", define).await;
}

#[tokio::test]
async fn typescript() {
    let define = "import { readFileSync } from 'node:fs'; enum E { A = 41 }; const x: number = E.A;
                  function fail(): never { throw new Error('oops') }; undefined";
    declares_again("typescript", define).await;
}

#[tokio::test]
async fn go_refuses() {
    let notebook = Notebook::new(Cluster::connect().await.mcp(), "go");
    notebook
        .run("package main")
        .await
        .ended(Outcome::Rejected)
        .says("go cannot keep state");
}
