//! Whatever a caller sends as a package or in a script's comment, what is taken is one line that starts with a name.
#![no_main]

use sandglass_crds::PackageIndex::{Npm, Pypi};
use sandglass_crds::{
    ExecutionSpec, Installer, Requirement, Runner, RunnerSpec, Settings, Tenant, validate,
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let given = [Pypi, Npm].map(|index| Requirement::parse(text, index));
    for requirement in given.into_iter().flatten().chain(declared(text)) {
        let name = requirement.text.trim_start_matches('@');
        assert!(name.starts_with(|first: char| first.is_ascii_alphanumeric()));
        assert!(!name.contains(['\n', '\r', '\0', ':']));
    }
});

/// The dependencies of a script whose metadata comment holds `text`.
fn declared(text: &str) -> Vec<Requirement> {
    let runner = RunnerSpec {
        entrypoint: "main.py".into(),
        installer: Some(Installer {
            indexes: vec![Pypi],
            ..Installer::default()
        }),
        ..RunnerSpec::default()
    };
    let mut settings = <Settings>::default();
    settings.packages.indexes = vec![Pypi];
    let spec = ExecutionSpec {
        code: format!("# /// script\n# dependencies = [{text}]\n# ///\n"),
        ..ExecutionSpec::default()
    };
    let plan = validate(
        &spec,
        &Runner::new("python", runner),
        &Tenant::default(),
        &settings,
    );
    plan.map(|plan| plan.packages).unwrap_or_default()
}
