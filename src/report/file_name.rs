//! Names exported files by a Go template, with the common string functions of sprig.

use std::path::PathBuf;
use std::sync::Arc;

use gotmpl::{Template, TemplateError, Value};
use sha2::{Digest, Sha256};

use crate::diagnostic::{Context, Result};
use crate::object::Object;

pub const DEFAULT: &str =
    r#"{{.apiVersion}}.{{.kind}}-{{default "default" .metadata.namespace}}.{{.metadata.name}}"#;

/// Stands for the template's own slashes, which alone make folders.
const FOLDER_MARK: &str = "\0";
const INDEX_KEY: &str = "\0index";

pub struct NameFormat {
    template: Template,
    extension: String,
}

type Function = fn(&[String]) -> Option<String>;

/// As in sprig, the piped value comes last.
const STRING_FUNCTIONS: [(&str, Function); 14] = [
    ("lower", |args| Some(args.first()?.to_lowercase())),
    ("upper", |args| Some(args.first()?.to_uppercase())),
    ("title", |args| {
        Some(
            args.first()?
                .split_inclusive(|c: char| !c.is_alphanumeric() && c != '_')
                .map(capitalised)
                .collect(),
        )
    }),
    ("kebabcase", |args| Some(words(args.first()?).join("-"))),
    ("snakecase", |args| Some(words(args.first()?).join("_"))),
    ("toString", |args| args.first().cloned()),
    ("trim", |args| Some(args.first()?.trim().into())),
    ("trimAll", |args| Some(args.get(1)?.trim_matches(|c| args[0].contains(c)).into())),
    ("trimPrefix", |args| Some(args.get(1)?.strip_prefix(&args[0]).unwrap_or(&args[1]).into())),
    ("trimSuffix", |args| Some(args.get(1)?.strip_suffix(&args[0]).unwrap_or(&args[1]).into())),
    ("replace", |args| Some(args.get(2)?.replace(&args[0], &args[1]))),
    ("regexReplaceAll", |args| {
        Some(regex::Regex::new(args.first()?).ok()?.replace_all(args.get(1)?, args.get(2)?).into())
    }),
    ("sha256sum", |args| {
        Some(Sha256::digest(args.first()?).iter().map(|byte| format!("{byte:02x}")).collect())
    }),
    ("trunc", |args| {
        let (count, text): (isize, Vec<_>) = (args.first()?.parse().ok()?, args.get(1)?.chars().collect());
        let kept = count.unsigned_abs().min(text.len());
        Some(if count < 0 { &text[text.len() - kept..] } else { &text[..kept] }.iter().collect())
    }),
];

type Test = fn(&str, &str) -> bool;

const TESTS: [(&str, Test); 3] = [
    ("contains", |part, text| text.contains(part)),
    ("hasPrefix", |part, text| text.starts_with(part)),
    ("hasSuffix", |part, text| text.ends_with(part)),
];

impl NameFormat {
    pub fn new(format: &str, extension: &str) -> Result<Self> {
        let misused = |name: &str| TemplateError::Exec(format!("wrong arguments for {name}"));
        let texts = |args: &[Value]| args.iter().map(Value::to_string).collect::<Vec<_>>();
        let mut template = Template::new("format")
            .func("default", |args| {
                Ok(args
                    .iter()
                    .rfind(|value| value.is_truthy())
                    .or(args.first())
                    .cloned()
                    .unwrap_or(Value::Nil))
            })
            .func("resourceIndex", move |args| match args {
                [Value::Map(object)] => {
                    object.get(INDEX_KEY).cloned().ok_or_else(|| misused("resourceIndex"))
                }
                _ => Err(misused("resourceIndex")),
            });
        for (name, function) in STRING_FUNCTIONS {
            template = template.func(name, move |args| {
                if name != "toString" && args.iter().any(|value| matches!(value, Value::Nil)) {
                    let fault = format!("{name} was given a field that is not set; give it a `default`");
                    return Err(TemplateError::Exec(fault));
                }
                function(&texts(args)).map(|text| Value::String(text.into())).ok_or_else(|| misused(name))
            });
        }
        for (name, test) in TESTS {
            template = template.func(name, move |args| match &texts(args)[..] {
                [part, text] => Ok(Value::Bool(test(part, text))),
                _ => Err(misused(name)),
            });
        }
        let pieces = format.split_inclusive("}}").map(|piece| {
            let (text, action) = piece.split_at(piece.find("{{").unwrap_or(piece.len()));
            text.replace('/', FOLDER_MARK) + action
        });
        let template =
            template.parse(&pieces.collect::<String>()).context(|| "--export-filename-format".into())?;
        Ok(Self { template, extension: extension.into() })
    }

    /// A relative path that cannot lead out of its folder.
    pub fn path(&self, object: &Object, index: usize) -> Result<PathBuf, String> {
        let mut data = convert(object);
        if let Value::Map(fields) = &mut data {
            Arc::make_mut(fields).insert(INDEX_KEY.into(), Value::Int(index as i64));
        }
        let name = self
            .template
            .execute_to_string(&data)
            .map_err(|error| format!("cannot name its file: {error}"))?;
        let name = format!("{name}.{}", self.extension).replace('/', "-");
        let parts = name.split(FOLDER_MARK).filter(|part| !matches!(*part, "" | "."));
        if parts.clone().any(|part| part == "..") {
            return Err(format!(
                "its file name {} leads out of the export folder",
                name.replace(FOLDER_MARK, "/")
            ));
        }
        Ok(parts.collect())
    }
}

fn convert(value: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| Value::Float(number.as_f64().unwrap_or_default()), Value::Int)
        }
        Json::String(text) => Value::String(text.replace(FOLDER_MARK, "-").into()),
        Json::Array(items) => Value::List(items.iter().map(convert).collect()),
        Json::Object(fields) => Value::Map(Arc::new(
            fields.iter().map(|(key, item)| (key.as_str().into(), convert(item))).collect(),
        )),
    }
}

fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// `HTTPRoute` is `http` and `route`.
fn words(text: &str) -> Vec<String> {
    let letters: Vec<_> = text.chars().collect();
    let mut spaced = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let next_is_lower = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
        if at > 0 && letter.is_uppercase() && (letters[at - 1].is_lowercase() || next_is_lower) {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    spaced.split([' ', '-', '_']).filter(|word| !word.is_empty()).map(String::from).collect()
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
