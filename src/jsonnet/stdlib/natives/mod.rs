//! The functions that `std.native` gives, which `lib/kubecfg.libsonnet` is built on.
//! Their names and parameter names are kubecfg's and Tanka's, since vendored libraries call them directly.

mod handover;
mod keys;
mod options;
mod outside;
mod tanka_options;

use jrsonnet_evaluator::function::{FuncVal, builtin};
use jrsonnet_evaluator::{IStr, Result, Val, bail, error};
use outside::Outside;
use serde_json::Value;

use super::parse::read_json;
use crate::format::{json, regexp, yaml};
use crate::jsonnet::convert::{from_json, to_floats, to_json};
use crate::jsonnet::{Dialect, Options};

pub fn all(options: &Options) -> impl Iterator<Item = (IStr, FuncVal)> {
    let read_yaml: FuncVal = match options.dialect {
        Dialect::Tanka => parse_yaml_v3 {}.into(),
        Dialect::Kubecfg => parse_yaml {}.into(),
    };
    let mut natives: Vec<(&str, FuncVal)> = vec![
        ("parseJson", parse_json {}.into()),
        ("parseYaml", read_yaml),
        ("manifestJson", manifest_json {}.into()),
        ("manifestYaml", manifest_yaml {}.into()),
        ("escapeStringRegex", escape_string_regex {}.into()),
        ("regexMatch", regex_match {}.into()),
        ("regexSubst", regex_subst {}.into()),
        ("validateJSONSchema", validate_json_schema {}.into()),
    ];
    natives.extend(Outside::new(options).natives());
    // Libraries test for these, and render other text where they are absent.
    if options.dialect == Dialect::Tanka {
        natives.extend([
            ("manifestJsonFromJson", manifest_json_from_json {}.into()),
            ("manifestYamlFromJson", manifest_yaml_v3 {}.into()),
            ("sha256", jrsonnet_stdlib::builtin_sha256 {}.into()),
        ]);
    }
    natives.into_iter().map(|(name, function)| (name.into(), function))
}

#[builtin]
fn parse_json(json: IStr) -> Result<Val> {
    read_json(&json).map(from_json)
}

#[builtin]
fn parse_yaml(yaml: IStr) -> Result<Val> {
    let documents = yaml::read_as_kubecfg(&yaml).map_err(|cause| error!("cannot parse YAML: {cause}"))?;
    Ok(from_json(documents.into()))
}

#[builtin]
fn parse_yaml_v3(yaml: IStr) -> Result<Val> {
    let documents =
        yaml::read_by(yaml::Flavour::Tanka, &yaml).map_err(|cause| error!("cannot parse YAML: {cause}"))?;
    Ok(from_json(documents.into()))
}

#[builtin]
fn manifest_json(json: Val, indent: u8) -> Result<String> {
    Ok(json::pretty(&to_floats(&json)?, indent.into()))
}

#[builtin]
fn manifest_yaml(json: Val) -> Result<String> {
    Ok(yaml::marshal(&to_floats(&json)?))
}

#[builtin]
fn manifest_json_from_json(json: IStr, indent: u8) -> Result<String> {
    read_json(&json)?;
    Ok(json::reindent(&json, indent.into()))
}

#[builtin]
fn manifest_yaml_v3(json: IStr) -> Result<String> {
    Ok(yaml::v3::write(&read_json(&json)?))
}

#[builtin]
fn escape_string_regex(str: IStr) -> String {
    regexp::quote(&str)
}

#[builtin]
fn regex_match(regex: IStr, string: IStr) -> Result<bool> {
    Ok(regexp::compile(&regex).map_err(|cause| error!("{cause}"))?.is_match(&string))
}

#[builtin]
fn regex_subst(regex: IStr, src: IStr, repl: IStr) -> Result<String> {
    let regex = regexp::compile(&regex).map_err(|cause| error!("{cause}"))?;
    Ok(regexp::replace_all(&regex, &src, &repl))
}

#[builtin]
fn validate_json_schema(obj: Val, schema: Val) -> Result<bool> {
    const MAX_ERRORS: usize = 10;
    let plain = |value: &Val| -> Result<Value> { to_json(value).map_err(|failed| failed.error) };
    let obj = plain(&obj)?;
    let schema = plain(&schema)?;
    let validator =
        jsonschema::validator_for(&schema).map_err(|cause| error!("the JSON schema is invalid: {cause}"))?;
    // The value is masked because it may be a Secret's.
    let errors = validator.iter_errors(&obj).take(MAX_ERRORS);
    let errors: String =
        errors.map(|error| format!("\n#{}: {}", error.instance_path(), error.masked())).collect();
    if !errors.is_empty() {
        bail!("the value does not match its JSON schema:{errors}");
    }
    Ok(true)
}
