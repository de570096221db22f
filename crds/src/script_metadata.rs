//! The dependencies that a Python script declares in a `# /// script` comment, as PEP 723 has it.

use serde::Deserialize;

const OPENING: &str = "# /// script";
const CLOSING: &str = "# ///";

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    dependencies: Vec<String>,
}

/// The script's dependencies, or what is wrong with its comment. One that is never closed is an ordinary comment.
pub fn dependencies(code: &str) -> Result<Vec<String>, String> {
    let lines = code
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim_end);
    let comment: Vec<_> = lines
        .skip_while(|line| *line != OPENING)
        .skip(1)
        .take_while(|line| *line == "#" || line.starts_with("# "))
        .collect();
    let Some(end) = comment.iter().position(|line| *line == CLOSING) else {
        return Ok(Vec::new());
    };
    let content: Vec<_> = comment[..end]
        .iter()
        .map(|line| line.strip_prefix("# ").unwrap_or_default())
        .collect();
    toml::from_str::<Metadata>(&content.join("\n"))
        .map(|metadata| metadata.dependencies)
        .map_err(|error| error.message().to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SCRIPT: &str = "# /// script\n# requires-python = \">=3.11\"\n#\n# dependencies = [\n#   \"rich\",  # tables\n\
                          #   'polars>=1',\n# ]\n# ///\nimport rich\n";

    #[test]
    fn reads_a_script_however_it_was_saved() {
        for code in [
            SCRIPT.to_owned(),
            SCRIPT.replace('\n', "\r\n"),
            SCRIPT.replace('\n', " \n"),
            format!("\u{feff}{SCRIPT}"),
            format!("#!/usr/bin/env -S uv run\n\"\"\"About.\"\"\"\n\n{SCRIPT}"),
        ] {
            assert_eq!(
                dependencies(&code).unwrap(),
                ["rich", "polars>=1"],
                "{code:?}"
            );
        }
    }

    #[test]
    fn other_comments_declare_nothing() {
        for code in [
            "import rich",
            "# /// script\n# dependencies = ['rich']\nimport rich\n# ///",
            "# /// other\n# dependencies = ['rich']\n# ///",
            "# /// script\n# requires-python = '>=3'\n# ///",
        ] {
            assert_eq!(dependencies(code), Ok(Vec::new()), "{code:?}");
        }
    }

    #[test]
    fn a_comment_that_is_not_toml_is_an_error() {
        assert!(dependencies("# /// script\n# dependencies = [rich]\n# ///").is_err());
        assert!(dependencies("# /// script\n# dependencies = 'rich'\n# ///").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_follows_the_comment_does_not_matter(rest in "(# ///|# /// script|#|\n|\\PC){0,20}") {
            prop_assert_eq!(dependencies(&format!("{SCRIPT}{rest}")).unwrap(), ["rich", "polars>=1"]);
        }
    }
}
