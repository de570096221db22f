//! What is particular to Go.

use sandglass_e2e::{Outcome, json};

use crate::{file_names, files, go_program, run, run_with};

#[tokio::test]
async fn the_largest_standard_packages_build_and_leave_nothing_behind() {
    let code = go_program(
        &[
            "fmt",
            "io",
            "net/http",
            "net/http/httptest",
            "os",
            "runtime",
        ],
        r#"server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
            fmt.Fprint(w, http.StatusText(410))
        }))
        response, _ := http.Get(server.URL)
        body, _ := io.ReadAll(response.Body)
        _, err := os.Stat("/tmp/.go-build")
        fmt.Println(string(body), runtime.GOMAXPROCS(0), os.IsNotExist(err))"#,
    );
    let result = run("go", &code)
        .await
        .printed("Gone 1 true\n")
        .has("stderr", "");
    assert!(file_names(&result).is_empty(), "{result:?}");
}

#[tokio::test]
async fn additional_files_and_folders_compile_with_the_entry_point() {
    let additional = files(&[
        ("helper.go", "package main\nfunc three() int { return 3 }"),
        ("helper_test.go", "not Go"),
        (
            "shapes/area.go",
            "package shapes\nimport \"app/units\"\nfunc Area(n int) int { return n * units.Side }",
        ),
        ("units/side.go", "package units\nconst Side = 7"),
    ]);
    let code = go_program(
        &["fmt", "example.com/app/shapes"],
        "fmt.Println(shapes.Area(three()))",
    );
    run_with("go", &code, json!({"additional_files": additional}))
        .await
        .printed("21\n");
}

#[tokio::test]
async fn what_cannot_become_a_program_is_a_compile_error() {
    run("go", "package shapes\nfunc Area() {}")
        .await
        .ended(Outcome::CompileError)
        .says("package main");
    run("go", "package main\nfunc helper() {}")
        .await
        .ended(Outcome::CompileError)
        .says("main is undeclared");

    let additional = files(&[
        ("a/a.go", "package a\nimport _ \"b\""),
        ("b/b.go", "package b\nimport _ \"a\""),
    ]);
    let code = "package main\nimport _ \"a\"\nfunc main() {}";
    let result = run_with("go", code, json!({"additional_files": additional})).await;
    result
        .ended(Outcome::CompileError)
        .says("b/b.go")
        .says("import cycle");
}
