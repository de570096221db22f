//! What several of these tests share.

use reqwest::Method;
use sandglass_e2e::{Cluster, Mcp, Program, Scratch, repository};
use tempfile::TempDir;

/// A caller of the test's own, and a folder for its programs to work in.
pub struct Application {
    pub caller: Mcp,
    pub folder: TempDir,
    _namespace: Scratch,
}

impl Application {
    pub async fn new() -> Self {
        let cluster = Cluster::connect().await;
        let namespace = cluster.scratch_namespace().await;
        Self {
            caller: cluster.scratch_caller(&namespace).await,
            folder: tempfile::tempdir().expect("a temporary folder"),
            _namespace: namespace,
        }
    }

    /// A program that `e2e/integrations/requirements.txt` installs, with this caller's token and in its folder.
    pub fn program(&self, name: &str) -> Program {
        Program::new("env")
            .args([format!("--chdir={}", self.folder.path().display())])
            .args([source(&format!(".venv/bin/{name}"))])
            .env("SANDGLASS_TOKEN", &self.caller.token)
            .env("no_proxy", "*")
    }
}

/// The whole path of a file in `e2e/integrations`.
pub fn source(name: &str) -> String {
    format!("{}/e2e/integrations/{name}", repository().display())
}

/// The status and the text of the reply to a request with no body.
pub async fn send(caller: &Mcp, method: Method, path: &str) -> (u16, String) {
    let response = caller.route(method, path).send().await;
    let response = response.expect("the gateway answers");
    let status = response.status().as_u16();
    (status, response.text().await.expect("a whole answer"))
}
