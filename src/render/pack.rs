//! Gathers a program and all that it imports into a bundle.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::tanka::{SPEC, is_spec};
use super::{Input, Sources};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result};
use crate::external::bundle::Bundle;
use crate::jsonnet::{Dependencies, ImportSource, guard};

const METADATA_FIELD: &str = "_kubecfg_pack_metadata";

/// Makes a bundle of the one input of `sources`, which must be a local Jsonnet file.
pub fn bundle(sources: &Sources) -> Result<Bundle> {
    let [(name, input @ Input::Jsonnet(program @ ImportSource::File(entry)))] = &sources.inputs[..] else {
        return Err(Errors::new("a bundle's entry point must be a local Jsonnet file"));
    };
    if is_spec(&entry.with_file_name(SPEC)) {
        let error = format!(
            "{name} is an environment, and a bundle would lose the cluster and namespace of its {SPEC}"
        );
        return Err(Diagnostic::new(error).hint("pack a file in another folder that imports it").into());
    }
    // Variables are given again when the bundle is rendered, so their files stay out.
    let mut options = sources.options_for(input);
    options.variables.clear();
    options.arguments.clear();
    let mut results = guard::map(&[(name.clone(), ())], |_: &mut (), ()| {
        Dependencies::of(std::slice::from_ref(program), &options)
    })?;
    let imports = results.remove(0);
    let files = files_to_pack(&imports)?;

    // The paths in the bundle start from the nearest folder that holds all that it needs.
    let holds_all = |folder: &&Path| files.iter().chain(&imports.bases).all(|path| path.starts_with(folder));
    let top = entry.ancestors().skip(1).find(holds_all).unwrap_or(Path::new("/"));
    let path_in_bundle = |path: &Path| path.strip_prefix(top).ok().map(|path| path.display().to_string());

    let mut library_paths = Vec::new();
    for folder in &options.library_paths {
        let ImportSource::File(folder) = ImportSource::file(folder) else { continue };
        let is_used = files.iter().any(|file| file != entry && file.starts_with(&folder));
        if is_used {
            library_paths.extend(path_in_bundle(&folder));
        }
    }
    let read = |path: &PathBuf| {
        let content = options.fetcher.local_files.read(path);
        let content = content.context(|| format!("cannot read {}", path.display()))?;
        Ok((path_in_bundle(path).unwrap_or_default(), content.into()))
    };
    Ok(Bundle {
        entrypoint: path_in_bundle(entry).unwrap_or_default(),
        library_paths,
        files: files.iter().map(read).collect::<Result<_>>()?,
    })
}

/// The files among `imports`. It fails for each import that is missing, remote, or written as an absolute path.
fn files_to_pack(imports: &Dependencies) -> Result<Vec<PathBuf>> {
    let mut errors = Errors::default();
    for message in &imports.missing {
        errors.add(Diagnostic::new(message));
    }
    for path in &imports.written {
        if path.is_absolute() || path.starts_with("file:") {
            errors.add(Errors::new(format!(
                "cannot pack the import `{}`: a bundle may not name a local file by its absolute path",
                path.display()
            )));
        }
    }
    let mut files = Vec::new();
    for import_source in &imports.import_sources {
        match import_source {
            ImportSource::File(path) => files.push(path.clone()),
            ImportSource::Remote(_) => errors.add(Errors::new(format!(
                "cannot pack the import {import_source}: a bundle holds only local files"
            ))),
            ImportSource::Inline { .. } | ImportSource::Library => {}
        }
    }
    errors.into_result(files)
}

/// The metadata that the entry point of `sources` gives for the bundle's config.
pub fn metadata(sources: &Sources) -> Result<Map<String, Value>> {
    let Some((name, input @ Input::Jsonnet(ImportSource::File(entry)))) = sources.inputs.first() else {
        return Ok(Map::new());
    };
    // The entry point is imported and not run, so that a function needs no arguments.
    let code = format!(
        "local root = import {}; if std.isObject(root) then std.get(root, '{METADATA_FIELD}', {{}}) else {{}}",
        Value::from(entry.display().to_string())
    );
    let importer = Input::Jsonnet(ImportSource::inline(name, &code));
    let importing = Sources::new(vec![(name.clone(), importer)], sources.options_for(input));
    match importing.values()?.pop() {
        Some(Value::Object(metadata)) => Ok(metadata),
        _ => Err(Errors::new(format!("{name}: {METADATA_FIELD} must be an object"))),
    }
}
