//! A folder of YAML and JSON files, as kubectl reads one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::Input;
use super::input::{InputSyntax, is_jsonnet};
use super::opening::Contents;
use super::tanka::{SPEC, is_spec};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, list_some};
use crate::base::text;
use crate::jsonnet::Options;

/// Opens the YAML and JSON files of the folder `argument`, in the order of their names. There may be none.
pub(super) fn open_folder(argument: &str, recursive: bool, options: &Options) -> Result<Contents> {
    if let Some(copy) = options.fetcher.local_files.base_copy() {
        let is_read = |file: &Path| {
            (recursive || file.iter().count() == 1) && InputSyntax::by_extension(file).is_some()
        };
        copy.provide_below(Path::new(argument), &is_read).context(|| format!("cannot read {argument}"))?;
    }
    let mut manifests = Vec::new();
    let mut unread_files = Vec::new();
    for file in files_in(Path::new(argument), recursive)? {
        if is_manifest(&file) {
            manifests.push(file);
        } else if is_jsonnet(&file) {
            unread_files.push(file.display().to_string());
        }
    }
    if let Some(file) = manifests.iter().find(|file| is_spec(&file.with_file_name(SPEC))) {
        let error = Diagnostic::new(format!(
            "{} lies beside a {SPEC}, whose cluster and namespace it would not get",
            file.display()
        ));
        return Err(error.hint("pass --each for the environments, or name each manifest").into());
    }
    if let Some(file) = manifests.iter().find(|file| file.ends_with("jsonnetfile.json")) {
        let error = Diagnostic::new(format!("{} marks a project, and is no manifest", file.display()));
        return Err(error.hint("name one of the project's environments, or pass --each for all").into());
    }
    if !unread_files.is_empty() && !manifests.is_empty() {
        options.notices.warn(format!(
            "only the YAML and JSON files of {argument} are read, and not {}",
            list_some(&unread_files, 3)
        ));
    }
    let inputs = Errors::gather(manifests.iter().map(|file| Input::open(&file.to_string_lossy())))?;
    Ok(Contents { inputs, unread_files })
}

/// Whether `file` is YAML or JSON that may hold objects, and not a file that SOPS, `export` or Tanka keeps for itself.
pub fn is_manifest(file: &Path) -> bool {
    InputSyntax::by_extension(file).is_some()
        && !file.ends_with(".sops.yaml")
        && !is_index_of_export(file)
        && !is_spec(file)
}

/// Whether `file` is the `manifest.json` in which `export` lists the files that it has written.
fn is_index_of_export(file: &Path) -> bool {
    if !file.ends_with("manifest.json") {
        return false;
    }
    let Ok(text) = text::read_file(file) else { return false };
    let Ok(entries) = serde_json::from_str::<HashMap<String, String>>(&text) else { return false };
    !entries.contains_key("kind")
}

fn is_special_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// The files in `folder`, sorted by name. Links to folders are not followed.
/// It fails for a named pipe that would be read, since nobody may ever write to it.
pub fn files_in(folder: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    let max_depth = if recursive { usize::MAX } else { 1 };
    let walk = WalkDir::new(folder).min_depth(1).max_depth(max_depth).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry.context(|| format!("cannot read {}", folder.display()))?;
        let is_folder = entry.file_type().is_dir() || (entry.path_is_symlink() && entry.path().is_dir());
        let is_read = is_jsonnet(entry.path()) || InputSyntax::by_extension(entry.path()).is_some();
        if is_read && is_special_file(entry.path()) {
            let error = Diagnostic::new(format!(
                "{} is a named pipe or a device, and no regular file",
                entry.path().display()
            ));
            return Err(error.hint("remove it from the folder, or name it by itself").into());
        }
        if !is_folder {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
