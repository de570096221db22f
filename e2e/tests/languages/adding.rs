//! Another language is one manifest, and a broken one harms no other.

use sandglass_e2e::{Cluster, Outcome, Scratch, Value, json, repository, unique};

use crate::{run, run_with};

#[tokio::test]
async fn the_perl_example_runs_on_an_image_without_a_supervisor() {
    let text = std::fs::read_to_string(repository().join("examples/runners/perl.yaml")).unwrap();
    let mut manifest: Value = serde_yaml::from_str(&text).unwrap();
    manifest["metadata"]["name"] = json!(unique("perl"));
    // The same image, under the name that it has in this cluster.
    manifest["spec"]["image"] =
        json!(std::env::var("SANDGLASS_STOCK_IMAGE").expect("from `cargo xtask env`"));
    let cluster = Cluster::connect().await;
    let perl = Scratch::create(manifest).await;
    cluster.warm(&perl.name, 1).await;

    let code = r#"
        open my $variables, "<", $ENV{SANDGLASS_VARIABLES} or die $!;
        printf "%s %s %vd", scalar <STDIN>, join("", <$variables>) =~ /"n": ?(\d+)/, $^V;
        exit 3 if -e "/usr/local/bin/sandglass-supervisor";"#;
    let result = run_with("pl", code, json!({"stdin": "hi", "variables": {"n": 7}})).await.ok();
    assert!(result.stdout().starts_with("hi 7 5.40."), "{result:?}");

    let broken = "print 1;\nmy $x = ;\n";
    run(&perl.name, broken).await.ended(Outcome::CompileError).has("stdout", "");
    let result = cluster.mcp().call("validate_code", json!({"language": perl.name, "code": broken})).await;
    assert!(result["valid"] == false && result["errors"][0]["line"] == 2, "{result:?}");
}

#[tokio::test]
async fn a_broken_runner_says_why_and_harms_no_other() {
    let cluster = Cluster::connect().await;
    let broken = cluster
        .scratch_runner("bash", |spec| {
            spec.launcher =
                Some(["sh", "-c", "echo the licence has expired >&2; exit 1"].map(Into::into).into());
            spec.pools =
                vec![sandglass_crds::Pool { name: "plain".into(), min: 1, max: 1, ..Default::default() }];
            // It also claims a name that is in use.
            spec.aliases = vec!["sh".into()];
        })
        .await;

    let reason = cluster.runner_reports(&broken.name, "StartFailed").await;
    assert!(reason.contains("the licence has expired"), "{reason}");
    run(&broken.name, "echo 1").await.ended(Outcome::Unavailable).says("the licence has expired");
    run("sh", "echo unharmed").await.printed("unharmed\n");
}
