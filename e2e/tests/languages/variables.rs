//! Variables and code arrive as they were sent.

use sandglass_e2e::{Outcome, ToolResult, Value, json};

use crate::{SCRIPTS, go_program, mcp, run, run_with};

/// Sends the variables as raw JSON, which can hold numbers that a `Value` cannot.
async fn run_with_hard_values(language: &str, code: &str) -> ToolResult {
    let variables = format!(
        r#"{{"n": 18446744073709551629, "f": 2.0, "blob": "{}", "prompt": "$(echo no) `x` ${{y}} \"\"\" \\ é",
            "cfg": {{"on": false, "cap": null, "s": "it's \"null\"\n"}}}}"#,
        "v".repeat(200_000)
    );
    let arguments = json!({"language": language, "code": code, "variables": "VARIABLES"});
    let params = json!({"name": "execute_code", "arguments": arguments});
    let body =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string();
    let request = mcp()
        .await
        .post("tools/call", json!({}))
        .body(body.replace(r#""VARIABLES""#, &variables));
    let mut reply: Value = request
        .send()
        .await
        .expect("an answer")
        .json()
        .await
        .expect("JSON");
    ToolResult::new(format!("{language}: {code}"), reply["result"].take())
}

const PROMPT: &str = r#"$(echo no) `x` ${y} """ \ é"#;

#[tokio::test]
async fn python_gets_globals() {
    let code = "print(n + 1, f, len(blob), cfg['on'], cfg['cap'], len(cfg['s']), prompt)";
    let expected = format!("18446744073709551630 2.0 200000 False None 12 {PROMPT}\n");
    run_with_hard_values("python", code)
        .await
        .printed(&expected);
}

#[tokio::test]
async fn javascript_and_typescript_get_globals() {
    let code = "console.log(`${n + 1n} ${f} ${blob.length} ${cfg.on} ${cfg.cap} ${cfg.s.length} ${prompt}`)";
    let expected = format!("18446744073709551630 2 200000 false null 12 {PROMPT}\n");
    for language in SCRIPTS {
        run_with_hard_values(language, code)
            .await
            .printed(&expected);
    }
}

#[tokio::test]
async fn bash_gets_shell_variables_and_can_still_start_commands() {
    let code = r#"echo "$(bc <<<"$n + 1") $f ${#blob} $(jq -c '[.on, .cap, (.s | length)]' <<<"$cfg") $prompt""#;
    let expected = format!("18446744073709551630 2.0 200000 [false,null,12] {PROMPT}\n");
    run_with_hard_values("bash", code).await.printed(&expected);
}

#[tokio::test]
async fn go_gets_json() {
    let code = go_program(
        &["encoding/json", "fmt", "os"],
        r#"var given struct { N, F json.Number; Blob, Prompt string }
        text, _ := os.ReadFile(os.Getenv("SANDGLASS_VARIABLES"))
        fmt.Println(json.Unmarshal(text, &given), given.N, given.F, len(given.Blob), given.Prompt)"#,
    );
    run_with_hard_values("go", &code)
        .await
        .printed(&format!("<nil> 18446744073709551629 2.0 200000 {PROMPT}\n"));
}

#[tokio::test]
async fn a_name_that_the_language_cannot_take_is_rejected_by_name() {
    for (language, code, name) in [
        ("python", "print(1)", "class"),
        ("python", "print(1)", "unit price"),
        ("javascript", "console.log(1)", "new"),
        ("typescript", "console.log(1)", "2nd"),
        ("bash", "echo 1", "a[$(echo 1)]"),
        ("bash", "echo 1", "RANDOM"),
    ] {
        let result = run_with(language, code, json!({"variables": {name: 1}})).await;
        let result = result.ended(Outcome::Rejected).says(name);
        assert!(
            result["stdout"].as_str().unwrap_or_default().is_empty(),
            "{result:?}"
        );
    }
}

#[tokio::test]
async fn long_code_and_backticks_inside_it_run_unchanged() {
    let long = "v".repeat(200_000);
    run(
        "python",
        &format!("text = '''\n```\n{long}\n```'''\nprint(len(text))"),
    )
    .await
    .printed("200009\n");
    run(
        "bash",
        &format!("text='\n```\n{long}\n```'\necho ${{#text}}"),
    )
    .await
    .printed("200009\n");
}

#[tokio::test]
async fn code_in_a_markdown_fence_runs() {
    run("python", "```python\nprint(8)\n```")
        .await
        .printed("8\n")
        .says("fence");
}
