//! Moves images from buildah into the local cluster, a layer at a time.
//!
//! Each image has an OCI layout on disk. buildah writes only the layers that the layout lacks, and
//! containerd is sent only those that it lacks.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{
    Image, LOCAL_REGISTRY,
    base::Base,
    each, prepare,
    recipe::{PACKAGES_TAG, Recipe, WORKBENCH},
    recipes,
};
use crate::{
    command, local, paths,
    progress::{both, step},
    shell::Run,
};

/// The cluster's script imports it.
const PAUSE_IMAGE: &str = "localhost/busybox:local";
const LAYOUT: &str = "layout";

#[derive(Deserialize)]
struct Index {
    manifests: [Blob; 1],
}

#[derive(Deserialize)]
struct Manifest {
    config: Blob,
    layers: Vec<Blob>,
}

#[derive(Deserialize)]
struct Blob {
    digest: String,
}

impl Blob {
    fn path(&self) -> PathBuf {
        Path::new("blobs").join(self.digest.replace(':', "/"))
    }
}

/// Prepares the images for a build. The workbench's packages take minutes to import, so before its first
/// build they are fetched first, and imported while the other images are prepared.
pub fn prepare_and_preload(images: &[Image]) -> Result<Base> {
    let (new_workbench, others): (Vec<_>, Vec<_>) = images
        .iter()
        .cloned()
        .partition(|image| image.recipe.name == WORKBENCH && !image.recipe.is_built());
    let Some(workbench) = new_workbench.first() else {
        return prepare(images);
    };
    prepare(&new_workbench)?;
    let (base, ()) = both(
        || prepare(&others),
        || missing_layers(&workbench.recipe, PACKAGES_TAG),
    )?;
    Ok(base)
}

/// Imports the last build of each image, unless the cluster has it.
pub fn missing(images: &[Image]) -> Result<()> {
    let names = list("images")?;
    let is_missing = |reference: &String| !names.lines().any(|name| name == reference);
    let recipes = recipes(images);
    recipes.iter().try_for_each(share_workbench_layers)?;
    each(&recipes, |recipe| {
        let tag = recipe.tag()?;
        let built = recipe.reference(&tag);
        if is_missing(&built) {
            missing_layers(recipe, &tag)?;
        }
        let users = images
            .iter()
            .filter(|image| image.recipe == *recipe && image.name != recipe.name);
        match &Vec::from_iter(
            users
                .map(|image| image.reference(LOCAL_REGISTRY, &tag))
                .filter(is_missing),
        )[..]
        {
            [] => Ok(()),
            aliases => local::script("ctr")
                .args(["images", "tag", &built])
                .args(aliases)
                .text()
                .map(drop),
        }
    })
}

/// Starts an optional language's layout as hard links to the workbench's, whose layers it has too.
fn share_workbench_layers(recipe: &Recipe) -> Result<()> {
    let layout = recipe.cache().join(LAYOUT);
    let shared = Recipe::of(WORKBENCH).cache().join(LAYOUT);
    if recipe.extends_workbench() && recipe.is_built() && !layout.exists() && shared.exists() {
        command!("cp", "--recursive", "--link", shared, layout).run()?;
    }
    Ok(())
}

/// Imports one build of a recipe, and sends only the layers that the cluster lacks.
fn missing_layers(recipe: &Recipe, tag: &str) -> Result<()> {
    step(&format!("Importing {}:{tag}", recipe.name), || {
        let digests = list("content")?;
        let layout = recipe.cache().join(LAYOUT);
        let blobs = export(&recipe.reference(tag), &layout)?;
        send(
            &layout,
            blobs.iter().filter(|blob| !digests.contains(&blob.digest)),
        )
    })
}

/// Imports any image that buildah has, unless the cluster has it, and keeps no layout for a next time.
pub fn once(reference: &str) -> Result<()> {
    if list("images")?.lines().any(|name| name == reference) {
        return Ok(());
    }
    step(&format!("Importing {reference}"), || {
        let layout = paths::home().join("images/layout");
        send(&layout, export(reference, &layout)?.iter())?;
        Ok(fs::remove_dir_all(layout)?)
    })
}

