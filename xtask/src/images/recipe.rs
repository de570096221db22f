//! One build with buildah, which needs no daemon. Several published images can come from the same recipe.

use std::{
    collections::BTreeSet,
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::Command,
};

use anyhow::{Context, Result};

use super::{
    base::{self, Base},
    name::{LOCAL_REGISTRY, reference},
};
use crate::{command, paths, progress::step, shell::Run};

/// The build context of every image.
pub const CONTEXT: &str = "images";
/// The recipe of the languages that have none of their own.
pub const WORKBENCH: &str = "workbench";
/// The tag of a build that has everything but our binary.
pub const PACKAGES_TAG: &str = "packages";

/// Named after its folder, which has a Containerfile, or else Debian packages to add to the workbench's.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipe {
    pub name: String,
}

impl Recipe {
    pub fn of(image: &str) -> Self {
        let own = Self { name: image.into() };
        if own.file("Containerfile").exists() || own.extends_workbench() {
            own
        } else {
            Self {
                name: WORKBENCH.into(),
            }
        }
    }

    pub fn extends_workbench(&self) -> bool {
        !self.file("Containerfile").exists() && self.file("debian.txt").exists()
    }

    /// The tag of its last build.
    pub fn tag(&self) -> Result<String> {
        self.last_build().with_context(|| {
            format!(
                "the {} image has never been built: leave out --only",
                self.name
            )
        })
    }

    pub fn last_build(&self) -> Option<String> {
        fs::read_to_string(self.cache().join("tag")).ok()
    }

    pub fn is_built(&self) -> bool {
        self.last_build().is_some_and(|tag| self.exists(&tag))
    }

    pub fn reference(&self, tag: &str) -> String {
        reference(LOCAL_REGISTRY, &self.name, tag)
    }

    pub fn binary(&self) -> &'static str {
        match self.name.as_str() {
            "operator" => "sandglass-operator",
            "gateway" => "sandglass-gateway",
            "proxy" => "sandglass-proxy",
            _ => "sandglass-supervisor",
        }
    }

    pub fn cache(&self) -> PathBuf {
        paths::home().join("images").join(&self.name)
    }

    /// Fills the layer cache for a first build, with an empty file in place of our binary.
    pub fn prepare(&self, base: &Base) -> Result<()> {
        if self.is_built() {
            return Ok(());
        }
        step(
            &format!("Fetching the packages of the {} image", self.name),
            || self.run_buildah(base, b"", PACKAGES_TAG),
        )
    }

    /// Builds the image, unless its content is that of one that exists.
    pub fn build(&self, base: &Base) -> Result<()> {
        let binary = fs::read(paths::binary(self.binary()))?;
        let tag = self.content_tag(base, &binary)?;
        if !self.exists(&tag) {
            step(&format!("Building the {} image", self.name), || {
                self.run_buildah(base, &binary, &tag)
            })?;
        }
        fs::create_dir_all(self.cache())?;
        Ok(fs::write(self.cache().join("tag"), &tag)?)
    }

    fn file(&self, name: &str) -> PathBuf {
        [CONTEXT, &self.name, name].iter().collect()
    }

    fn containerfile(&self) -> PathBuf {
        [
            CONTEXT,
            if self.extends_workbench() {
                WORKBENCH
            } else {
                &self.name
            },
            "Containerfile",
        ]
        .iter()
        .collect()
    }

    fn exists(&self, tag: &str) -> bool {
        base::image_id(&self.reference(tag)).is_some()
    }

    /// A hash of all that goes into the image. It names a cache entry, so it need not resist an attacker.
    fn content_tag(&self, base: &Base, binary: &[u8]) -> Result<String> {
        let mut hasher = DefaultHasher::new();
        (&base.id, binary).hash(&mut hasher);
        let containerfile = fs::read_to_string(self.containerfile())?;
        for folder in copied_folders(&containerfile)
            .into_iter()
            .chain([self.name.as_str()])
        {
            let files = paths::sources(&format!("{CONTEXT}/{folder}"))?;
            // The manifest belongs to the chart.
            for file in files.iter().filter(|file| !file.ends_with("runner.yaml")) {
                (
                    file,
                    fs::metadata(file)?.permissions().mode(),
                    fs::read(file)?,
                )
                    .hash(&mut hasher);
            }
        }
        Ok(format!("dev-{:016x}", hasher.finish()))
    }

    fn run_buildah(&self, base: &Base, binary: &[u8], tag: &str) -> Result<()> {
        let binaries = self.cache().join("binaries");
        fs::create_dir_all(&binaries)?;
        fs::write(binaries.join(self.binary()), binary)?;
        fs::set_permissions(
            binaries.join(self.binary()),
            fs::Permissions::from_mode(0o755),
        )?;

        let mut buildah = buildah(base);
        buildah.arg(format!("--build-context=binaries={}", binaries.display()));
        if self.extends_workbench() {
            let packages = fs::read_to_string(self.file("debian.txt"))?;
            buildah.arg(format!(
                "--build-arg=PACKAGES={}",
                Vec::from_iter(packages.split_whitespace()).join(" ")
            ));
        }
        buildah.arg("--file").arg(self.containerfile());
        buildah
            .args(["--tag", &self.reference(tag), CONTEXT])
            .text()
            .map(drop)
    }
}

/// A build command with what every image needs.
pub fn buildah(base: &Base) -> Command {
    let mut buildah = command!("buildah", "bud", "--isolation=chroot", "--layers");
    buildah.arg(format!("--build-arg=BASE={}", base.name));
    // Behind a proxy that signs with its own authority, pip and npm need the machine's bundle.
    if let Ok(bundle) = env::var("SSL_CERT_FILE") {
        buildah.arg(format!("--secret=id=ca,src={bundle}"));
    }
    buildah
}

/// The top-level folders of the build context that a Containerfile copies from.
fn copied_folders(containerfile: &str) -> BTreeSet<&str> {
    let copies = containerfile
        .lines()
        .filter_map(|line| line.strip_prefix("COPY "));
    let from_context = copies.filter(|arguments| !arguments.contains("--from="));
    let sources = from_context.flat_map(|arguments| arguments.split_whitespace().rev().skip(1));
    sources
        .filter_map(|source| Some(source.split_once('/')?.0))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_depends_on_each_folder_that_it_copies_from() {
        let containerfile =
            "COPY a/x b/*.sh /opt/\nCOPY --from=node c/y /\nRUN cp d/z /\nCOPY a/ e/";
        assert_eq!(copied_folders(containerfile), ["a", "b"].into());
    }
}
