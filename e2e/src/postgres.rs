//! A database for sandboxes to reach.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use crate::{NODE, Server, ensure, inside, unique, until};

/// PostgreSQL refuses to run as root.
const AS_USER: [&str; 3] = ["unshare", "--map-user=1000", "--map-group=1000"];

/// A PostgreSQL server on the node, which asks for a password.
pub struct Postgres {
    pub port: u16,
    password: String,
    _server: Server,
    _folder: TempDir,
}

impl Postgres {
    /// Returns once it takes connections.
    pub async fn start(port: u16) -> Self {
        let password = unique("password");
        let folder = tempfile::tempdir().expect("a temporary folder");
        let path = |name: &str| folder.path().join(name).display().to_string();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777))
            .expect("the folder is ours");
        fs::write(path("password"), &password).expect("a temporary file");
        fs::write(path("hba"), "host all all all scram-sha-256").expect("a temporary file");

        let data = path("data");
        inside(AS_USER[0])
            .args(&AS_USER[1..])
            .args(["initdb", "--no-sync", "--username=analyst"])
            .args(["--pgdata", &data, "--pwfile", &path("password")])
            .ok()
            .await;
        let number = port.to_string();
        let hba = format!("--hba_file={}", path("hba"));
        let postgres = ["postgres", "-D", &data, "-h", NODE, "-p", &number];
        let options = ["-k", "", &hba, "--log_min_messages=fatal"];
        let server = Server::start(&[&AS_USER[..], &postgres, &options].concat());
        until("PostgreSQL is ready", async || {
            let tried = inside("pg_isready")
                .args(["--host", NODE, "--port", &number])
                .run()
                .await;
            ensure(tried.success, tried)
        })
        .await;
        Self {
            port,
            password,
            _server: server,
            _folder: folder,
        }
    }

    /// Its URL with the password. `host` is the node's address, or a name for that.
    pub fn url(&self, host: &str) -> String {
        format!(
            "postgres://analyst:{}@{host}:{}/postgres",
            self.password, self.port
        )
    }
}
