//! Errors point at the caller's code, and say what to do.

use sandglass_e2e::{Listener, NODE, Outcome, json};

use crate::{SCRIPTS, go_program, mcp, run, run_with};

/// For each language, a valid first line that prints, and a second that does not parse.
fn programs() -> [(&'static str, String, String); 5] {
    let go = |second: &str| format!("package main; func main() {{ println(1)\n{second}\n}}\n");
    [
        ("python", "print(1)\n".into(), "print(1)\nx = = 2\n".into()),
        (
            "javascript",
            "console.log(await 1)\n".into(),
            "console.log(await 1)\nlet x = = 2\n".into(),
        ),
        (
            "typescript",
            "console.log(1 as number)\n".into(),
            "console.log(1)\nlet x: = 2\n".into(),
        ),
        ("bash", "echo 1\n".into(), "echo 1\nif then\n".into()),
        ("go", go(""), go("undefinedName()")),
    ]
}

#[tokio::test]
async fn validate_code_finds_the_line_and_runs_nothing() {
    let mcp = mcp().await;
    for (language, valid, invalid) in programs() {
        // These would fail if they ran.
        let valid = match language {
            "go" => valid.replace("println(1)", "panic(1)"),
            "bash" => valid + "exit 3",
            _ => valid + "undefinedName()",
        };
        let result = mcp
            .call(
                "validate_code",
                json!({"language": language, "code": valid}),
            )
            .await;
        result.has("valid", true).has("errors", json!([]));

        let result = mcp
            .call(
                "validate_code",
                json!({"language": language, "code": invalid}),
            )
            .await;
        let result = result.has("valid", false);
        let error = &result["errors"][0];
        assert!(
            error["line"] == 2 && error["message"].as_str().is_some_and(|it| !it.is_empty()),
            "{result:?}"
        );
        // Bash knows no columns.
        assert!(
            language == "bash" || error["column"].as_u64() > Some(0),
            "{result:?}"
        );
    }
}

#[tokio::test]
async fn a_syntax_error_stops_even_the_lines_before_it() {
    for (language, _, invalid) in programs() {
        let result = run(language, &invalid)
            .await
            .ended(Outcome::CompileError)
            .has("stdout", "");
        assert!(result.stderr().contains("/sandglass/code/"), "{result:?}");
    }
}

#[tokio::test]
async fn a_crash_names_the_callers_file_and_line_and_no_launcher() {
    let go = "package main\nfunc main() { var none []int; _ = none[4] }";
    for (language, code, entry, place, exit_code) in [
        (
            "python",
            "x = 1\n[][4]",
            "job.py",
            "job.py\", line 2, in <module>\n    [][4]\n",
            1,
        ),
        ("javascript", "let x = 1\nnull.y", "job.js", "job.js:2:", 1),
        (
            "typescript",
            "type X = 1\nthrow new Error('no')",
            "job.ts",
            "job.ts:2:",
            1,
        ),
        (
            "bash",
            "x=1\nno-such-command",
            "job.sh",
            "job.sh: line 2:",
            127,
        ),
        ("go", go, "job.go", "job.go:2 ", 2),
    ] {
        let result = run_with(
            language,
            code,
            json!({"entrypoint_filename": entry, "variables": {"v": 1}}),
        )
        .await;
        let result = result.ended(Outcome::Error).has("exitCode", exit_code);
        assert!(
            result.stderr().contains(place) && !result.stderr().contains("/opt/sandglass"),
            "{result:?}"
        );
    }
}

#[tokio::test]
async fn a_missing_module_points_to_what_is_installed() {
    run("python", "import torch")
        .await
        .refused("cannot be installed")
        .says("pandas");
    for language in SCRIPTS {
        let code = "import lodash from 'lodash'; console.log(lodash)";
        run(language, code)
            .await
            .refused("cannot be installed")
            .says("papaparse");
    }
    run("bash", "cowsay moo")
        .await
        .refused("cannot be installed")
        .says("jq");
    let code = go_program(&["example.com/uuid"], "uuid.New()");
    run("go", &code)
        .await
        .ended(Outcome::CompileError)
        .says("example.com/uuid")
        .says("cannot be downloaded");
}

#[tokio::test]
async fn a_failed_connection_or_lookup_says_that_there_is_no_network() {
    let listener = Listener::start().await;
    let (host, port) = (NODE, listener.port);
    let service = "sandglass-gateway.sandglass.svc";
    let dial =
        format!(r#"if _, err := net.Dial("tcp", "{host}:{port}"); err != nil {{ panic(err) }}"#);
    for (language, code) in [
        (
            "python",
            format!("import socket; socket.create_connection(('{host}', {port}))"),
        ),
        (
            "python",
            format!("import socket; socket.getaddrinfo('{service}', 80)"),
        ),
        ("javascript", format!("await fetch('http://{host}:{port}')")),
        ("typescript", format!("await fetch('http://{host}:{port}')")),
        (
            "typescript",
            format!("await fetch('http://{service}/healthz')"),
        ),
        ("bash", format!("echo >/dev/tcp/{host}/{port}")),
        ("go", go_program(&["net"], &dial)),
    ] {
        run(language, &code)
            .await
            .ended(Outcome::Error)
            .says("no network");
    }
    assert_eq!(listener.visits(), 0);
}
