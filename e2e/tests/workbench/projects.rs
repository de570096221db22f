//! A developer's jobs, written as a model writes them.

use base64::{Engine, engine::general_purpose::STANDARD};
use sandglass_e2e::{Outcome, Program, json};

use crate::Conversation;

/// Uploads the files as `app.tgz`, and unpacks that into a new repository.
async fn unpacked(files: &[(&str, &str)]) -> Conversation {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for (name, content) in files {
        let path = folder.path().join("app").join(name);
        std::fs::create_dir_all(path.parent().expect("a folder")).expect("room for a folder");
        std::fs::write(path, content).expect("room for a file");
    }
    let (folder, archive) = (
        folder.path().display().to_string(),
        folder.path().join("app.tgz"),
    );
    Program::new("tar")
        .args(["-C", &folder, "-czf", &archive.display().to_string(), "app"])
        .ok()
        .await;
    let content = STANDARD.encode(std::fs::read(archive).expect("the archive"));

    let chat = Conversation::start().await;
    chat.call(
        "upload_file",
        json!({"filename": "app.tgz", "content": content}),
    )
    .await
    .ok();
    chat.run(
        "bash",
        "tar xf app.tgz && cd app && git init -q && git add . && git commit -qm Import",
    )
    .await
    .ok();
    chat
}

/// Sees `test` fail, mends the subtraction in `source`, and sees it pass with that one line changed.
async fn mend(chat: &Conversation, source: &str, test: &str) {
    chat.run("bash", &format!("cd app && {test}"))
        .await
        .ended(Outcome::Error)
        .says("adds");
    let edit =
        json!({"filename": format!("app/{source}"), "old_text": "a - b", "new_text": "a + b"});
    chat.call("edit_file", edit).await.ok();
    let check = format!("cd app && {test} >/dev/null && git status --short && git diff");
    let result = chat.run("bash", &check).await.ok();
    assert!(
        result
            .stdout()
            .starts_with(&format!(" M {source}\ndiff --git")),
        "{result:?}"
    );
    assert!(
        result
            .stdout()
            .lines()
            .any(|line| line.starts_with('+') && line.contains("a + b")),
        "{result:?}"
    );
}

#[tokio::test]
async fn a_python_project_is_unpacked_tested_and_mended() {
    let chat = unpacked(&[
        ("calc/__init__.py", "def add(a, b):\n    return a - b\n"),
        (
            "tests/test_calc.py",
            "from calc import add\n\ndef test_adds():\n    assert add(2, 3) == 5\n",
        ),
    ])
    .await;
    mend(&chat, "calc/__init__.py", "python -m pytest -q").await;
}

#[tokio::test]
async fn a_node_project_is_unpacked_tested_and_mended() {
    let test = "import { equal } from 'node:assert';\nimport test from 'node:test';\n\
                import { add } from '../index.js';\ntest('adds', () => equal(add(2, 3), 5));\n";
    let chat = unpacked(&[
        (
            "package.json",
            r#"{"type": "module", "scripts": {"test": "node --test"}}"#,
        ),
        ("index.js", "export const add = (a, b) => a - b;\n"),
        ("test/add.test.js", test),
    ])
    .await;
    mend(&chat, "index.js", "npm test").await;
}

#[tokio::test]
async fn a_cpp_program_reads_its_input() {
    let code = "#include <bits/stdc++.h>\nint main() { int n; std::cin >> n; std::vector<int> v(n); \
                for (int& x : v) std::cin >> x; std::ranges::sort(v); for (int x : v) std::cout << x << ' '; }";
    let arguments =
        json!({"language": "c++", "code": code, "stdin": "3\n9 2 5\n", "timeout_seconds": 150});
    Conversation::start()
        .await
        .call("execute_code", arguments)
        .await
        .printed("2 5 9 ");
}
