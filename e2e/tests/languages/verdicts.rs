//! How runs end in JavaScript, TypeScript and Go. The `runs` suite has Python and Bash.

use sandglass_e2e::{Outcome, json};

use crate::{file_names, go_program, run, run_with};

/// The same program for Node and Bun, and its equal in Go.
fn in_each(script: &str, imports: &[&str], go: &str) -> [(&'static str, String); 3] {
    [
        ("javascript", script.into()),
        ("typescript", script.into()),
        ("go", go_program(imports, go)),
    ]
}

#[tokio::test]
async fn a_timeout_keeps_the_output_and_files_so_far() {
    let programs = in_each(
        r#"require("fs").writeFileSync("part.txt", "half");
        console.error("slow"); console.log("phase 1"); process.stdout.write("no newline");
        for (;;);"#,
        &["fmt", "os"],
        r#"os.WriteFile("part.txt", []byte("half"), 0o644)
        fmt.Fprintln(os.Stderr, "slow"); fmt.Print("phase 1\nno newline")
        for {}"#,
    );
    for (language, code) in programs {
        // Compiling is on the run's clock.
        let seconds = if language == "go" { 6 } else { 2 };
        let result = run_with(language, &code, json!({"timeout_seconds": seconds})).await;
        let result = result
            .ended(Outcome::TimedOut)
            .has("stdout", "phase 1\nno newline")
            .has("stderr", "slow\n");
        assert_eq!(file_names(&result), ["part.txt"], "{language}");
    }
}

#[tokio::test]
async fn a_background_process_does_not_hold_the_run_and_137_is_only_an_exit_code() {
    let programs = in_each(
        r#"require("child_process").spawn("sleep", ["200"], { detached: true, stdio: "inherit" }).unref();
        console.log("launched"); process.exitCode = 137;"#,
        &["fmt", "os", "os/exec"],
        r#"child := exec.Command("sleep", "200"); child.Stdout = os.Stdout
        if child.Start() == nil { fmt.Println("launched") }
        os.Exit(137)"#,
    );
    for (language, code) in programs {
        run(language, &code)
            .await
            .ended(Outcome::Error)
            .has("exitCode", 137)
            .has("stdout", "launched\n");
    }
}

#[tokio::test]
async fn a_signal_is_named() {
    let programs = in_each(
        r#"process.kill(process.pid, "SIGKILL");"#,
        &["os", "syscall", "time"],
        "syscall.Kill(os.Getpid(), syscall.SIGKILL); time.Sleep(time.Hour)",
    );
    for (language, code) in programs {
        run(language, &code)
            .await
            .ended(Outcome::Signalled)
            .says("SIGKILL");
    }
}

#[tokio::test]
async fn running_out_of_memory_says_how_to_get_more() {
    let programs = in_each(
        r#"console.log("allocating");
        const held = [];
        for (let i = 0; i < 900; i++) held.push(Buffer.alloc(2 ** 20, 1));
        console.log("held", held.length);"#,
        &["bytes", "fmt"],
        r#"fmt.Println("allocating")
        var held [][]byte
        for range 900 { held = append(held, bytes.Repeat([]byte{1}, 1<<20)) }
        fmt.Println("held", len(held))"#,
    );
    for (language, code) in programs {
        run_with(language, &code, json!({"memory_mb": 256}))
            .await
            .ended(Outcome::OutOfMemory)
            .has("stdout", "allocating\n")
            .says("memory_mb");
    }
}

#[tokio::test]
async fn garbage_is_collected_before_it_fills_the_sandbox() {
    let programs = in_each(
        r#"let recent = [];
        for (let i = 0; i < 6e6; i++) recent[i % 50000] = { i, pair: [i, i + 0.5] };
        console.log("done");"#,
        &["bytes", "fmt"],
        r#"recent := make([][]byte, 8)
        for i := range 700 { recent[i%8] = bytes.Repeat([]byte{1}, 1<<20) }
        fmt.Println("done")"#,
    );
    for (language, code) in programs {
        run_with(language, &code, json!({"memory_mb": 256}))
            .await
            .printed("done\n");
    }
}

#[tokio::test]
async fn a_full_tmp_is_out_of_disk() {
    let programs = in_each(
        r#"const block = Buffer.alloc(2 ** 20);
        for (let i = 0; i < 150; i++) require("fs").appendFileSync("/tmp/big", block);"#,
        &["os"],
        r#"file, _ := os.Create("/tmp/big"); block := make([]byte, 1<<20)
        for range 150 { if _, err := file.Write(block); err != nil { panic(err) } }"#,
    );
    for (language, code) in programs {
        run_with(language, &code, json!({"memory_mb": 256}))
            .await
            .ended(Outcome::OutOfDisk)
            .says("/tmp");
    }
}
