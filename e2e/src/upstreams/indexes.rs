//! pypiserver and Verdaccio, filled with the tests' packages. Both ask for a password, and look nowhere else.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use base64::{Engine, engine::general_purpose::STANDARD};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use sandglass_crds::names::sha256_hex;
use serde_json::json;

use super::{PYTHON, answers};
use crate::{NODE, Program, Server, inside, repository};

pub const USER: &str = "sandglass";
pub const PASSWORD: &str = "credential-0f1dec5e";
pub const PYPI_PORT: u16 = 18401;
pub const NPM_PORT: u16 = 18402;

const REAL_WHEELS: &str = "e2e/servers/wheels.txt";

/// Serves the wheels of `wheels.py`, which go into `folder`, and of `wheels.txt`, which are kept in `cache`.
pub async fn start_pypi(folder: &Path, cache: &Path) -> Server {
    let built = folder.join("wheels");
    fs::create_dir(&built).expect("the folder is ours");
    let build = Program::new(repository().join(PYTHON))
        .args(["e2e/servers/wheels.py"])
        .args([&built]);
    let (_, downloaded) = tokio::join!(build.ok(), download_wheels(cache));
    let server = start_as_owner(
        folder,
        &[
            PYTHON,
            "-m",
            "pypiserver",
            "run",
            &format!("--interface={NODE}"),
            &format!("--port={PYPI_PORT}"),
            &format!(
                "--passwords={}",
                write_passwords(&folder.join("pypi.htpasswd"))
            ),
            "--authenticate=list,download,update",
            "--disable-fallback",
            "--log-stream=none",
            &built.display().to_string(),
            &downloaded,
        ],
    );
    answers(&format!("http://{NODE}:{PYPI_PORT}/health")).await;
    server
}

/// Asks the machine's own index, once for each version of the list. Gives the wheels' folder.
async fn download_wheels(cache: &Path) -> String {
    let pins = fs::read(repository().join(REAL_WHEELS)).expect("the list of wheels");
    let folder = cache.join(format!("wheels-{}", &sha256_hex(&pins)[..8]));
    if !folder.exists() {
        let partial = folder.with_extension("partial");
        Program::new(repository().join(PYTHON))
            .args(["-m", "pip", "download", "--no-deps", "--only-binary=:all:"])
            .args([
                "--python-version=3.13",
                "--requirement",
                REAL_WHEELS,
                "--dest",
            ])
            .args([&partial])
            .ok()
            .await;
        fs::rename(partial, &folder).expect("the folder is ours");
    }
    folder.display().to_string()
}

/// Serves the packages of `publish.py`.
pub async fn start_npm(folder: &Path) -> Server {
    let address = format!("{NODE}:{NPM_PORT}");
    let passwords = write_passwords(&folder.join("npm.htpasswd"));
    let settings = json!({
        "listen": address,
        "storage": folder.join("npm"),
        "auth": {"htpasswd": {"file": passwords, "max_users": -1}},
        "uplinks": {},
        "packages": {"**": {"access": "$authenticated", "publish": "$authenticated"}},
        "web": {"enable": false},
        "log": {"type": "stdout", "level": "fatal"},
    });
    let file = folder.join("verdaccio.yaml").display().to_string();
    fs::write(&file, settings.to_string()).expect("the folder is ours");
    let verdaccio = "e2e/servers/node_modules/verdaccio/bin/verdaccio";
    let server = start_as_owner(
        folder,
        &["node", "--no-warnings", verdaccio, "--config", &file],
    );
    answers(&format!("http://{address}/-/ping")).await;
    inside(PYTHON)
        .args([
            "-B",
            "e2e/servers/publish.py",
            &address,
            &format!("{USER}:{PASSWORD}"),
        ])
        .ok()
        .await;
    server
}

/// Writes an htpasswd file, and gives its path. The hash is a cheap one, as every request pays for it.
fn write_passwords(file: &Path) -> String {
    let hash = STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, PASSWORD.as_bytes()));
    fs::write(file, format!("{USER}:{{SHA}}{hash}\n")).expect("the folder is ours");
    file.display().to_string()
}

/// The server does not run as root, so that the next test run can remove what it writes.
fn start_as_owner(folder: &Path, command: &[&str]) -> Server {
    let owner = fs::metadata(folder).expect("the folder exists");
    let (user, group) = (owner.uid().to_string(), owner.gid().to_string());
    let as_owner = [
        "setpriv",
        "--reuid",
        &user,
        "--regid",
        &group,
        "--clear-groups",
    ];
    Server::start(&[&as_owner[..], command].concat())
}
