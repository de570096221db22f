//! Builds the images of `images/` with buildah, which needs no daemon.

mod base;
pub mod import;
pub mod publish;
pub mod toolchain;

use std::{
    env,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::PermissionsExt,
    panic,
    path::PathBuf,
    thread,
};

use anyhow::{Context, Result, ensure};

use self::base::Base;
pub use self::publish::Registry;
use crate::{
    cargo, command, paths,
    progress::{both, step},
    shell::Run,
    tools,
};

pub const LOCAL_REGISTRY: &str = "localhost";

#[derive(Clone)]
pub struct Image {
    pub name: String,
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
    if images.is_empty() {
        return cargo::build(extra);
    }
    let mut binaries: Vec<_> = images.iter().map(Image::binary).chain(extra.iter().copied()).collect();
    binaries.sort_unstable();
    binaries.dedup();
    let ((), base) = both(|| cargo::build(&binaries), || prepare(images))?;
    let previous: Vec<_> =
        images.iter().map(|image| image.last_build().unwrap_or("packages".into())).collect();
    each(images, |image| image.build(&base))?;
    // Only to save disk, and only now: a build fails if a layer vanishes while it searches the cache.
    for (image, previous) in images.iter().zip(previous) {
        if previous != image.tag()? {
            command!("buildah", "rmi", image.reference(LOCAL_REGISTRY, &previous)).succeeds();
        }
    }
    Ok(())
}

/// Does the slow, network-bound part of each first build, which needs none of our binaries.
pub fn prepare(images: &[Image]) -> Result<Base> {
    tools::install(&["images"])?;
    let base = Base::find()?;
    for image in images.iter().filter(|image| !image.last_build().is_some_and(|tag| image.exists(&tag))) {
        image.stage(b"")?;
        step(&format!("Fetching the packages of the {} image", image.name), || {
            image.run_buildah(&base, "packages")
        })?;
    }
    Ok(base)
}

/// Works on all the images at once.
fn each(images: &[Image], work: impl Fn(&Image) -> Result<()> + Sync) -> Result<()> {
    thread::scope(|scope| {
        let threads: Vec<_> = images.iter().map(|image| scope.spawn(|| work(image))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })
}

impl Image {
    pub fn all() -> Result<Vec<Self>> {
        Ok(paths::folders_with("images", "Containerfile")?.into_iter().map(|name| Self { name }).collect())
    }

    pub fn named(names: &[String]) -> Result<Vec<Self>> {
        let known = paths::folders_with("images", "Containerfile")?;
        for name in names {
            ensure!(known.contains(name), "no image is named '{name}'; there are: {}", known.join(", "));
        }
        Ok(known.into_iter().filter(|name| names.contains(name)).map(|name| Self { name }).collect())
    }

    /// The tag of its last build.
    pub fn tag(&self) -> Result<String> {
        self.last_build()
            .with_context(|| format!("the {} image has never been built: leave out --only", self.name))
    }

    pub fn reference(&self, registry: &str, tag: &str) -> String {
        format!("{registry}/sandglass-{}:{tag}", self.name)
    }

    fn binary(&self) -> &'static str {
        match self.name.as_str() {
            "operator" => "sandglass-operator",
            "gateway" => "sandglass-gateway",
            _ => "sandglass-supervisor",
        }
    }

    fn context(&self) -> String {
        format!("images/{}", self.name)
    }

    fn cache(&self) -> PathBuf {
        paths::home().join("images").join(&self.name)
    }

    fn last_build(&self) -> Option<String> {
        fs::read_to_string(self.cache().join("tag")).ok()
    }

    fn exists(&self, tag: &str) -> bool {
        base::image_id(&self.reference(LOCAL_REGISTRY, tag)).is_some()
    }

    fn build(&self, base: &Base) -> Result<()> {
        let binary = fs::read(paths::binary(self.binary()))?;
        let tag = self.content_tag(base, &binary)?;
        if !self.exists(&tag) {
            self.stage(&binary)?;
            step(&format!("Building the {} image", self.name), || self.run_buildah(base, &tag))?;
        }
        fs::create_dir_all(self.cache())?;
        Ok(fs::write(self.cache().join("tag"), &tag)?)
    }

    /// A hash of all that goes into the image. It names a cache entry, so it need not resist an attacker.
    fn content_tag(&self, base: &Base, binary: &[u8]) -> Result<String> {
        let mut hasher = DefaultHasher::new();
        (&base.id, binary).hash(&mut hasher);
        // The manifest belongs to the chart.
        for file in paths::sources(&self.context())?.iter().filter(|file| !file.ends_with("runner.yaml")) {
            (file, fs::metadata(file)?.permissions().mode(), fs::read(file)?).hash(&mut hasher);
        }
        Ok(format!("dev-{:016x}", hasher.finish()))
    }

    /// Fills the `binaries` build context.
    fn stage(&self, binary: &[u8]) -> Result<()> {
        let folder = self.cache().join("binaries");
        fs::create_dir_all(&folder)?;
        let file = folder.join(self.binary());
        fs::write(&file, binary)?;
        Ok(fs::set_permissions(file, fs::Permissions::from_mode(0o755))?)
    }

    fn run_buildah(&self, base: &Base, tag: &str) -> Result<()> {
        let mut buildah = command!("buildah", "bud", "--isolation=chroot", "--layers");
        buildah.arg(format!("--build-arg=BASE={}", base.name));
        buildah.arg(format!("--build-context=binaries={}", self.cache().join("binaries").display()));
        // Behind a proxy that signs with its own authority, pip and npm need the machine's bundle.
        if let Ok(bundle) = env::var("SSL_CERT_FILE") {
            buildah.arg(format!("--secret=id=ca,src={bundle}"));
        }
        buildah.args(["--tag", &self.reference(LOCAL_REGISTRY, tag), &self.context()]).text().map(drop)
    }
}
