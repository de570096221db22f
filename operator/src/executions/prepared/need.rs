//! Whether a run is served sooner by its conversation's prepared Pod or by a pool.

use sandglass_crds::MIB;
use sandglass_store::Snapshot;

use super::pod::{Progress, has_same_limits};
use super::wish::is_much_to_copy;
use crate::pools::imports;
use crate::sandbox::PoolKey;

/// Copying this much takes about as long as loading the libraries that a special pool has.
const SLOW_COPY_BYTES: u64 = 48 * MIB;
const SLOW_COPY_FILES: usize = 2000;

pub struct Need<'a> {
    /// Best first.
    pub pools: &'a [PoolKey],
    pub code: &'a str,
    pub is_session: bool,
    pub workspace: &'a Snapshot,
    pub packages: Option<&'a Snapshot>,
}

impl Need<'_> {
    pub fn has_much_to_copy(&self) -> bool {
        is_much_to_copy(self.workspace, self.packages)
    }

    /// `modules` are those that the Pod loads.
    pub(super) fn is_met_by(&self, progress: &Progress, modules: &[String]) -> bool {
        let (key, is_loading) = match progress {
            Progress::NoPod => return false,
            Progress::LoadingModules(key) => (key, true),
            Progress::Loaded(key) => (key, false),
        };
        let Some(best) = self.pools.first().filter(|best| has_same_limits(best, key)) else {
            return false;
        };
        // Any later call of a session could change how a library loads.
        if self.is_session {
            return best == key && modules.is_empty();
        }
        let uses_modules =
            imports(self.code).any(|name| modules.iter().any(|module| module == name));
        let is_slow_to_copy = self.workspace.bytes() >= SLOW_COPY_BYTES
            || self.workspace.files().len() >= SLOW_COPY_FILES;
        let lacks_libraries = self.pools.len() > 1 && best != key;
        uses_modules || (!is_loading && (!lacks_libraries || is_slow_to_copy))
    }
}

#[cfg(test)]
mod tests {
    use sandglass_store::WorkspaceId;

    use super::Progress::*;
    use super::*;

    #[test]
    fn a_run_waits_only_for_a_pod_that_is_doing_its_work() {
        let key = |pool: &str, memory_mb| PoolKey {
            runner: "python".into(),
            pool: pool.into(),
            memory_mb,
            network: false,
        };
        let (plain, data) = (|| key("plain", 1), || key("data", 1));
        let workspace = Snapshot::empty(WorkspaceId::new("team", None, "chat"));
        for (code, is_session, progress, modules, expected) in [
            ("print(1)", false, NoPod, "", false),
            ("print(1)", false, Loaded(data()), "sklearn", true),
            ("print(1)", false, Loaded(key("plain", 2)), "", false),
            ("print(1)", false, LoadingModules(data()), "sklearn", false),
            (
                "import sklearn",
                false,
                LoadingModules(data()),
                "sklearn",
                true,
            ),
            ("import pandas", false, Loaded(plain()), "", false),
            ("import pandas", false, Loaded(plain()), "pandas", true),
            ("import pandas", true, Loaded(data()), "", true),
            ("import sklearn", true, Loaded(data()), "sklearn", false),
            ("print(1)", true, Loaded(data()), "", false),
        ] {
            let pools = if code.starts_with("import") {
                vec![data(), plain()]
            } else {
                vec![plain()]
            };
            let need = Need {
                pools: &pools,
                code,
                is_session,
                workspace: &workspace,
                packages: None,
            };
            let modules: Vec<_> = modules.split_whitespace().map(String::from).collect();
            assert_eq!(
                need.is_met_by(&progress, &modules),
                expected,
                "{code} {progress:?} {modules:?}"
            );
        }
    }
}
