//! Images that only the benchmark or a test needs. Each function puts one into the local cluster, and gives its name.

use anyhow::{Context, Result};

use super::{
    LOCAL_REGISTRY,
    base::{self, Base},
    import,
    recipe::{self, CONTEXT, Recipe, WORKBENCH},
    reference,
};
use crate::{command, progress::step, shell::Run};

/// The stage of the Go image that has the `go` command and a full cache. The Go image's own build has left its
/// layers in the cache.
pub fn go_toolchain() -> Result<String> {
    build(
        "go-toolchain",
        &[
            "--target=toolchain",
            "--file=images/go/Containerfile",
            CONTEXT,
        ],
    )
}

/// The example of a slim Python image.
pub fn slim() -> Result<String> {
    let workbench = Recipe {
        name: WORKBENCH.into(),
    };
    let source = format!(
        "--build-arg=WORKBENCH={}",
        workbench.reference(&workbench.tag()?)
    );
    build("slim", &[&source, "examples/slim"])
}

fn build(name: &str, arguments: &[&str]) -> Result<String> {
    let _lock = super::lock()?;
    let latest = reference(LOCAL_REGISTRY, name, "latest");
    let mut buildah = recipe::buildah(&Base::find()?);
    step(&format!("Building the {name} image"), || {
        buildah.args(["--tag", &latest]).args(arguments).text()
    })?;
    let id = base::image_id(&latest).context("buildah made no image")?;
    let unique = reference(
        LOCAL_REGISTRY,
        name,
        &format!("{:.16}", id.trim_start_matches("sha256:")),
    );
    command!("buildah", "tag", latest, unique).text()?;
    import::once(&unique)?;
    Ok(unique)
}
