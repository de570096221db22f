//! Which code a call means, and in which language: its own, or a snippet's.

use std::sync::Arc;

use sandglass_crds::{Runner, find_shared_runner};

use crate::{error::Error, mounted::Entries, text::excerpt};

/// What a caller says to run: `code` in a `language`, or a snippet.
#[derive(Debug, Default)]
pub struct Source {
    pub language: Option<String>,
    pub code: Option<String>,
    pub snippet_name: Option<String>,
}

pub struct Program {
    pub runner: Arc<Runner>,
    pub code: String,
    /// Whether the code came inside a Markdown fence, which was removed.
    pub was_fenced: bool,
}

impl Program {
    pub fn resolve(
        source: Source,
        runners: &[Arc<Runner>],
        snippets: &Entries,
    ) -> Result<Self, Error> {
        let named = source
            .language
            .map(|language| find_shared_runner(&language, runners.iter().cloned()))
            .transpose()?;
        let code = source.code.filter(|code| !code.is_empty());
        match (code, source.snippet_name) {
            (Some(_), Some(_)) => Err(Error::invalid(
                "Send either `code` or `snippet_name`, not both.",
            )),
            (None, None) => Err(Error::invalid(
                "`code` is required, and is missing or empty.",
            )),
            (None, Some(name)) => snippet(&name, named, runners, snippets),
            (Some(code), None) => {
                let runner = named.ok_or_else(|| {
                    let mut known: Vec<_> = runners
                        .iter()
                        .filter_map(|it| it.metadata.name.as_deref())
                        .collect();
                    known.sort_unstable();
                    Error::invalid(format!(
                        "`language` is required: one of {}.",
                        known.join(", ")
                    ))
                })?;
                let unfenced = unfence(&code).map(str::to_owned);
                let was_fenced = unfenced.is_some();
                Ok(Self {
                    runner,
                    code: unfenced.unwrap_or(code),
                    was_fenced,
                })
            }
        }
    }
}

/// The Runner that a snippet's extension stands for. The older one wins, as with aliases.
pub fn runner_of<'a>(file: &str, runners: &'a [Arc<Runner>]) -> Option<&'a Arc<Runner>> {
    let (_, extension) = file.rsplit_once('.')?;
    (runners.iter())
        .filter(|runner| {
            runner
                .spec
                .extensions
                .iter()
                .any(|known| known.eq_ignore_ascii_case(extension))
        })
        .min_by_key(|runner| (&runner.metadata.creation_timestamp, &runner.metadata.name))
}

fn snippet(
    name: &str,
    language: Option<Arc<Runner>>,
    runners: &[Arc<Runner>],
    snippets: &Entries,
) -> Result<Program, Error> {
    let is_it = |file: &str| match snippets.contains_key(name) {
        true => file == name,
        false => file.rsplit_once('.').is_some_and(|(stem, _)| stem == name),
    };
    let mut found: Vec<_> = snippets.iter().filter(|(file, _)| is_it(file)).collect();
    let in_language =
        |file: &str| language.is_some() && runner_of(file, runners) == language.as_ref();
    if found.iter().any(|(file, _)| in_language(file)) {
        found.retain(|(file, _)| in_language(file));
    }
    let listed = |files: Vec<&str>| {
        if files.is_empty() {
            "none".to_owned()
        } else {
            files.join(", ")
        }
    };
    let (file, code) = match found[..] {
        [only] => only,
        [] => {
            let known = listed(snippets.keys().map(String::as_str).collect());
            let name = excerpt(name, 80);
            return Err(Error::invalid(format!(
                "Unknown `snippet_name` {name:?}. The snippets are: {known}."
            )));
        }
        _ => {
            let files = listed(found.iter().map(|(file, _)| file.as_str()).collect());
            return Err(Error::invalid(format!(
                "`snippet_name` could be any of {files}. Give its extension."
            )));
        }
    };
    let runner = runner_of(file, runners)
        .cloned()
        .or(language)
        .ok_or_else(|| {
            Error::invalid(format!(
                "No language has the extension of the snippet {file}. Send `language` too."
            ))
        })?;
    Ok(Program {
        runner,
        code: code.clone(),
        was_fenced: false,
    })
}

