//! Which Pods can serve a run.

use kube::ResourceExt;
use sandglass_crds::Runner;

use super::sizes::suits_special_pools;
use crate::sandbox::PoolKey;

/// The pools that suit a run, best first. A wrong guess costs only time, as any of them can run anything.
pub fn pool_keys_for(runner: &Runner, code: &str, memory_mb: u32, network: bool) -> Vec<PoolKey> {
    let mut special = runner.spec.pools.iter().skip(1);
    let special =
        special.find(|pool| imports(code).any(|it| pool.imports.iter().any(|name| name == it)));
    let names = [special.map(|pool| pool.name.as_str()), None];
    let mut keys = Vec::from(names.map(|name| pool_key(runner, name, memory_mb, network)));
    keys.dedup();
    keys
}

/// The pool of that name if the Runner keeps it for such Pods, and otherwise the Runner's first.
pub fn pool_key(runner: &Runner, name: Option<&str>, memory_mb: u32, network: bool) -> PoolKey {
    let pools = &runner.spec.pools;
    let name = name.filter(|_| suits_special_pools(runner, memory_mb) && !network);
    let pool = pools
        .iter()
        .find(|pool| Some(pool.name.as_str()) == name)
        .or(pools.first());
    PoolKey {
        runner: runner.name_any(),
        pool: pool.map(|pool| pool.name.clone()).unwrap_or_default(),
        memory_mb,
        network,
    }
}

/// The words of every statement that has `import` or `require` among them.
pub fn imports(code: &str) -> impl Iterator<Item = &str> {
    fn words(statement: &str) -> impl Iterator<Item = &str> {
        statement.split(|character: char| !character.is_alphanumeric() && character != '_')
    }
    code.split(['\n', ';'])
        .filter(|it| words(it).any(|word| matches!(word, "import" | "require")))
        .flat_map(words)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn imports_pick_the_pool() {
        let pools = json!([{"name": "plain", "min": 1, "max": 1}, {"name": "data", "min": 1, "max": 1, "imports": ["pandas"]}]);
        let runner = Runner::new(
            "python",
            serde_json::from_value(json!({"image": "", "entrypoint": "", "pools": pools})).unwrap(),
        );
        for (code, memory_mb, expected) in [
            ("print(1)", 256, vec!["plain"]),
            ("import os, pandas as pd", 256, vec!["data", "plain"]),
            (
                "x = 1\n  from pandas.io import json",
                256,
                vec!["data", "plain"],
            ),
            ("import os; print('pandas')", 256, vec!["plain"]),
            ("import geopandas", 256, vec!["plain"]),
            ("import pandas", 1024, vec!["plain"]),
            ("import pandas", 128, vec!["data", "plain"]),
        ] {
            let chosen: Vec<_> = pool_keys_for(&runner, code, memory_mb, false)
                .into_iter()
                .map(|key| key.pool)
                .collect();
            assert_eq!(chosen, expected, "{code}");
        }
    }
}
