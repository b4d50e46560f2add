//! String functions: `toString`, the `escapeString*` family, and those that Go makes Unicode-aware.

use jrsonnet_evaluator::function::builtin;
use jrsonnet_evaluator::{IStr, ObjValueBuilder, Result, Val};

use super::manifest::text::{display, quoted};
use crate::jsonnet::cause::plain;
use crate::jsonnet::convert::to_deep_floats;

pub fn install(std: &mut ObjValueBuilder) {
    std.method("toString", to_string {});
    std.method("escapeStringJson", escape_string_json {});
    std.method("escapeStringPython", escape_string_python {});
    std.method("escapeStringBash", escape_string_bash {});
    std.method("escapeStringDollars", escape_string_dollars {});
    std.method("escapeStringXML", escape_string_xml {});
    std.method("trim", trim {});
    std.method("equalsIgnoreCase", equals_ignore_case {});
    std.method("char", character {});
}

#[builtin]
pub fn to_string(a: Val) -> Result<IStr> {
    Ok(match a {
        Val::Str(text) => text.into_flat(),
        other => display(&to_deep_floats(&other)?).into(),
    })
}

#[builtin]
fn escape_string_json(str_: Val) -> Result<String> {
    Ok(quoted(&to_string(str_)?))
}

#[builtin]
fn escape_string_python(str: Val) -> Result<String> {
    escape_string_json(str)
}

#[builtin]
fn escape_string_bash(str_: Val) -> Result<String> {
    Ok(format!("'{}'", to_string(str_)?.replace('\'', r#"'"'"'"#)))
}

#[builtin]
fn escape_string_dollars(str_: Val) -> Result<String> {
    Ok(to_string(str_)?.replace('$', "$$"))
}

#[builtin]
fn escape_string_xml(str_: Val) -> Result<String> {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&apos;")];
    Ok(entities.iter().fold(to_string(str_)?.to_string(), |text, (c, entity)| text.replace(*c, entity)))
}

#[builtin]
fn trim(str: IStr) -> String {
    str.trim().into()
}

#[builtin]
fn equals_ignore_case(str1: IStr, str2: IStr) -> bool {
    // Through the capital, so that both forms of sigma meet. Turkish dotless i has no partner in Go.
    let fold = |c: char| {
        let only = |letters: Vec<char>, or| if let [letter] = letters[..] { letter } else { or };
        let capital = if c == 'ı' { c } else { only(c.to_uppercase().collect(), c) };
        only(capital.to_lowercase().collect(), capital)
    };
    str1.chars().map(fold).eq(str2.chars().map(fold))
}

#[builtin]
pub fn character(n: f64) -> Result<char> {
    if !(0.0..=f64::from(u32::from(char::MAX))).contains(&n) {
        return Err(plain!("a code point must be from 0 to 0x10FFFF"));
    }
    Ok(char::from_u32(n as u32).unwrap_or(char::REPLACEMENT_CHARACTER))
}
