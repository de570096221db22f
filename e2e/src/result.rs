//! A tool's result, with assertions that show the call and the whole answer when they fail.

use std::fmt;
use std::ops::Index;

use serde_json::Value;

use crate::Outcome;

/// The result of `tools/call`. Indexing it reads `structuredContent`.
pub struct ToolResult {
    call: String,
    /// The result as it came.
    pub raw: Value,
}

impl ToolResult {
    /// `call` describes the request, for failure messages.
    pub fn new(call: String, raw: Value) -> Self {
        Self { call, raw }
    }

    pub fn is_error(&self) -> bool {
        self.raw["isError"] == true
    }

    /// The content blocks of one type, such as `image`.
    pub fn blocks(&self, kind: &str) -> Vec<&Value> {
        self.raw["content"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|block| block["type"] == kind)
            .collect()
    }

    /// All text blocks together: what a model reads.
    pub fn text(&self) -> String {
        self.blocks("text")
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// A member of `structuredContent` that must be a string.
    #[track_caller]
    pub fn string(&self, field: &str) -> &str {
        match self[field].as_str() {
            Some(text) => text,
            None => panic!("expected a string at {field:?}\n{self:?}"),
        }
    }

    #[track_caller]
    pub fn stdout(&self) -> &str {
        self.string("stdout")
    }

    #[track_caller]
    pub fn stderr(&self) -> &str {
        self.string("stderr")
    }

    /// The name of the run's Execution.
    #[track_caller]
    pub fn execution(&self) -> &str {
        self.string("execution")
    }

    /// The entry of `files` with this name.
    #[track_caller]
    pub fn file(&self, name: &str) -> &Value {
        match self["files"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|file| file["name"] == name)
        {
            Some(file) => file,
            None => panic!("expected a file named {name:?}\n{self:?}"),
        }
    }

    /// Requires that this is no tool error. For a run, that means the outcome `Ok`.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(!self.is_error(), "expected success\n{self:?}");
        self
    }

    /// Requires success, and exactly this on standard output.
    #[track_caller]
    pub fn printed(self, stdout: &str) -> Self {
        self.ok().has("stdout", stdout)
    }

    /// Requires this outcome, and the `isError` that goes with it.
    #[track_caller]
    pub fn ended(self, outcome: Outcome) -> Self {
        let result = self.has("outcome", outcome.to_string());
        assert!(
            result.is_error() != (outcome == Outcome::Ok),
            "isError disagrees with the outcome\n{result:?}"
        );
        result
    }

    /// Requires that a member of `structuredContent` equals `expected`.
    #[track_caller]
    pub fn has(self, field: &str, expected: impl Into<Value>) -> Self {
        let expected = expected.into();
        assert!(
            self[field] == expected,
            "expected {field} to be {}\n{self:?}",
            short(&expected.to_string())
        );
        self
    }

    /// Requires that the text for the model contains `words`.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.text().contains(words),
            "expected the text to contain {words:?}\n{self:?}"
        );
        self
    }

    /// Requires a tool error whose text contains `cause`.
    #[track_caller]
    pub fn refused(self, cause: &str) -> Self {
        assert!(
            self.is_error(),
            "expected a tool error about {cause:?}\n{self:?}"
        );
        self.says(cause)
    }
}

impl Index<&str> for ToolResult {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.raw["structuredContent"][field]
    }
}

impl fmt::Debug for ToolResult {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let structured = self.raw["structuredContent"].to_string();
        writeln!(
            formatter,
            "call: {}\nisError: {}",
            short(&self.call),
            self.is_error()
        )?;
        write!(
            formatter,
            "structuredContent: {}\ntext: {}",
            short(&structured),
            short(&self.text())
        )
    }
}

/// The head and tail of a long text.
fn short(text: &str) -> String {
    const END: usize = 1000;
    if text.len() <= 2 * END {
        return text.into();
    }
    let (head, tail) = (
        text.floor_char_boundary(END),
        text.ceil_char_boundary(text.len() - END),
    );
    format!(
        "{} [{} more bytes] {}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
}
