//! The paths that a sandbox may ask for.

use percent_encoding::percent_decode_str;
use sandglass_protocol::tunnel::Index;

use crate::name::{Package, is_file_name};

/// Room for the longest package and file name, with every byte escaped.
const MAX_PATH_BYTES: usize = 2048;

#[derive(Debug, PartialEq, Eq)]
pub enum Route {
    Refusals,
    Listing(Package),
    File(Package, String),
}

impl Route {
    pub fn parse(index: Index, path: &str) -> Option<Self> {
        if path.len() > MAX_PATH_BYTES {
            return None;
        }
        // Decoding comes before splitting, because npm writes a scoped name both as `@a/b` and as `@a%2fb`.
        let path = percent_decode_str(path).decode_utf8().ok()?;
        match (index, path.strip_prefix('/')?) {
            (_, "-/refusals") => Some(Self::Refusals),
            (Index::Pypi, path) => Self::pypi(path),
            (Index::Npm, path) => Self::npm(path),
        }
    }

    fn pypi(path: &str) -> Option<Self> {
        if let Some(name) = path.strip_prefix("simple/") {
            let name = name.strip_suffix('/').unwrap_or(name);
            return Package::parse(Index::Pypi, name).map(Self::Listing);
        }
        let (name, file) = path.strip_prefix("files/")?.split_once('/')?;
        Self::file(Package::parse(Index::Pypi, name)?, file)
    }

    fn npm(path: &str) -> Option<Self> {
        let Some((name, file)) = path.split_once("/-/") else {
            return Package::parse(Index::Npm, path).map(Self::Listing);
        };
        let package = Package::parse(Index::Npm, name)?;
        // A lock file that was made against Artifactory repeats the scope: `@a/b/-/@a/b-1.0.0.tgz`.
        let scope = name.strip_suffix(package.unscoped())?;
        Self::file(package, file.strip_prefix(scope).unwrap_or(file))
    }

    fn file(package: Package, file: &str) -> Option<Self> {
        is_file_name(file).then(|| Self::File(package, file.to_owned()))
    }
}

/// The path at which a package's file is served.
pub fn file_path(package: &Package, file: &str) -> String {
    match package.index() {
        Index::Pypi => format!("/files/{package}/{file}"),
        Index::Npm => format!("/{package}/-/{file}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_a_package_and_a_file_or_nothing() {
        for (index, path, expected) in [
            (Index::Pypi, "/simple/A_b/", "a-b"),
            (Index::Pypi, "/simple/a", "a"),
            (Index::Pypi, "/files/a/a-1%2Bcpu.whl", "a a-1+cpu.whl"),
            (Index::Pypi, "/-/refusals", "refusals"),
            (Index::Pypi, "/simple/", ""),
            (Index::Pypi, "/simple/a/b/", ""),
            (Index::Pypi, "/simple/%2e%2e/", ""),
            (Index::Pypi, "/simple/%2561/", ""),
            (Index::Pypi, "/pypi/a/json", ""),
            (Index::Pypi, "/files/a/..%2fb", ""),
            (Index::Pypi, "/files/a/", ""),
            (Index::Npm, "/a", "a"),
            (Index::Npm, "/@s/a", "@s/a"),
            (Index::Npm, "/@s%2fa", "@s/a"),
            (Index::Npm, "/%40s%2Fa", "@s/a"),
            (Index::Npm, "/a/-/a-1.0.0.tgz", "a a-1.0.0.tgz"),
            (Index::Npm, "/@s/a/-/a-1.0.0.tgz", "@s/a a-1.0.0.tgz"),
            (Index::Npm, "/@s/a/-/@s/a-1.0.0.tgz", "@s/a a-1.0.0.tgz"),
            (Index::Npm, "/-/refusals", "refusals"),
            (Index::Npm, "/", ""),
            (Index::Npm, "//a", ""),
            (Index::Npm, "/-/v1/search", ""),
            (Index::Npm, "/-/whoami", ""),
            (Index::Npm, "/a/-/../b", ""),
            (Index::Npm, "/a%0d%0a", ""),
            (Index::Npm, "/%ff", ""),
        ] {
            let found = match Route::parse(index, path) {
                None => String::new(),
                Some(Route::Refusals) => "refusals".to_owned(),
                Some(Route::Listing(package)) => package.to_string(),
                Some(Route::File(package, file)) => format!("{package} {file}"),
            };
            assert_eq!(found, expected, "{path}");
        }
    }
}
