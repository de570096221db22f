//! The Debian image that the others start from.

use std::env;

use anyhow::{Context, Result};

use crate::{command, paths, progress::step, shell::Run, tools};

const PUBLIC: &str = "docker.io/library/debian:trixie-slim";
/// Made from Debian's packages, where no image registry can be reached.
const STAND_IN: &str = "localhost/sandglass-base:trixie";

pub struct Base {
    pub name: String,
    pub id: String,
}

impl Base {
    /// The one that `SANDGLASS_BASE` names, or else one that is here already, or else the first to be had.
    pub fn find() -> Result<Self> {
        let named = env::var("SANDGLASS_BASE").ok();
        let candidates = named
            .as_deref()
            .map_or(vec![PUBLIC, STAND_IN], |name| vec![name]);
        let present = |name: &str| {
            Some(Self {
                name: name.to_owned(),
                id: image_id(name)?,
            })
        };
        if let Some(base) = candidates.iter().find_map(|name| present(name)) {
            return Ok(base);
        }
        let mut obtained = candidates.iter().filter(|name| {
            obtain(name)
                .inspect_err(|error| eprintln!("    {}", error.to_string().replace('\n', "\n    ")))
                .is_ok()
        });
        obtained
            .find_map(|name| present(name))
            .context("there is no base image to build on")
    }
}

fn obtain(name: &str) -> Result<()> {
    if name == STAND_IN {
        step("Making a base image from Debian's packages", || {
            tools::install(&["base"])?;
            command!(paths::script("base-image"), name).run()
        })
    } else {
        step(&format!("Pulling {name}"), || {
            command!("buildah", "pull", "--quiet", name)
                .text()
                .map(drop)
        })
    }
}

/// None if buildah does not have the image.
pub fn image_id(reference: &str) -> Option<String> {
    command!("buildah", "images", "--quiet", "--no-trunc", reference)
        .text()
        .ok()
}
