//! The arguments that every tool which runs code takes, whether or not it lists them.

use std::sync::Arc;

use kube::ResourceExt;
use sandglass_core::{
    Error, Offer,
    runs::{RunReport, RunRequest, Source},
};
use sandglass_crds::{AdditionalFile, ExecutionSpec, Outcome, PackageIndex, Runner, SessionAction};

use super::{
    arguments::Arguments,
    call::Call,
    description::first_hosts,
    environment::Environment,
    input::{Argument, RawObject, Text, input},
    schema::Schema,
};

input! {
    struct Input<'a> {
        /// The language of the code.
        language: Option<Text<'a>>,
        /// The whole program, as plain source text.
        code: Option<Text<'a>>,
        /// A stored program from list_runners, in place of language and code.
        snippet_name: Option<Text<'a>>,
        /// Runs the code like a notebook cell, in an interpreter that is kept for this conversation and
        /// language. Variables, imports and functions last, also after an error or, usually, a timeout. The
        /// value of a final expression is shown. Await whatever must finish. Send it on every call that needs
        /// the state. The first call fixes memory_mb and network.
        keep_state: bool,
        /// Like keep_state, but first discards the kept variables. Files stay.
        reset_state: bool,
        /// Packages to install first, by their names on the index, with optional versions. They last for the
        /// conversation.
        packages: Vec<String>,
        /// Text for the program's standard input.
        stdin: Option<Text<'a>>,
        /// The time limit.
        timeout_seconds: Option<u64>,
        // In milliseconds, as other servers take it.
        timeout: Option<u64>,
        /// The memory limit in MiB. The space in /data and /tmp grows with it. Leave it out unless a run ends
        /// OutOfMemory or OutOfDisk: it makes the start slower. list_runners gives each language's default.
        memory_mb: Option<u64>,
        /// Values for the program, by name. They become variables, or in some languages a JSON file.
        variables: RawObject,
        /// Environment variables, as names and string values. They are deleted when the run or its session
        /// ends, so they suit credentials.
        environment: Environment,
        /// Lets the program reach the internet. It starts more slowly, so set it only when needed.
        network: bool,
        /// Modules or data to put beside the program, for this run only.
        additional_files: Vec<AdditionalFile>,
        /// A name for the file that holds the code, such as main.py.
        entrypoint_filename: Option<Text<'a>>,
        /// Selects the files in /data. Reuse the conversation_id that an earlier result gave. Leave it out on a
        /// first call; do not invent one.
        conversation_id: Option<Text<'a>>,
        /// A unique string. If the call is repeated with it, the first result is returned and nothing runs twice.
        idempotency_key: Option<Text<'a>>,
    }
}

/// Reads a call's arguments, lets its tool adjust them, and runs the result. A bad request is a result too.
pub async fn run(
    mut call: Call,
    adjust: impl FnOnce(&Call, &mut RunRequest) -> Result<(), Error>,
) -> RunReport {
    let has_mirror = !call.app.settings().packages.indexes.is_empty();
    let ignores_packages = !has_mirror && take_packages(&mut call.arguments);
    let read = || {
        let input = Input::read(&call.arguments)?;
        let timeout_ms = input.timeout.filter(|_| input.timeout_seconds.is_none());
        let mut request = input.into_request()?;
        adjust(&call, &mut request)?;
        Ok::<_, Error>((request, timeout_ms))
    };
    let (request, timeout_ms) = match read() {
        Ok(read) => read,
        Err(error) => return error.into(),
    };
    // The arguments hold the request's body, which counts against the gateway's memory until it is dropped.
    let Call {
        app,
        requester,
        arguments,
        waiter,
    } = call;
    drop(arguments);
    let mut report = app.runs.run(&requester, request, waiter).await;
    if ignores_packages {
        report.hint =
            Some("`packages` was ignored, since this installation has no package mirror.".into());
    }
    if let Some(ms) = timeout_ms {
        explain_milliseconds(&mut report, ms);
    }
    report
}

/// Without a mirror, `packages` is like any unknown argument, which clients of other servers count on being
/// ignored. Gives whether it named any.
fn take_packages(arguments: &mut Arguments) -> bool {
    let packages = <Vec<String>>::read(arguments, "packages", "");
    arguments.remove("packages");
    packages.is_ok_and(|packages| !packages.is_empty())
}

