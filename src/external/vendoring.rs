//! Vendored code is often kept out of git, and then only the file that lists it shows a change.

use std::path::{Path, PathBuf};

use crate::base::text;
use crate::format::yaml;

/// `None` unless `listing` is jsonnet-bundler's, Tanka's or Helm's.
pub fn folder_filled_by(listing: &Path) -> Option<PathBuf> {
    Some(match listing.file_name()?.to_str()? {
        "jsonnetfile.lock.json" => listing.with_file_name("vendor"),
        "Chart.lock" => listing.with_file_name("charts"),
        "chartfile.yaml" => {
            let documents =
                text::read_file(listing).ok().and_then(|text| yaml::read(&text).ok()).unwrap_or_default();
            listing.with_file_name(
                documents.first().and_then(|first| first["directory"].as_str()).unwrap_or("charts"),
            )
        }
        _ => return None,
    })
}

/// The folder that `listing` fills, if nothing but the listing decides its content. Helm copies a `file://`
/// dependency as it is, whatever its version says.
pub fn folder_pinned_by(listing: &Path) -> Option<PathBuf> {
    let folder = folder_filled_by(listing)?;
    let copies_a_local_chart = listing.ends_with("Chart.lock")
        && text::read_file(listing).is_ok_and(|text| text.contains("file://"));
    if copies_a_local_chart { None } else { Some(folder) }
}
