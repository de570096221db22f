//! Command-line arguments. A run has none, so the program gets a statement that sets them.
//!
//! The statement goes where it moves no line of the program, if the language has such a place.

use std::fmt::Write;

use sandglass_core::Error;
use serde_json::json;

/// `language` is a Runner's name.
pub fn with_args(language: &str, code: String, args: &[String]) -> Result<String, Error> {
    if args.is_empty() || code.is_empty() {
        return Ok(code);
    }
    if args.iter().any(|arg| arg.contains('\0')) {
        return Err(Error::invalid("`args` cannot hold a NUL character."));
    }
    // JSON's strings are also Python's, JavaScript's and Go's.
    let strings = joined(args, ", ", |arg| json!(arg).to_string());
    match language {
        "python" => Ok(python(&code, &strings)),
        "bash" => {
            let words = joined(args, " ", |arg| format!("$'{}'", in_octal(arg)));
            Ok(format!("set -- {words}; {code}"))
        }
        "javascript" | "typescript" => Ok(javascript(&code, &strings)),
        "go" => Ok(go(&code, &strings)),
        "c" | "cpp" => Ok(c(&code, args)),
        _ => Err(Error::invalid(format!(
            "`args` cannot be used with {language}. Put the values in the code."
        ))),
    }
}

fn python(code: &str, strings: &str) -> String {
    // Nothing may come before an import from `__future__`.
    let start = code.rfind("from __future__ import ").map_or(0, |import| {
        let end = code[import..].find('\n');
        end.map_or(code.len(), |end| import + end + 1)
    });
    let (before, after) = code.split_at(start);
    let can_share_line = ["import ", "from ", "#", "\n"]
        .iter()
        .any(|opening| after.starts_with(opening));
    let separator = if can_share_line { "; " } else { "\n" };
    format!("{before}__import__('sys').argv.extend([{strings}]){separator}{after}")
}

fn javascript(code: &str, strings: &str) -> String {
    // Both of these work only at the very start.
    let comment = if code.starts_with("#!") { "// " } else { "" };
    let is_strict = code.starts_with("'use strict'") || code.starts_with("\"use strict\"");
    let directive = if is_strict { "'use strict'; " } else { "" };
    format!("{directive}process.argv.push({strings}); {comment}{code}")
}

fn go(code: &str, strings: &str) -> String {
    const CLAUSE: &str = "package main";
    let with_import = |line: &str| match line.strip_prefix(CLAUSE) {
        Some(rest) => format!("{CLAUSE}; import sandglassOs \"os\"{rest}"),
        None => line.to_owned(),
    };
    let code: String = code.split_inclusive('\n').map(with_import).collect();
    format!("{code}\nfunc init() {{ sandglassOs.Args = append(sandglassOs.Args, {strings}) }}\n")
}

/// `main` gets its arguments from the kernel, so the program starts itself again with them before anything else runs.
/// `execv` is declared by hand, as its header has names that the program may use for something else.
fn c(code: &str, args: &[String]) -> String {
    let strings = joined(args, ", ", |arg| format!("\"{}\"", in_octal(arg)));
    format!(
        "{code}\n\
         extern int sandglass_execv(const char *, const char *const *) __asm__(\"execv\");\n\
         __attribute__((constructor(101))) static void sandglass_args(int sandglass_argc, char **sandglass_argv) {{\n\
         const char *sandglass_all[] = {{sandglass_argv[0], {strings}, 0}};\n\
         if (sandglass_argc == 1) sandglass_execv(sandglass_argv[0], sandglass_all);\n\
         }}\n"
    )
}

fn joined(args: &[String], separator: &str, quote: impl Fn(&str) -> String) -> String {
    let quoted: Vec<_> = args.iter().map(|arg| quote(arg)).collect();
    quoted.join(separator)
}

/// Escapes all but letters and digits, in the way that Bash and C share.
fn in_octal(text: &str) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "\\{byte:03o}");
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_statement_goes_where_the_language_allows_it() {
        let set = r#"__import__('sys').argv.extend(["a'1"])"#;
        let future = "from __future__ import annotations\n";
        for (language, code, expected) in [
            ("python", "import os", format!("{set}; import os")),
            ("python", "def f(): 1", format!("{set}\ndef f(): 1")),
            (
                "python",
                &format!("{future}f()"),
                format!("{future}{set}\nf()"),
            ),
            ("bash", "echo $1", r"set -- $'a\0471'; echo $1".into()),
            (
                "javascript",
                "#!node",
                r#"process.argv.push("a'1"); // #!node"#.into(),
            ),
            (
                "typescript",
                "'use strict'",
                r#"'use strict'; process.argv.push("a'1"); 'use strict'"#.into(),
            ),
        ] {
            let changed = with_args(language, code.into(), &["a'1".into()]);
            assert_eq!(changed.unwrap(), expected);
        }
    }

    #[test]
    fn only_arguments_that_cannot_be_passed_are_refused() {
        assert_eq!(with_args("r", "1".into(), &[]).unwrap(), "1");
        for (language, arg, cause) in [("r", "a", "with r"), ("bash", "a\0", "NUL")] {
            let error = with_args(language, "1".into(), &[arg.into()]).unwrap_err();
            assert!(error.message.contains(cause), "{error}");
        }
    }
}
