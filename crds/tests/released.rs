//! The objects and the settings of the release still mean what they did.
#![cfg(test)]

#[path = "../../fixtures/fixture.rs"]
mod fixture;

use sandglass_crds::{
    Execution, Outcome, Phase, Runner, Settings, Tenant, find_runner, names, validate,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

/// Reads each object in `folder`, and requires that writing it back loses nothing.
fn read_all<T: DeserializeOwned + Serialize>(folder: &str) -> Vec<T> {
    let mut files: Vec<_> = fixture::path(folder)
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path())
        .collect();
    files.sort();
    let objects = files.iter().map(|file| {
        let released = fixture::json(file);
        let object: T = serde_json::from_value(released.clone()).unwrap();
        fixture::assert_superset(&json!(object), &released, &file.display().to_string());
        object
    });
    objects.collect()
}

fn settings() -> Settings {
    Settings::load(&fixture::path("chart/settings.yaml")).unwrap()
}

#[test]
fn executions_are_read_in_every_phase() {
    let states: Vec<_> = (read_all::<Execution>("executions").into_iter())
        .map(|execution| {
            (
                execution.outcome(),
                execution.status.and_then(|status| status.phase),
            )
        })
        .collect();
    let failed = |outcome| (Some(outcome), Some(Phase::Failed));
    let expected = [
        failed(Outcome::Cancelled),
        failed(Outcome::CompileError),
        failed(Outcome::Rejected),
        failed(Outcome::Signalled),
        (None, None),
        (None, Some(Phase::Pending)),
        (None, Some(Phase::Running)),
        (Some(Outcome::Ok), Some(Phase::Succeeded)),
        (Some(Outcome::Ok), Some(Phase::Succeeded)),
    ];
    assert_eq!(states, expected);
}

#[test]
fn what_was_accepted_still_is_under_the_same_runners_and_settings() {
    let (runners, settings) = (read_all::<Runner>("runners"), settings());
    assert_eq!(runners.len(), 5);
    for execution in read_all::<Execution>("executions") {
        let plan = find_runner(&execution.spec.language, &runners)
            .and_then(|runner| validate(&execution.spec, runner, &Tenant::default(), &settings));
        assert_eq!(
            plan.is_err(),
            execution.outcome() == Some(Outcome::Rejected),
            "{execution:?}: {plan:?}"
        );
    }
}

#[test]
fn limits_that_the_settings_name_stay_as_they_were() {
    let text = std::fs::read_to_string(fixture::path("chart/settings.yaml")).unwrap();
    let released: serde_json::Value = serde_yaml::from_str(&text).unwrap();
    let settings = settings();
    fixture::assert_superset(&json!(settings.limits), &released["limits"], "limits");
    fixture::assert_superset(
        &json!(settings.retention),
        &released["retention"],
        "retention",
    );
    fixture::assert_superset(
        &json!(settings.allowances),
        &released["allowances"],
        "allowances",
    );
}

#[test]
fn a_sessions_pod_still_leads_to_its_owner() {
    let pod = fixture::json(&fixture::path("pods/session.json"));
    let note = pod["metadata"]["annotations"][names::SESSION_LABEL]
        .as_str()
        .unwrap();
    let note: serde_json::Value = serde_json::from_str(note).unwrap();
    assert_eq!(
        note["owner"],
        Tenant {
            namespace: "sandglass".into(),
            caller: Some("default".into())
        }
        .id()
    );
}
