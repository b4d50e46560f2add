//! Runs the CEL rules of a CRD's schema, as for a new object.
//!
//! kube-cel supplies Kubernetes' functions. Its own walk is not used: that parses every rule of a schema for
//! each object, and takes a field such as `namespace` for absent.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube_cel::KubeCelExt;
use kube_cel::cel::objects::OptionalValue;
use kube_cel::cel::parser::{Expression, Parser};
use kube_cel::cel::{self, Context, ExecutionError};
use serde_json::Value;

use super::schema_of;
use crate::base::diagnostic::clip;
use crate::format::duration;
use crate::format::field_path::FieldPath;
use crate::format::json::{entries, text};
use crate::rules::spot::Spot;

/// The server's limit is 100,000, but the parser's time grows faster than a rule does.
const MAX_RULE_BYTES: usize = 10_000;

const RESERVED: [&str; 21] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];

thread_local! {
    static FUNCTIONS: Context<'static> = Context::default().with_all();
    static PARSED: RefCell<HashMap<String, Option<Rc<Expression>>>> = RefCell::default();
}

pub fn check(at: &Spot, schema: &Value) {
    let rules = entries(&schema["x-kubernetes-validations"]);
    if rules.is_empty() {
        return;
    }
    FUNCTIONS.with(|functions| {
        let mut scope = functions.new_inner_scope();
        scope.add_variable_from_value("self", convert(at.value, schema));
        scope.add_variable_from_value("oldSelf", cel::Value::Opaque(Arc::new(OptionalValue::none())));
        rules.iter().for_each(|rule| at.under("cel", 0..=u32::MAX, |at| judge(at, rule, &scope)));
    });
}

fn judge(at: &Spot, rule: &Value, scope: &Context) {
    let code = text(&rule["rule"]).trim();
    let shown = || clip(&Vec::from_iter(code.split_whitespace()).join(" "), 200);
    let unchecked = |why: &str| at.warn(format!("the rule `{}` was not checked: {why}", shown()));
    let Some(expression) = parse(code) else { return unchecked("it cannot be parsed here") };
    if expression.references().has_variable("oldSelf") && rule["optionalOldSelf"] != true {
        return;
    }
    // On the server, a loop can make up for an error in one of its rounds.
    let has_loop = [".all(", ".exists("].iter().any(|call| code.contains(call));
    match catch_unwind(AssertUnwindSafe(|| scope.resolve(&expression))) {
        Ok(Ok(cel::Value::Bool(true))) => {}
        Ok(Ok(cel::Value::Bool(false))) => {
            // A messageExpression is left out, since it would quote values.
            let message = text(&rule["message"]).trim();
            let cause = if message.is_empty() {
                format!("it fails the rule `{}`", shown())
            } else {
                clip(message, 500)
            };
            at.refuse_below(text(&rule["fieldPath"]).parse::<FieldPath>().unwrap_or_default(), cause);
        }
        Ok(Err(ExecutionError::NoSuchKey(key))) if !has_loop && code.contains(key.as_str()) => {
            at.refuse(format!("the rule `{}` needs the field `{key}`", shown()));
        }
        Ok(Err(ExecutionError::UndeclaredReference(name))) => {
            unchecked(&format!("`{name}` is not available here"))
        }
        _ => unchecked("it cannot be evaluated here"),
    }
}

fn parse(code: &str) -> Option<Rc<Expression>> {
    let parse =
        || catch_unwind(|| Parser::new().enable_optional_syntax(true).parse(code).ok()).ok()?.map(Rc::new);
    PARSED.with_borrow_mut(|parsed| {
        parsed.entry(code.into()).or_insert_with(|| (code.len() <= MAX_RULE_BYTES).then(parse)?).clone()
    })
}

fn convert(value: &Value, schema: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match number.as_i64().filter(|_| schema["type"] != "number") {
            Some(whole) => whole.into(),
            None => number.as_f64().unwrap_or_default().into(),
        },
        Value::String(string) => {
            formatted(string, text(&schema["format"])).unwrap_or_else(|| string.as_str().into())
        }
        Value::Array(items) => {
            Vec::from_iter(items.iter().map(|item| convert(item, &schema["items"]))).into()
        }
        Value::Object(fields) => {
            let mut map = HashMap::new();
            for (name, field) in fields {
                let is_property = schema["properties"].get(name).is_some();
                let converted = convert(field, schema_of(name, schema));
                // A reserved word has two spellings. A property that is null counts as absent.
                match is_property {
                    true if field.is_null() => {}
                    true if RESERVED.contains(&name.as_str()) => {
                        map.extend([(format!("__{name}__"), converted.clone()), (name.clone(), converted)]);
                    }
                    true => _ = map.insert(escaped(name), converted),
                    false => _ = map.insert(name.clone(), converted),
                }
            }
            map.into()
        }
    }
}

fn escaped(name: &str) -> String {
    let name = name.replace("__", "__underscores__");
    name.replace('.', "__dot__").replace('-', "__dash__").replace('/', "__slash__")
}

fn formatted(string: &str, format: &str) -> Option<cel::Value> {
    match format {
        "byte" => BASE64_STANDARD.decode(string).ok().map(|bytes| cel::Value::Bytes(bytes.into())),
        "duration" => {
            duration::nanos(string).map(|nanos| cel::Value::Duration(chrono::Duration::nanoseconds(nanos)))
        }
        "date" => formatted(&format!("{string}T00:00:00Z"), "date-time"),
        "date-time" => chrono::DateTime::parse_from_rfc3339(string).ok().map(cel::Value::Timestamp),
        _ => None,
    }
}
