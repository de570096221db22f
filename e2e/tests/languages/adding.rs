//! Another language is one manifest, and a broken one harms no other.

use sandglass_crds::{Pool, RunnerSpec};
use sandglass_e2e::{Cluster, Outcome, Scratch, Value, json, repository, unique};

use crate::{run, run_with};

#[tokio::test]
async fn the_perl_example_runs_and_checks_code() {
    let text = std::fs::read_to_string(repository().join("examples/runners/perl.yaml")).unwrap();
    let mut manifest: Value = serde_yaml::from_str(&text).unwrap();
    manifest["metadata"]["name"] = json!(unique("perl"));
    let cluster = Cluster::connect().await;
    // This cluster pulls nothing. The Bash image is the example's Debian with a few more programs.
    manifest["spec"]["image"] = json!(cluster.runners().get("bash").await.unwrap().spec.image);
    let perl = Scratch::create(manifest).await;
    cluster.warm(&perl.name, 1).await;

    let code = r#"
        open my $variables, "<", $ENV{SANDGLASS_VARIABLES} or die $!;
        printf "%s %s %vd", scalar <STDIN>, join("", <$variables>) =~ /"n": ?(\d+)/, $^V;"#;
    let result = run_with("pl", code, json!({"stdin": "hi", "variables": {"n": 7}}))
        .await
        .ok();
    assert!(result.stdout().starts_with("hi 7 5.40."), "{result:?}");

    let broken = "print 1;\nmy $x = ;\n";
    run(&perl.name, broken)
        .await
        .ended(Outcome::CompileError)
        .has("stdout", "");
    let result = cluster
        .mcp()
        .call(
            "validate_code",
            json!({"language": perl.name, "code": broken}),
        )
        .await;
    assert!(
        result["valid"] == false && result["errors"][0]["line"] == 2,
        "{result:?}"
    );
}

#[tokio::test]
async fn a_stock_image_needs_no_supervisor_and_no_libraries() {
    let cluster = Cluster::connect().await;
    let busybox = cluster
        .scratch_runner("bash", |spec| {
            *spec = RunnerSpec {
                image: "localhost/busybox:local".into(),
                entrypoint: "main.sh".into(),
                run: Some(["/bin/busybox", "sh", "{file}"].map(Into::into).into()),
                ..Default::default()
            };
        })
        .await;
    let code = "test -e /usr/local/bin/sandglass-supervisor || echo stock";
    run(&busybox.name, code).await.printed("stock\n");
}

#[tokio::test]
async fn a_broken_runner_says_why_and_harms_no_other() {
    let cluster = Cluster::connect().await;
    let broken = cluster
        .scratch_runner("bash", |spec| {
            spec.launcher = Some(
                ["sh", "-c", "echo the licence has expired >&2; exit 1"]
                    .map(Into::into)
                    .into(),
            );
            spec.pools = vec![Pool {
                name: "plain".into(),
                min: 1,
                max: 1,
                ..Default::default()
            }];
            // It also claims a name that is in use.
            spec.aliases = vec!["sh".into()];
        })
        .await;

    let reason = cluster.runner_reports(&broken.name, "StartFailed").await;
    assert!(reason.contains("the licence has expired"), "{reason}");
    run(&broken.name, "echo 1")
        .await
        .ended(Outcome::Unavailable)
        .says("the licence has expired");
    run("sh", "echo unharmed").await.printed("unharmed\n");
}
