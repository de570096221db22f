//! The package indexes of this machine's own pip and npm, as the local cluster's mirrors.
//!
//! They are found anew by each `up`, so the checkout names none. The cluster has no route out: each host
//! gets a relay at an address of the node, and the proxy an alias from the host's name to that address.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fmt, fs,
    net::{TcpStream, ToSocketAddrs},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::{
    command, local, paths,
    progress::{both, step},
    shell::Run,
};

/// Small packages that any index has. Their listings show which host serves the files.
const PYPI_SAMPLE: &str = "six";
const NPM_SAMPLE: &str = "ms";
/// For each request, so that a machine that is offline does not hold `up` up.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Where Debian's and Fedora's families keep their authorities.
const CA_BUNDLES: [&str; 2] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
];
/// Helm stores a release in one Secret of at most 1 MiB, which has the bundle four times: in the values
/// and in the manifest, for each index.
const MAX_BUNDLE_BYTES: usize = 256 * 1024;

/// The usable indexes, by their names in the chart.
#[derive(Default)]
pub struct Indexes(BTreeMap<&'static str, Index>);

struct Index {
    url: String,
    /// Its own, and the one that serves its files.
    origins: BTreeSet<Origin>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    host: String,
    port: u16,
}

impl Indexes {
    /// An index that cannot be used is left out, with the reason on the terminal.
    pub fn find() -> Result<Self> {
        let (pypi, npm) = step("Asking pip and npm for their indexes", || {
            both(|| Ok(Index::of_pip()), || Ok(Index::of_npm()))
        })?;
        let mut usable = BTreeMap::new();
        for (name, index) in [("pypi", pypi), ("npm", npm)] {
            match index {
                Ok(index) => drop(usable.insert(name, index)),
                Err(error) => eprintln!("    going on without {name} packages: {error:#}"),
            }
        }
        Ok(Self(usable))
    }

    /// Helm's flag that makes them the mirrors.
    pub fn mirror_settings(&self) -> Result<Option<String>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let bundle = ca_bundle().unwrap_or_else(|error| {
            eprintln!("    the proxy will trust only the public authorities: {error:#}");
            String::new()
        });
        let mut packages = json!({});
        for (name, index) in &self.0 {
            packages[name] = json!({"url": index.url, "caBundle": bundle});
        }
        values_flag("mirrors.json", &json!({"packages": packages})).map(Some)
    }

    /// Starts the relays that the running cluster lacks, and gives Helm's flag that leads the proxy to them.
    pub fn relay(&self) -> Result<Option<String>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let mut aliases = Vec::new();
        for Origin { host, port } in self.0.values().flat_map(|index| &index.origins) {
            let address = local::script("relay")
                .args([host, &port.to_string()])
                .text()?;
            let alias = json!({"ip": address, "hostnames": [host]});
            if !aliases.contains(&alias) {
                aliases.push(alias);
            }
        }
        values_flag("relays.json", &json!({"proxy": {"hostAliases": aliases}})).map(Some)
    }
}

/// Takes out of a release's values what [`Indexes`] puts in, and what cannot be installed without it.
pub fn remove_from(values: &mut Value) {
    let remove = |section: Option<&mut Value>, key: &str| {
        if let Some(section) = section.and_then(Value::as_object_mut) {
            section.remove(key);
        }
    };
    remove(Some(values), "packages");
    remove(values.get_mut("proxy"), "hostAliases");
    if let Some(Value::Object(runners)) = values.get_mut("runners") {
        for runner in runners.values_mut() {
            remove(Some(runner), "install");
        }
    }
}

/// The values go by a file, because a CA bundle is longer than an argument may be.
fn values_flag(name: &str, values: &Value) -> Result<String> {
    let file = paths::home().join(name);
    fs::write(&file, values.to_string())?;
    Ok(format!("--values={}", file.display()))
}

impl Index {
    fn of_pip() -> Result<Self> {
        let pip = || command!("python3", "-m", "pip", "install");
        // Only the help gives the address in force, whether it comes from a file, a variable or pip itself.
        let help = pip().arg("--help").env("COLUMNS", "1000").text()?;
        let url = default_index_url(&help).context("pip's help names no index")?;
        Self::new(url, || {
            let report = pip()
                .args(["--dry-run", "--ignore-installed", "--no-deps", "--quiet"])
                .args(["--report=-", "--retries=0", PYPI_SAMPLE])
                .arg(format!("--timeout={}", TIMEOUT.as_secs()))
                // A copy in a local folder would say nothing of the index.
                .env_remove("PIP_FIND_LINKS")
                .text()?;
            let report: Value = serde_json::from_str(&report)?;
            let file = report["install"][0]["download_info"]["url"].as_str();
            Ok(file.context("pip's report names no file")?.to_owned())
        })
    }

    fn of_npm() -> Result<Self> {
        let url = command!("npm", "config", "get", "registry").text()?;
        Self::new(&url, || {
            command!("npm", "view", NPM_SAMPLE, "dist.tarball")
                .args(["--no-json", "--no-update-notifier", "--fetch-retries=0"])
                .arg(format!("--fetch-timeout={}", TIMEOUT.as_millis()))
                .text()
        })
    }

