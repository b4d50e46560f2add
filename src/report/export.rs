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
    if secret::is_held_by(object) { files::PRIVATE } else { files::SHARED }
}

/// Fails if the file exists.
pub(super) fn create_new(path: &Path, mode: u32) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(mode).open(path)
}

pub fn export(objects: &[Rendered], folder: &Path, names: &NameFormat, format: Format) -> Result<()> {
    // A fault in the template would be the same for every object, so the first is enough.
    let paths = objects.iter().enumerate().map(|(index, rendered)| {
        names.path(&rendered.object, index).map_err(|cause| rendered.error(Default::default(), &cause).into())
    });
    let paths = paths.collect::<Result<Vec<_>>>()?;
    refuse_collisions(objects, &paths)?;
    let cannot = |path: &Path| format!("cannot export to {}", path.display());
    if folder.is_file() {
        return Err(Errors::new(format!("{}: it is a file, not a folder", cannot(folder))));
    }
    fs::create_dir_all(folder).context(|| cannot(folder))?;
    if fs::read_dir(folder).context(|| cannot(folder))?.next().is_some() {
        return Err(Errors::new(format!("{}: the folder is not empty", cannot(folder))));
    }
    objects.iter().zip(paths).try_for_each(|(rendered, path)| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| create_new(&path, mode_for(&rendered.object)))
            .and_then(|mut file| file.write_all(format.document(&rendered.object).as_bytes()))
            .context(|| cannot(&path))
    })
}

/// Two objects may not share a file, and one's file may not be another's folder.
fn refuse_collisions(objects: &[Rendered], paths: &[PathBuf]) -> Result<()> {
    let owners: HashMap<_, _> =
        paths.iter().enumerate().rev().map(|(index, path)| (path.as_path(), index)).collect();
    let collisions = paths.iter().enumerate().filter_map(|(index, path)| {
        let other =
            path.ancestors().filter_map(|prefix| owners.get(prefix)).find(|other| **other != index)?;
        let [first, second] = [*other, index]
            .map(|at| format!("{} ({})", ObjectKey::of(&objects[at].object), objects[at].source_ref));
        let error = Diagnostic::new(format!(
            "{first} and {second} would both be exported to {}",
            paths[*other].display()
        ));
        Some(error.hint("tell them apart in --export-filename-format"))
    });
    Errors(collisions.collect()).unless_failed(())
}
