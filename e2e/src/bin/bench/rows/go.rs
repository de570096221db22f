//! Go's hello world, beside `go build` in a Pod of the same spec.

use anyhow::{Context, Result};
use sandglass_e2e::{json, kubectl};

use crate::context::{Bench, OWN_NAMESPACE};
use crate::pods;
use crate::samples::Samples;

const PROGRAM: &str = "package main\n\nimport \"fmt\"\n\nfunc main() { fmt.Println(1) }\n";
/// Prints the milliseconds of each build, timed inside the Pod. Go must be able to write to its cache, so
/// the image's is linked into /tmp. The comment makes each build a new program, as each call's is.
const BUILDS: &str = r#"
set -eu
export HOME=/tmp GOCACHE=/tmp/cache GOMAXPROCS=1
cp -rs --no-preserve=mode /opt/go-cache "$GOCACHE"
rm -f "$GOCACHE/trim.txt"
cd /data
for build in $(seq "$2"); do
  printf '%s// %s\n' "$1" "$build" >main.go
  start=$(date +%s%3N)
  go build -o "main-$build" main.go
  echo $(($(date +%s%3N) - start))
done
"#;

pub async fn measure(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let before = bench.leader.at_rest().await;
    for _ in 0..bench.amount(5, 1) {
        samples.add(
            "calls",
            bench
                .call_at_rest(json!({"language": "go", "code": PROGRAM}))
                .await
                .ms,
        );
    }
    bench.leader.at_rest().await.note_stages(&before, samples);

    // The Runner's image has no `go` command, so this is the stage of its build that has.
    let image = std::env::var("SANDGLASS_GO_TOOLCHAIN")
        .context("only `cargo xtask bench` provides Go's image")?;
    let (pod, count) = (
        pods::start_idle(bench, "go", Some(image)).await?,
        1 + bench.amount(3, 1),
    );
    let exec = kubectl(&[
        "exec",
        "--namespace",
        OWN_NAMESPACE,
        &pod,
        "--",
        "sh",
        "-c",
        BUILDS,
        "sh",
        PROGRAM,
    ]);
    // The first build also reads the toolchain from disk.
    for line in exec.args([count.to_string()]).ok().await.lines().skip(1) {
        samples.add("go-build", line.parse()?);
    }
    Ok(())
}
