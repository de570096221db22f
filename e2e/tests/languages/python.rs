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
    result
        .printed("True 5\n[2.] 0.5\n2:00:00\nunchecked\n")
        .has("stderr", "");
}

#[tokio::test]
async fn imports_choose_the_pool() {
    let cluster = Cluster::connect().await;
    let runner = cluster.runners().get("python").await.unwrap().spec;
    let one_each = runner
        .pools
        .into_iter()
        .map(|pool| sandglass_crds::Pool {
            min: 1,
            max: 1,
            ..pool
        })
        .collect();
    // A Runner of its own, since other tests empty the shipped one's pools.
    let python = cluster
        .scratch_runner("python", |spec| spec.pools = one_each)
        .await;
    cluster.warm(&python.name, 2).await;
    let is_preloaded = "import sys\nprint('pandas' in sys.modules)\n";
    run(&python.name, is_preloaded).await.printed("False\n");
    run(&python.name, &format!("{is_preloaded}import pandas as pd"))
        .await
        .printed("True\n");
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
    run_with("python", code, json!({"variables": {"factor": 3}}))
        .await
        .printed("1 1\n[3, 6]\n[3, 6]\n");
}

#[tokio::test]
async fn output_survives_a_crash_before_and_after_the_change_to_line_buffering() {
    let crash = "import os\nos.kill(os.getpid(), 9)";
    let result = run("python", &format!("print('a', end='')\n{crash}")).await;
    result.ended(Outcome::Signalled).has("stdout", "a");
    let result = run(
        "python",
        &format!("for i in range(1500): print(i)\n{crash}"),
    )
    .await;
    result.ended(Outcome::Signalled).has(
        "stdout",
        (0..1500).map(|i| format!("{i}\n")).collect::<String>(),
    );
}

#[tokio::test]
async fn the_scripts_folder_is_the_workspace_and_its_path_still_opens_it() {
    let code = r#"
import inspect, multiprocessing, os, subprocess, sys
from os.path import abspath, dirname, join
from pathlib import Path

HERE = dirname(abspath(__file__))
def folder(_): return HERE
def test_folder(): assert Path(__file__).parent == Path("/data")

if sys.argv[1:] == ["child"]:
    import gen
    print("child", HERE, gen.V)
elif __name__ == "__main__":
    open("gen.py", "w").write("V = 7")
    import gen
    script = Path(__file__).resolve()
    ways = [sys.path[0], HERE, dirname(sys.argv[0]), os.path.split(__file__)[0], abspath(join(__file__, ".."))]
    ways += [script.parent, script.parents[0], script.with_name("x").parent, (script / "..").resolve()]
    print(gen.V, {str(way) for way in ways}, os.listdir(HERE))
    print("def folder" in script.read_text(), inspect.getsource(folder), end="")
    subprocess.run([sys.executable, __file__, "child"])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(folder, [0]))
    import pytest
    print(int(pytest.main([__file__, "-p", "no:terminal", "-p", "no:cacheprovider"])))
"#;
    let expected =
        "7 {'/data'} ['gen.py']\nTrue def folder(_): return HERE\nchild /data 7\n['/data']\n0\n";
    run_with("python", code, json!({"timeout_seconds": 50}))
        .await
        .printed(expected)
        .has("stderr", "");

    let code = "open('main.py', 'w').write('V = 8')\nimport main, pathlib\n\
                print(main.V, pathlib.Path(__file__).with_name('main.py').read_text())";
    run("python", code).await.printed("8 V = 8\n");
}

#[tokio::test]
async fn tables_show_all_their_columns_however_python_starts() {
    let code = r#"
import subprocess, sys
show = """
import duckdb, pandas, polars
columns = {f"column_{n}": [n] for n in range(12)}
frame = pandas.DataFrame(columns)
for table in (frame, polars.DataFrame(columns), duckdb.from_df(frame)):
    print(any(all(name in line for name in columns) for line in str(table).splitlines()))
"""
exec(show)
subprocess.run([sys.executable, "-c", show])
"#;
    run_with("python", code, json!({"timeout_seconds": 50}))
        .await
        .printed(&"True\n".repeat(6));
}

#[tokio::test]
async fn a_script_takes_a_notebooks_set_up_and_explains_the_rest() {
    let code = "%matplotlib inline\nfrom IPython.display import Markdown, display\n\
                display(Markdown('# Totals'), [1, 2])";
    run("python", code)
        .await
        .printed("# Totals\n[1, 2]\n")
        .has("stderr", "");
    let code = "%matplotlib inline\nimport multiprocessing\nif __name__ == '__main__':\n    \
                print(multiprocessing.get_context('spawn').Pool(1).map(abs, [-1]))";
    run("python", code).await.printed("[1]\n");
    run("python", "print(1)\n!ls")
        .await
        .ended(Outcome::CompileError)
        .says("Line 2 is notebook syntax");
    run("python", "import asyncio\nawait asyncio.sleep(0)")
        .await
        .refused("asyncio.run(main())");
}

#[tokio::test]
async fn a_final_value_that_was_not_printed_gets_a_note() {
    let code = "import pandas as pd\ndf = pd.DataFrame({'a': [1]})\ndf.head()";
    run("python", code).await.printed("").says("Use print()");
    run("python", "total = 6 * 7\ntotal")
        .await
        .printed("")
        .says("Use print()");
    for code in [
        "open('a.txt', 'w').write('x')",
        "import os\nos.system('echo 1')",
        "print(1)\n[].count(1)",
    ] {
        let result = run("python", code).await.ok();
        assert!(!result.text().contains("Use print()"), "{result:?}");
    }
}

#[tokio::test]
async fn pip_succeeds_with_what_is_installed_and_names_what_is_not() {
    let code = r#"
import os
open("/tmp/requirements.txt", "w").write("pandas>=2  # tables\nPillow\nopencv-python\n")
print(os.system("pip install -q -U -r /tmp/requirements.txt 'requests[socks]' python_docx"))
os.system("python -m pip install numpy | cut -d' ' -f1-4")
print(os.system("pip install -q --no-cache-dir pandas left-pad 'numpy<1'") != 0)
"#;
    let result = run("python", code)
        .await
        .printed("0\nRequirement already satisfied: numpy\nTrue\n");
    assert!(
        result.stderr().contains("Missing: left-pad, numpy<1 (2."),
        "{result:?}"
    );
    assert!(result.stderr().len() < 300, "{result:?}");
}

#[tokio::test]
async fn a_venv_starts_cleanly_with_and_without_the_images_packages() {
    let code = r#"
python -m venv --without-pip /tmp/bare && /tmp/bare/bin/python -c 'import sys; print(sys.prefix)'
uv venv -q --system-site-packages /tmp/full
/tmp/full/bin/python -c 'import pandas; print(pandas.get_option("display.width"))'
"#;
    let result = run_with("bash", code, json!({"timeout_seconds": 50})).await;
    result.printed("/tmp/bare\n200\n").has("stderr", "");
}

#[tokio::test]
async fn a_child_that_waits_for_the_end_of_its_input_gets_to_finish() {
    let code = "import os, subprocess\n\
                sort = subprocess.Popen(['sort'], stdin=subprocess.PIPE)\n\
                os.dup2(sort.stdin.fileno(), 1)\nprint('b'); print('a')";
    run("python", code).await.printed("a\nb\n");
}
