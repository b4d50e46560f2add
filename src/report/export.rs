//! Writes each object to a file of its own, inside one folder and never over another file.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::file_name::NameFormat;
use super::show::Format;
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result};
use crate::base::files;
use crate::object::{Object, ObjectKey, Rendered, secret};

/// The permissions of an object's file. Only this user may read a secret value.
pub(super) fn mode_for(object: &Object) -> u32 {
    if secret::has_secret_values(object) { files::PRIVATE } else { files::SHARED }
}

/// Creates a file with the permissions `mode`. It fails if the file exists.
pub(super) fn create_new(path: &Path, mode: u32) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(mode).open(path)
}

/// Writes each object to a file in `folder`, which must be empty or missing.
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
    make_empty_folder(folder)?;
    for (rendered, path) in objects.iter().zip(paths) {
        let path = folder.join(path);
        write_object(&rendered.object, &path, format).context(|| cannot_export_to(&path))?;
    }
    Ok(())
}

fn cannot_export_to(path: &Path) -> String {
    format!("cannot export to {}", path.display())
}

/// Makes `folder` if it is missing, and fails if it holds anything.
fn make_empty_folder(folder: &Path) -> Result<()> {
    let cannot_export = || cannot_export_to(folder);
    if folder.is_file() {
        return Err(Errors::new(format!("{}: it is a file, not a folder", cannot_export())));
    }
    fs::create_dir_all(folder).context(cannot_export)?;
    let mut entries = fs::read_dir(folder).context(cannot_export)?;
    if entries.next().is_some() {
        return Err(Errors::new(format!("{}: the folder is not empty", cannot_export())));
    }
    Ok(())
}

fn write_object(object: &Object, path: &Path, format: Format) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    let mut file = create_new(path, mode_for(object))?;
    file.write_all(format.document(object).as_bytes())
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