/// A model that sends `timeout` may have meant seconds.
fn explain_milliseconds(report: &mut RunReport, ms: u64) {
    if report.outcome() == Some(Outcome::TimedOut) {
        let seconds = ms.div_ceil(1000);
        report.hint = Some(format!(
            "`timeout` is in milliseconds, so {ms} allowed {seconds} s. To give seconds, use `timeout_seconds`."
        ));
    }
}

impl Input<'_> {
    fn into_request(self) -> Result<RunRequest, Error> {
        let from_ms = self.timeout.map(|ms| ms.div_ceil(1000));
        if self
            .timeout_seconds
            .zip(from_ms)
            .is_some_and(|(seconds, from_ms)| seconds != from_ms)
        {
            return Err(Error::invalid(
                "`timeout_seconds` and `timeout`, which is in milliseconds, disagree. Send only `timeout_seconds`.",
            ));
        }
        let owned = |text: Option<Text>| text.map(String::from);
        let spec = ExecutionSpec {
            stdin: owned(self.stdin),
            variables: self.variables.0,
            additional_files: self.additional_files,
            entrypoint_filename: owned(self.entrypoint_filename),
            timeout_seconds: self.timeout_seconds.or(from_ms).map(saturate),
            memory_mb: self.memory_mb.map(saturate),
            network: self.network,
            packages: self.packages,
            session: if self.reset_state {
                Some(SessionAction::Reset)
            } else {
                self.keep_state.then_some(SessionAction::Keep)
            },
            ..ExecutionSpec::default()
        };
        Ok(RunRequest {
            source: Source {
                language: owned(self.language),
                code: owned(self.code),
                snippet_name: owned(self.snippet_name),
            },
            spec,
            conversation: owned(self.conversation_id),
            environment: self.environment.0,
            idempotency_key: owned(self.idempotency_key),
        })
    }
}

