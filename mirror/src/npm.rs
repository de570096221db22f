//! A package's document in an npm registry (its packument), cut down to what installers need.
//!
//! Fields that are only passed on are borrowed as raw JSON, so a large packument is not held twice.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sandglass_protocol::tunnel::Index;
use semver::Version;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;

use crate::digest::Digest;
use crate::failure::Failure;
use crate::listing::{File, Listing};
use crate::name::Package;
use crate::policy::AgeLimit;
use crate::{route, upstream};

/// The full packument is asked for, because registries leave dates and `libc` out of the abbreviated one.
pub const ACCEPT: &str = "application/json";
pub const MAX_PACKUMENT_BYTES: usize = 128 << 20;

type RawMap<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Deserialize)]
struct MirrorPackument<'a> {
    #[serde(borrow)]
    versions: Option<RawMap<'a>>,
    #[serde(borrow, rename = "dist-tags")]
    tags: Option<RawMap<'a>>,
    #[serde(borrow)]
    time: Option<RawMap<'a>>,
}

#[derive(Serialize)]
struct Packument<'a> {
    name: &'a str,
    #[serde(rename = "dist-tags")]
    tags: BTreeMap<String, String>,
    versions: BTreeMap<String, Manifest<'a>>,
    time: BTreeMap<String, &'a RawValue>,
}

/// Declares [`Manifest`] with the fields that are passed on as the mirror wrote them.
macro_rules! manifest {
    ($($field:ident),* $(,)?) => {
        /// One version. Fields that are not named here are dropped.
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Manifest<'a> {
            #[serde(skip_deserializing)]
            name: &'a str,
            #[serde(skip_deserializing)]
            version: String,
            dist: Dist,
            #[serde(borrow, skip_serializing)]
            scripts: Option<&'a RawValue>,
            #[serde(skip_serializing_if = "Option::is_none")]
            has_install_script: Option<bool>,
            #[serde(rename = "_hasShrinkwrap", skip_serializing_if = "Option::is_none")]
            has_shrinkwrap: Option<bool>,
            $(
                #[serde(borrow, skip_serializing_if = "Option::is_none")]
                $field: Option<&'a RawValue>,
            )*
        }
    };
}

manifest! {
    dependencies, dev_dependencies, optional_dependencies, peer_dependencies, peer_dependencies_meta,
    bundle_dependencies, bundled_dependencies, accept_dependencies,
    bin, directories, engines, os, cpu, libc, deprecated, license, funding,
}

#[derive(Serialize, Deserialize)]
struct Dist {
    tarball: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    integrity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shasum: Option<String>,
}

#[derive(Deserialize)]
struct Scripts {
    preinstall: Option<IgnoredAny>,
    install: Option<IgnoredAny>,
    postinstall: Option<IgnoredAny>,
}

pub fn from_json(
    package: &Package,
    url: &Url,
    bytes: &[u8],
    age_limit: AgeLimit,
) -> Result<Listing, Failure> {
    let packument: MirrorPackument = serde_json::from_slice(bytes).map_err(Failure::bad_json)?;
    let dates = packument.time.unwrap_or_default();
    let mut listing = Listing::new(package, age_limit);
    let (mut versions, mut time) = (BTreeMap::new(), BTreeMap::new());

    // Old packages have versions of every shape. One that cannot be read is left out, and the rest are served.
    for (version, raw) in packument.versions.unwrap_or_default() {
        let (Ok(_), Some(mut manifest)) = (Version::parse(&version), parse::<Manifest>(raw)) else {
            continue;
        };
        let Some(url) = upstream::resolve(url, &manifest.dist.tarball) else {
            continue;
        };
        let digest = Digest::from_integrity(
            manifest.dist.integrity.as_deref(),
            manifest.dist.shasum.as_deref(),
        );
        let date = dates.get(&version).copied();
        let published = date.and_then(parse::<Timestamp>);
        // This is the name that lock files have, whatever the mirror calls the tarball.
        let name = format!("{}-{version}.tgz", package.unscoped());
        if !listing.add(
            &name,
            File {
                url,
                digest,
                size: None,
            },
            published,
        )? {
            continue;
        }
        manifest.name = package.as_str();
        manifest.version.clone_from(&version);
        manifest.dist.tarball = format!("{}{}", Index::Npm.url(), route::file_path(package, &name));
        if manifest
            .scripts
            .and_then(parse::<Scripts>)
            .is_some_and(|scripts| scripts.run_on_install())
        {
            manifest.has_install_script = Some(true);
        }
        if let (Some(date), Some(_)) = (date, published) {
            time.insert(version.clone(), date);
        }
        versions.insert(version, manifest);
    }

    let tags = packument.tags.unwrap_or_default().into_iter();
    let tags = tags
        .filter_map(|(tag, version)| Some((tag, parse(version)?)))
        .collect();
    let tags = mend_tags(tags, &versions);
    listing.finish(&Packument {
        name: package.as_str(),
        tags,
        versions,
        time,
    })
}

fn parse<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Option<T> {
    serde_json::from_str(raw.get()).ok()
}

impl Scripts {
    fn run_on_install(&self) -> bool {
        self.preinstall.is_some() || self.install.is_some() || self.postinstall.is_some()
    }
}

/// Drops the tags of versions that are not offered. Installers need `latest`, so it moves instead: to the
/// highest version left, preferring a release to a prerelease, and then one that is not above the old `latest`.
fn mend_tags<T>(
    mut tags: BTreeMap<String, String>,
    offered: &BTreeMap<String, T>,
) -> BTreeMap<String, String> {
    let old_latest = tags
        .get("latest")
        .and_then(|text| Version::parse(text).ok());
    tags.retain(|_, version| offered.contains_key(version));
    if !tags.contains_key("latest") {
        let versions = offered.keys().filter_map(|text| Version::parse(text).ok());
        let best = versions.max_by_key(|version| {
            let is_earlier = old_latest.as_ref().is_none_or(|old| version < old);
            (version.pre.is_empty(), is_earlier, version.clone())
        });
        tags.extend(best.map(|version| ("latest".to_owned(), version.to_string())));
    }
    tags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_name_only_offered_versions() {
        for (tags, offered, expected) in [
            (
                "latest=1.0.0 next=2.0.0",
                "1.0.0 2.0.0",
                "latest=1.0.0 next=2.0.0",
            ),
            ("latest=1.0.0 next=2.0.0", "1.0.0", "latest=1.0.0"),
            ("latest=1.11.0", "1.9.0 1.10.0 1.11.0-rc.1", "latest=1.10.0"),
            ("latest=1.1.0", "1.0.0 2.0.0", "latest=1.0.0"),
            ("latest=1.0.0", "1.0.0-rc.1", "latest=1.0.0-rc.1"),
            ("", "1.0.0 2.0.0", "latest=2.0.0"),
            ("latest=1.0.0", "", ""),
        ] {
            let map = |text: &str| -> BTreeMap<String, String> {
                let pairs = text
                    .split_whitespace()
                    .map(|pair| pair.split_once('=').unwrap_or((pair, "")));
                pairs
                    .map(|(key, value)| (key.to_owned(), value.to_owned()))
                    .collect()
            };
            assert_eq!(
                mend_tags(map(tags), &map(offered)),
                map(expected),
                "{tags} of {offered}"
            );
        }
    }
}
