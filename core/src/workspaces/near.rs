//! Finding the name that a caller probably meant.

use std::collections::BTreeSet;

use sandglass_crds::FileName;
use sandglass_store::Snapshot;
use unicode_normalization::UnicodeNormalization;

const MAX_SUGGESTIONS: usize = 3;
/// Edit distance takes quadratic time, so longer names must match in another way.
const MAX_TYPO_BYTES: usize = 64;

/// How a stored name is like the wanted one, with the closest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    /// They differ only in case, accents, spaces or punctuation.
    Spelling,
    OtherFolder,
    Typo,
    OtherExtension,
}

/// A sentence that names the files or folders most like `wanted`, if any is like it.
pub fn suggestion(snapshot: &Snapshot, wanted: &FileName) -> Option<String> {
    let files = snapshot.files().keys().map(FileName::as_str);
    let folders: BTreeSet<&str> = files
        .clone()
        .flat_map(|name| name.match_indices('/').map(move |(end, _)| &name[..end]))
        .collect();
    suggest(files.chain(folders), wanted.as_str())
}

fn suggest<'a>(names: impl Iterator<Item = &'a str>, wanted: &str) -> Option<String> {
    let wanted = Key::new(wanted);
    let mut alike: Vec<_> = names
        .filter_map(|name| Some((wanted.likeness(&Key::new(name))?, name)))
        .collect();
    alike.sort_by_key(|(likeness, name)| (*likeness, name.len()));
    let closest = alike.first()?.0;
    let names = alike
        .iter()
        .take(MAX_SUGGESTIONS)
        .filter(|(likeness, _)| *likeness == closest);
    Some(format!(
        "Did you mean {}?",
        names
            .map(|(_, name)| quote(name))
            .collect::<Vec<_>>()
            .join(" or ")
    ))
}

/// The parts of a name, with nothing but their letters and digits, in lower case.
struct Key {
    folder: String,
    stem: String,
    /// The stem and the extension.
    file: String,
}

impl Key {
    fn new(name: &str) -> Self {
        let fold = |part: &str| {
            part.nfkd()
                .filter(|c| c.is_alphanumeric())
                .flat_map(char::to_lowercase)
                .collect()
        };
        let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
        Self {
            folder: fold(folder),
            stem: fold(file.rsplit_once('.').map_or(file, |it| it.0)),
            file: fold(file),
        }
    }

    fn likeness(&self, other: &Self) -> Option<Likeness> {
        if self.file == other.file {
            return Some(if self.folder == other.folder {
                Likeness::Spelling
            } else {
                Likeness::OtherFolder
            });
        }
        if self.folder != other.folder {
            return None;
        }
        let typos = (self.stem.len() / 4).min(2);
        if self.file.len() <= MAX_TYPO_BYTES
            && self.file.len().abs_diff(other.file.len()) <= typos
            && strsim::osa_distance(&self.file, &other.file) <= typos
        {
            return Some(Likeness::Typo);
        }
        (!self.stem.is_empty() && self.stem == other.stem).then_some(Likeness::OtherExtension)
    }
}

/// A name in quotes. One with characters that a reader would not notice is also given with JSON escapes.
fn quote(name: &str) -> String {
    if name.chars().all(|c| c.is_ascii() || c.is_alphanumeric()) {
        return format!("\"{name}\"");
    }
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() && !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    format!(
        "\"{name}\" (in JSON, \"{}\")",
        name.encode_utf16().map(escape).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_names_are_offered() {
        let stored = [
            "Shot 9.41\u{202f}AM.txt",
            "cafe\u{301}.csv",
            "My Report.docx",
            "out/chart.png",
            "sales.csv",
            "sales.xlsx",
        ];
        for (wanted, expected) in [
            (
                "Shot 9.41 AM.txt",
                Some("\"Shot 9.41\u{202f}AM.txt\" (in JSON, \"Shot 9.41\\u202fAM.txt\")"),
            ),
            (
                "caf\u{e9}.csv",
                Some("\"cafe\u{301}.csv\" (in JSON, \"cafe\\u0301.csv\")"),
            ),
            ("my_report.DOCX", Some("\"My Report.docx\"")),
            ("chart.png", Some("\"out/chart.png\"")),
            ("slaes.csv", Some("\"sales.csv\"")),
            ("sales", Some("\"sales.csv\" or \"sales.xlsx\"")),
            ("budget.csv", None),
        ] {
            let expected = expected.map(|names| format!("Did you mean {names}?"));
            assert_eq!(suggest(stored.into_iter(), wanted), expected, "{wanted}");
        }
    }
}
