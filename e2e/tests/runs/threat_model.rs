//! The threat model names a test for each promise, so a renamed or removed test must show there.

use std::fs::read_to_string;

use sandglass_e2e::{Program, repository};

#[tokio::test]
async fn every_test_that_the_threat_model_names_exists() {
    let page = read_to_string(repository().join("docs/security.md")).unwrap();
    let files = Program::new("git").args([
        "ls-files",
        "--cached",
        "--others",
        "--exclude-standard",
        "*.rs",
    ]);
    let source: String = files
        .ok()
        .await
        .lines()
        .filter_map(|file| read_to_string(repository().join(file)).ok())
        .collect();

    let quoted = page.split('`').skip(1).step_by(2);
    let tests: Vec<_> = quoted
        .filter(|text| text.matches('_').count() >= 3)
        .collect();
    let missing: Vec<_> = tests
        .iter()
        .filter(|test| !source.contains(&format!("fn {test}(")))
        .collect();
    assert!(
        !tests.is_empty() && missing.is_empty(),
        "no test is named {missing:?}"
    );
}
