//! A folder of the node in which programs leave marks, as empty files.
//!
//! The local cluster's container runtime mounts it into every sandbox, unknown to the product. So programs need no
//! network, and run with the default isolation.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};
use sandglass_e2e::{Cluster, Deferred, cluster_command};

/// Where a sandbox sees the folder.
const MOUNT: &str = "/srv";
/// The file that lets a waiting program go on.
const GO_ON: &str = "go-on";

/// One report from a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub pod: String,
    pub call: String,
    /// The program's last act, and not its first.
    pub is_end: bool,
}

pub struct Ledger {
    folder: PathBuf,
    _removal: Deferred,
}

impl Ledger {
    /// Returns once every sandbox has the folder.
    pub async fn start(cluster: &Cluster) -> Self {
        let folder = cluster_command(&["share", "on"]).ok().await;
        let ledger = Self {
            folder: folder.trim().into(),
            _removal: cluster_command(&["share", "off"]).on_drop(),
        };
        let (sandboxes, all) = (cluster.sandboxes(), ListParams::default());
        let earlier = sandboxes.list(&all).await.expect("Pods can be listed");
        let deleted = sandboxes
            .delete_collection(&DeleteParams::default(), &all)
            .await;
        deleted.expect("Pods can be deleted");
        for pod in earlier {
            cluster.sandbox_gone(&pod.name_any()).await;
        }
        ledger
    }

    /// Makes the folder for one call's marks.
    pub fn open(&self, call: &str) {
        let folder = self.folder.join(call);
        fs::create_dir(&folder)
            .and_then(|()| fs::set_permissions(&folder, Permissions::from_mode(0o777)))
            .expect("a folder in the ledger");
    }

    pub fn marks(&self, call: &str) -> Vec<Mark> {
        let entries = fs::read_dir(self.folder.join(call)).expect("the call's folder");
        let names = entries.map(|entry| entry.expect("a mark").file_name());
        let mark = |name: &str| match name.split(' ').collect::<Vec<_>>()[..] {
            [stage, pod, _random] => Some(Mark {
                pod: pod.into(),
                call: call.into(),
                is_end: stage == "end",
            }),
            [GO_ON] => None,
            _ => panic!("the ledger has a broken mark: {name:?}"),
        };
        names
            .filter_map(|name| mark(&name.to_string_lossy()))
            .collect()
    }

    /// Waits for as long as the call's program has not started.
    pub async fn started(&self, call: &str) {
        while self.marks(call).is_empty() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub fn let_go_on(&self, call: &str) {
        fs::write(self.folder.join(call).join(GO_ON), "").expect("a file in the ledger");
    }
}

/// Bash that leaves a mark. The random number keeps a second run in the same Pod from hiding behind the first.
pub fn report(call: &str, stage: &str) -> String {
    format!(r#": >"{MOUNT}/{call}/{stage} $HOSTNAME $SRANDOM""#)
}

/// Bash that waits for [`Ledger::let_go_on`], but for less than a run may take.
pub fn wait_to_go_on(call: &str) -> String {
    format!("for _ in {{1..50}}; do [[ -e {MOUNT}/{call}/{GO_ON} ]] && break; sleep 0.2; done")
}
