//! The stage of the Go image that has the `go` command and a full cache, for the benchmark to compare with.

use std::fs;

use anyhow::{Context, Result};

use super::{
    LOCAL_REGISTRY,
    base::{self, Base},
    import::{export, send},
};
use crate::{command, local, paths, progress::step, shell::Run};

/// Puts it into the local cluster, unless it is there, and gives its name.
pub fn import() -> Result<String> {
    let _lock = super::lock()?;
    let latest = format!("{LOCAL_REGISTRY}/sandglass-go-toolchain");
    // The Go image's own build has left these layers in the cache.
    command!("buildah", "bud", "--isolation=chroot", "--layers", "--target=toolchain", "--tag", latest)
        .args([&format!("--build-arg=BASE={}", Base::find()?.name), "images/go"])
        .text()?;
    let id = base::image_id(&latest).context("buildah made no image")?;
    let reference = format!("{latest}:{:.16}", id.trim_start_matches("sha256:"));

    let present = local::script("ctr").args(["images", "list", "--quiet"]).text()?;
    if !present.lines().any(|name| name == reference) {
        step("Importing Go's toolchain", || {
            command!("buildah", "tag", latest, reference).text()?;
            let layout = paths::home().join("images/go/toolchain");
            send(&layout, export(&reference, &layout)?.iter())?;
            Ok(fs::remove_dir_all(layout)?)
        })?;
    }
    Ok(reference)
}
