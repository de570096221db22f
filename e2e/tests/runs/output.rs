//! What a program reads and writes arrives whole, or says that it was cut.

use sandglass_e2e::{Cluster, json};

const CAP: usize = 20_000;

#[tokio::test]
async fn streams_stay_apart_and_nothing_is_added_or_erased() {
    let mcp = Cluster::connect().await.mcp();
    let code =
        "echo one; echo w1 >&2; echo two >/dev/stdout; echo w2 >/dev/stderr; printf 'total=%d' 12";
    mcp.bash(code)
        .await
        .printed("one\ntwo\ntotal=12")
        .has("stderr", "w1\nw2\n")
        .has("truncated", false);

    let code = "import logging, os\nprint('py')\nlogging.warning('2 rows skipped')\n\
                os.system('echo child >/dev/stdout')\nprint(9, end='')";
    let run = mcp.python(code).await.printed("py\nchild\n9");
    run.has("stderr", "WARNING:root:2 rows skipped\n")
        .has("exitCode", 0);
}

#[tokio::test]
async fn a_flood_keeps_its_head_its_tail_and_its_true_size() {
    let cluster = Cluster::connect().await;
    let python = "print('BEGIN')\nfor _ in range(24000): print('r' * 999)\nprint('END')";
    for (language, code, head, tail, size) in [
        ("python", python, "BEGIN\n", "\nEND\n", 24_000_010),
        ("bash", "seq 300000", "1\n2\n", "\n300000\n", 1_988_895),
    ] {
        let run = cluster
            .mcp()
            .run(language, code)
            .await
            .ok()
            .has("truncated", true);
        assert!(
            run.stdout().starts_with(head) && run.stdout().ends_with(tail),
            "{run:?}"
        );
        assert!(
            run.stdout()
                .contains(&format!("[truncated — {size} chars total]")),
            "{run:?}"
        );
        assert_eq!(cluster.status_of(&run).await.stdout_bytes, Some(size));
    }
}

#[tokio::test]
async fn many_small_writes_do_not_end_the_program() {
    let code = "for i in range(200000): print('row', i)\nopen('ok.txt', 'w').write('yes')";
    let arguments = json!({"language": "python", "code": code, "timeout_seconds": 300});
    let run = Cluster::connect()
        .await
        .mcp()
        .execute(arguments)
        .await
        .ok()
        .has("truncated", true);
    assert!(run.stdout().ends_with("row 199999\n"), "{run:?}");
    assert_eq!(run.file("ok.txt")["size"], 3);
}

#[tokio::test]
async fn output_is_cut_only_past_the_cap() {
    let mcp = Cluster::connect().await.mcp();
    for size in [CAP - 1, CAP, CAP + 1] {
        let code = format!(
            "import os, sys\nsys.stdout.write('z' * {size}); sys.stdout.flush(); os._exit(0)"
        );
        let run = mcp.python(&code).await.ok().has("truncated", size > CAP);
        assert_eq!(run.stdout() == "z".repeat(size), size <= CAP, "{run:?}");
    }
}

#[tokio::test]
async fn a_cut_never_splits_a_character() {
    let mcp = Cluster::connect().await.mcp();
    // Two streams a run put the cut at each of a character's four bytes.
    for (out, err) in [("", "x"), ("xx", "xxx")] {
        let code = format!(
            "import sys\nprint('{out}' + '🌧' * 500000)\nprint('{err}' + '🌧' * 500000, file=sys.stderr)"
        );
        let run = mcp.python(&code).await.ok().has("truncated", true);
        for stream in [run.stdout(), run.stderr()] {
            assert!(
                stream.ends_with("🌧\n") && !stream.contains('\u{fffd}'),
                "{run:?}"
            );
        }
    }
}

#[tokio::test]
async fn bytes_that_are_not_text_are_replaced() {
    Cluster::connect()
        .await
        .mcp()
        .bash(r"printf 'a\xffb\0c'")
        .await
        .printed("a\u{fffd}b\0c");
}

#[tokio::test]
async fn output_that_swells_in_json_leaves_a_small_object() {
    let cluster = Cluster::connect().await;
    let code = "import sys\nprint('\\x01' * 900000)\nprint('\\x01' * 900000, file=sys.stderr)\n\
                open('b.bin', 'wb').write(bytes(3_000_000))";
    let run = cluster.mcp().python(code).await.ok().has("truncated", true);
    assert_eq!(run.file("b.bin")["size"], 3_000_000);
    let size = json!(cluster.status_of(&run).await).to_string().len();
    assert!(size < 256 * 1024, "the status takes {size} bytes");
}

#[tokio::test]
async fn stdin_arrives_exactly_and_then_ends() {
    let mcp = Cluster::connect().await.mcp();
    let stdin = "crème\npear\nfig\nkiwi\n";
    for (language, code) in [
        (
            "bash",
            r#"read -r w; [[ $w == crème ]] && echo "${#w} same"; sort"#,
        ),
        (
            "python",
            "import sys\nw = input(); print(len(w), w == 'crème' and 'same'); print(*sorted(sys.stdin), sep='', end='')",
        ),
    ] {
        let run = mcp
            .execute(json!({"language": language, "code": code, "stdin": stdin}))
            .await;
        run.printed("5 same\nfig\nkiwi\npear\n");
    }
}

#[tokio::test]
async fn absent_stdin_is_empty() {
    let mcp = Cluster::connect().await.mcp();
    mcp.bash("wc -c; echo next").await.printed("0\nnext\n");
    mcp.python("import sys; print(repr(sys.stdin.read()), sys.stdin.isatty())")
        .await
        .printed("'' False\n");
}

#[tokio::test]
async fn stdin_larger_than_a_pipe_may_be_echoed_in_part_and_left_unread() {
    let code = "head -c 200000 | tee /dev/stderr | wc -c";
    let arguments = json!({"language": "bash", "code": code, "stdin": "s".repeat(400_000)});
    Cluster::connect()
        .await
        .mcp()
        .execute(arguments)
        .await
        .printed("200000\n");
}
