//! Results that a client can use, whichever part of them it shows the model.

use sandglass_e2e::{Cluster, Outcome, json, unique};

/// A PNG of one pixel.
const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

#[tokio::test]
async fn each_view_tells_the_whole_result() {
    let code = format!("echo $((2 ** 61 + 1)); echo careful >&2; base64 -d <<< {PIXEL} > dot.png");
    let run = Cluster::connect()
        .await
        .mcp()
        .bash(&code)
        .await
        .printed("2305843009213693953\n");
    let run = run
        .has("success", true)
        .has("exitCode", 0)
        .has("stderr", "careful\n")
        .has("truncated", false);
    let (text, url) = (run.text(), run.file("dot.png")["url"].as_str().unwrap());
    for part in [
        "Outcome: Ok",
        "stdout:\n2305843009213693953",
        "stderr:\ncareful",
        "dot.png (image/png, 70 bytes)",
        url,
    ] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
    assert!(text.contains(run.string("conversation_id")), "{text}");
    assert_eq!(
        run.blocks("image"),
        [&json!({"type": "image", "mimeType": "image/png", "data": PIXEL})]
    );
    assert!(
        !text.contains(&PIXEL[..16])
            && !run.raw["structuredContent"]
                .to_string()
                .contains(&PIXEL[..16])
    );
}

#[tokio::test]
async fn a_flood_of_output_leaves_the_error_in_sight() {
    let code = "for i in range(80000): print(i, i * i)\nraise ValueError('bad total')";
    let run = Cluster::connect()
        .await
        .mcp()
        .python(code)
        .await
        .ended(Outcome::Error);
    let run = run
        .has("exitCode", 1)
        .has("truncated", true)
        .says("ValueError: bad total");
    assert!(run.text().contains(run.string("stdoutUrl")), "{run:?}");
    // A token is at least a character, so this holds under any tokenizer.
    for view in [run.text(), run.raw["structuredContent"].to_string()] {
        assert!(
            view.chars().count() < 25_000,
            "{} characters",
            view.chars().count()
        );
    }
}

#[tokio::test]
async fn validate_code_finds_errors_and_runs_nothing() {
    let mcp = Cluster::connect().await.mcp();
    let validate = |code| mcp.call("validate_code", json!({"language": "python", "code": code}));
    validate("raise SystemExit(3)")
        .await
        .ok()
        .has("valid", true)
        .has("errors", json!([]));
    let invalid = validate("x = 1\nif x print(x)")
        .await
        .ok()
        .has("valid", false)
        .says("line 2");
    assert_eq!(invalid["errors"][0]["line"], 2, "{invalid:?}");
    mcp.call("validate_code", json!({"language": "cobol", "code": "1"}))
        .await
        .refused("cobol")
        .has("valid", false);
}

#[tokio::test]
async fn a_conversation_is_its_id_and_not_a_connection() {
    let mcp = Cluster::connect().await.mcp();
    let (mine, other) = (unique("chat"), unique("chat"));
    let bash = |id: &str, code| {
        mcp.execute(json!({"language": "bash", "code": code, "conversationId": id}))
    };
    bash(&mine, "echo 31 > n")
        .await
        .ok()
        .says("(no output)")
        .has("conversation_id", mine.as_str());
    let (same, elsewhere, nowhere) =
        tokio::join!(bash(&mine, "cat n"), bash(&other, "ls"), mcp.bash("ls"));
    same.printed("31\n");
    elsewhere.printed("");
    assert!(nowhere.printed("")["conversation_id"].is_null());
}

#[tokio::test]
async fn the_description_says_what_a_model_must_know() {
    let tools = Cluster::connect().await.mcp().tools().await;
    let names: Vec<_> = tools.iter().map(|tool| &tool["name"]).collect();
    let files = [
        "upload_file",
        "list_files",
        "read_file",
        "edit_file",
        "delete_file",
    ];
    assert_eq!(
        names,
        [
            &[
                "execute_code",
                "validate_code",
                "list_runners",
                "end_session"
            ][..],
            &files,
            &["wait_for_run", "cancel_run"]
        ]
        .concat()
    );
    let description = tools[0]["description"].as_str().unwrap();
    for fact in [
        "no network",
        "not last between calls",
        "/data",
        "30 s",
        "pandas",
        "papaparse",
        "shell",
    ] {
        assert!(description.contains(fact), "no {fact:?} in {description}");
    }
    assert!(description.chars().count() < 2000, "{description}");
    assert!(
        description.lines().nth(1).unwrap().starts_with("- python"),
        "{description}"
    );
}
