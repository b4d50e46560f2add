//! Runs the CEL rules of a CRD's schema, as for a new object.
//!
//! kube-cel's own walk is not used: that parses every rule of a schema for
//! each object, and takes a field such as `namespace` for absent.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube_cel::cel::objects::OptionalValue;
use kube_cel::cel::parser::{Expression, Parser};
use kube_cel::cel::{self, Context, ExecutionError};
use serde_json::Value;

use super::{budget, schema_of};
use crate::base::diagnostic::clip;
use crate::format::duration;
use crate::format::field_path::FieldPath;
use crate::format::json::{entries, text};
use crate::validation::field::Field;

/// The longest rule that is parsed. The server's limit is 100,000, but the parser's time grows faster than a
/// rule's length.
const MAX_RULE_BYTES: usize = 10_000;
/// How long a rule may run on one value.
const RULE_TIME: Duration = Duration::from_secs(1);
/// How long a rule may run once it has used up its time on another value, so that many objects do not take as many seconds.
const COSTLY_RULE_TIME: Duration = Duration::from_millis(5);

/// CEL's reserved words, which a rule may also spell as `__word__` when they name a property.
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
    static FUNCTIONS: Context<'static> = super::functions::all();
    static PARSED: RefCell<HashMap<String, Option<Rc<Expression>>>> = RefCell::default();
    static COSTLY: RefCell<HashSet<String>> = RefCell::default();
}

/// Runs the `x-kubernetes-validations` of one schema node on its value.
pub fn check(at: &Field, schema: &Value) {
    let rules = entries(&schema["x-kubernetes-validations"]);
    if rules.is_empty() {
        return;
    }
    let value = convert(at.value, schema, false);
    rules
        .iter()
        .for_each(|rule| at.with_rule("cel", 0..=u32::MAX, |at| check_rule(at, schema, rule, &value)));
}

/// Evaluates a rule with `value` as `self`. Gives `None` if the interpreter panics.
fn run(expression: &Expression, value: cel::Value) -> Option<Result<cel::Value, ExecutionError>> {
    FUNCTIONS.with(|functions| {
        let mut scope = functions.new_inner_scope();
        scope.add_variable_from_value("self", value);
        scope.add_variable_from_value("oldSelf", cel::Value::Opaque(Arc::new(OptionalValue::none())));
        catch_unwind(AssertUnwindSafe(|| scope.resolve(expression))).ok()
    })
}

/// Runs one rule, and reports a violation if it fails, or a warning if its result cannot be trusted.
fn check_rule(at: &Field, schema: &Value, rule: &Value, value: &cel::Value) {
    let code = text(&rule["rule"]).trim();
    let shown = || clip(&Vec::from_iter(code.split_whitespace()).join(" "), 200);
    let unchecked = |why: &str| at.warn(format!("the rule `{}` was not checked: {why}", shown()));
    let Some(expression) = parse(code) else { return unchecked("it cannot be parsed here") };
    if expression.references().has_variable("oldSelf") && rule["optionalOldSelf"] != true {
        return;
    }
    // On the server, a loop can make up for an error in one of its rounds, and `?` for a missing key.
    let may_recover = [".all(", ".exists(", ".?", "[?"].iter().any(|part| code.contains(part));
    let time = if COSTLY.with_borrow(|costly| costly.contains(code)) { COSTLY_RULE_TIME } else { RULE_TIME };
    let run = |value| budget::within(time, || run(&expression, value));
    let passes_when_sorted = || run(convert(at.value, schema, true)) == Some(Some(Ok(true.into())));
    let Some(result) = run(value.clone()) else {
        COSTLY.with_borrow_mut(|costly| costly.insert(code.into()));
        return unchecked("it takes too long, and the server may refuse it as too costly");
    };
    match result {
        Some(Ok(cel::Value::Bool(true))) => {}
        Some(Ok(cel::Value::Bool(false))) if passes_when_sorted() => {
            unchecked("it depends on the order of a set")
        }
        Some(Ok(cel::Value::Bool(false))) if may_differ(code, schema) => {
            unchecked("its result here may not be the server's")
        }
        Some(Err(ExecutionError::FunctionError { function, .. }))
            if function == "duration" && !may_recover =>
        {
            at.reject(format!("the rule `{}` needs a duration such as 1h30m", shown()));
        }
        Some(Ok(cel::Value::Bool(false))) => {
            // A messageExpression is left out, since it would quote values.
            let message = text(&rule["message"]).trim();
            let cause = if message.is_empty() {
                format!("it fails the rule `{}`", shown())
            } else {
                clip(message, 500)
            };
            at.reject_below(text(&rule["fieldPath"]).parse::<FieldPath>().unwrap_or_default(), cause);
        }
        Some(Err(ExecutionError::NoSuchKey(key))) if !may_recover && code.contains(key.as_str()) => {
            at.reject(format!("the rule `{}` needs the field `{key}`", shown()));
        }
        Some(Err(ExecutionError::UndeclaredReference(name))) => {
            unchecked(&format!("`{name}` is not available here"))
        }
        _ => unchecked("it cannot be evaluated here"),
    }
}

/// Whether a rule uses something for which the CEL crates are known to differ from the server.
fn may_differ(code: &str, schema: &Value) -> bool {
    let has_any = |parts: &[&str]| parts.iter().any(|part| code.contains(part));
    has_any(&[".split('')", ".split(\"\")", "-1)", "string(duration(", ".sum() == 0"])
        || schema["x-kubernetes-list-type"] == "set" && has_any(&["self + ", "self == ["])
}

/// Parses a rule, once for each thread. Gives `None` if it is too long or cannot be parsed.
fn parse(code: &str) -> Option<Rc<Expression>> {
    let parse = || {
        let mut expression =
            catch_unwind(|| Parser::new().enable_optional_syntax(true).parse(code).ok()).ok()??;
        budget::add_checks(&mut expression);
        Some(Rc::new(expression))
    };
    PARSED.with_borrow_mut(|parsed| {
        parsed.entry(code.into()).or_insert_with(|| (code.len() <= MAX_RULE_BYTES).then(parse)?).clone()
    })
}

/// Converts JSON to a CEL value. The server compares sets and keyed lists in any order, and with `sorts` they
/// are sorted to the same effect.
fn convert(value: &Value, schema: &Value, sorts: bool) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) if schema["type"] != "number" => whole.into(),
            _ => number.as_f64().unwrap_or_default().into(),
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

/// Spells a property's name as a CEL rule must.
fn escaped(name: &str) -> String {
    let name = name.replace("__", "__underscores__");
    name.replace('.', "__dot__").replace('-', "__dash__").replace('/', "__slash__")
}

/// Converts a string to the CEL type that its schema's `format` gives it, if there is one.
fn formatted(string: &str, format: &str) -> Option<cel::Value> {
    match format {
        "byte" => BASE64_STANDARD.decode(string).ok().map(|bytes| cel::Value::Bytes(bytes.into())),
        "duration" => {
            duration::nanos(string).map(|nanos| cel::Value::Duration(chrono::Duration::nanoseconds(nanos)))
        }
        "date" => formatted(&format!("{string}T00:00:00Z"), "date-time"),
        "date-time" => chrono::DateTime::parse_from_rfc3339(string)
            .ok()
            .map(|time| cel::Value::Timestamp(time.to_utc().fixed_offset())),
        _ => None,
    }
}
