//! The memory limits at which a Runner's pools are kept.
//!
//! A Pod's limit is fixed when it starts. So a caller who may not have the Runner's default needs
//! pools of smaller Pods.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use kube::ResourceExt;
use sandglass_crds::{Runner, Settings};

use crate::sandbox::PoolKey;

pub struct Sizes {
    /// The largest run of a caller that has the default allowance.
    default_ceiling_mb: u32,
    /// Each caller's largest run, by Runner. The key is `None` for callers that may use every Runner.
    ceilings_mb: BTreeMap<Option<String>, BTreeSet<u32>>,
}

impl Sizes {
    pub fn new(settings: &Settings) -> Self {
        let mut ceilings_mb = BTreeMap::<_, BTreeSet<_>>::new();
        for allowance in settings.allowances.possible() {
            let ceiling_mb = allowance.largest_run_mb(&settings.limits);
            if allowance.languages.is_empty() {
                ceilings_mb.entry(None).or_default().insert(ceiling_mb);
            }
            for language in allowance.languages {
                ceilings_mb
                    .entry(Some(language))
                    .or_default()
                    .insert(ceiling_mb);
            }
        }
        Self {
            default_ceiling_mb: settings.allowances.default.largest_run_mb(&settings.limits),
            ceilings_mb,
        }
    }

    /// The memory of a run that names none, from a caller that has the default allowance.
    pub fn usual_mb(&self, runner: &Runner) -> u32 {
        runner.spec.resources.memory_mb.min(self.default_ceiling_mb)
    }

    /// The pools to keep, each with the bounds on their number. A size that only some callers
    /// get starts from one Pod.
    pub fn pools(&self, runner: &Runner) -> Vec<(PoolKey, RangeInclusive<u32>)> {
        let usual_mb = self.usual_mb(runner);
        let lists = [None, Some(runner.name_any())];
        let ceilings_mb = lists
            .iter()
            .filter_map(|list| self.ceilings_mb.get(list))
            .flatten();
        let mut sizes_mb: BTreeSet<_> = ceilings_mb
            .map(|mb| runner.spec.resources.memory_mb.min(*mb))
            .collect();
        sizes_mb.insert(usual_mb);

        let mut pools = Vec::new();
        for memory_mb in sizes_mb {
            let count = if suits_special_pools(runner, memory_mb) {
                usize::MAX
            } else {
                1
            };
            for pool in runner.spec.pools.iter().take(count) {
                let key = PoolKey {
                    runner: runner.name_any(),
                    pool: pool.name.clone(),
                    memory_mb,
                    network: false,
                };
                let min = if memory_mb == usual_mb {
                    pool.min
                } else {
                    pool.min.min(1)
                };
                pools.push((key, min..=pool.max));
            }
        }
        pools
    }
}

/// Whether the pools after a Runner's first may be kept at this size. They load libraries ahead of the
/// call, which may not fit in a Pod that is far smaller than the Runner meant.
pub fn suits_special_pools(runner: &Runner, memory_mb: u32) -> bool {
    let default_mb = runner.spec.resources.memory_mb;
    has_room_for_libraries(runner, memory_mb) && memory_mb <= default_mb
}

/// Whether a Pod of this size can load libraries that its run may not use.
pub fn has_room_for_libraries(runner: &Runner, memory_mb: u32) -> bool {
    memory_mb >= runner.spec.resources.memory_mb / 4
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pools(settings: &str) -> String {
        let pools =
            json!([{"name": "plain", "min": 2, "max": 9}, {"name": "data", "min": 1, "max": 2}]);
        let resources = json!({"cpuMillis": 1000, "memoryMb": 2048});
        let spec = json!({"image": "", "entrypoint": "", "pools": pools, "resources": resources});
        let runner = Runner::new("python", serde_json::from_value(spec).unwrap());
        let pools = Sizes::new(&serde_yaml::from_str(settings).unwrap()).pools(&runner);
        let words = pools
            .iter()
            .map(|(key, bounds)| format!("{}@{}x{}", key.pool, key.memory_mb, bounds.start()));
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn pools_are_kept_at_every_size_that_a_caller_gets_by_default_and_at_no_other() {
        for (settings, expected) in [
            ("{}", "plain@2048x2 data@2048x1"),
            ("limits: {maxMemoryMb: 1024}", "plain@1024x2 data@1024x1"),
            ("allowances: {default: {totalMemoryMb: 256}}", "plain@256x2"),
            (
                "allowances: {callers: {a: {maxMemoryMb: 3000}}}",
                "plain@2048x2 data@2048x1",
            ),
            (
                "allowances: {callers: {a: {maxMemoryMb: 256, languages: [bash]}}}",
                "plain@2048x2 data@2048x1",
            ),
            (
                "allowances: {callers: {a: {maxMemoryMb: 512}, b: {maxMemoryMb: 512}}}",
                "plain@512x1 data@512x1 plain@2048x2 data@2048x1",
            ),
            (
                "allowances: {default: {maxMemoryMb: 256}, namespaces: {a: {maxMemoryMb: 4096}}}",
                "plain@256x2 plain@2048x1 data@2048x1",
            ),
            (
                "allowances: {namespaces: {a: {maxMemoryMb: 256, languages: [bash]}}, callers: {b: {languages: [python]}}}",
                "plain@256x1 plain@2048x2 data@2048x1",
            ),
        ] {
            assert_eq!(pools(settings), expected, "{settings}");
        }
    }
}
