//! What a chart's files tell before it is rendered: their digest, and which template functions they call.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;

use flate2::read::GzDecoder;
use regex::bytes::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::Chart;
use crate::base::digest::sha256;

/// Past this many bytes, packed or unpacked, a chart is not read. helm itself takes no more from an archive.
const MAX_BYTES: u64 = 100 << 20;
/// Past this many files, a chart's folder is not read.
const MAX_FILES: usize = 20_000;
/// How many archives may lie within each other.
const MAX_ARCHIVE_DEPTH: usize = 10;

/// The template functions whose results are random, or depend on the clock, the time zone or DNS.
const VARYING_FUNCTIONS: &str = r"rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|shuffle|bcrypt|htpasswd|encryptAES|now|ago|date|date_in_zone|dateInZone|htmlDate\w*|toDate|mustToDate|durationRound|getHostByName";

/// The template functions that some text calls. A comment or a string within an action may count as a call.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Functions {
    /// Whether it calls one that may give another result each time.
    pub may_vary: bool,
    pub looks_up: bool,
}

impl Functions {
    /// Adds the functions that the actions in `text` call.
    pub fn add_from(&mut self, text: &[u8]) {
        // An action is taken to the end of its line, since a string within it may have closing braces.
        static ACTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s-u)\{\{.*?\}\}[^\n]*"));
        static VARYING: LazyLock<Regex> = LazyLock::new(|| pattern(&call_of(VARYING_FUNCTIONS)));
        static LOOKUP: LazyLock<Regex> = LazyLock::new(|| pattern(&call_of("lookup")));
        for action in ACTION.find_iter(text) {
            self.may_vary |= VARYING.is_match(action.as_bytes());
            self.looks_up |= LOOKUP.is_match(action.as_bytes());
        }
    }

    /// Adds the functions that any string within `value` calls.
    pub fn add_from_strings(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add_from(text.as_bytes()),
            Value::Array(items) => items.iter().for_each(|item| self.add_from_strings(item)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.add_from(key.as_bytes());
                    self.add_from_strings(field);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

/// A pattern for one of `names` as a word of its own, and not as a field or a variable.
fn call_of(names: &str) -> String {
    format!(r"(?-u)[^\w.$](?:{names})\b")
}

/// What is known of all the files of a chart and its subcharts.
#[derive(PartialEq)]
pub struct ChartFiles {
    /// A digest of their paths within the chart, and of their content.
    pub digest: String,
    pub functions: Functions,
}

impl ChartFiles {
    /// Reads every file of `chart`. It gives `None` if one cannot be read, or if they are past a limit.
    pub fn read(chart: &Chart) -> Option<Self> {
        let mut digest = Sha256::new();
        let mut functions = Functions::default();
        let mut add = |path: &Path, content: &[u8]| {
            for part in [path.as_os_str().as_encoded_bytes(), content] {
                digest.update(part.len().to_le_bytes());
                digest.update(part);
            }
            functions.add_from(content);
        };
        Walk::through(chart, &mut add).ok()?;
        Some(Self { digest: hex::encode(digest.finalize()), functions })
    }
}

/// Whether any file of `chart` has `word` as a whole word.
pub fn has_word(chart: &Chart, word: &str) -> bool {
    let Ok(whole_word) = Regex::new(&format!(r"(?-u:\b){}(?-u:\b)", regex::escape(word))) else {
        return false;
    };
    let mut is_found = false;
    let _ = Walk::through(chart, &mut |_, content| is_found = is_found || whole_word.is_match(content));
    is_found
}

/// A walk through the files of a chart, which unpacks its subcharts' archives in memory.
struct Walk<'a> {
    /// This gets the path and the content of each file.
    visit: &'a mut dyn FnMut(&Path, &[u8]),
    bytes_left: u64,
}

impl<'a> Walk<'a> {
    fn through(chart: &Chart, visit: &'a mut dyn FnMut(&Path, &[u8])) -> io::Result<()> {
        let mut walk = Self { visit, bytes_left: MAX_BYTES };
        match chart {
            Chart::Archive(bytes) => walk.archive(bytes, 0),
            Chart::Path(path) if path.is_dir() => walk.folder(path),
            Chart::Path(path) if path.is_file() => {
                let bytes = walk.read_all(File::open(path)?)?;
                walk.archive(&bytes, 0)
            }
            Chart::Path(_) => Err(io::ErrorKind::InvalidInput.into()),
        }
    }

    fn folder(&mut self, folder: &Path) -> io::Result<()> {
        let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name();
        for (count, entry) in entries.into_iter().enumerate() {
            let entry = entry?;
            if count > MAX_FILES {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            if entry.file_type().is_file() {
                let content = self.read_all(File::open(entry.path())?)?;
                self.file(entry.path().strip_prefix(folder).unwrap_or(entry.path()), &content, 0)?;
            }
        }
        Ok(())
    }

    /// Visits the files of a `.tgz` that lies within `depth` others.
    fn archive(&mut self, bytes: &[u8], depth: usize) -> io::Result<()> {
        if depth > MAX_ARCHIVE_DEPTH {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let unpacked = GzDecoder::new(bytes).take(MAX_BYTES);
        for entry in tar::Archive::new(unpacked).entries()? {
            let mut entry = entry?;
            let content = self.read_all(&mut entry)?;
            self.file(&entry.path()?, &content, depth + 1)?;
        }
        Ok(())
    }

    fn file(&mut self, path: &Path, content: &[u8], depth: usize) -> io::Result<()> {
        if path.extension().is_some_and(|extension| extension == "tgz") {
            // The archive's bytes may look like an action, so only their digest is visited.
            (self.visit)(path, sha256(content).as_bytes());
            return self.archive(content, depth);
        }
        (self.visit)(path, content);
        Ok(())
    }

    fn read_all(&mut self, source: impl Read) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        source.take(self.bytes_left + 1).read_to_end(&mut content)?;
        self.bytes_left =
            self.bytes_left.checked_sub(content.len() as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(content)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("a: {{ randAlphaNum 5 }}", true)]
    #[case("a: {{now}}", true)]
    #[case("a: {{- \"x\"\n | encryptAES .Values.key }}", true)]
    #[case("a: {{ printf \"}}%s\" (uuidv4) }}", true)]
    #[case("a: {{ date \"2006\" .Values.day }}", true)]
    #[case("from: now-1h\nb: {{ .Values.now }} {{ $date }} {{ .Values.updated }}", false)]
    #[case("{{ include \"generic.name\" . }}", false)]
    fn a_function_that_may_vary_is_found_within_actions(#[case] text: &str, #[case] may_vary: bool) {
        let mut functions = Functions::default();
        functions.add_from(text.as_bytes());
        assert_eq!(functions, Functions { may_vary, looks_up: false });
    }
}
