//! The syntaxes in which SOPS writes a file, each read into JSON documents with the metadata under `sops`.

use serde_json::{Map, Value};

use crate::format::json::{self, scalar_text};
use crate::format::yaml;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    Json,
    Yaml,
    Dotenv,
    Ini,
}

impl Syntax {
    /// The syntax of an encrypted file. dotenv and INI are known by the line that holds SOPS's checksum.
    pub fn of(text: &str) -> Self {
        if text.lines().any(|line| line.starts_with("sops_mac=")) {
            Self::Dotenv
        } else if text.lines().any(|line| line.trim_end() == "[sops]") {
            Self::Ini
        } else if json::read(text).is_ok() {
            Self::Json
        } else {
            Self::Yaml
        }
    }

    /// What `sops` calls the syntax.
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Yaml => "yaml",
            Self::Dotenv => "dotenv",
            Self::Ini => "ini",
        }
    }

    /// Whether each line of a file is one key and its value.
    pub fn has_lines(self) -> bool {
        matches!(self, Self::Dotenv | Self::Ini)
    }

    /// Reads the documents of `text`, or gives `None` if it is malformed. A parser's message may quote a value.
    pub fn read(self, text: &str) -> Option<Vec<Value>> {
        match self {
            Self::Json => json::read(text).ok(),
            Self::Yaml => yaml::read(text).ok(),
            Self::Dotenv => Some(vec![read_dotenv(text)]),
            Self::Ini => Some(vec![read_ini(text)]),
        }
    }

    /// Writes documents that [`Self::read`] has given, with placeholders for values.
    pub fn write(self, documents: &[Value]) -> String {
        let mut text = String::new();
        for document in documents {
            match self {
                Self::Json => text += &format!("{document}\n"),
                Self::Yaml => text += &format!("---\n{}", yaml::marshal(document)),
                Self::Dotenv => write_lines(document, &mut text),
                Self::Ini => {
                    for (name, section) in document.as_object().into_iter().flatten() {
                        text += &format!("[{name}]\n");
                        write_lines(section, &mut text);
                    }
                }
            }
        }
        text
    }
}

fn write_lines(entries: &Value, text: &mut String) {
    for (key, value) in entries.as_object().into_iter().flatten() {
        *text += &format!("{key}={}\n", scalar_text(value).unwrap_or_default());
    }
}

fn read_dotenv(text: &str) -> Value {
    let mut entries = Map::new();
    let mut metadata = Map::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let Some((key, value)) = line.split_once('=') else { continue };
        match key.strip_prefix("sops_") {
            Some(key) => metadata.insert(key.into(), value.into()),
            None => entries.insert(key.into(), value.replace("\\n", "\n").into()),
        };
    }
    if !metadata.is_empty() {
        entries.insert("sops".into(), metadata.into());
    }
    entries.into()
}

/// Reads the sections of an INI file. The keys before the first are in `DEFAULT`.
fn read_ini(text: &str) -> Value {
    let mut document = serde_json::json!({"DEFAULT": {}});
    let mut section = "DEFAULT";
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with([';', '#'])) {
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = name;
        } else if let Some((key, value)) = line.split_once('=') {
            document[section][key.trim()] = value.trim().into();
        }
    }
    document
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("#note\nA=b=c\\nd\r\nsops_mac=x\n", Syntax::Dotenv, json!({"A": "b=c\nd", "sops": {"mac": "x"}}))]
    #[case("a = 1\n; b = 2\n[db]\nc = 3\n[sops]\r\nmac = x", Syntax::Ini, json!({"DEFAULT": {"a": "1"}, "db": {"c": "3"}, "sops": {"mac": "x"}}))]
    #[case("{\"sops\": {\"mac\": \"x\"}}", Syntax::Json, json!({"sops": {"mac": "x"}}))]
    #[case("a: |\n  [sops]\n  sops_mac=x", Syntax::Yaml, json!({"a": "[sops]\nsops_mac=x\n"}))]
    fn a_file_is_read_in_its_own_syntax(#[case] text: &str, #[case] syntax: Syntax, #[case] document: Value) {
        assert_eq!(Syntax::of(text), syntax);
        assert_eq!(syntax.read(text).unwrap(), [document]);
    }
}