/// The code inside a Markdown fence that encloses all of it. No program starts and ends that way.
fn unfence(code: &str) -> Option<&str> {
    let (opening, rest) = code.trim().split_once('\n')?;
    let label = opening.trim_start_matches('`');
    let fence = &opening[..opening.len() - label.len()];
    let is_label = label
        .trim()
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "+#-_".contains(c));
    let inner = rest.strip_suffix(fence)?;
    (fence.len() >= 3 && is_label && !inner.ends_with('`')).then_some(inner)
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;
    use sandglass_crds::RunnerSpec;

    use super::*;

    fn runners() -> Vec<Arc<Runner>> {
        let runner = |name, short: &str| {
            let (aliases, extensions) = (vec![short.to_owned()], vec![short.to_owned()]);
            Arc::new(Runner::new(
                name,
                RunnerSpec {
                    aliases,
                    extensions,
                    ..RunnerSpec::default()
                },
            ))
        };
        vec![runner("python", "py"), runner("bash", "sh")]
    }

    #[test]
    fn a_call_names_code_or_a_snippet() {
        let files = ["hello.py", "both.py", "both.sh", "odd.xyz"];
        let snippets = files
            .map(|file| (file.to_owned(), format!("text of {file}")))
            .into();
        for (arguments, expected) in [
            (r#"{"language": "PY", "code": "1"}"#, Ok("python: 1")),
            (r#"{"language": "sh", "code": "1"}"#, Ok("bash: 1")),
            (
                r#"{"snippet_name": "hello"}"#,
                Ok("python: text of hello.py"),
            ),
            (
                r#"{"snippet_name": "both.sh"}"#,
                Ok("bash: text of both.sh"),
            ),
            (
                r#"{"snippet_name": "both", "language": "bash"}"#,
                Ok("bash: text of both.sh"),
            ),
            (
                r#"{"snippet_name": "odd", "language": "bash"}"#,
                Ok("bash: text of odd.xyz"),
            ),
            (r#"{"snippet_name": "both"}"#, Err("both.py, both.sh")),
            (r#"{"snippet_name": "odd"}"#, Err("Send `language`")),
            (
                r#"{"snippet_name": "../hello.py"}"#,
                Err("The snippets are: both.py"),
            ),
            (r#"{"snippet_name": "hello", "code": "1"}"#, Err("not both")),
            (r#"{"code": "1"}"#, Err("one of bash, python")),
            (r#"{"language": "cobol", "code": "1"}"#, Err("bash, python")),
            (r#"{"language": "py", "code": ""}"#, Err("empty")),
        ] {
            let mut given: Entries = serde_json::from_str(arguments).unwrap();
            let [language, code, snippet_name] =
                ["language", "code", "snippet_name"].map(|name| given.remove(name));
            match (
                Program::resolve(
                    Source {
                        language,
                        code,
                        snippet_name,
                    },
                    &runners(),
                    &snippets,
                ),
                expected,
            ) {
                (Ok(it), Ok(expected)) => {
                    assert_eq!(format!("{}: {}", it.runner.name_any(), it.code), expected)
                }
                (Err(error), Err(cause)) => assert!(error.to_string().contains(cause), "{error}"),
                _ => panic!("{arguments} should give {expected:?}"),
            }
        }
    }

    #[test]
    fn only_a_fence_around_everything_is_removed() {
        for (code, expected) in [
            ("```python\nprint(8)\n```", Some("print(8)\n")),
            ("\n```\r\n  x\r\n```\n", Some("  x\r\n")),
            ("```py\nprint(8)```", Some("print(8)")),
            ("````md\n```\n````", Some("```\n")),
            ("print('```')\nprint('```')", None),
            ("s = '''\n```\n'''", None),
            ("`date`\n`id`", None),
            ("```python\nprint(8)", None),
        ] {
            assert_eq!(unfence(code), expected, "{code:?}");
        }
    }
}
