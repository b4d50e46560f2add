//! The text that a writer has produced so far, and go-yaml's rules for starting a line of it.

use super::breaks::is_break;

pub struct Sheet {
    text: String,
    column: usize,
    /// Whether the last line holds only spaces and the marks `-`, `?` and `:`.
    is_margin: bool,
}

impl Sheet {
    pub fn new() -> Self {
        Self { text: String::new(), column: 0, is_margin: true }
    }

    pub fn finish(mut self) -> String {
        self.move_to(0);
        self.text
    }

    pub fn column(&self) -> usize {
        self.column
    }

    /// `text` has no line break.
    pub fn put(&mut self, text: &str) {
        self.text += text;
        self.column += text.chars().count();
        self.is_margin = false;
    }

    /// Goes to a column: on this line if nothing is in the way, or else on a new one.
    pub fn move_to(&mut self, column: usize) {
        if !self.is_margin || self.column > column {
            self.end_line('\n');
        }
        self.text.extend(std::iter::repeat_n(' ', column - self.column));
        self.column = column;
    }

    pub fn mark(&mut self, mark: &str, column: usize) {
        self.move_to(column);
        self.put(mark);
        self.is_margin = true;
    }

    pub fn end_line(&mut self, with: char) {
        self.text.push(with);
        self.column = 0;
        self.is_margin = true;
    }

    /// Indents each line of `text` that starts a line of the page, and has `put` write what is on it.
    pub fn lines(&mut self, text: &str, indent: usize, put: impl Fn(&mut Self, &str)) {
        for line in text.split_inclusive(is_break) {
            let content = line.trim_end_matches(is_break);
            if !content.is_empty() {
                if self.is_margin {
                    self.move_to(indent);
                }
                put(self, content);
            }
            if let Some(end) = line[content.len()..].chars().next() {
                self.end_line(end);
            }
        }
    }
}
