//! What every launcher must do.

use sandglass_crds::RunnerSpec;

use super::process::{Ending, Image, Launcher};
use super::samples::{self, Sample, SessionSample};
use crate::{Value, ensure, repository, until};

/// Shows its input, a variable and any of the supervisor's pipes that it was left, and saves a file.
const COMMAND: &str = r#"env=COMMAND=cat; echo "$AWKWARD"; ls -l /proc/$$/fd | grep -E 'wake|events'; echo saved >file; exit 3"#;

/// Panics at the first thing that the launcher of `language`, in the image `reference`, does wrong.
pub async fn check(language: &str, reference: &str) {
    println!("{language}");
    let subject = Subject {
        image: Image::open(reference).await,
        runner: shipped_runner(language),
        sample: samples::of(language),
    };
    subject.runs_a_program_and_says_what_else_it_can_do().await;
    subject.checks_without_running().await;
    subject.reports_where_the_code_is_broken().await;
    subject.rejects_a_mode_that_it_does_not_know().await;
    assert_eq!(subject.runner.sessions, subject.sample.session.is_some());
    if let Some(sample) = &subject.sample.session {
        subject.keeps_a_session(sample).await;
    }
}

fn shipped_runner(language: &str) -> RunnerSpec {
    let file = repository().join(format!("images/{language}/runner.yaml"));
    let text = std::fs::read_to_string(file).expect("a Runner");
    let mut runner: Value = serde_yaml::from_str(&text).expect("YAML");
    runner["spec"]["image"] = language.into();
    serde_json::from_value(runner["spec"].take()).expect("a Runner's spec")
}

struct Subject {
    image: Image,
    runner: RunnerSpec,
    sample: &'static Sample,
}

impl Subject {
    async fn start(&self, stdin: &str) -> Launcher {
        Launcher::start(&self.image, &self.runner, stdin).await
    }

    /// Gives a new launcher one job, in which the sample would print and save something if it ran.
    async fn one_job(&self, mode: &str, code: &str) -> (Ending, Launcher) {
        let mut launcher = self.start("input é\n").await;
        let fields = [COMMAND, "env=AWKWARD=a=b\nc", "a key of the future=1"];
        launcher.give(mode, code, &fields).await;
        (launcher.ending().await, launcher)
    }

    async fn runs_a_program_and_says_what_else_it_can_do(&self) {
        let (ending, launcher) = self.one_job("run", self.sample.shell).await;
        assert_eq!(
            (ending.code, ending.stdout.as_str()),
            (3, "input é\na=b\nc\n"),
            "{ending:?}"
        );
        assert_eq!(launcher.read("data/file"), "saved\n");

        let ready = &launcher.ready;
        let listed = ready
            .strip_prefix("ready ")
            .and_then(|it| it.split_once("features="));
        let features: Vec<_> = listed
            .iter()
            .flat_map(|(_, list)| list.split(','))
            .collect();
        assert!(features.contains(&"check"), "{ready}");
        assert_eq!(
            features.contains(&"session"),
            self.runner.sessions,
            "{ready}"
        );
    }

    async fn checks_without_running(&self) {
        let (ending, _) = self.one_job("check", self.sample.shell).await;
        let output = (ending.stdout.as_str(), ending.stderr.as_str());
        assert_eq!((ending.code, output), (0, ("", "")), "{ending:?}");
    }

    async fn reports_where_the_code_is_broken(&self) {
        for mode in ["run", "check"] {
            let (ending, _) = self.one_job(mode, self.sample.broken).await;
            assert_failed_with(&ending, "diagnostic 2 ");
        }
    }

    async fn rejects_a_mode_that_it_does_not_know(&self) {
        let (ending, _) = self.one_job("rehearse", self.sample.shell).await;
        assert_failed_with(&ending, "rejected ");
        assert!(ending.events[0].contains("rehearse"), "{ending:?}");
    }

    async fn keeps_a_session(&self, sample: &SessionSample) {
        let mut launcher = self.start("").await;
        launcher.write("sandglass/stdin", "");
        give_cell(&mut launcher, sample.set_variable).await;
        assert_eq!(launcher.ending().await.code, 0);
        assert_has_its_variable(&mut launcher, sample).await;

        give_cell(&mut launcher, self.sample.broken).await;
        assert_failed_with(&launcher.ending().await, "diagnostic 2 ");
        assert_has_its_variable(&mut launcher, sample).await;

        give_cell(&mut launcher, sample.wait).await;
        until("the job waits", async || {
            let printed = launcher.new_stdout();
            ensure(printed == "waiting\n", printed)
        })
        .await;
        launcher.interrupt().await;
        launcher.ending().await;
        assert_has_its_variable(&mut launcher, sample).await;

        // Between jobs, it must be ignored.
        launcher.interrupt().await;
        assert_has_its_variable(&mut launcher, sample).await;
    }
}

async fn give_cell(launcher: &mut Launcher, code: &str) {
    launcher
        .give("session", code, &["stdin=/sandglass/stdin"])
        .await;
}

async fn assert_has_its_variable(launcher: &mut Launcher, sample: &SessionSample) {
    give_cell(launcher, sample.print_variable).await;
    let ending = launcher.ending().await;
    assert_eq!(
        (ending.code, ending.stdout.as_str()),
        (0, "42\n"),
        "{ending:?}"
    );
}

#[track_caller]
fn assert_failed_with(ending: &Ending, event: &str) {
    let has_event = ending
        .events
        .first()
        .is_some_and(|it| it.starts_with(event));
    assert!(
        has_event && ending.code != 0 && ending.stdout.is_empty(),
        "expected a failure with {event:?}: {ending:?}"
    );
}
