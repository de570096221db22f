//! `/openapi.json`, as a generator and Schemathesis read it.

use reqwest::Method;
use sandglass_e2e::{Value, json};

use crate::support::{Application, send, source};

/// Only what the description promises. Schemathesis's other checks hold opinions, such as that all valid JSON is a valid call.
const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,\
                      response_headers_conformance,response_schema_conformance";
/// The user that `schemathesis_hooks.py` makes runs and files for.
const FUZZED_USER: &str = "fuzzed";

#[tokio::test]
async fn a_generated_client_uploads_a_table_and_downloads_its_chart() {
    let application = Application::new().await;
    let base = application.caller.base_url();
    application
        .program("openapi-python-client")
        .args(["generate", "--url", &format!("{base}/openapi.json")])
        .args(["--meta=none", "--fail-on-warning"])
        .args(["--config", &source("generator.yaml")])
        .ok()
        .await;
    let report = application
        .program("python")
        .args([&source("generated_client.py"), base])
        .env("PYTHONPATH", ".")
        .json()
        .await;
    let expected = json!({
        "uploaded": "in/sales.csv",
        "outcome": "Ok",
        "stdout": "42\n",
        "made": ["out/chart.png"],
        "chart": "89504e470d0a1a0a",
        "missing": 404,
    });
    assert_eq!(report, expected);
}

/// For a longer search, set `SANDGLASS_FUZZ_EXAMPLES` and `SANDGLASS_FUZZ_SEED`.
#[tokio::test]
async fn schemathesis_finds_no_reply_that_breaks_the_description() {
    let application = Application::new().await;
    let (caller, path) = (&application.caller, "/openapi.json?audience=application");
    let successes = application.folder.path().join("successes");
    let setting = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    let run = application
        .program("schemathesis")
        .args(["run", &format!("{}{path}", caller.base_url())])
        .args(["--url", caller.base_url(), "--checks", CHECKS, "--no-color"])
        .args([
            "--header",
            &format!("Authorization: Bearer {}", caller.token),
        ])
        .args(["--phases=coverage,fuzzing", "--generation-database=none"])
        .args(["--suppress-health-check=all"])
        .args(["--max-examples", &setting("SANDGLASS_FUZZ_EXAMPLES", "8")])
        .args(["--seed", &setting("SANDGLASS_FUZZ_SEED", "1")])
        .env("SCHEMATHESIS_HOOKS", source("schemathesis_hooks.py"))
        .env("FUZZED_USER", FUZZED_USER)
        .env("SUCCESSES", &successes)
        .run()
        .await;
    // This ends the sessions and background runs that it left.
    let erased = send(caller, Method::DELETE, &format!("/v1/users/{FUZZED_USER}")).await;
    println!("{}", run.ok());
    assert!(matches!(erased.0, 202 | 204), "{erased:?}");

    // Problems alone would say nothing about the other schemas.
    let successes = std::fs::read_to_string(successes).unwrap();
    let description: Value =
        serde_json::from_str(&send(caller, Method::GET, path).await.1).unwrap();
    for operations in description["paths"].as_object().unwrap().values() {
        for operation in operations.as_object().unwrap().values() {
            let name = &operation["operationId"];
            assert!(
                successes.lines().any(|line| name == line),
                "{name} never succeeded"
            );
        }
    }
}