    /// `find_file` gives the address of any one of its files.
    fn new(url: &str, find_file: impl FnOnce() -> Result<String>) -> Result<Self> {
        let own = Origin::of(url).context("the index cannot be relayed")?;
        own.check_reachable()?;
        let of_files = Origin::of(&find_file()?).context("its files cannot be relayed")?;
        of_files.check_reachable()?;
        Ok(Self {
            url: url.to_owned(),
            origins: [own, of_files].into(),
        })
    }
}

fn default_index_url(help: &str) -> Option<&str> {
    let (_, option) = help.split_once("--index-url <url>")?;
    let (_, default) = option.split_once("(default")?;
    Some(default.split_once(')')?.0.trim())
}

impl Origin {
    /// No error repeats the URL, which may hold a password.
    fn of(url: &str) -> Result<Self> {
        let (default_port, rest) = match url.split_once("://") {
            Some(("https", rest)) => ("443", rest),
            Some(("http", rest)) => ("80", rest),
            _ => bail!("the address is not HTTP or HTTPS"),
        };
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        ensure!(!authority.contains('@'), "the address needs a login");
        let (host, port) = authority
            .rsplit_once(':')
            .unwrap_or((authority, default_port));
        let host = host.to_ascii_lowercase();
        // An alias cannot lead an IP address elsewhere, nor the Pod's own `localhost`.
        let is_name = host.contains(|c: char| c.is_ascii_lowercase())
            && host
                .chars()
                .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '-'));
        ensure!(
            is_name && host != "localhost",
            "the address needs a host name other than localhost"
        );
        let port = port.parse().context("the address has no valid port")?;
        Ok(Self { host, port })
    }

    /// A relay connects directly, even where pip and npm go through an HTTP proxy.
    fn check_reachable(&self) -> Result<()> {
        let mut addresses = (self.host.as_str(), self.port)
            .to_socket_addrs()
            .with_context(|| format!("cannot resolve {}", self.host))?;
        ensure!(
            addresses.any(|address| TcpStream::connect_timeout(&address, TIMEOUT).is_ok()),
            "cannot connect to {self} directly"
        );
        Ok(())
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

fn ca_bundle() -> Result<String> {
    let text = (env::var("SSL_CERT_FILE").into_iter())
        .chain(CA_BUNDLES.map(String::from))
        .find_map(|file| fs::read_to_string(file).ok())
        .context("this machine has no CA bundle; set SSL_CERT_FILE")?;
    let bundle = certificates(&text);
    ensure!(
        bundle.len() <= MAX_BUNDLE_BYTES,
        "this machine's CA bundle is over {} KiB; set SSL_CERT_FILE to a smaller one",
        MAX_BUNDLE_BYTES / 1024
    );
    Ok(bundle)
}

/// The certificates of a PEM file, without its comments or any key.
fn certificates(pem: &str) -> String {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    (pem.split(BEGIN).skip(1))
        .filter_map(|rest| rest.split_once(END))
        .map(|(body, _)| format!("{BEGIN}{body}{END}\n"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_named_host_without_a_login_is_relayed() {
        for (url, expected) in [
            ("https://Mirror.example.com/a@b", "mirror.example.com:443"),
            ("http://mirror.example.com", "mirror.example.com:80"),
            ("http://mirror:8081/simple", "mirror:8081"),
            ("https://me:secret@mirror.example.com", "needs a login"),
            ("http://192.0.2.1/simple", "needs a host name"),
            ("http://[::1]:4873", "needs a host name"),
            ("http://localhost:4873", "needs a host name"),
            ("https://mirror.example.com:99999", "no valid port"),
            ("file:///wheels", "not HTTP"),
        ] {
            let text = Origin::of(url).map_or_else(|error| error.to_string(), |it| it.to_string());
            assert!(text.contains(expected), "{url}: {text}");
            assert!(!text.contains("secret"), "{text}");
        }
    }

    #[test]
    fn the_index_is_read_from_pips_help() {
        let help = "  --src <dir>  Where (default is src).\n  -i, --index-url <url>  Base URL (default\n    \
                    https://mirror.example.com/simple). This should (the simple API)";
        assert_eq!(
            default_index_url(help),
            Some("https://mirror.example.com/simple")
        );
        assert_eq!(default_index_url("No module named pip"), None);
    }

    #[test]
    fn a_bundle_keeps_only_its_certificates() {
        let certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        let key = "-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n";
        let pem = format!("# A comment\n{certificate}{key}{certificate}");
        assert_eq!(certificates(&pem), certificate.repeat(2));
    }

    #[test]
    fn values_without_the_indexes_keep_everything_else() {
        let mut values = json!({
            "packages": {"npm": {"url": "https://mirror.example.com"}},
            "proxy": {"hostAliases": [], "replicas": 1},
            "runners": {"python": {"install": ["six"], "pools": []}},
        });
        remove_from(&mut values);
        assert_eq!(
            values,
            json!({"proxy": {"replicas": 1}, "runners": {"python": {"pools": []}}})
        );
    }
}
