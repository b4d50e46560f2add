//! `std.manifestIni`. An array repeats its key, and nothing is escaped.

use serde_json::Value;

use super::text::display;

pub fn write(main: Option<&Value>, sections: &Value) -> Result<String, &'static str> {
    let mut out = main.map(body).transpose()?.unwrap_or_default();
    for (name, section) in sections.as_object().ok_or("`sections` must be an object")? {
        out += &format!("[{name}]\n{}", body(section)?);
    }
    Ok(out)
}

fn body(section: &Value) -> Result<String, &'static str> {
    let mut out = String::new();
    for (key, value) in section.as_object().ok_or("an INI section must be an object")? {
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            out += &format!("{key} = {}\n", display(item));
        }
    }
    Ok(out)
}
