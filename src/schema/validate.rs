//! Finds unknown fields and wrong types. Its errors never quote a value.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Form, Schema, Shape};
use crate::base::diagnostic::{Diagnostic, did_you_mean};
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;
use crate::format::quantity::Quantity;
use crate::object::Rendered;

/// The errors and warnings from checking an object against its schema.
#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Diagnostic>,
    /// The unknown fields that the server accepts and ignores.
    pub warnings: Vec<Diagnostic>,
}

pub fn validate(rendered: &Rendered, schema: &Schema) -> Findings {
    let mut check = Check { rendered, trail: Vec::new(), findings: Findings::default() };
    check.value(schema.root(), &rendered.object);
    check.findings
}

/// A walk through one object and its schema.
struct Check<'a> {
    rendered: &'a Rendered,
    /// The keys (`Ok`) and indexes (`Err`) down to the current value.
    trail: Vec<Result<&'a str, usize>>,
    findings: Findings,
}

impl<'a> Check<'a> {
    fn value(&mut self, shape: Shape, value: &'a Value) {
        match (shape.form(), value) {
            (Form::Any, _) | (_, Value::Null) => {}
            (Form::Struct { .. } | Form::Map(_), Value::Object(map)) => {
                for (name, child) in map {
                    self.trail.push(Ok(name));
                    self.field(shape, name, child);
                    self.trail.pop();
                }
            }
            (Form::List(..), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.trail.push(Err(index));
                    if item.is_null() && shape.is_built_in() {
                        self.reject(
                            "a list entry is null",
                            Some("leave it out, with std.prune for one".into()),
                        );
                    }
                    self.value(shape.item(), item);
                    self.trail.pop();
                }
            }
            // This type stands in for unions that also take a boolean or a list.
            _ if shape.type_name() == "apiextensions.JSONSchemaProps" => {}
            (form, _) => {
                if let Some(expected) = mismatch(form, value) {
                    let quotable = matches!(form, Form::String) && (value.is_number() || value.is_boolean());
                    let found = match (form, value) {
                        (Form::Base64 | Form::Quantity, Value::String(_)) => "other text",
                        _ => json::describe(value),
                    };
                    let hint = quotable.then(|| "put it in quotes".into());
                    let error = self.error(&format!("expected {expected}, found {found}"), hint);
                    self.findings.errors.push(if found == "other text" {
                        error
                    } else {
                        error.about_shape()
                    });
                }
            }
        }
    }

    fn field(&mut self, parent: Shape, name: &str, value: &'a Value) {
        match parent.form() {
            Form::Struct { fields, open: false } if !fields.contains_key(name) && !value.is_null() => {
                let error =
                    self.error("unknown field", did_you_mean(name, fields.keys().map(String::as_str)));
                // Below these, the server reads a CRD's schema in a way that drops what it does not know.
                let is_union =
                    |step: &Result<&str, usize>| matches!(step, Ok("additionalProperties" | "items"));
                if parent.type_name() == "apiextensions.JSONSchemaProps" && self.trail.iter().any(is_union) {
                    self.findings.warnings.push(error);
                } else {
                    self.findings.errors.push(error.about_shape());
                }
            }
            _ => self.value(parent.child(name), value),
        }
    }

    fn reject(&mut self, cause: &str, hint: Option<String>) {
        self.findings.errors.push(self.error(cause, hint));
    }

    fn error(&self, cause: &str, hint: Option<String>) -> Diagnostic {
        let path = self.trail.iter().map(|step| step.map_or_else(Segment::from, Segment::from));
        self.rendered.error(FieldPath(path.collect()), cause).maybe_hint(hint)
    }
}

/// Says what `form` expects, if `value` is not that.
fn mismatch(form: &Form, value: &Value) -> Option<&'static str> {
    let is_integer = value.is_i64() || value.is_u64();
    let is_base64 = |text: &str| {
        // Go ignores line breaks, and stray bits in the last character.
        let decoded = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
        matches!(decoded, Ok(_) | Err(base64::DecodeError::InvalidLastSymbol { .. }))
    };
    let (fits, expected) = match form {
        Form::Any => return None,
        Form::Struct { .. } | Form::Map(_) => (value.is_object(), "an object"),
        Form::List(..) => (value.is_array(), "a list"),
        Form::String | Form::Time => (value.is_string(), "a string"),
        Form::Base64 => (value.as_str().is_some_and(is_base64), "base64"),
        Form::Integer => (is_integer, "an integer"),
        Form::Number => (value.is_number(), "a number"),
        Form::Boolean => (value.is_boolean(), "a boolean"),
        Form::IntOrString => (is_integer || value.is_string(), "an integer or a string"),
        Form::Quantity => (Quantity::from_json(value).is_some(), "a quantity such as 500m or 2Gi"),
    };
    (!fits).then_some(expected)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::object::Object;
    use crate::schema::reader;

    fn errors(spec: Value) -> Vec<String> {
        let schema =
            reader::custom_resource(&json!({"properties": {"spec": {"type": "object", "properties": {
                "size": {"type": "integer"},
                "port": {"x-kubernetes-int-or-string": true},
                "tags": {"type": "array", "items": {"type": "string"}},
                "extra": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
            }}}}));
        let object =
            Object(json!({"apiVersion": "a/v1", "kind": "Box", "metadata": {"name": "b"}, "spec": spec}));
        let errors = validate(&Rendered { object, source_ref: Default::default() }, &schema).errors;
        errors
            .into_iter()
            .map(|error| format!("{} [{}]", error.message, error.hint.unwrap_or_default()))
            .collect()
    }

    #[rstest]
    #[case(json!({"size": null, "port": "http", "tags": ["a"], "extra": {"any": 1}}), &[])]
    #[case(json!({"sise": 1}), &["Box b: spec.sise: unknown field [did you mean `size`?]"])]
    #[case(json!({"size": 1.5, "tags": ["a", 1]}), &[
        "Box b: spec.size: expected an integer, found a number []",
        "Box b: spec.tags[1]: expected a string, found a number [put it in quotes]",
    ])]
    #[case(json!({"port": true}), &["Box b: spec.port: expected an integer or a string, found a boolean []"])]
    fn reports_every_error(#[case] spec: Value, #[case] wanted: &[&str]) {
        assert_eq!(errors(spec), wanted);
    }
}
