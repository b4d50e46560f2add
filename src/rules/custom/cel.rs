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
use kube_cel::cel::extractors::{Arguments, This};
use kube_cel::cel::objects::OptionalValue;
use kube_cel::cel::parser::{Expression, Parser};
use kube_cel::cel::{self, Context, ExecutionError, FunctionContext};
use serde_json::Value;

use super::schema_of;
use crate::base::diagnostic::clip;
use crate::format::field_path::FieldPath;
use crate::format::json::{entries, text};
use crate::format::{duration, regexp};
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
    static FUNCTIONS: Context<'static> = functions();
    static PARSED: RefCell<HashMap<String, Option<Rc<Expression>>>> = RefCell::default();
}

fn functions() -> Context<'static> {
    let mut functions = Context::default().with_all();
    functions.add_function("size", size);
    functions.add_function("matches", matches);
    functions.add_function("dyn", |value: cel::Value| Ok::<_, ExecutionError>(value));
    functions.add_function("type", |value: cel::Value| {
        Ok::<_, ExecutionError>(type_named(&value.type_of().to_string()))
    });
    for (name, own_name) in [
        ("bool", "bool"),
        ("double", "float"),
        ("int", "int"),
        ("list", "list"),
        ("map", "map"),
        ("string", "string"),
    ] {
        functions.add_variable_from_value(name, type_named(own_name));
    }
    functions
}

/// cel has no values for types, and rules only compare them.
fn type_named(name: &str) -> cel::Value {
    format!("\0{name}").into()
}

/// cel's own counts a string's bytes, and hides a missing key.
fn size(call: &FunctionContext, Arguments(arguments): Arguments) -> Result<i64, ExecutionError> {
    Ok(match call.this.as_ref().or(arguments.first()) {
        Some(cel::Value::String(text)) => text.chars().count(),
        Some(cel::Value::Bytes(bytes)) => bytes.len(),
        Some(cel::Value::List(items)) => items.len(),
        Some(cel::Value::Map(entries)) => entries.map.len(),
        _ => return Err(ExecutionError::NoSuchOverload),
    } as i64)
}

/// By Go's syntax.
fn matches(
    call: &FunctionContext,
    This(text): This<Arc<String>>,
    pattern: Arc<String>,
) -> Result<bool, ExecutionError> {
    Ok(regexp::compile(&pattern).map_err(|cause| call.error(cause))?.is_match(&text))
}

pub fn check(at: &Spot, schema: &Value) {
    let rules = entries(&schema["x-kubernetes-validations"]);
    if rules.is_empty() {
        return;
    }
    let value = convert(at.value, schema, false);
    rules.iter().for_each(|rule| at.under("cel", 0..=u32::MAX, |at| judge(at, schema, rule, &value)));
}

/// `None` after a panic.
fn run(expression: &Expression, value: cel::Value) -> Option<Result<cel::Value, ExecutionError>> {
    FUNCTIONS.with(|functions| {
        let mut scope = functions.new_inner_scope();
        scope.add_variable_from_value("self", value);
        scope.add_variable_from_value("oldSelf", cel::Value::Opaque(Arc::new(OptionalValue::none())));
        catch_unwind(AssertUnwindSafe(|| scope.resolve(expression))).ok()
    })
}

fn judge(at: &Spot, schema: &Value, rule: &Value, value: &cel::Value) {
    let code = text(&rule["rule"]).trim();
    let shown = || clip(&Vec::from_iter(code.split_whitespace()).join(" "), 200);
    let unchecked = |why: &str| at.warn(format!("the rule `{}` was not checked: {why}", shown()));
    let Some(expression) = parse(code) else { return unchecked("it cannot be parsed here") };
    if expression.references().has_variable("oldSelf") && rule["optionalOldSelf"] != true {
        return;
    }
    // On the server, a loop can make up for an error in one of its rounds, and `?` for a missing key.
    let may_recover = [".all(", ".exists(", ".?", "[?"].iter().any(|part| code.contains(part));
    let passes_when_sorted = || run(&expression, convert(at.value, schema, true)) == Some(Ok(true.into()));
    match run(&expression, value.clone()) {
        Some(Ok(cel::Value::Bool(true))) => {}
        Some(Ok(cel::Value::Bool(false))) if passes_when_sorted() => {
            unchecked("it depends on the order of a set")
        }
        Some(Ok(cel::Value::Bool(false))) => {
            // A messageExpression is left out, since it would quote values.
            let message = text(&rule["message"]).trim();
            let cause = if message.is_empty() {
                format!("it fails the rule `{}`", shown())
            } else {
                clip(message, 500)
            };
            at.refuse_below(text(&rule["fieldPath"]).parse::<FieldPath>().unwrap_or_default(), cause);
        }
        Some(Err(ExecutionError::NoSuchKey(key))) if !may_recover && code.contains(key.as_str()) => {
            at.refuse(format!("the rule `{}` needs the field `{key}`", shown()));
        }
        Some(Err(ExecutionError::UndeclaredReference(name))) => {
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

/// The server compares sets and keyed lists in any order, and `sorts` them to do the same.
fn convert(value: &Value, schema: &Value, sorts: bool) -> cel::Value {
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
            let mut items = Vec::from_iter(items);
            if sorts && ["map", "set"].contains(&text(&schema["x-kubernetes-list-type"])) {
                items.sort_by_cached_key(|item| item.to_string());
            }
            Vec::from_iter(items.into_iter().map(|item| convert(item, &schema["items"], sorts))).into()
        }
        Value::Object(fields) => {
            let mut map = HashMap::new();
            for (name, field) in fields {
                let is_property = schema["properties"].get(name).is_some();
                let converted = convert(field, schema_of(name, schema), sorts);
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
