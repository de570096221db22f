//! What is particular to Python. `corpus` compares its launcher with a new interpreter.

use sandglass_e2e::{Cluster, Outcome, json};

use crate::{run, run_with};

#[tokio::test]
async fn every_library_works_from_its_bytecode() {
    let code = r#"
import importlib.util, os
import numpy, pandas, psycopg2, requests, scipy.stats, seaborn, xlrd
from PIL import Image
from sklearn.linear_model import LinearRegression

table = pandas.DataFrame({"x": [1, 2, 3], "y": [2, 4, 6]})
table.to_excel("/tmp/t.xlsx", engine="xlsxwriter", index=False)
pandas.read_excel("/tmp/t.xlsx", engine="openpyxl").to_parquet("/tmp/t.parquet")
print(pandas.read_parquet("/tmp/t.parquet").equals(table), len(table.to_markdown().splitlines()))
print(LinearRegression().fit(table[["x"]], table.y).coef_.round(), scipy.stats.norm.cdf(0))
print(pandas.Timestamp("2024-07-01", tz="Europe/Paris").utcoffset())
with open(importlib.util.cache_from_source(pandas.__file__), "rb") as bytecode:
    print("unchecked" if bytecode.read(8)[4] == 1 else "checked")
"#;
    let result = run_with("python", code, json!({"timeout_seconds": 50})).await;
    result.printed("True 5\n[2.] 0.5\n2:00:00\nunchecked\n").has("stderr", "");
}

#[tokio::test]
async fn imports_choose_the_pool() {
    let cluster = Cluster::connect().await;
    let runner = cluster.runners().get("python").await.unwrap().spec;
    let one_each =
        runner.pools.into_iter().map(|pool| sandglass_crds::Pool { min: 1, max: 1, ..pool }).collect();
    // A Runner of its own, since other tests empty the shipped one's pools.
    let python = cluster.scratch_runner("python", |spec| spec.pools = one_each).await;
    cluster.warm(&python.name, 2).await;
    let is_preloaded = "import sys\nprint('pandas' in sys.modules)\n";
    run(&python.name, is_preloaded).await.printed("False\n");
    run(&python.name, &format!("{is_preloaded}import pandas as pd")).await.printed("True\n");
}

#[tokio::test]
async fn workers_match_the_cpu_limit_and_see_the_variables() {
    let code = "
import multiprocessing, os
def scale(x): return round(x) * factor
if __name__ == '__main__':
    print(os.cpu_count(), os.environ['OMP_NUM_THREADS'])
    for method in ('fork', 'spawn'):
        with multiprocessing.get_context(method).Pool() as pool:
            print(pool.map(scale, [1.2, 2.2]))";
    run_with("python", code, json!({"variables": {"factor": 3}})).await.printed("1 1\n[3, 6]\n[3, 6]\n");
}

#[tokio::test]
async fn output_survives_a_crash_before_and_after_the_change_to_line_buffering() {
    let crash = "import os\nos.kill(os.getpid(), 9)";
    let result = run("python", &format!("print('a', end='')\n{crash}")).await;
    result.ended(Outcome::Signalled).has("stdout", "a");
    let result = run("python", &format!("for i in range(1500): print(i)\n{crash}")).await;
    result.ended(Outcome::Signalled).has("stdout", (0..1500).map(|i| format!("{i}\n")).collect::<String>());
}