/// Whatever does not fit is far past every limit, and is refused as such.
fn saturate(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

/// Every argument that the installation offers.
pub fn schema(offer: &Offer) -> Schema {
    let languages = session_languages(offer).join(", ");
    let only = if languages.is_empty() {
        languages
    } else {
        format!(" Only for {languages}.")
    };
    let idle = offer.settings.sessions.idle_seconds;
    let schema = Input::schema()
        .one_of("language", &offer.languages())
        .explain(
            "keep_state",
            &format!(
                "The state is lost when memory runs out, or after {idle} s without a call.{only}"
            ),
        )
        .explain(
            "timeout_seconds",
            &format!("The default is {}.", offer.default_timeout_seconds()),
        )
        .between("timeout_seconds", 1, offer.max_timeout_seconds().into())
        .between(
            "memory_mb",
            offer.settings.limits.min_memory_mb.into(),
            offer.max_memory_mb().into(),
        )
        .offer_if(offer.sessions(), &["keep_state", "reset_state"])
        .explain("packages", &package_forms(offer))
        .offer_if(offer.packages(), &["packages"])
        .offer_if(offer.store || offer.sessions(), &["conversation_id"]);
    let schema = with_network(schema, offer);
    if offer.snippets.is_empty() {
        return schema
            .offer_if(false, &["snippet_name"])
            .require("language")
            .require("code");
    }
    // A flat schema cannot say "these two, or that one", so with snippets nothing is required.
    schema
        .explain("language", "Required with code.")
        .explain("code", "Required unless you name a snippet.")
}

/// Leaves `network` out, or says what it means for this caller.
pub fn with_network(schema: Schema, offer: &Offer) -> Schema {
    match first_hosts(offer) {
        Some(hosts) => schema.describe(
            "network",
            &format!("Lets the program reach these hosts and no others: {hosts}. No proxy settings are needed."),
        ),
        None => schema.offer_if(offer.network(), &["network"]),
    }
}

/// For each index, how a package is written and in which languages a bare name means it.
fn package_forms(offer: &Offer) -> String {
    let form = |index: &PackageIndex| {
        let is_default = |runner: &&Arc<Runner>| {
            runner
                .spec
                .installer
                .as_ref()
                .and_then(|it| it.indexes.first())
                == Some(index)
        };
        let languages: Vec<_> = offer
            .runners
            .iter()
            .filter(is_default)
            .map(|runner| runner.name_any())
            .collect();
        let example = match index {
            PackageIndex::Pypi => "humanize>=4",
            PackageIndex::Npm => "lodash@4",
        };
        if languages.is_empty() {
            format!("From {index}: {index}:{example}.")
        } else {
            format!(
                "From {index}: {example} in {}, or else {index}:{example}.",
                languages.join(" and ")
            )
        }
    };
    let forms: Vec<_> = offer.package_indexes().iter().map(form).collect();
    forms.join(" ")
}

/// `language` and `code`, both required, and the `others`.
pub fn short_schema(offer: &Offer, others: &[&str]) -> Schema {
    let schema = Input::schema().only(&[&["language", "code"], others].concat());
    schema
        .one_of("language", &offer.languages())
        .require("language")
        .require("code")
}

/// The languages in which the caller may have a session.
pub fn session_languages(offer: &Offer) -> Vec<String> {
    offer
        .runners
        .iter()
        .filter(|runner| runner.spec.sessions)
        .map(|runner| runner.name_any())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(options: &str) -> Result<RunRequest, Error> {
        Input::read(&Arguments::of(&format!("{{{options}}}")))?.into_request()
    }

    fn read(options: &str) -> Result<ExecutionSpec, Error> {
        request(options).map(|request| request.spec)
    }

    #[test]
    fn unused_options_mean_the_defaults() {
        let request = request(
            r#""timeout": 0, "stdin": null, "variables": "", "conversation_id": "", "additional_files": [],
               "environment": {}, "memory_mb": 0, "network": null, "keep_state": false, "session": "x",
               "entrypoint_code": "1", "snippet_name": """#,
        );
        let RunRequest {
            source,
            spec,
            conversation,
            environment,
            ..
        } = request.unwrap();
        assert_eq!(
            (spec, conversation, environment.len()),
            (ExecutionSpec::default(), None, 0)
        );
        assert_eq!(
            (source.code.as_deref(), source.snippet_name),
            (Some("1"), None)
        );
    }

    #[test]
    fn packages_are_read_as_models_write_them() {
        for (given, expected) in [
            (
                r#"["polars>=1,<2", "", "npm:lodash"]"#,
                &["polars>=1,<2", "npm:lodash"][..],
            ),
            (r#""[\"humanize\"]""#, &["humanize"]),
            (r#""humanize""#, &["humanize"]),
            (r#""null""#, &[]),
            ("[]", &[]),
        ] {
            assert_eq!(
                read(&format!(r#""packages": {given}"#)).unwrap().packages,
                expected,
                "{given}"
            );
        }
        let error = read(r#""packages": [{"name": "humanize"}]"#).unwrap_err();
        assert!(
            error
                .message
                .contains("`packages` must be an array of strings"),
            "{error:?}"
        );
    }

    #[test]
    fn a_reset_implies_a_session() {
        for (options, expected) in [
            (r#""keep_state": false, "reset_state": null"#, None),
            (r#""keep_state": "true""#, Some(SessionAction::Keep)),
            (r#""reset_state": true"#, Some(SessionAction::Reset)),
            (
                r#""keep_state": true, "reset_state": true"#,
                Some(SessionAction::Reset),
            ),
        ] {
            assert_eq!(read(options).unwrap().session, expected, "{options}");
        }
    }

    #[test]
    fn a_run_that_milliseconds_cut_short_says_so() {
        let message = |outcome| {
            let mut report = RunReport::default();
            report.status.outcome = Some(outcome);
            explain_milliseconds(&mut report, 30);
            report.message()
        };
        assert!(
            message(Outcome::TimedOut)
                .unwrap()
                .contains("30 allowed 1 s. To give seconds, use `timeout_seconds`")
        );
        assert_eq!(message(Outcome::Ok), None);
    }

    #[test]
    fn milliseconds_round_up_to_seconds() {
        for (options, seconds) in [
            (r#""timeout": "15""#, 1),
            (r#""timeout": 1000"#, 1),
            (r#""timeout": 1001"#, 2),
            (r#""timeout": 1500, "timeout_seconds": 2"#, 2),
            (r#""timeout_seconds": 4294967297"#, u32::MAX),
        ] {
            assert_eq!(
                read(options).unwrap().timeout_seconds,
                Some(seconds),
                "{options}"
            );
        }
    }

    #[test]
    fn an_error_names_the_argument() {
        for (options, cause) in [
            (
                r#""timeout": 30, "timeout_seconds": 30"#.to_owned(),
                "milliseconds",
            ),
            (r#""keep_state": "perhaps""#.to_owned(), "`keep_state`"),
            (
                r#""memoryLimit": "1GB""#.to_owned(),
                "`memoryLimit` must be a positive number",
            ),
            (
                r#""additional_files": [{"name": "a"}]"#.to_owned(),
                "`additional_files` must be an array",
            ),
        ] {
            let error = read(&options).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
