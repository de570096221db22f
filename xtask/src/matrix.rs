//! `cargo xtask test matrix`: builds what the rows of `e2e/tests/matrix` need beyond a default installation.

use std::fs;

use anyhow::{Context, Result};
use serde_json::json;

use crate::{
    command,
    images::{self, Image, import},
    paths, platforms,
    progress::step,
    shell::Run,
    tools, up,
};

/// The commit that the `upgrade` row starts from.
const RELEASE: &str = "5bedbfa";
/// Each is a module of the suite.
const ROWS: &[&str] = &[
    "agents",
    "backends",
    "chaos",
    "languages",
    "librechat",
    "long_runs",
    "nodes",
    "oidc",
    "old_kubernetes",
    "published",
    "slim",
    "systrap",
    "traefik",
    "upgrade",
];

/// Brings the cluster up, and gives the variables that the rows read. If `filters` name rows, only those
/// are prepared.
pub fn prepare(filters: &[String]) -> Result<Vec<(&'static str, String)>> {
    let is_named = |row: &str| filters.iter().any(|filter| filter.starts_with(row));
    let is_wanted = |row| is_named(row) || !ROWS.iter().copied().any(is_named);

    let mut optional = Image::known()?;
    optional.retain(|image| image.is_optional() && is_wanted("languages"));
    let names = optional.iter().map(|image| image.name.clone());
    up::run(&up::Options::for_tests(names.collect()))?;
    let mut variables = vec![images::language_images(&optional)?];
    if is_wanted("agents") {
        tools::install_node_packages(tools::AGENTS)?;
    }
    if is_wanted("librechat") {
        tools::install(&["librechat"])?;
        tools::install_node_packages(tools::LIBRECHAT)?;
    }
    if is_wanted("oidc") {
        tools::install_node_packages(tools::ISSUER)?;
    }
    if is_wanted("old_kubernetes") {
        variables.push(platforms::old_kubernetes()?);
    }
    if is_wanted("slim") {
        variables.push(("SANDGLASS_SLIM_IMAGE", images::extra::slim()?));
    }
    if is_wanted("systrap") {
        variables.push(platforms::systrap_suites()?);
    }
    if is_wanted("traefik") {
        tools::install(&["traefik"])?;
    }
    if is_wanted("upgrade") {
        variables.extend(import_release()?);
    }
    Ok(variables)
}

/// Builds the release's images with the release's own commands, and puts them into the cluster.
fn import_release() -> Result<[(&'static str, String); 2]> {
    let folder = paths::home().join("releases").join(RELEASE);
    let checkout = folder.join("checkout");
    if !checkout.exists() {
        command!("git", "clone", "--quiet", "--no-checkout", ".", checkout).run()?;
    }
    command!(
        "git", "-C", checkout, "checkout", "--quiet", "--detach", RELEASE
    )
    .run()
    .with_context(|| format!("the release {RELEASE} is not in this clone's history"))?;

    let _lock = images::lock()?;
    // In a home of its own, it cannot take the current images for its last builds and remove them.
    let mut xtask = command!("cargo", "xtask", "images");
    xtask
        .current_dir(&checkout)
        .env("SANDGLASS_HOME", folder.join("home"))
        .env_remove("CARGO_TARGET_DIR");
    let references = step(&format!("Building the images of {RELEASE}"), || {
        xtask.text()
    })?;

    let mut tags = json!({});
    for reference in references.lines() {
        import::once(reference)?;
        let name_and_tag = reference
            .split_once("/sandglass-")
            .and_then(|(_, rest)| rest.split_once(':'));
        let (name, tag) =
            name_and_tag.with_context(|| format!("{reference} is not one of our images"))?;
        tags[name] = json!({"tag": tag});
    }
    let values = folder.join("values.yaml");
    let local_values = fs::read_to_string(checkout.join(up::LOCAL_VALUES))?;
    fs::write(&values, format!("{local_values}\nimages: {tags}\n"))?;
    Ok([
        (
            "SANDGLASS_RELEASED_CHART",
            checkout.join(paths::CHART).display().to_string(),
        ),
        ("SANDGLASS_RELEASED_VALUES", values.display().to_string()),
    ])
}
