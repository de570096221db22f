//! One package as sandboxes see it: the document for installers, and the files that it offers.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::OwnedSemaphorePermit;
use url::Url;

use crate::digest::Digest;
use crate::failure::Failure;
use crate::name::{Package, is_file_name};
use crate::policy::{AgeLimit, Hidden};
use crate::refusal::{Kind, Refusal};

/// The most memory that one listing may take once it is filtered.
pub const MAX_LISTING_BYTES: usize = 40 << 20;
/// About what a listing, or one of its files, takes apart from its text.
const OVERHEAD_BYTES: usize = 320;

#[derive(Debug)]
pub struct Listing {
    package: Package,
    age_limit: AgeLimit,
    document: Vec<u8>,
    files: HashMap<String, Result<File, Hidden>>,
    offers_any: bool,
    hidden: BTreeSet<Hidden>,
    weight: usize,
    /// Its share of the memory for listings, which it holds for as long as a cache or a reply refers to it.
    pub memory: Option<OwnedSemaphorePermit>,
}

/// A file on the mirror.
#[derive(Clone, Debug)]
pub struct File {
    pub url: Url,
    pub digest: Option<Digest>,
    pub size: Option<u64>,
}

impl Listing {
    pub fn new(package: &Package, age_limit: AgeLimit) -> Self {
        Self {
            package: package.clone(),
            age_limit,
            document: Vec::new(),
            files: HashMap::new(),
            offers_any: false,
            hidden: BTreeSet::new(),
            weight: OVERHEAD_BYTES,
            memory: None,
        }
    }

    /// Adds a file, and says whether it is offered. Of two with the same name, the first counts.
    pub fn add(
        &mut self,
        name: &str,
        file: File,
        published: Option<Timestamp>,
    ) -> Result<bool, Failure> {
        if !is_file_name(name) || self.files.contains_key(name) {
            return Ok(false);
        }
        self.weight += OVERHEAD_BYTES + name.len() + file.url.as_str().len();
        if self.weight > MAX_LISTING_BYTES {
            return Err(Failure::TooLarge {
                limit_bytes: MAX_LISTING_BYTES,
            });
        }
        let hidden = self.age_limit.hides(published);
        self.hidden.extend(hidden);
        self.offers_any |= hidden.is_none();
        self.files
            .insert(name.to_owned(), hidden.map_or(Ok(file), Err));
        Ok(hidden.is_none())
    }

    /// Completes the listing with the document that describes its offered files.
    pub fn finish(mut self, document: &impl Serialize) -> Result<Self, Failure> {
        let mut buffer = BoundedBuffer {
            bytes: Vec::new(),
            limit: MAX_LISTING_BYTES - self.weight,
        };
        serde_json::to_writer(&mut buffer, document).map_err(|_| Failure::TooLarge {
            limit_bytes: MAX_LISTING_BYTES,
        })?;
        self.document = buffer.bytes;
        self.document.shrink_to_fit();
        self.weight += self.document.len();
        Ok(self)
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn document(&self) -> &[u8] {
        &self.document
    }

    /// The client's `room` is given back when the last of the bytes has been sent.
    pub fn into_document(self: Arc<Self>, room: OwnedSemaphorePermit) -> Bytes {
        Bytes::from_owner(SharedDocument {
            listing: self,
            _room: room,
        })
    }

    pub fn file(&self, name: &str) -> Result<File, Refusal> {
        let package = &self.package;
        match self.files.get(name) {
            Some(Ok(file)) => Ok(file.clone()),
            Some(Err(hidden)) => {
                let (kind, cause) = self.explain(*hidden);
                Err(Refusal::new(
                    package,
                    kind,
                    format!("The file {name} of the package {package} is hidden: {cause}."),
                ))
            }
            None => Err(Refusal::new(
                package,
                Kind::Unknown,
                format!("The package {package} has no file {name} on the mirror."),
            )),
        }
    }

    /// Why the listing is not served, if it offers nothing.
    pub fn refusal(&self) -> Option<Refusal> {
        if self.offers_any {
            return None;
        }
        let package = &self.package;
        Some(match self.hidden.first() {
            Some(hidden) => {
                let (kind, cause) = self.explain(*hidden);
                Refusal::new(
                    package,
                    kind,
                    format!("Every version of the package {package} is hidden: {cause}."),
                )
            }
            None => Refusal::new(
                package,
                Kind::Unknown,
                format!("The mirror has no version of the package {package}."),
            ),
        })
    }

    /// Why some versions are left out.
    pub fn notices(&self) -> impl Iterator<Item = Refusal> {
        self.hidden.iter().map(|hidden| {
            let (kind, cause) = self.explain(*hidden);
            let message = format!(
                "Some versions of the package {} are hidden: {cause}.",
                self.package
            );
            Refusal::partial(&self.package, kind, message)
        })
    }

    fn explain(&self, hidden: Hidden) -> (Kind, String) {
        let age = match self.age_limit.days {
            1 => "1 day".to_owned(),
            days => format!("{days} days"),
        };
        let rule = format!("the administrator requires releases to be at least {age} old");
        match hidden {
            Hidden::TooNew => (Kind::TooNew, rule),
            Hidden::AgeUnknown => (
                Kind::AgeUnknown,
                format!("{rule}, and the mirror gives no date"),
            ),
        }
    }
}

struct SharedDocument {
    listing: Arc<Listing>,
    _room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for SharedDocument {
    fn as_ref(&self) -> &[u8] {
        self.listing.document()
    }
}

struct BoundedBuffer {
    bytes: Vec<u8>,
    limit: usize,
}

impl Write for BoundedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + bytes.len() > self.limit {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
