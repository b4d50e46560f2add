//! Source locations as `explain`, `traceback` and `eval --trace` print them.

use std::path::Path;

use super::printable;
use crate::base::diagnostic::{Location, SourceRef};

/// The field's line, and then the lines that its value came from.
pub fn explanation(found: &[Location], source_ref: &SourceRef) -> String {
    let Some((first, causes)) = found.split_first() else {
        return printable(&format!("{source_ref}\n"));
    };
    let excerpt = first.excerpt.lines().map(|line| format!("  {line}\n"));
    let causes = causes.iter().map(|cause| format!("  from {cause}\n"));
    printable(&[format!("{first}\n")].into_iter().chain(excerpt).chain(causes).collect::<String>())
}

/// `/absolute/file:line`, one to a line, as kubecfg prints them. Only `all` includes what is no local file.
pub fn lines(found: &[Location], all: bool) -> String {
    let line = |location: &Location| match std::path::absolute(&location.file) {
        Ok(path) if Path::is_file(&path) => Some(format!("{}:{}\n", path.display(), location.line)),
        _ => all.then(|| format!("{location}\n")),
    };
    printable(&found.iter().filter_map(line).collect::<String>())
}
