//! How a run ended, and the assertions on that.

use std::fmt;
use std::process::Output;

#[must_use = "assert how the run ended"]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    /// No test expects a crash, so one fails here.
    fn from(output: Output) -> Self {
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(!stderr.contains("panicked at"), "it panicked:\n{stderr}");
        let code = output.status.code().unwrap_or_else(|| panic!("{}:\n{stderr}", output.status));
        Self { code, stdout: String::from_utf8(output.stdout).unwrap(), stderr }
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert!(self.code == code, "expected exit {code}, got {self}");
        self
    }

    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        self.exits(0)
    }

    /// `diff` found a change.
    #[track_caller]
    pub fn differs(&self) -> &Self {
        self.exits(10)
    }

    /// Exit 0, and no output at all.
    #[track_caller]
    pub fn is_silent(&self) -> &Self {
        assert!(self.code == 0 && self.text().is_empty(), "expected silence, got {self}");
        self
    }

    /// Exit 1, with each of `words` on stderr in any letter case.
    #[track_caller]
    pub fn fails_with(&self, words: &[&str]) -> &Self {
        self.exits(1);
        for word in words {
            assert!(contains(&self.stderr, word), "expected an error with {word:?}, got {self}");
        }
        self
    }

    /// Exit 0, with a warning that has all of `words`.
    #[track_caller]
    pub fn warns_of(&self, words: &[&str]) -> &Self {
        let mut warnings = self.succeeds().stderr.lines().filter(|line| line.starts_with("warning:"));
        let warned = warnings.any(|line| words.iter().all(|word| contains(line, word)));
        assert!(warned, "expected a warning with {words:?}, got {self}");
        self
    }

    /// Stderr has at most `limit` bytes.
    #[track_caller]
    pub fn is_shorter_than(&self, limit: usize) -> &Self {
        assert!(self.stderr.len() <= limit, "expected at most {limit} bytes, got {self}");
        self
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Stderr without its warnings: one line for each change.
    pub fn changes(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| !line.starts_with("warning:")).collect()
    }

    /// The lines that a diff adds (`+`) or removes (`-`), without the sign and indentation.
    pub fn diff_lines(&self, sign: char) -> Vec<&str> {
        let body = self.stdout.lines().filter(|line| !line.starts_with("--- ") && !line.starts_with("+++ "));
        body.filter_map(|line| line.strip_prefix(sign)).map(str::trim).collect()
    }
}

fn contains(text: &str, word: &str) -> bool {
    text.to_lowercase().contains(&word.to_lowercase())
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "exit {}\n[stdout]\n{:.4000}\n[stderr]\n{:.4000}", self.code, self.stdout, self.stderr)
    }
}
