//! What the matrix's rows for other platforms need. Each function gives a variable that its row reads.

use anyhow::Result;

use crate::{cargo, paths, tools};

/// The suites that the row `systrap` has a test for.
const SYSTRAP_SUITES: [&str; 4] = ["files", "protocol", "runs", "sessions"];

/// Installs Kubernetes 1.30 and Helm 3, and names the folder that has them.
pub fn old_kubernetes() -> Result<(&'static str, String)> {
    tools::install(&["old_kubernetes"])?;
    let folder = paths::home().join("old-kubernetes");
    Ok(("SANDGLASS_OLD_KUBERNETES", folder.display().to_string()))
}

/// Compiles the suites, and gives each one's program by its name, in JSON.
pub fn systrap_suites() -> Result<(&'static str, String)> {
    let programs = cargo::build_suites(&SYSTRAP_SUITES)?;
    Ok(("SANDGLASS_SUITES", serde_json::to_string(&programs)?))
}
