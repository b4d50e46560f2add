//! Go templates over an object, with the common string functions of sprig.

use std::sync::{Arc, LazyLock};

use gotmpl::{TemplateError, Value};
use regex::Regex;

use crate::base::digest::sha256;

const INDEX_KEY: &str = "\0index";

pub struct Template(gotmpl::Template);

type Function = fn(&[String]) -> Option<String>;

/// As in sprig, the piped value comes last.
const STRING_FUNCTIONS: [(&str, Function); 16] = [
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
    ("kebabcase", |args| Some(joined_words(args.first()?, "-"))),
    ("snakecase", |args| Some(joined_words(args.first()?, "_"))),
    ("base", |args| args.first()?.trim_end_matches('/').rsplit('/').next().map(String::from)),
    ("dir", |args| Some(args.first()?.rsplit_once('/').map_or(".", |(folder, _)| folder).into())),
    ("toString", |args| args.first().cloned()),
    ("trim", |args| Some(args.first()?.trim().into())),
    ("trimAll", |args| Some(args.get(1)?.trim_matches(|c| args[0].contains(c)).into())),
    ("trimPrefix", |args| Some(args.get(1)?.strip_prefix(&args[0]).unwrap_or(&args[1]).into())),
    ("trimSuffix", |args| Some(args.get(1)?.strip_suffix(&args[0]).unwrap_or(&args[1]).into())),
    ("replace", |args| Some(args.get(2)?.replace(&args[0], &args[1]))),
    ("regexReplaceAll", |args| {
        Some(Regex::new(args.first()?).ok()?.replace_all(args.get(1)?, args.get(2)?).into())
    }),
    ("sha256sum", |args| Some(sha256(args.first()?))),
    ("trunc", |args| {
        let count: isize = args.first()?.parse().ok()?;
        let text: Vec<_> = args.get(1)?.chars().collect();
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

impl Template {
    pub fn new(source: &str) -> Result<Self, String> {
        Self::parse(gotmpl::Template::new("format"), source)
    }

    /// Parses a template in which the function `env` gives `environment`.
    pub fn with_environment(source: &str, environment: &serde_json::Value) -> Result<Self, String> {
        let environment = convert(environment);
        Self::parse(gotmpl::Template::new("format").func("env", move |_| Ok(environment.clone())), source)
    }

    fn parse(template: gotmpl::Template, source: &str) -> Result<Self, String> {
        let misused = |name: &str| TemplateError::Exec(format!("wrong arguments for {name}"));
        let texts = |args: &[Value]| args.iter().map(Value::to_string).collect::<Vec<_>>();
        let mut template = template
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
                    return Err(TemplateError::Exec(format!(
                        "{name} was given a field that is not set; give it a `default`"
                    )));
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
        template.parse(source).map(Self).map_err(|error| match error.to_string() {
            cause if cause.contains("undefined function") => {
                let names =
                    STRING_FUNCTIONS.map(|(name, _)| name).into_iter().chain(TESTS.map(|(name, _)| name));
                format!("{cause}; of sprig's, there are default, {}", Vec::from_iter(names).join(", "))
            }
            cause => cause,
        })
    }

    /// `index` is what `resourceIndex` gives. A NUL in the result is the template's own, never a value's.
    pub fn apply(&self, object: &serde_json::Value, index: usize) -> Result<String, String> {
        let mut data = convert(object);
        if let Value::Map(fields) = &mut data {
            Arc::make_mut(fields).insert(INDEX_KEY.into(), Value::Int(index as i64));
        }
        self.0.execute_to_string(&data).map_err(|error| error.to_string())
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
        Json::String(text) => Value::String(text.replace('\0', "-").into()),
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

/// Splits words where sprig does, since Tanka libraries name a chart's objects by the result:
/// before a capital, and before digits that letters follow, so that `k8s` is `k_8s`.
fn joined_words(text: &str, joint: &str) -> String {
    static BOUNDARIES: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r"(\p{Lu})(\p{Lu}\p{Ll})", r"([\p{Ll}\d])(\p{Lu})", r"\b(\p{L}+)(\d+\p{Ll})"]
            .map(|pattern| Regex::new(pattern).expect("a fixed pattern"))
    });
    let spaced = BOUNDARIES
        .iter()
        .fold(text.replace(['-', '_'], " "), |text, boundary| boundary.replace_all(&text, "$1 $2").into());
    spaced.to_lowercase().replace(' ', joint)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("HTTPRoute_my-app", "http_route_my_app")]
    #[case("ConfigMap_prometheus-k8s", "config_map_prometheus_k_8s")]
    #[case("APIService_v1beta1.metrics", "api_service_v_1beta1.metrics")]
    #[case("Job_web2", "job_web2")]
    fn snake_case_splits_as_sprig_does(#[case] text: &str, #[case] wanted: &str) {
        assert_eq!(joined_words(text, "_"), wanted);
    }
}
