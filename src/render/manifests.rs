//! A folder of YAML and JSON files, as kubectl reads one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::input::{InputSyntax, is_jsonnet};
use super::opening::Contents;
use super::tanka::{SPEC, is_spec};
use super::{Input, Sources};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, list_some};
use crate::base::text;

impl Sources {
    /// The folder's YAML and JSON files, by name. There may be none.
    pub(super) fn manifests(&self, argument: &str, recursive: bool) -> Result<Contents> {
        let (data, others): (Vec<_>, Vec<_>) =
            files_in(Path::new(argument), recursive)?.into_iter().partition(|file| is_manifest(file));
        if let Some(file) = data.iter().find(|file| is_spec(&file.with_file_name(SPEC))) {
            let error = format!(
                "{} lies beside a {SPEC}, whose cluster and namespace it would not get",
                file.display()
            );
            return Err(Diagnostic::new(error)
                .hint("pass --each for the environments, or name each manifest")
                .into());
        }
        let skipped = Vec::from_iter(
            others.iter().filter(|file| is_jsonnet(file)).map(|file| file.display().to_string()),
        );
        if !skipped.is_empty() && !data.is_empty() {
            self.jsonnet.notices.warn(format!(
                "only the YAML and JSON files of {argument} are read, and not {}",
                list_some(&skipped, 3)
            ));
        }
        let inputs = Errors::gather(data.iter().map(|file| Input::open(&file.to_string_lossy())))?;
        Ok(Contents { inputs, passed_over: skipped })
    }
}

pub fn is_manifest(file: &Path) -> bool {
    InputSyntax::by_extension(file).is_some()
        && !file.ends_with(".sops.yaml")
        && !is_index_of_export(file)
        && !is_spec(file)
}

fn is_index_of_export(file: &Path) -> bool {
    let is_index = |text: String| {
        serde_json::from_str::<HashMap<String, String>>(&text).is_ok_and(|files| !files.contains_key("kind"))
    };
    file.ends_with("manifest.json") && text::read_file(file).is_ok_and(is_index)
}

/// Sorted. Links to folders are not followed.
pub fn files_in(folder: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder)
        .min_depth(1)
        .max_depth(if recursive { usize::MAX } else { 1 })
        .sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry.context(|| format!("cannot read {}", folder.display()))?;
        if !(entry.file_type().is_dir() || entry.path_is_symlink() && entry.path().is_dir()) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
