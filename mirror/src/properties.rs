//! What must hold for any input. The property tests and the fuzz target both check it.

use jiff::Timestamp;
use sandglass_protocol::tunnel::Index;
use serde_json::Value;
use url::Url;

use crate::listing::Listing;
use crate::name::Package;
use crate::policy::AgeLimit;
use crate::route::{self, Route};
use crate::{npm, pypi};

const MIRROR: &str = "https://mirror.example.com/index/";

/// A name from a sandbox's path stays under the mirror's address, and means the same when it is parsed again.
pub fn check_path(path: &str) {
    for index in [Index::Pypi, Index::Npm] {
        let package = match Route::parse(index, path) {
            None | Some(Route::Refusals) => continue,
            Some(Route::Listing(package)) => package,
            Some(Route::File(package, file)) => {
                let again = Route::parse(index, &route::file_path(&package, &file));
                assert_eq!(again, Some(Route::File(package.clone(), file)));
                package
            }
        };
        assert_eq!(
            Package::parse(index, package.as_str()).as_ref(),
            Some(&package)
        );
        let url = mirror().join(package.as_str()).map(String::from);
        assert_eq!(url, Ok(format!("{MIRROR}{package}")));
    }
}

/// Every link in what we make of a mirror's document leads to us, and to a file that we serve.
/// Returns the number of links.
pub fn check_listing(bytes: &[u8]) -> usize {
    let age_limit = AgeLimit {
        days: 0,
        now: Timestamp::UNIX_EPOCH,
    };
    let package = |index| Package::parse(index, "a").expect("the name is valid");
    let (python, node) = (package(Index::Pypi), package(Index::Npm));
    let listings = [
        (
            Index::Pypi,
            pypi::from_json(&python, &mirror(), bytes, age_limit),
        ),
        (
            Index::Pypi,
            pypi::from_html(&python, &mirror(), bytes, age_limit),
        ),
        (
            Index::Npm,
            npm::from_json(&node, &mirror(), bytes, age_limit),
        ),
    ];
    let parsed = listings
        .into_iter()
        .filter_map(|(index, listing)| Some((index, listing.ok()?)));
    parsed
        .map(|(index, listing)| check_links(index, &listing))
        .sum()
}

fn check_links(index: Index, listing: &Listing) -> usize {
    // Fields that are passed on may be valid JSON that `Value` cannot hold, such as the number 1e999.
    let Ok(document) = serde_json::from_slice::<Value>(listing.document()) else {
        return 0;
    };
    let files = document["files"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|file| file["url"].as_str());
    let versions = document["versions"].as_object().into_iter().flatten();
    let tarballs = versions.map(|(_, version)| {
        version["dist"]["tarball"]
            .as_str()?
            .strip_prefix(&Index::Npm.url()[..])
    });
    let paths: Vec<_> = files.chain(tarballs).collect();
    for path in &paths {
        let Some(Route::File(_, name)) = path.and_then(|path| Route::parse(index, path)) else {
            panic!("{path:?} is not the path of a file");
        };
        let file = listing.file(&name).expect("a listed file is served");
        assert!(matches!(file.url.scheme(), "http" | "https"));
        assert!(file.url.username().is_empty() && file.url.password().is_none());
    }
    paths.len()
}

fn mirror() -> Url {
    MIRROR.parse().expect("the address is valid")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    const PATH: &str =
        r"/(simple/|files/|@s/|@s%2f|)(a|B_|\.|\.\.|%2e|%2f|%25|%00|/|/-/|-|\\|:|\?|#|é|a){1,5}";
    const LINK: &str = r"(|/|\.\./|//u:p@h/|https://h/|file:///|data:)(a|-1|\.whl|\.\.|%2f|%2B|/|\?q|#sha1=0| |é){0,4}";

    /// Documents of all three formats, each with one good file and one that is made of these parts.
    fn documents(name: &str, link: &str, version: &str) -> [String; 3] {
        [
            json!({"files": [{"filename": "a-0.zip", "url": "a-0.zip"}, {"filename": name, "url": link, "core-metadata": true}]}).to_string(),
            format!(r#"<a href="a-0.zip">a</a><a href="{link}" data-core-metadata="{name}">{name}</a>"#),
            json!({"versions": {"0.0.0-0": {"dist": {"tarball": "t"}}, version: {"dist": {"tarball": link}}}}).to_string(),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

        #[test]
        fn no_path_reaches_outside_the_index(path in PATH) {
            check_path(&path);
        }

        #[test]
        fn every_link_leads_to_a_file_that_we_serve(name in LINK, link in LINK, version in r"1\.0\.0(|-a|\+b|/\.\.|\?)") {
            for document in documents(&name, &link, &version) {
                prop_assert!(check_listing(document.as_bytes()) >= 1);
            }
        }

        #[test]
        fn a_damaged_document_is_refused_or_safe(link in LINK, at: prop::sample::Index, byte: u8) {
            for document in documents("a-1.whl", &link, "1.0.0") {
                let mut bytes = document.into_bytes();
                let at = at.index(bytes.len());
                bytes[at] = byte;
                check_listing(&bytes);
                check_listing(&bytes[..at]);
            }
        }
    }
}
