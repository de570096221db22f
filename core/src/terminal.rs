//! What a terminal would show of a stream: no colour codes, and only the last state of a line that is redrawn.
//!
//! `anstyle_parse` reads the escape sequences. A full emulator would also wrap lines and expand tabs, which
//! would change a program's data, so the screen here has no width.

use std::collections::VecDeque;

use anstyle_parse::{Params, Parser, Perform};

/// How many lines the cursor can go back to.
const ROWS: usize = 100;
/// How far the cursor can go past the end of a line. It bounds the spaces that a few bytes of input can make.
const BLANK_COLUMNS: usize = 200;
const BACKSPACE: u8 = 8;

pub fn has_controls(text: &str) -> bool {
    text.contains(['\r', '\x1b', '\x08'])
}

/// The text on the screen and scrolled off it. Past `max_chars` it is its head, a marker and its tail.
pub fn render(stream: &str, max_chars: usize) -> String {
    let mut screen = Screen {
        rows: VecDeque::from([Vec::new()]),
        max_chars,
        ..Screen::default()
    };
    // Each line gets a new parser, so that a sequence which was cut short cannot swallow the rest.
    for (index, line) in stream.split('\n').enumerate() {
        if index > 0 {
            screen.new_line();
        }
        let mut parser: Parser = Parser::default();
        line.bytes()
            .for_each(|byte| parser.advance(&mut screen, byte));
    }
    screen.finish()
}

#[derive(Default)]
struct Screen {
    /// Never empty.
    rows: VecDeque<Vec<char>>,
    row: usize,
    column: usize,
    saved_cursor: (usize, usize),
    /// What has scrolled off: its first and last characters, and the number of them all.
    head: String,
    tail: VecDeque<char>,
    chars: usize,
    max_chars: usize,
}

impl Screen {
    fn new_line(&mut self) {
        (self.row, self.column) = (self.row + 1, 0);
        if self.row == self.rows.len() {
            self.rows.push_back(Vec::new());
        }
        if self.rows.len() > ROWS {
            let first = self.rows.pop_front().unwrap_or_default();
            self.scroll_off(first.into_iter().chain(['\n']));
            self.row -= 1;
            self.saved_cursor.0 = self.saved_cursor.0.saturating_sub(1);
        }
    }

    fn scroll_off(&mut self, text: impl Iterator<Item = char>) {
        let half = self.max_chars / 2;
        for character in text {
            self.chars += 1;
            if self.chars <= half {
                self.head.push(character);
            } else {
                self.tail.push_back(character);
                if self.chars > self.max_chars {
                    self.tail.pop_front();
                }
            }
        }
    }

    fn finish(mut self) -> String {
        for (index, row) in std::mem::take(&mut self.rows).into_iter().enumerate() {
            self.scroll_off((index > 0).then_some('\n').into_iter().chain(row));
        }
        if self.chars > self.max_chars {
            self.head
                .push_str(&format!("\n[truncated — {} chars total]\n", self.chars));
        }
        self.head.extend(self.tail);
        self.head
    }

    fn move_to(&mut self, row: usize, column: usize) {
        self.row = row.min(self.rows.len() - 1);
        self.column = column;
    }

    /// `mode` is 0 from the cursor on, 1 up to the cursor, and 2 for the whole line.
    fn erase_in_line(&mut self, mode: usize) {
        let line = &mut self.rows[self.row];
        match mode {
            0 => line.truncate(self.column),
            1 if self.column + 1 < line.len() => line[..=self.column.min(BLANK_COLUMNS)].fill(' '),
            _ => line.clear(),
        }
    }
}

impl Perform for Screen {
    fn print(&mut self, character: char) {
        let line = &mut self.rows[self.row];
        self.column = self.column.min(line.len().max(BLANK_COLUMNS));
        if self.column >= line.len() {
            line.resize(self.column + 1, ' ');
        }
        line[self.column] = character;
        self.column += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.column = 0,
            b'\t' => self.print('\t'),
            BACKSPACE => self.column = self.column.saturating_sub(1),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _ignore: bool, action: u8) {
        let parameter = |index| {
            params
                .iter()
                .nth(index)
                .map_or(0, |values| usize::from(values[0]))
        };
        let (mode, count, row, column) = (parameter(0), parameter(0).max(1), self.row, self.column);
        match action {
            _ if !intermediates.is_empty() => {}
            b'A' => self.move_to(row.saturating_sub(count), column),
            b'B' => self.move_to(row + count, column),
            b'C' => self.move_to(row, column + count),
            b'D' => self.move_to(row, column.saturating_sub(count)),
            b'E' => self.move_to(row + count, 0),
            b'F' => self.move_to(row.saturating_sub(count), 0),
            b'G' => self.move_to(row, count - 1),
            b'H' | b'f' => self.move_to(count - 1, parameter(1).saturating_sub(1)),
            b'K' => self.erase_in_line(mode),
            b'J' if mode == 0 => {
                self.erase_in_line(0);
                self.rows.truncate(row + 1);
            }
            b'J' if mode == 2 => (self.rows, self.row) = (VecDeque::from([Vec::new()]), 0),
            b's' => self.saved_cursor = (row, column),
            b'u' => self.move_to(self.saved_cursor.0, self.saved_cursor.1),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _ignore: bool, byte: u8) {
        match (intermediates, byte) {
            ([], b'7') => self.saved_cursor = (self.row, self.column),
            ([], b'8') => self.move_to(self.saved_cursor.0, self.saved_cursor.1),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_would_be_seen_remains() {
        for (stream, expected) in [
            ("10%\r50%\r100%\ndone\n", "100%\ndone\n"),
            ("a,b\r\n1\t月🌧\r\n", "a,b\n1\t月🌧\n"),
            ("long line\rshort", "shortline"),
            ("long line\r\x1b[Kshort\r", "short"),
            ("old\x1b[2K\x1b[1Gnew", "new"),
            (
                "\x1b[1;31mred\x1b[0m \x1b[38;2;1;2;3mrgb\x1b[m\x1b(B\x1b[?25h",
                "red rgb",
            ),
            ("\x1b]8;;file:///a\x1b\\link\x1b]8;;\x07", "link"),
            ("|\x08/\x08-", "-"),
            ("a 1\nb 1\n\x1b[2Aa 2\nb 2\n", "a 2\nb 2\n"),
            ("\x1b7wait\x1b8done", "done"),
            ("frame 1\n\x1b[H\x1b[2Jframe 2\n", "frame 2\n"),
            ("cut \x1b]0;short\nError: seen", "cut \nError: seen"),
        ] {
            assert_eq!(render(stream, 1000), expected, "{stream:?}");
        }
    }

    #[test]
    fn the_result_is_bounded_whatever_the_stream() {
        assert_eq!(render("abcd", 4), "abcd");
        assert_eq!(render("abcde", 4), "ab\n[truncated — 5 chars total]\nde");
        let lines: String = (0..500).map(|number| format!("{number}\n")).collect();
        assert_eq!(render(&lines, 10_000), lines);
        assert_eq!(
            render("\x1b[65535B\x1b[65535Cx", 1000),
            format!("{}x", " ".repeat(BLANK_COLUMNS))
        );
    }
}
