//! The images of `images/`: which there are, and building them.

mod base;
pub mod extra;
pub mod import;
mod name;
pub mod publish;
mod recipe;

use std::{
    collections::BTreeSet,
    fs::{self, File},
    panic, thread,
};

use anyhow::{Result, ensure};

use self::{
    base::Base,
    name::reference,
    recipe::{CONTEXT, PACKAGES_TAG, Recipe, WORKBENCH},
};
pub use self::{name::LOCAL_REGISTRY, publish::Registry};
use crate::{
    cargo, command, paths,
    progress::{both, step},
    shell::Run,
    tools,
};

/// An image under the name that the chart knows it by.
#[derive(Clone)]
pub struct Image {
    pub name: String,
    recipe: Recipe,
}

/// Keeps other commands, from any clone, away from the record of last builds until it is dropped.
pub fn lock() -> Result<File> {
    fs::create_dir_all(paths::home())?;
    let file = File::create(paths::home().join("images.lock"))?;
    if file.try_lock().is_err() {
        step("Waiting for another cargo xtask", || Ok(file.lock()?))?;
    }
    Ok(file)
}

/// Compiles what the images hold, and any `extra` binaries, then builds the images whose content changed.
pub fn build(images: &[Image], extra: &[&'static str]) -> Result<()> {
    build_with(images, extra, prepare)
}

/// Like [`build`], with another way to [`prepare`] the images while the compiler runs.
pub fn build_with(
    images: &[Image],
    extra: &[&'static str],
    prepare: fn(&[Image]) -> Result<Base>,
) -> Result<()> {
    if images.is_empty() {
        return cargo::build(extra);
    }
    let recipes = recipes(images);
    let binaries: BTreeSet<_> = recipes
        .iter()
        .map(Recipe::binary)
        .chain(extra.iter().copied())
        .collect();
    let ((), base) = both(
        || cargo::build(&Vec::from_iter(binaries)),
        || prepare(images),
    )?;
    let previous: Vec<_> = recipes
        .iter()
        .map(|recipe| recipe.last_build().unwrap_or(PACKAGES_TAG.into()))
        .collect();
    each(&recipes, |recipe| recipe.build(&base))?;

    let known = Image::known()?;
    for (recipe, previous) in recipes.iter().zip(previous) {
        let tag = recipe.tag()?;
        let users = || known.iter().filter(|image| image.recipe == *recipe);
        let names = |tag| users().map(move |image| image.reference(LOCAL_REGISTRY, tag));
        command!("buildah", "tag", recipe.reference(&tag))
            .args(names(&tag))
            .text()?;
        // Only to save disk, and only now: a build fails if a layer vanishes while it searches the cache.
        if previous != tag {
            let old: BTreeSet<_> = names(&previous)
                .chain([recipe.reference(&previous)])
                .collect();
            command!("buildah", "rmi").args(old).succeeds();
        }
    }
    Ok(())
}

/// Does the slow, network-bound part of each first build, which needs none of our binaries.
pub fn prepare(images: &[Image]) -> Result<Base> {
    tools::install(&["images"])?;
    let base = Base::find()?;
    recipes(images)
        .iter()
        .try_for_each(|recipe| recipe.prepare(&base))?;
    Ok(base)
}

/// The variable that tells the launchers' conformance test which languages to check, and in which images.
pub fn language_images(images: &[Image]) -> Result<(&'static str, String)> {
    let languages = paths::folders_with(CONTEXT, "runner.yaml")?;
    let mut entries = Vec::new();
    for image in images.iter().filter(|it| languages.contains(&it.name)) {
        let reference = image.reference(LOCAL_REGISTRY, &image.tag()?);
        entries.push(format!("{}={reference}", image.name));
    }
    Ok(("SANDGLASS_LANGUAGE_IMAGES", entries.join(" ")))
}

fn recipes(images: &[Image]) -> Vec<Recipe> {
    Vec::from_iter(BTreeSet::from_iter(
        images.iter().map(|image| image.recipe.clone()),
    ))
}

/// Works on all the recipes at once.
fn each(recipes: &[Recipe], work: impl Fn(&Recipe) -> Result<()> + Sync) -> Result<()> {
    thread::scope(|scope| {
        let threads: Vec<_> = recipes
            .iter()
            .map(|recipe| scope.spawn(|| work(recipe)))
            .collect();
        threads.into_iter().try_for_each(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| panic::resume_unwind(panic))
        })
    })
}

impl Image {
    /// Every image, the optional languages' too.
    pub fn known() -> Result<Vec<Self>> {
        let mut names = BTreeSet::from_iter(paths::folders_with(CONTEXT, "runner.yaml")?);
        names.extend(paths::folders_with(CONTEXT, "Containerfile")?);
        names.remove(WORKBENCH);
        Ok(names
            .into_iter()
            .map(|name| Self {
                recipe: Recipe::of(&name),
                name,
            })
            .collect())
    }

    /// Those of a default installation, and the optional ones that are named in `more`.
    pub fn default_with(more: &[String]) -> Result<Vec<Self>> {
        Self::select(more, |image| !image.is_optional())
    }

    pub fn named(names: &[String]) -> Result<Vec<Self>> {
        Self::select(names, |_| false)
    }

    fn select(names: &[String], also: impl Fn(&Self) -> bool) -> Result<Vec<Self>> {
        let known = Self::known()?;
        let choices: Vec<_> = known.iter().map(|image| image.name.clone()).collect();
        for name in names {
            ensure!(
                choices.contains(name),
                "no image is named '{name}'; there are: {}",
                choices.join(", ")
            );
        }
        Ok(known
            .into_iter()
            .filter(|image| names.contains(&image.name) || also(image))
            .collect())
    }

    /// Whether it is built only when asked for.
    pub fn is_optional(&self) -> bool {
        self.recipe.extends_workbench()
    }

    /// The tag of its last build.
    pub fn tag(&self) -> Result<String> {
        self.recipe.tag()
    }

    pub fn reference(&self, registry: &str, tag: &str) -> String {
        reference(registry, &self.name, tag)
    }
}
