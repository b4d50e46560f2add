//! Source locations as `explain`, `traceback` and `eval --trace` print them.

use super::printable;
use crate::base::diagnostic::{Location, SourceRef};

/// The output of `explain`: the field's line, and then the lines that its value came from.
/// If no line was found, it is the object's source reference.
pub fn explanation(found: &[Location], source_ref: &SourceRef) -> String {
    let Some((first, causes)) = found.split_first() else {
        return printable(&format!("{source_ref}\n"));
    };
    let mut out = format!("{first}\n");
    for line in first.excerpt.lines() {
        out += &format!("  {line}\n");
    }
    for cause in causes {
        out += &format!("  from {cause}\n");
    }
    printable(&out)
}

/// Writes each location as `/absolute/file:line` on a line, as kubecfg does. One that is in no local file needs `all`.
pub fn lines(found: &[Location], all: bool) -> String {
    let mut out = String::new();
    for location in found {
        match std::path::absolute(&location.file) {
            Ok(path) if path.is_file() => out += &format!("{}:{}\n", path.display(), location.line),
            _ if all => out += &format!("{location}\n"),
            _ => {}
        }
    }
    printable(&out)
}
