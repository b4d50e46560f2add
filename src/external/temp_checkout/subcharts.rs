//! Gives a chart of the base revision the dependencies that git lacks, as `helm dependency build` would have.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::copy_paths::CopyPaths;
use super::writer::Writer;
use crate::external::vendor::listings::{CHART_LOCK, SUBCHARTS, subcharts_in, subcharts_of};

#[derive(Default)]
pub struct Added {
    /// The folders of the chart's subcharts, which need the same.
    pub folders: Vec<PathBuf>,
    /// Whether the working tree has a dependency that may have had another version.
    pub has_unknown: bool,
}

/// Completes the copy of the chart in `folder`, whose tracked files have been written.
pub fn add_to(folder: &Path, paths: &CopyPaths, writer: &Writer) -> io::Result<Added> {
    let mut added = Added::default();
    let chart = paths.copy_of(folder);
    let subcharts = chart.join(SUBCHARTS);
    let Some(commit) = writer.commit_holding(folder) else { return Ok(added) };
    if subcharts.is_symlink() {
        return Ok(added);
    }
    let tracked = names_in(&subcharts);
    added.folders.extend(tracked.iter().map(|name| folder.join(SUBCHARTS).join(name)));
    let link = |destination: &Path, name: &str| {
        fs::create_dir_all(&subcharts)?;
        symlink(destination, subcharts.join(name))
    };

    // A `file://` dependency is the folder as it was, whatever has been built from it since.
    let mut local = Vec::new();
    for subchart in subcharts_of(&chart) {
        let Some(source) = subchart.folder else { continue };
        let is_new = !tracked.iter().chain(&local).any(|entry| is_of(entry, &subchart.name));
        if is_new && !subchart.name.contains('/') {
            let source = if source.starts_with(&paths.top) { paths.copy_of(&source) } else { source };
            link(&source, &subchart.name)?;
            added.folders.extend(paths.original_of(&source));
            local.push(subchart.name);
        }
    }

    let is_lock_unchanged = !commit.has_changed(&folder.join(CHART_LOCK));
    let locked = subcharts_in(&chart.join(CHART_LOCK));
    for name in names_in(&folder.join(SUBCHARTS)) {
        let path = folder.join(SUBCHARTS).join(&name);
        let is_built = commit.is_ignored(&path) || (name.ends_with(".tgz") && !commit.has_changed(&path));
        if !is_built || tracked.contains(&name) || local.iter().any(|chart| is_of(&name, chart)) {
            continue;
        }
        if is_lock_unchanged || locked.iter().any(|one| name == format!("{}-{}.tgz", one.name, one.version)) {
            link(&path, &name)?;
        } else {
            added.has_unknown = true;
        }
    }
    Ok(added)
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into()).collect()
}

/// Whether `entry` of a chart's `charts` is the folder or the archive of the dependency `name`.
fn is_of(entry: &str, name: &str) -> bool {
    let Some(rest) = entry.strip_prefix(name) else { return false };
    let version = rest.strip_prefix('-').unwrap_or_default().trim_start_matches('v');
    rest.is_empty() || (rest.ends_with(".tgz") && version.starts_with(|first: char| first.is_ascii_digit()))
}
