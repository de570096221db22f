//! Installs that fail. Each names its cause, and the code does not run.

use futures::future::join_all;
use sandglass_crds::RunnerSpec;
use sandglass_e2e::{Outcome, SANDBOX_NAMESPACE, ToolResult, ensure, json, kubectl, until};

use crate::support::{CONVERSATION_MB, NO_PACKAGES_NAMESPACE, Suite};

const CODE: &str = "print(6 * 7007)";
const OUTPUT: &str = "42042";

/// Asks for the packages in a new conversation, and requires an error that names `cause` in place of a run.
async fn fails(suite: &Suite, packages: &[&str], cause: &str) -> ToolResult {
    let result = suite
        .chat()
        .install("python", packages, CODE)
        .await
        .refused(cause);
    assert!(!result.text().contains(OUTPUT), "the code ran\n{result:?}");
    result
}

#[tokio::test]
async fn a_package_that_cannot_be_installed_is_named_with_the_cause() {
    let suite = Suite::join().await;
    let no_room = format!("There is no room: packages may take {CONVERSATION_MB} MiB");
    let cases: [(&[&str], &str); 4] = [
        (&["tiny-unknown"], "no package named tiny-unknown"),
        (&["npm:tiny-unknown"], "no package named tiny-unknown"),
        (
            &["tiny-greeting==2.0", "tiny-words==1.0"],
            "tiny-words==2.0",
        ),
        (&["tiny-huge"], &no_room),
    ];
    for result in join_all(cases.map(|(packages, cause)| fails(&suite, packages, cause))).await {
        result.ended(Outcome::Rejected);
    }
}

#[tokio::test]
async fn a_denied_package_is_refused_also_as_a_dependency() {
    let suite = Suite::join().await;
    let cases = [
        ["Tiny_Denied"],
        ["tiny-needs-denied"],
        ["npm:tiny-needs-denied"],
    ];
    for result in join_all(
        cases
            .iter()
            .map(|packages| fails(&suite, packages, "The package tiny-denied")),
    )
    .await
    {
        result.ended(Outcome::Rejected).says("deny");
    }
    let asked = suite.upstreams.requests_with("/tiny-denied");
    assert!(asked.is_empty(), "{asked:#?}");
}

#[tokio::test]
async fn a_mirror_that_is_down_makes_the_run_unavailable() {
    let suite = Suite::join().await;
    let _outage = suite.upstreams.take_indexes_down();
    let cause = "tiny-uncached could not be fetched";
    let (pypi, npm) = tokio::join!(
        fails(&suite, &["tiny-uncached"], cause),
        fails(&suite, &["npm:tiny-uncached"], cause)
    );
    pypi.ended(Outcome::Unavailable);
    npm.ended(Outcome::Unavailable);
}

#[tokio::test]
async fn a_name_that_is_a_flag_a_command_or_an_address_gets_no_pod() {
    let suite = Suite::join().await;
    for name in [
        "--index-url=x",
        "a; touch x",
        "$(touch x)",
        "tiny-words\n--no-index",
        "a @ https://files.public.test/a.whl",
        "npm:--registry=x",
        "npm:a@file:/data",
    ] {
        fails(&suite, &[name], "is not a package").await;
        // The operator checks for itself, as kubectl goes past the gateway.
        let spec = json!({"language": "python", "code": CODE, "packages": [name]});
        let status = suite.cluster.executions().run(spec).await;
        assert_eq!(
            (status.outcome, &status.pod),
            (Some(Outcome::Rejected), &None),
            "{status:#?}"
        );
    }
}

#[tokio::test]
async fn a_failed_install_leaves_a_session_and_its_packages_as_they_were() {
    let chat = Suite::join().await.chat();
    chat.cell(&["tiny-greeting==1.0"], "kept = 42").await.ok();
    chat.cell(&["tiny-words==2.0"], "kept = 0")
        .await
        .refused("tiny-greeting 1.0, which was installed earlier");
    // The option's value is the name of a package on the index.
    let code = "%pip install --group tiny-pip\nimport importlib.util, tiny_words\n\
                print(kept, tiny_words.__version__, importlib.util.find_spec('tiny_pip'))";
    chat.cell(&[], code)
        .await
        .printed("42 1.0 None\n")
        .says("--group");
    chat.end_session().await;
}

#[tokio::test]
async fn a_cancel_stops_an_install_and_the_code_does_not_run() {
    let cluster = Suite::join().await.cluster;
    let endless = |spec: &mut RunnerSpec| {
        spec.installer.as_mut().unwrap().command = vec!["sleep".into(), "infinity".into()];
    };
    let (runner, executions) = (
        cluster.scratch_runner("bash", endless).await,
        cluster.executions(),
    );
    let name = executions
        .start(json!({"language": runner.name, "code": "echo ran", "packages": ["tiny-words"]}))
        .await;
    let claimed = executions
        .reaches(&name, "a Pod", |status| status.pod.is_some())
        .await;
    until("the installer runs", async || {
        let pod = claimed.pod.as_deref().unwrap();
        let search = kubectl(&[
            "--namespace",
            SANDBOX_NAMESPACE,
            "exec",
            pod,
            "--",
            "sh",
            "-c",
            "grep -x sleep /proc/*/comm",
        ]);
        let found = search.run().await;
        ensure(found.success, found)
    })
    .await;
    executions.cancel(&name).await;
    let status = executions.finished(&name).await;
    assert_eq!(
        (status.outcome, status.stdout.as_deref()),
        (Some(Outcome::Cancelled), Some("")),
        "{status:#?}"
    );
}

/// Tries the mirror's address by itself, and then a missing module.
const WITHOUT_PERMISSION: &str = r#"
import urllib.request
try:
    print(urllib.request.urlopen("http://127.0.0.2:61401/simple/tiny-words/").status)
except OSError:
    print("blocked")
import tiny_words"#;

#[tokio::test]
async fn a_caller_without_the_allowance_installs_nothing() {
    let executions = Suite::join()
        .await
        .cluster
        .executions_in(NO_PACKAGES_NAMESPACE);
    let (asks, tries) = tokio::join!(
        executions.run(json!({"language": "python", "code": CODE, "packages": ["tiny-words"]})),
        executions.run(json!({"language": "python", "code": WITHOUT_PERMISSION})),
    );
    assert_eq!(
        (asks.outcome, &asks.pod),
        (Some(Outcome::Rejected), &None),
        "{asks:#?}"
    );
    assert_eq!(tries.stdout.as_deref(), Some("blocked\n"), "{tries:#?}");
    for (status, words) in [
        (asks, "may not install packages"),
        (tries, "Packages cannot be installed"),
    ] {
        assert!(
            status.message.as_ref().is_some_and(|it| it.contains(words)),
            "{status:#?}"
        );
    }
}
