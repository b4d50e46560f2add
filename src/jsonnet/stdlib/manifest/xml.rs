//! `std.manifestXmlJsonml`. As in go-jsonnet, nothing is escaped.

use serde_json::Value;

use super::text::display;

pub fn write(node: &Value) -> Result<String, &'static str> {
    if let Some(text) = node.as_str() {
        return Ok(text.into());
    }
    let (tag, attributes, children) = match crate::format::json::entries(node) {
        [Value::String(tag), Value::Object(attributes), children @ ..] => (tag, Some(attributes), children),
        [Value::String(tag), children @ ..] => (tag, None, children),
        _ => return Err("a JsonML node must be a string, or an array that starts with a tag name"),
    };
    let attributes = attributes.into_iter().flatten();
    let attributes: String =
        attributes.map(|(name, value)| format!(" {name}=\"{}\"", display(value))).collect();
    let children = children.iter().map(write).collect::<Result<String, _>>()?;
    Ok(format!("<{tag}{attributes}>{children}</{tag}>"))
}
