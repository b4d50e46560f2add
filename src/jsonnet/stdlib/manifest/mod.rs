//! The `std.manifest*` family, byte for byte as in go-jsonnet. Each writer is a pure function of JSON.

mod ini;
mod json;
pub mod text;
mod toml;
mod xml;
mod yaml;

use jrsonnet_evaluator::function::builtin;
use jrsonnet_evaluator::val::ArrValue;
use jrsonnet_evaluator::{IStr, ObjValue, ObjValueBuilder, Result, Val};

use crate::jsonnet::cause::plain;
use crate::jsonnet::convert::to_floats;

pub fn install(std: &mut ObjValueBuilder) {
    std.method("manifestJson", manifest_json {});
    std.method("manifestJsonMinified", manifest_json_minified {});
    std.method("manifestJsonEx", manifest_json_ex {});
    std.method("manifestYamlDoc", manifest_yaml_doc {});
    std.method("manifestYamlStream", manifest_yaml_stream {});
    std.method("manifestToml", manifest_toml {});
    std.method("manifestTomlEx", manifest_toml_ex {});
    std.method("manifestIni", manifest_ini {});
    std.method("manifestPython", manifest_python {});
    std.method("manifestPythonVars", manifest_python_vars {});
    std.method("manifestXmlJsonml", manifest_xml_jsonml {});
}

#[builtin]
fn manifest_json(value: Val) -> Result<String> {
    manifest_json_ex(value, "    ".into(), None, None)
}

#[builtin]
fn manifest_json_minified(value: Val) -> Result<String> {
    manifest_json_ex(value, "".into(), Some("".into()), Some(":".into()))
}

#[builtin]
fn manifest_json_ex(
    value: Val,
    indent: IStr,
    newline: Option<IStr>,
    key_val_sep: Option<IStr>,
) -> Result<String> {
    let newline = newline.as_deref().unwrap_or("\n");
    let colon = key_val_sep.as_deref().unwrap_or(": ");
    Ok(json::JsonLayout { indent: &indent, newline, colon }.write(&to_floats(&value)?))
}

#[builtin]
fn manifest_yaml_doc(
    value: Val,
    #[default(false)] indent_array_in_object: bool,
    #[default(true)] quote_keys: bool,
) -> Result<String> {
    Ok(yaml::YamlLayout { indent_array_in_object, quote_keys }.write(&to_floats(&value)?))
}

#[builtin]
fn manifest_yaml_stream(
    value: ArrValue,
    #[default(false)] indent_array_in_object: bool,
    #[default(true)] c_document_end: bool,
    #[default(true)] quote_keys: bool,
) -> Result<String> {
    let documents = value.iter().map(|item| manifest_yaml_doc(item?, indent_array_in_object, quote_keys));
    let documents = documents.collect::<Result<Vec<_>>>()?.join("\n---\n");
    Ok(format!("---\n{documents}\n{}", if c_document_end { "...\n" } else { "" }))
}

#[builtin]
fn manifest_toml(value: Val) -> Result<String> {
    manifest_toml_ex(value, "  ".into())
}

#[builtin]
fn manifest_toml_ex(value: Val, indent: IStr) -> Result<String> {
    toml::write(&to_floats(&value)?, &indent).map_err(|cause| plain!("{cause}"))
}

#[builtin]
fn manifest_ini(ini: ObjValue) -> Result<String> {
    let part = |name: &str| to_floats(&ini.get_or_bail(name.into())?);
    let main = ini.has_field("main".into()).then(|| part("main")).transpose()?;
    ini::write(main.as_ref(), &part("sections")?).map_err(|cause| plain!("{cause}"))
}

#[builtin]
fn manifest_python(v: Val) -> Result<String> {
    Ok(text::python(&to_floats(&v)?))
}

#[builtin]
fn manifest_python_vars(conf: ObjValue) -> Result<String> {
    conf.iter().map(|(name, value)| Ok(format!("{name} = {}\n", manifest_python(value?)?))).collect()
}

#[builtin]
fn manifest_xml_jsonml(value: ArrValue) -> Result<String> {
    xml::write(&to_floats(&Val::Arr(value))?).map_err(|cause| plain!("{cause}"))
}
