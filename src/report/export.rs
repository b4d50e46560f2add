//! Writes each object to a file of its own, inside one folder and never over another file.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::export_folder::ExportFolder;
use super::file_name::NameFormat;
use super::show::Format;
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::files;
use crate::object::{Object, ObjectKey, Rendered, secret};

/// The permissions of an object's file. Only this user may read a secret value.
pub(super) fn mode_for(object: &Object) -> u32 {
    if secret::has_secret_values(object) { files::PRIVATE } else { files::SHARED }
}

/// Writes each object to a file in `folder`, which must be empty or missing. After an error it is as it was.
pub fn export(objects: &[Rendered], folder: &Path, names: &NameFormat, format: Format) -> Result<()> {
    let mut paths = Vec::with_capacity(objects.len());
    for (index, rendered) in objects.iter().enumerate() {
        // A mistake in the template would be the same for every object, so the first error is enough.
        let path = names
            .path(&rendered.object, index)
            .map_err(|cause| rendered.error(Default::default(), &cause))?;
        paths.push(path);
    }
    refuse_collisions(objects, &paths)?;
    let folder = ExportFolder::open(folder)?;
    let write = || {
        if !folder.is_empty()? {
            return Err(folder.error("the folder is not empty").into());
        }
        let names = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy()));
        folder.check(&BTreeSet::new(), names.iter().map(AsRef::as_ref))?;
        for (Rendered { object, .. }, name) in objects.iter().zip(&names) {
            folder.create(name, format.document(object).as_bytes(), mode_for(object))?;
        }
        Ok(())
    };
    let written = write();
    folder.close(written)
}

/// Fails if two objects would share a file, or if one's file would be another's folder.
fn refuse_collisions(objects: &[Rendered], paths: &[PathBuf]) -> Result<()> {
    let mut first_owners = HashMap::new();
    for (index, path) in paths.iter().enumerate() {
        first_owners.entry(path.as_path()).or_insert(index);
    }
    let describe =
        |rendered: &Rendered| format!("{} ({})", ObjectKey::of(&rendered.object), rendered.source_ref);
    let mut errors = Errors::default();
    for (index, path) in paths.iter().enumerate() {
        let mut owners = path.ancestors().filter_map(|prefix| first_owners.get(prefix).copied());
        let Some(other) = owners.find(|owner| *owner != index) else { continue };
        let first = describe(&objects[other]);
        let second = describe(&objects[index]);
        let message = format!("{first} and {second} would both be exported to {}", paths[other].display());
        errors.add(Diagnostic::new(message).hint("tell them apart in --export-filename-format"));
    }
    errors.into_result(())
}
