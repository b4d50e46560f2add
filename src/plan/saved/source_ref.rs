//! Where in the input an object of a saved plan was found.

use serde::{Deserialize, Serialize};

use crate::base::diagnostic::SourceRef;
use crate::format::field_path::{FieldPath, Segment};

/// A [`SourceRef`] in either of its stored forms.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum SavedSourceRef {
    Parts {
        file: String,
        /// The position, from 0, in a file of several documents.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        document: Option<usize>,
        path: Vec<Segment>,
    },
    /// The form in plans of versions 1 to 3, such as `app.yaml, document 2, $.items[0]`.
    Text(String),
}

impl From<SourceRef> for SavedSourceRef {
    fn from(source_ref: SourceRef) -> Self {
        Self::Parts { file: source_ref.file, document: source_ref.document, path: source_ref.path.0 }
    }
}

impl SavedSourceRef {
    pub fn to_source_ref(&self) -> SourceRef {
        match self {
            Self::Parts { file, document, path } => {
                SourceRef { file: file.clone(), document: *document, path: FieldPath(path.clone()) }
            }
            Self::Text(text) => parse(text),
        }
    }
}

/// Takes apart the text form of a source reference, so that a report can name the file alone.
fn parse(text: &str) -> SourceRef {
    let mut source_ref = SourceRef::default();
    let mut rest = text;
    if let Some(comma) = rest.find(", $")
        && let Ok(path) = rest[comma + ", ".len()..].parse()
    {
        source_ref.path = path;
        rest = &rest[..comma];
    }
    if let Some((file, number)) = rest.rsplit_once(", document ")
        && let Ok(number @ 1..) = number.parse::<usize>()
    {
        source_ref.document = Some(number - 1);
        rest = file;
    }
    source_ref.file = rest.into();
    source_ref
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    fn read(saved: &Value) -> SourceRef {
        SavedSourceRef::deserialize(saved).unwrap().to_source_ref()
    }

    #[rstest]
    #[case("a.yaml")]
    #[case("a.yaml, document 2")]
    #[case("a.yaml, document 2, $.items[0]")]
    #[case(r#"a.yaml, $["b.c"]"#)]
    fn the_source_ref_in_an_older_plan_is_read_from_its_text(#[case] text: &str) {
        let source_ref = read(&json!(text));
        assert_eq!(source_ref.file, "a.yaml");
        assert_eq!(source_ref.to_string(), text);
    }

    #[test]
    fn a_source_ref_is_saved_in_parts_whatever_its_file_is_called() {
        let path = FieldPath::keys(&["0"]).child(0);
        let source_ref = SourceRef { file: "a, document 7".into(), document: Some(1), path };
        let saved = json!(SavedSourceRef::from(source_ref.clone()));
        assert_eq!(saved, json!({"file": "a, document 7", "document": 1, "path": ["0", 0]}));
        assert_eq!(read(&saved), source_ref);
    }
}
