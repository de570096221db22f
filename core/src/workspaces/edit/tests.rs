use super::{apply::Edited, error::EditError, replace::Edit};
use crate::workspaces::text::Encoding;

fn edit(
    file: impl AsRef<[u8]>,
    old: &str,
    new: &str,
    replace_all: bool,
) -> Result<Edited, EditError> {
    Edit::new(old, new, replace_all)?.apply(file.as_ref().to_vec())
}

#[test]
fn line_ends_stay_and_new_lines_take_the_local_kind() {
    for (file, old, new, expected) in [
        ("a\nb\n", "b", "c\nd", "a\nc\nd\n"),
        ("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"),
        ("a\r\nb\r\n", "a\r\nb", "a\r\nc", "a\r\nc\r\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\r\n", "b\n", "b\nc\n", "a\r\nb\r\nc\r\n"),
        ("a\r\nb\r\nc\r\n", "\nb", "", "a\r\nc\r\n"),
        ("a\rb\r", "a\nb", "b\na", "b\ra\r"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "A\nB\nC", "A\r\nB\nC\r\n"),
        (
            "a\r\nb\nc\r\n",
            "a\nb\nc",
            "a\nnew\nb\nc",
            "a\r\nnew\nb\nc\r\n",
        ),
        ("a\nb\n", "a\r\n", "x\r\ny\r\n", "x\ny\nb\n"),
        ("é", "é", "è", "è"),
        ("only", "only", "", ""),
    ] {
        let edited = edit(file, old, new, false).unwrap();
        assert_eq!(
            str::from_utf8(&edited.content),
            Ok(expected),
            "{file:?} {old:?}"
        );
    }
    let all = edit("x\r\nx\nx", "x", "x\ny", true).unwrap();
    assert_eq!(
        (&all.content[..], all.replacements),
        (&b"x\r\ny\r\nx\ny\nx\ny"[..], 3)
    );
}

#[test]
fn the_encoding_and_its_mark_stay() {
    let utf16 = |big_endian| Encoding::Utf16 { big_endian };
    for encoding in [Encoding::Utf8, utf16(false), utf16(true)] {
        let file = |text: &str| encoding.encode(format!("\u{feff}{text}").into());
        for old in ["año\n", "\u{feff}año\n"] {
            assert_eq!(
                edit(file("año\r\n月"), old, "🌧\n\n", false)
                    .unwrap()
                    .content,
                file("🌧\r\n\r\n月")
            );
        }
    }
    assert_eq!(
        edit(b"caf\xe9 = 1", "= 1", "= 2", false).unwrap().content,
        b"caf\xe9 = 2"
    );
    assert_eq!(
        edit(b"\xc3\xa9 \xff a", "a", "é", false).unwrap().content,
        b"\xc3\xa9 \xff \xc3\xa9"
    );
}

#[test]
fn what_cannot_be_done_safely_is_refused() {
    for (file, old, new, expected) in [
        (&b"caf\xe9 = 1"[..], "1", "é", EditError::UnknownEncoding),
        (b"caf\xe9", "caf\u{fffd}", "tea", EditError::UnknownEncoding),
        (b"\xff\xfea\0\0\xd8", "a", "b", EditError::InvalidUtf16),
        (b"PK\x03\x04\0a", "a", "b", EditError::NotText),
        (b"a", "", "b", EditError::Empty),
        (b"a\n", "a\n", "a\r\n", EditError::NoChange),
        (
            b"x\r\ny\r\nx",
            "x",
            "z",
            EditError::SeveralMatches {
                count: 2,
                lines: "1, 3".into(),
            },
        ),
        (
            b"aaa",
            "aa",
            "b",
            EditError::SeveralMatches {
                count: 2,
                lines: "1, 1".into(),
            },
        ),
    ] {
        assert_eq!(
            edit(file, old, new, false).unwrap_err(),
            expected,
            "{old:?}"
        );
    }
    assert_eq!(
        edit("a".repeat(100_000), "a", &"b".repeat(100_000), true).unwrap_err(),
        EditError::TooLarge
    );
}

#[test]
fn a_miss_shows_what_comes_closest() {
    let advice = |old| {
        edit("def f():\n\treturn 1\n", old, "x", false)
            .unwrap_err()
            .to_string()
    };
    assert!(advice("    return 1").ends_with("only in white space:\n1\tdef f():\n2\t\treturn 1"));
    assert!(advice("def f():\n\treturn 2").contains("the rest differs:\n1\tdef f():"));
    assert!(advice("absent").contains("read_file"));
    assert!(advice("  ").contains("read_file"));
}

#[test]
fn the_excerpt_shows_each_change_in_bounded_space() {
    let file: String = (1..=20)
        .map(|number| format!("{}\r\n", if number % 10 == 1 { "x" } else { "-" }))
        .collect();
    let expected = "1\ty\n2\t-\n3\t-\n...\n9\t-\n10\t-\n11\ty\n12\t-\n13\t-";
    assert_eq!(edit(file, "x", "y", true).unwrap().excerpt, expected);

    let long = edit(format!("{0}old{0}", "月".repeat(5000)), "old", "new", false)
        .unwrap()
        .excerpt;
    assert!(
        long.starts_with("1\t…月") && long.contains("new") && long.chars().count() < 210,
        "{long}"
    );
    let many = edit("x\n".repeat(1000), "x", "y", true).unwrap().excerpt;
    assert!(
        many.ends_with("40\ty\n[More from line 41 on: read_file shows it]"),
        "{many}"
    );
}
