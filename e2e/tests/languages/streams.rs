//! Input and output in JavaScript, TypeScript and Go. The `runs` suite has Python and Bash.

use sandglass_e2e::{Cluster, Outcome, json};

use crate::{SCRIPTS, file_names, go_program, run, run_with};

#[tokio::test]
async fn streams_stay_apart_and_exact_and_standard_input_is_utf8() {
    let script = r#"
        const fs = require("fs");
        const input = fs.readFileSync(0, "utf8");
        console.log(input === "crème\n", [...input].length);
        console.error("warning");
        fs.writeFileSync("/dev/stdout", "two\n");
        fs.writeFileSync("/dev/stderr", "again\n");
        process.stdout.write("total=12");"#;
    let go = go_program(
        &["fmt", "io", "os"],
        r#"input, _ := io.ReadAll(os.Stdin)
        fmt.Println(string(input) == "crème\n", len([]rune(string(input))))
        fmt.Fprintln(os.Stderr, "warning")
        os.WriteFile("/dev/stdout", []byte("two\n"), 0)
        os.WriteFile("/dev/stderr", []byte("again\n"), 0)
        fmt.Print("total=12")"#,
    );
    for (language, code) in [("javascript", script), ("typescript", script), ("go", &go)] {
        let result = run_with(language, code, json!({"stdin": "crème\n"})).await;
        result
            .printed("true 6\ntwo\ntotal=12")
            .has("stderr", "warning\nagain\n");
    }
}

#[tokio::test]
async fn a_flood_just_before_an_abrupt_exit_is_counted_to_the_last_byte() {
    let script = r#"
        console.log("x" + "🌧".repeat(500000));
        process.stdout.write("j".repeat(3000000));
        console.log("done");
        process.exit(4);"#;
    let go = go_program(
        &["fmt", "os", "strings"],
        r#"fmt.Println("x" + strings.Repeat("🌧", 500000))
        fmt.Println(strings.Repeat("j", 3000000) + "done")
        os.Exit(4)"#,
    );
    let cluster = Cluster::connect().await;
    for (language, code) in [("javascript", script), ("typescript", script), ("go", &go)] {
        let result = run(language, code)
            .await
            .ended(Outcome::Error)
            .has("exitCode", 4)
            .has("truncated", true);
        let stdout = result.stdout();
        assert!(
            stdout.starts_with("x🌧") && stdout.ends_with("jdone\n"),
            "{result:?}"
        );
        assert!(!stdout.contains('\u{fffd}'), "{result:?}");
        assert_eq!(
            cluster.status_of(&result).await.stdout_bytes,
            Some(5_000_007),
            "{language}"
        );
    }
}

#[tokio::test]
async fn many_small_writes_run_to_the_end_and_absent_input_is_empty() {
    let script = r#"
        const fs = require("fs");
        for (let i = 0; i < 20000; i++) console.log("row " + i);
        fs.writeFileSync("ok.txt", "yes");
        console.log(fs.readFileSync(0).length + " bytes");"#;
    let go = go_program(
        &["fmt", "io", "os"],
        r#"for i := range 20000 { fmt.Println("row", i) }
        os.WriteFile("ok.txt", []byte("yes"), 0o644)
        input, _ := io.ReadAll(os.Stdin)
        fmt.Println(len(input), "bytes")"#,
    );
    for (language, code) in [("javascript", script), ("typescript", script), ("go", &go)] {
        let result = run(language, code).await.ok().has("truncated", true);
        assert!(
            result.stdout().ends_with("row 19999\n0 bytes\n"),
            "{result:?}"
        );
        assert_eq!(file_names(&result), ["ok.txt"], "{language}");
    }
}

#[tokio::test]
async fn standard_input_can_be_read_as_lines() {
    let code = r#"
        import { createInterface } from "node:readline";
        for await (const line of createInterface({ input: process.stdin })) console.log(`<${line}>`);"#;
    for language in SCRIPTS {
        run_with(language, code, json!({"stdin": "north\nsouth"}))
            .await
            .printed("<north>\n<south>\n");
    }
}
