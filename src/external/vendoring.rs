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
