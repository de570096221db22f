//! Mistakes in a call that its result alone would not reveal.

use sandglass_crds::{ExecutionStatus, Outcome};

pub const ESCAPED_LINE_BREAKS: &str = "The code is one line, with a literal backslash and n where line breaks \
    seem to be meant. It was probably escaped twice: send it with real line breaks.";

pub const NO_CONVERSATION: &str = "No conversation_id was given, so this conversation is new and empty: /data \
    had no files. To use earlier files or uploads, pass the conversation_id that their result gave.";

/// How languages and common programs say that a file is not there, in lower case.
const MISSING_FILE: [&str; 10] = [
    "no such file",
    "nosuchfile",
    "filenotfound",
    "enoent",
    "notfound,",
    "does not exist",
    "cannot open",
    "unable to open",
    "cannot find or open",
    "no files found",
];

/// Commands and functions that find nothing in an empty folder, and do not fail.
const LISTING: [&str; 14] = [
    "ls",
    "listdir",
    "scandir",
    "iterdir",
    "walk",
    "glob",
    "iglob",
    "rglob",
    "isfile",
    "exists",
    "existsSync",
    "readdir",
    "readdirSync",
    "ReadDir",
];

/// Whether the code is one line in which `\n` stands between statements, and not in a string or a pattern.
pub fn has_escaped_line_breaks(code: &str) -> bool {
    let code = code.trim().trim_start_matches("```");
    if code.contains('\n') {
        return false;
    }
    let mut characters = code.chars().peekable();
    // An apostrophe in a comment opens no string, which shows only when the line ends without another.
    let (mut quote, mut found_since_quote) = (None, false);
    let is_all_comment = code.starts_with('#') || code.starts_with("//");
    while let Some(character) = characters.next() {
        match character {
            '\\' => {
                let is_break = characters.next() == Some('n')
                    && characters
                        .peek()
                        .is_none_or(|next| next.is_alphanumeric() || " \t#}".contains(*next));
                if is_break && (quote.is_none() || is_all_comment) {
                    return true;
                }
                found_since_quote |= is_break;
            }
            _ if quote == Some(character) => (quote, found_since_quote) = (None, false),
            '"' | '\'' | '`' if quote.is_none() => quote = Some(character),
            _ => {}
        }
    }
    found_since_quote
}

/// Whether the code seems to look for what is in a folder.
pub fn lists_files(code: &str) -> bool {
    code.trim_start().starts_with("find ")
        || code
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| LISTING.contains(&word))
}

/// Whether a run may have expected files that it did not find. Only then is the store asked if it had any.
pub fn may_have_missed_files(
    status: &ExecutionStatus,
    conversation_was_given: bool,
    lists_files: bool,
) -> bool {
    let has_failed = match status.outcome {
        Some(Outcome::Ok) => false,
        Some(Outcome::Error) => true,
        _ => return false,
    };
    // Either shows that this is the conversation of an earlier call.
    let had_packages = status
        .plan
        .is_some_and(|plan| plan.packages_version > Some(0));
    if had_packages || status.session.is_some_and(|session| session.continued) {
        return false;
    }
    let complains = |stream: &String| {
        let stream = stream.to_ascii_lowercase();
        MISSING_FILE.iter().any(|words| stream.contains(words))
    };
    (has_failed && conversation_was_given)
        || (lists_files && status.file_count.unwrap_or(0) == 0)
        || status.stderr.iter().chain(&status.stdout).any(complains)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn escaped_line_breaks_are_told_from_those_in_strings() {
        for code in [
            r"# add up\nprint(1+1)",
            r"// it's easy\nconsole.log('a')",
            r"x = 1  # it's one\nprint(x)",
            r#"import os\n\nprint(\"a\")"#,
            r"#include <stdio.h>\nint main() {}",
            r"echo a\necho b",
            r"```python\nprint(1)\n```",
        ] {
            assert!(has_escaped_line_breaks(code), "{code}");
        }
        for code in [
            r"open('f', 'w').write('a\nb')",
            r#"print("it's\nfine \" \nstill")"#,
            r"console.log(`a\nb`.split(/\r?\n/))",
            r"printf a\\nb",
            "# split on \\n here\nprint(1)",
        ] {
            assert!(!has_escaped_line_breaks(code), "{code}");
        }
    }

    #[test]
    fn only_a_run_that_looked_for_files_costs_a_look_at_the_store() {
        let session = json!({"continued": true, "alive": true});
        for (status, given, code, expected) in [
            (
                json!({"outcome": "Ok", "stdout": "1\n"}),
                true,
                "print(1)",
                false,
            ),
            (
                json!({"outcome": "Ok", "stdout": "[]\n"}),
                true,
                "print(os.listdir())",
                true,
            ),
            (
                json!({"outcome": "Ok", "fileCount": 1}),
                false,
                "touch a; ls",
                false,
            ),
            (
                json!({"outcome": "Ok", "stderr": "cat: a: No such file or directory"}),
                false,
                "cat a; true",
                true,
            ),
            (
                json!({"outcome": "Error", "stderr": "FileNotFoundError"}),
                false,
                "",
                true,
            ),
            (
                json!({"outcome": "Error", "stderr": "no such table: t"}),
                true,
                "",
                true,
            ),
            (
                json!({"outcome": "Error", "stderr": "ZeroDivisionError"}),
                false,
                "1 / 0",
                false,
            ),
            (
                json!({"outcome": "Error", "session": session}),
                true,
                "",
                false,
            ),
            (
                json!({"outcome": "Error", "plan": {"timeoutSeconds": 1, "memoryMb": 1, "outputChars": 1, "packagesVersion": 1}}),
                true,
                "",
                false,
            ),
            (json!({"outcome": "Rejected"}), true, "ls", false),
        ] {
            let parsed = serde_json::from_value(status.clone()).unwrap();
            assert_eq!(
                may_have_missed_files(&parsed, given, lists_files(code)),
                expected,
                "{status}"
            );
        }
    }
}
