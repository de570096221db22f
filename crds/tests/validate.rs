//! Which requests are accepted, and what the others are told.
#![cfg(test)]

use sandglass_crds::{Plan, Runner, Settings, Tenant, find_runner, validate};
use serde_json::{Value, json};

fn runner(name: &str, aliases: &[&str]) -> Runner {
    let spec = json!({"image": "i", "entrypoint": "main.py", "run": ["x"], "aliases": aliases});
    Runner::new(name, serde_json::from_value(spec).unwrap())
}

fn plan(settings: &str, fields: Value) -> Result<Plan, String> {
    let mut spec = json!({"language": "python", "code": "1"});
    spec.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    let settings: Settings = serde_yaml::from_str(settings).unwrap();
    validate(
        &serde_json::from_value(spec).unwrap(),
        &runner("python", &[]),
        &Tenant::default(),
        &settings,
    )
    .map_err(|rejection| rejection.to_string())
}

#[test]
fn a_default_call_fits_in_a_minute() {
    let plan = plan("{}", json!({})).unwrap();
    assert_eq!(
        (
            plan.timeout_seconds,
            plan.start_timeout_seconds,
            plan.memory_mb
        ),
        (30, 25, 256)
    );
}

#[test]
fn an_allowance_lowers_the_defaults_too() {
    let plan = plan(
        "allowances: {default: {maxTimeoutSeconds: 5, maxMemoryMb: 128}}",
        json!({}),
    )
    .unwrap();
    assert_eq!(
        (
            plan.timeout_seconds,
            plan.start_timeout_seconds,
            plan.memory_mb
        ),
        (5, 50, 128)
    );
}

#[test]
fn no_run_is_larger_than_what_its_caller_may_hold_in_all() {
    let plan = plan("allowances: {default: {totalMemoryMb: 200}}", json!({})).unwrap();
    assert_eq!((plan.memory_mb, plan.max_memory_mb), (200, 200));
}

#[test]
fn the_size_limit_is_exact() {
    assert!(plan("{}", json!({"code": "x".repeat(512 * 1024)})).is_ok());
    assert!(plan("{}", json!({"code": "x".repeat(512 * 1024), "stdin": "x"})).is_err());
}

#[test]
fn each_rejection_names_its_cause() {
    let files = |names: &[&str]| json!({"additionalFiles": names.iter().map(|name| json!({"filename": name, "content": ""})).collect::<Vec<_>>()});
    for (settings, fields, expected) in [
        ("{}", json!({"code": " \n"}), "code is empty"),
        (
            "{}",
            json!({"stdin": "\u{1}".repeat(100_000)}),
            "take 600001 bytes",
        ),
        ("{}", json!({"timeoutSeconds": 301}), "from 1 to 300"),
        ("{}", json!({"memoryMb": 4097}), "from 128 to 4096"),
        (
            "allowances: {default: {totalMemoryMb: 1000}}",
            json!({"memoryMb": 1024}),
            "from 128 to 1000",
        ),
        ("{}", json!({"network": true}), "`network.enabled`"),
        (
            "{network: {enabled: true}, allowances: {default: {network: false}}}",
            json!({"network": true}),
            "`allowances`",
        ),
        (
            "allowances: {default: {languages: [bash]}}",
            json!({}),
            "may not use python",
        ),
        ("{}", json!({"variables": "[1]"}), "must be a JSON object"),
        ("{}", json!({"mode": "Check"}), "no way to check"),
        (
            "{}",
            json!({"entrypointFilename": "a/b.py"}),
            "without a folder",
        ),
        ("{}", files(&["../x"]), "contains `..`"),
        ("{}", files(&["a", "a/b"]), "cannot both be files"),
        ("{}", files(&["./main.py"]), "cannot both be files"),
    ] {
        let message = plan(settings, fields).unwrap_err();
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }
}

#[test]
fn languages_match_by_name_before_alias_in_any_case() {
    let runners = [runner("alpha", &["python", "py"]), runner("python", &[])];
    let found = |language| {
        find_runner(language, &runners).map(|runner| runner.metadata.name.clone().unwrap())
    };
    assert_eq!(found("Python").unwrap(), "python");
    assert_eq!(found("PY").unwrap(), "alpha");
    assert_eq!(
        found("cobol").unwrap_err().to_string(),
        r#"unknown language "cobol"; the languages are: alpha, python"#
    );
}
