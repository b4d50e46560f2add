//! Gathers a program and all that it imports into a bundle.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::tanka::{SPEC, is_spec};
use super::{Input, Sources};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result};
use crate::base::text;
use crate::external::bundle::Bundle;
use crate::jsonnet::{Dependencies, ImportSource, guard};

const METADATA_FIELD: &str = "_kubecfg_pack_metadata";

impl Sources {
    pub fn bundle(&self) -> Result<Bundle> {
        let [(name, input @ Input::Jsonnet(root @ ImportSource::File(entry)))] = &self.inputs[..] else {
            return Err(Errors::new("a bundle's entry point must be a local Jsonnet file"));
        };
        if is_spec(&entry.with_file_name(SPEC)) {
            let error = format!(
                "{name} is an environment, and a bundle would lose the cluster and namespace of its {SPEC}"
            );
            return Err(Diagnostic::new(error).hint("pack a file in another folder that imports it").into());
        }
        // Variables are given again when the bundle is rendered, so their files stay out.
        let mut options = self.options_for(input);
        (options.variables, options.arguments) = Default::default();
        let found = guard::map(&[(name.clone(), ())], |_: &mut (), ()| {
            Dependencies::of(std::slice::from_ref(root), &options)
        })?
        .remove(0);
        let mut faults = Errors(found.missing.into_iter().map(Diagnostic::new).collect());
        for path in found.written.iter().filter(|path| path.is_absolute() || path.starts_with("file:")) {
            faults.add(Errors::new(format!(
                "cannot pack the import `{}`: a bundle may not name a local file by its absolute path",
                path.display()
            )));
        }
        let mut files = Vec::new();
        for import_source in found.import_sources {
            match import_source {
                ImportSource::File(path) => files.push(path),
                ImportSource::Remote(_) => faults.add(Errors::new(format!(
                    "cannot pack the import {import_source}: a bundle holds only local files"
                ))),
                ImportSource::Inline { .. } | ImportSource::Library => {}
            }
        }
        faults.unless_failed(())?;
        let top = entry
            .ancestors()
            .skip(1)
            .find(|folder| files.iter().chain(&found.bases).all(|path| path.starts_with(folder)))
            .unwrap_or(Path::new("/"));
        let short = |path: &Path| path.strip_prefix(top).ok().map(|path| path.display().to_string());
        let folders = options.library_paths.iter().filter_map(|folder| {
            if let ImportSource::File(path) = ImportSource::file(folder) { Some(path) } else { None }
        });
        let used: Vec<PathBuf> = folders
            .filter(|folder| files.iter().any(|file| file != entry && file.starts_with(folder)))
            .collect();
        let read = |path: &PathBuf| {
            let content = File::open(path)
                .and_then(text::read_bytes)
                .context(|| format!("cannot read {}", path.display()))?;
            Ok((short(path).unwrap_or_default(), content.into()))
        };
        Ok(Bundle {
            entrypoint: short(entry).unwrap_or_default(),
            library_paths: used.iter().filter_map(|folder| short(folder)).collect(),
            files: files.iter().map(read).collect::<Result<_>>()?,
        })
    }

    /// The entry point's own metadata for the bundle's config.
    pub fn pack_metadata(&self) -> Result<Map<String, Value>> {
        let Some((name, root @ Input::Jsonnet(ImportSource::File(entry)))) = self.inputs.first() else {
            return Ok(Map::new());
        };
        // Imported, not run, so that a function needs no arguments.
        let code = format!(
            "local root = import {}; if std.isObject(root) then std.get(root, '{METADATA_FIELD}', {{}}) else {{}}",
            Value::from(entry.display().to_string())
        );
        let input = Input::Jsonnet(ImportSource::inline(name, &code));
        let probe = Self::new(vec![(name.clone(), input)], self.options_for(root));
        match probe.values()?.pop() {
            Some(Value::Object(metadata)) => Ok(metadata),
            _ => Err(Errors::new(format!("{name}: {METADATA_FIELD} must be an object"))),
        }
    }
}
