//! C and C++.

use sandglass_e2e::{Outcome, ToolResult, json, unique};

use crate::{file_names, files, mcp, run, run_with};

/// Requires a `CompileError` whose first diagnostic is on `line` and starts with `message`.
#[track_caller]
fn does_not_compile(result: ToolResult, line: u32, message: &str) -> ToolResult {
    let result = result.ended(Outcome::CompileError).has("stdout", "");
    let first = result
        .text()
        .lines()
        .find(|it| it.contains("did not parse or compile"))
        .map(str::to_owned);
    let is_right =
        |it: String| it.contains(&format!("line {line}")) && it.contains(&format!(": {message}"));
    assert!(
        first.is_some_and(is_right),
        "expected line {line}: {message}\n{result:?}"
    );
    result
}

#[tokio::test]
async fn c_has_its_inputs_the_usual_libraries_and_its_exit_code() {
    let code = r#"
        #include <cjson/cJSON.h>
        #include <math.h>
        #include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        static void *root(void *number) { *(double *)number = cbrt(*(double *)number); return nullptr; }
        int main(void) {
            double number; pthread_t thread; char json[100] = {};
            scanf("%lf", &number);
            pthread_create(&thread, nullptr, root, &number); pthread_join(thread, nullptr);
            fread(json, 1, 99, fopen(getenv("SANDGLASS_VARIABLES"), "re"));
            printf("%g %d %s\n", number, cJSON_GetObjectItem(cJSON_Parse(json), "v")->valueint, getenv("E"));
            system("ls /proc/self/fd | xargs; yes | head -1; touch made");
            if (number < 0) printf("%d", number);
            return 137;
        }"#;
    let more = json!({
        "stdin": "27", "variables": {"v": 5}, "environment": {"E": "a=b"}, "entrypoint_filename": "my job.c",
    });
    let result = run_with("c", code, more)
        .await
        .ended(Outcome::Error)
        .has("exitCode", 137);
    let result = result
        .has("stdout", "3 5 a=b\n0 1 2 3\ny\n")
        .has("stderr", "")
        .says("warning, line 15");
    assert_eq!(file_names(&result), ["made"]);
}

#[tokio::test]
async fn cpp_has_every_header_and_a_recent_standard() {
    let code = r#"
        #include <bits/stdc++.h>
        using namespace std;
        int main() {
            ios::sync_with_stdio(false); cin.tie(nullptr);
            vector<int> numbers{istream_iterator<int>(cin), {}};
            jthread([&] { ranges::sort(numbers); }).join();
            expected<int, string> sum = ranges::fold_left(numbers, 0, plus{});
            cout << numbers[0] << ' ' << *sum << '\n';
        }"#;
    let more = json!({"stdin": "3 1 2", "timeout_seconds": 90});
    run_with("c++", code, more)
        .await
        .printed("1 6\n")
        .has("stderr", "");
}

#[tokio::test]
async fn output_before_a_crash_or_a_timeout_is_kept() {
    // Older C, in which `bool` is the program's to define.
    let crash = "#include <stdio.h>\ntypedef int bool;\nint main() { printf(\"a\\nb\"); *(volatile bool *)0 = 1; }";
    run("c", crash)
        .await
        .ended(Outcome::Signalled)
        .says("SIGSEGV")
        .has("stdout", "a\nb");

    let endless = "#include <stdio.h>\nint main() { puts(\"so far\"); for (;;); }";
    run_with("c", endless, json!({"timeout_seconds": 8}))
        .await
        .ended(Outcome::TimedOut)
        .has("stdout", "so far\n");

    // SIGKILL is what a timeout sends, and no handler sees it.
    let unsynced = |ending: &str| {
        format!(
            "#include <csignal>\n#include <iostream>\n\
             int main() {{ std::ios::sync_with_stdio(false); std::cout << \"a\" << 1; {ending}; }}"
        )
    };
    run("cpp", &unsynced("raise(SIGKILL)"))
        .await
        .ended(Outcome::Signalled)
        .has("stdout", "a1");
    let long = unsynced("for (int n = 0; n < 6000; n++) std::cout << 'x'; throw 1");
    let result = run("cpp", &long)
        .await
        .ended(Outcome::Signalled)
        .says("SIGABRT");
    result.has("stdout", format!("a1{}", "x".repeat(6000)));
}

#[tokio::test]
async fn additional_files_and_the_workspaces_sources_are_built_with_the_program() {
    let id = unique("sources");
    let project = r#"
        mkdir include src
        echo 'int area(void);' >include/shape.h
        printf '#include "side.h"\nint area(void) { return side() * side(); }' >src/shape.c
        echo 'int side(void);' >src/side.h
        echo 'int side(void) { return 7; }' >src/side.c
        echo 'int main(void) { not C }' >other.c
        echo '#error' >stdio.h"#;
    run_with("bash", project, json!({"conversation_id": id}))
        .await
        .ok();

    let code = "#include <stdio.h>\n#include \"shape.h\"\n#include \"one.c\"\nint two(void);\n\
                int main(void) { printf(\"%d\\n\", area() + one() + two()); }";
    let additional = files(&[
        ("one.c", "int one(void) { return 1; }"),
        ("lib/two.c", "int two(void) { return 2; }"),
    ]);
    run_with(
        "c",
        code,
        json!({"conversation_id": id, "additional_files": additional}),
    )
    .await
    .printed("52\n");

    let code = "#include <cstdio>\nextern \"C\" {\n#include \"shape.h\"\n}\nint two();\n\
                int main() { std::printf(\"%d\\n\", area() + two()); }";
    let additional = files(&[("two.cpp", "int two() { return 2; }")]);
    run_with(
        "cpp",
        code,
        json!({"conversation_id": id, "additional_files": additional}),
    )
    .await
    .printed("51\n");
}

#[tokio::test]
async fn a_compile_error_names_the_callers_line() {
    let after_warning = "int main(void) {\n  int zero = 1 / 0;\n  return missing;\n}";
    does_not_compile(run("c", after_warning).await, 3, "‘missing’ undeclared");
    let unlinked = "int missing(void);\nint main(void) {\n  return missing() + 1;\n}";
    does_not_compile(
        run("c", unlinked).await,
        3,
        "undefined reference to `missing'",
    );
    does_not_compile(
        run("c", "\n#include <gsl/gsl_sf.h>").await,
        2,
        "gsl/gsl_sf.h",
    )
    .says("cannot be installed");

    let more = json!({"additional_files": files(&[("a.h", "\n\n\nint x = ;")])});
    does_not_compile(
        run_with("c", "#include \"a.h\"", more).await,
        4,
        "a.h: expected expression",
    );
    let in_template =
        "#include <utility>\nint main() {\n  const int one = 1;\n  std::exchange(one, 2);\n}";
    does_not_compile(run("cpp", in_template).await, 4, "assignment of read-only");
}

#[tokio::test]
async fn validate_code_finds_the_line_and_runs_nothing() {
    let mcp = mcp().await;
    for language in ["c", "cpp"] {
        let validate =
            |code| mcp.call("validate_code", json!({"language": language, "code": code}));
        validate("int main() { return 1 / 0; }")
            .await
            .has("valid", true)
            .has("errors", json!([]));
        let result = validate("int main() {\n  int x = = 2;\n}")
            .await
            .has("valid", false);
        assert_eq!(
            [&result["errors"][0]["line"], &result["errors"][0]["column"]],
            [2, 11],
            "{result:?}"
        );
    }
}
