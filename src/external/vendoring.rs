//! Vendored code is often kept out of git, and then only the file that lists it shows a change.

use std::path::{Path, PathBuf};

use crate::base::text;
use crate::format::yaml;

/// The folder that is filled from `listing`, or `None` unless that file is jsonnet-bundler's, Tanka's or Helm's.
pub fn folder_filled_by(listing: &Path) -> Option<PathBuf> {
    let folder = match listing.file_name()?.to_str()? {
        "jsonnetfile.lock.json" => "vendor".into(),
        "Chart.lock" => "charts".into(),
        "chartfile.yaml" => directory_in_chartfile(listing).unwrap_or("charts".into()),
        _ => return None,
    };
    Some(listing.with_file_name(folder))
}

/// The `directory` that a Tanka chartfile sets, if it can be read and sets one.
fn directory_in_chartfile(chartfile: &Path) -> Option<String> {
    let content = text::read_file(chartfile).ok()?;
    let documents = yaml::read(&content).ok()?;
    documents.first()?["directory"].as_str().map(String::from)
}

/// The folder that `listing` fills, if nothing but the listing decides its content. Helm copies a `file://`
/// dependency as it is, whatever its version says.
pub fn folder_pinned_by(listing: &Path) -> Option<PathBuf> {
    let folder = folder_filled_by(listing)?;
    let copies_a_local_chart = listing.ends_with("Chart.lock")
        && text::read_file(listing).is_ok_and(|text| text.contains("file://"));
    if copies_a_local_chart { None } else { Some(folder) }
}
