//! Prints what others wrote. An id may be any text, so none reaches a terminal as it is.

use std::{
    fmt::Write as _,
    io::{self, Write},
};

use clap::ValueEnum;
use serde::Serialize;

/// A cell for a value that does not exist.
pub const NONE: &str = "<none>";
const COLUMN_GAP: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Json,
}

/// Text from a program or a server, made fit for one line of a terminal.
pub fn printable(text: &str) -> String {
    text.trim()
        .chars()
        .map(|it| if it.is_control() { ' ' } else { it })
        .take(600)
        .collect()
}

/// An id as one cell of a table. It is quoted and escaped if it has a space or a character that does not show, or
/// could pass for a mark such as [`NONE`]. So two ids never print alike.
pub fn id(text: &str) -> String {
    let is_plain = !text.is_empty()
        && !text.starts_with('<')
        && !text.contains(char::is_whitespace)
        && text.escape_debug().eq(text.chars());
    if is_plain {
        text.into()
    } else {
        format!("{text:?}")
    }
}

/// Columns as kubectl prints them.
pub fn table<const N: usize>(
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let lines: Vec<_> = [head.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let cells = lines.iter().map(|line| line[column].chars().count());
        cells.max().unwrap_or(0) + COLUMN_GAP
    });
    let mut text = String::new();
    for line in &lines {
        for (cell, width) in line.iter().zip(widths) {
            let _ = write!(text, "{cell:width$}");
        }
        text.truncate(text.trim_end().len());
        text.push('\n');
    }
    text
}

/// JSON in ASCII. `serde_json` alone leaves the control codes from U+007F on unescaped, and terminals obey those too.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    let mut text = String::new();
    for character in serde_json::to_string_pretty(value)?.chars() {
        if character < '\x7f' {
            text.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            let _ = write!(text, "\\u{unit:04x}");
        }
    }
    Ok(text + "\n")
}

/// Writes to standard output. A reader that has left, as `head` does, is no failure.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_plain_or_else_quoted_with_nothing_hidden() {
        for (text, shown) in [
            ("zoë@example.com", "zoë@example.com"),
            ("../%41", "../%41"),
            ("ana ", r#""ana ""#),
            (NONE, r#""<none>""#),
            (r#""ana ""#, r#""\"ana \"""#),
            ("\x1b[2J\r\n", r#""\u{1b}[2J\r\n""#),
            ("\u{9b}2J", r#""\u{9b}2J""#),
            ("a\u{202e}b", r#""a\u{202e}b""#),
        ] {
            assert_eq!(id(text), shown);
        }
    }

    #[test]
    fn json_has_no_control_code_and_reads_back_the_same() {
        let text = "\x1b\x7f\u{9b}\u{202e}é🌧";
        let printed = json(&text).unwrap();
        assert!(printed.trim_end().bytes().all(|it| it.is_ascii_graphic()));
        assert_eq!(serde_json::from_str::<String>(&printed).unwrap(), text);
    }

    #[test]
    fn columns_line_up() {
        let rows = [["zoë-long", "1"], ["b", "22"]].map(|row| row.map(String::from));
        assert_eq!(
            table(["USER", "RUNS"], rows),
            "USER       RUNS\nzoë-long   1\nb          22\n"
        );
    }
}
