//! Names exported files by a Go template.

use std::path::PathBuf;

use serde_json::Value;

use crate::base::diagnostic::{Context, Result};
use crate::format::template::Template;
use crate::object::Object;

/// The default of `--export-filename-format`.
pub const DEFAULT: &str =
    r#"{{.apiVersion}}.{{.kind}}-{{default "default" .metadata.namespace}}.{{.metadata.name}}"#;

/// This character stands for the template's own slashes, which alone make folders. A slash in a value becomes `-`.
const FOLDER_MARK: &str = "\0";

/// What a Go template gives for a field that is missing.
const NO_VALUE: &str = "<no value>";

/// A template for the names of exported files, with their extension.
pub struct NameFormat {
    template: Template,
    extension: String,
}

impl NameFormat {
    pub fn new(format: &str, extension: &str) -> Result<Self> {
        let template = Template::new(&Self::marked(format)).context(|| "--export-filename-format".into())?;
        Ok(Self { template, extension: extension.into() })
    }

    /// A format as Tanka's `--format` has it, in which `env` gives the environment.
    pub fn for_environment(format: &str, extension: &str, environment: &Value) -> Result<Self> {
        let template =
            Template::with_environment(&Self::marked(format), environment).context(|| "--format".into())?;
        Ok(Self { template, extension: extension.into() })
    }

    /// Replaces each slash of `format` that is outside `{{ }}` with [`FOLDER_MARK`].
    fn marked(format: &str) -> String {
        let mut marked = String::new();
        for piece in format.split_inclusive("}}") {
            let action_start = piece.find("{{").unwrap_or(piece.len());
            let (text, action) = piece.split_at(action_start);
            marked += &text.replace('/', FOLDER_MARK);
            marked += action;
        }
        marked
    }

    /// The relative path of the file for `object`, which is at `index` in its config.
    /// It cannot lead out of the export folder.
    pub fn path(&self, object: &Object, index: usize) -> Result<PathBuf, String> {
        let name =
            self.template.apply(object, index).map_err(|error| format!("cannot name its file: {error}"))?;
        let name = format!("{name}.{}", self.extension).replace('/', "-");
        let parts = name.split(FOLDER_MARK).filter(|part| !matches!(*part, "" | "."));
        if name.contains(NO_VALUE) {
            return Err(format!(
                "its file name would be {}, since the format names a field that is not set; give that a default, as in {{{{or .metadata.namespace \"_\"}}}}",
                name.replace(FOLDER_MARK, "/")
            ));
        }
        if parts.clone().any(|part| part == "..") {
            return Err(format!(
                "its file name {} leads out of the export folder",
                name.replace(FOLDER_MARK, "/")
            ));
        }
        Ok(parts.collect())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn path(format: &str, name: &str) -> Result<PathBuf, String> {
        let object =
            Object(json!({"apiVersion": "a.test/v1", "kind": "HTTPRoute", "metadata": {"name": name}}));
        NameFormat::new(format, "yaml").unwrap().path(&object, 7)
    }

    #[rstest]
    #[case(DEFAULT, "web", "a.test-v1.HTTPRoute-default.web.yaml")]
    #[case("{{.kind | kebabcase}}/{{.metadata.name}}", "../../up", "http-route/..-..-up.yaml")]
    #[case("/{{.metadata.name}}", "a\0b", "a-b.yaml")]
    #[case(
        "{{resourceIndex . | printf \"%03d\"}}-{{.apiVersion | replace \"/\" \"_\"}}",
        "web",
        "007-a.test_v1.yaml"
    )]
    #[case(
        "{{if hasPrefix \"we\" .metadata.name}}{{.metadata.name | trunc -2 | upper}}{{end}}",
        "web",
        "EB.yaml"
    )]
    fn names_files(#[case] format: &str, #[case] name: &str, #[case] wanted: &str) {
        assert_eq!(path(format, name), Ok(wanted.into()));
    }

    #[rstest]
    #[case("../{{.kind}}", "web")]
    #[case("{{.metadata.name}}/x", "..")]
    fn never_leaves_the_folder(#[case] format: &str, #[case] name: &str) {
        assert!(path(format, name).unwrap_err().contains("leads out"));
    }
}