fn list(what: &str) -> Result<String> {
    local::script("ctr").args([what, "list", "--quiet"]).text()
}

/// Removes what earlier clusters left, but for the last build of each image. Only for a cluster without Pods.
pub fn prune(images: &[Image]) -> Result<()> {
    let mut wanted = vec![PAUSE_IMAGE.to_owned()];
    for image in images {
        let tag = image.tag()?;
        wanted.extend([
            image.reference(LOCAL_REGISTRY, &tag),
            image.recipe.reference(&tag),
        ]);
    }
    let table = local::script("ctr").args(["images", "list"]).text()?;
    match &unwanted(&table, &wanted)[..] {
        [] => Ok(()),
        names => local::script("ctr")
            .args(["images", "remove"])
            .args(names)
            .text()
            .map(drop),
    }
}

/// The names in ctr's table but for the `wanted` ones, and the ids that the kubelet knows those images by.
fn unwanted<'a>(table: &'a str, wanted: &[String]) -> Vec<&'a str> {
    let name_and_digest = |row: &'a str| {
        let mut cells = row.split_whitespace();
        cells.next().zip(cells.nth(1))
    };
    let rows = table.lines().skip(1).filter_map(name_and_digest);
    let (kept, others): (Vec<_>, Vec<_>) =
        rows.partition(|row| wanted.iter().any(|name| name == row.0));
    let is_kept_id =
        |name: &str, digest| name.starts_with("sha256:") && kept.iter().any(|row| row.1 == digest);
    others
        .into_iter()
        .filter(|(name, digest)| !is_kept_id(name, *digest))
        .map(|(name, _)| name)
        .collect()
}

/// Makes the layout hold this image and no other.
fn export(reference: &str, layout: &Path) -> Result<Vec<Blob>> {
    let index = layout.join("index.json");
    if index.exists() {
        fs::remove_file(&index)?;
    }
    let push = |destination: String| {
        command!("buildah", "push", "--disable-compression", "--format=oci")
            .args([reference, &destination])
            .text()
    };
    let folder = layout.join("blobs/sha256");
    // Debian 12's buildah compresses what it adds to a layout in spite of the flag, which takes minutes, and
    // then does not recognize those layers next time. It leaves them alone in a plain folder.
    if !folder.exists() {
        fs::create_dir_all(&folder)?;
        push(format!("dir:{}", folder.display()))?;
    }
    push(format!("oci:{}:{reference}", layout.display()))?;

    let Index {
        manifests: [manifest],
    } = serde_json::from_slice(&fs::read(index)?)?;
    let Manifest {
        config,
        layers: mut blobs,
    } = serde_json::from_slice(&fs::read(layout.join(manifest.path()))?)?;
    blobs.extend([config, manifest]);
    for file in paths::entries(folder)? {
        if !blobs.iter().any(|blob| file.ends_with(blob.path())) {
            fs::remove_file(file)?;
        }
    }
    Ok(blobs)
}

fn send<'a>(layout: &Path, blobs: impl Iterator<Item = &'a Blob>) -> Result<()> {
    let mut tar = command!(
        "tar",
        "--create",
        "--file=-",
        "--directory",
        layout,
        "oci-layout",
        "index.json"
    );
    let mut tar = tar
        .args(blobs.map(Blob::path))
        .stdout(Stdio::piped())
        .spawn()?;
    let imported = local::script("import")
        .stdin(tar.stdout.take().context("no archive to read")?)
        .text();
    tar.wait()?;
    imported.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_wanted_name_and_its_id_are_kept() {
        let table = "REF TYPE DIGEST SIZE\n\
                     bash:new manifest 1 9\nbash:old manifest 2 9\nsha256:a manifest 1 9\nsha256:b manifest 2 9\n\
                     pulled/bash:1 manifest 1 9";
        assert_eq!(
            unwanted(table, &["bash:new".into()]),
            ["bash:old", "sha256:b", "pulled/bash:1"]
        );
    }
}
