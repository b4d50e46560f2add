//! The folder of an export. Every change is noted, so that a failure can undo all, and none goes through a link.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::text;

/// A check of the files stops after this many errors.
pub const MAX_ERRORS: usize = 10;
/// This folder within the export holds the old files until the export has succeeded.
const BACKUP_FOLDER: &str = ".kubemeld-export";

/// Whether an exported file with this name would lie in the backup folder.
pub fn is_reserved(name: &str) -> bool {
    Path::new(name).starts_with(BACKUP_FOLDER)
}

/// The step that undoes one change to the folder.
enum Undo {
    RemoveFolder(PathBuf),
    RemoveFile(Box<Path>),
    /// Moves the backup with this number back to this path.
    Restore(usize, PathBuf),
}

/// An export folder that is open for changes. [`Self::close`] keeps them or undoes them.
pub struct ExportFolder {
    path: PathBuf,
    /// How to undo each change so far, in the order of the changes.
    journal: RefCell<Vec<Undo>>,
    /// The folders that are known to exist.
    made: RefCell<HashSet<PathBuf>>,
    /// The lock on this file keeps another export out of the folder.
    _lock: Option<File>,
}

impl ExportFolder {
    /// Makes the folder if need be, locks it, and removes any backups that a killed export has left.
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_file() {
            return Err(Errors::new(format!(
                "cannot export to {}: it is a file, not a folder",
                path.display()
            )));
        }
        let mut folder =
            Self { path: path.into(), journal: RefCell::default(), made: RefCell::default(), _lock: None };
        let opened = folder.make_folder(path).and_then(|()| File::open(path));
        let lock = match opened {
            Ok(lock) => lock,
            Err(error) => return Err(folder.fail_to_open(error)),
        };
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(folder.error("another export is writing to it").into());
        }
        folder._lock = Some(lock);
        match fs::remove_dir_all(path.join(BACKUP_FOLDER)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(folder.fail_to_open(error)),
            _ => Ok(folder),
        }
    }

    /// Removes the folders that opening has made, and gives the errors to report.
    fn fail_to_open(self, error: io::Error) -> Errors {
        let errors = self.error(&error.to_string()).into();
        self.undo_all(errors)
    }

    /// An error about this export folder.
    pub fn error(&self, cause: &str) -> Diagnostic {
        Diagnostic::new(format!("cannot export to {}: {cause}", self.path.display()))
    }

    /// Turns an I/O error into one about the file `name` of this export.
    fn about<T>(&self, name: &str, result: io::Result<T>) -> Result<T> {
        result.map_err(|error| self.error(&format!("{name}: {error}")).into())
    }

    pub fn is_empty(&self) -> Result<bool> {
        let mut entries = self.about(".", fs::read_dir(&self.path))?;
        Ok(entries.next().is_none())
    }

    pub fn has(&self, name: &str) -> bool {
        self.path.join(name).symlink_metadata().is_ok()
    }

    /// The text of the file `name`, or `None` if it does not exist.
    pub fn read(&self, name: &str) -> Result<Option<String>> {
        let path = self.path.join(name);
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Ok(entry) if !entry.is_file() => Err(self.error(&format!("{name} is not a regular file")).into()),
            _ => self.about(name, text::read_file(&path)).map(Some),
        }
    }

    /// Fails unless the `outdated` files can be removed, and the `fresh` ones can then be created.
    pub fn check<'a>(
        &self,
        outdated: &BTreeSet<&'a str>,
        fresh: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let mut errors = Errors::default();
        let mut checked_folders = HashSet::new();
        let added = fresh.filter(|name| !outdated.contains(name));
        for name in outdated.iter().copied().chain(added) {
            if let Err(error) = self.check_file(name, outdated.contains(name), &mut checked_folders) {
                errors.add(error);
            }
            if errors.0.len() == MAX_ERRORS {
                break;
            }
        }
        errors.into_result(())
    }

    /// Fails if the file `name` may lie outside the export, is a folder, or exists and is not outdated.
    /// A folder in `checked_folders` is not checked again, so that each link is reported once.
    fn check_file<'a>(
        &self,
        name: &'a str,
        is_outdated: bool,
        checked_folders: &mut HashSet<&'a Path>,
    ) -> Result<()> {
        let relative = Path::new(name);
        let is_inside = !name.is_empty()
            && !is_reserved(name)
            && relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if !is_inside {
            return Err(self
                .error(&format!("its index names `{name}`, which is not a file inside it"))
                .into());
        }
        for folder in relative.ancestors().skip(1) {
            if folder.as_os_str().is_empty() || !checked_folders.insert(folder) {
                continue;
            }
            if self.path.join(folder).is_symlink() {
                return Err(self
                    .error(&format!("{} is a link, and may lead outside it", folder.display()))
                    .into());
            }
        }
        let Ok(existing) = self.path.join(name).symlink_metadata() else { return Ok(()) };
        if existing.is_dir() {
            return Err(self.error(&format!("{name} is a folder")).into());
        }
        if !is_outdated {
            let hint = "--merge-strategy replace-envs replaces only what manifest.json gives to these environments; see --merge-deleted-envs";
            return Err(self.error(&format!("{name} exists already")).hint(hint).into());
        }
        Ok(())
    }

    /// Makes the folder `path` and its parents, and notes each new one in the journal.
    fn make_folder(&self, path: &Path) -> io::Result<()> {
        if path.as_os_str().is_empty() || self.made.borrow().contains(path) {
            return Ok(());
        }
        if !path.is_dir() {
            if let Some(parent) = path.parent() {
                self.make_folder(parent)?;
            }
            fs::create_dir(path)?;
            self.journal.borrow_mut().push(Undo::RemoveFolder(path.into()));
        }
        self.made.borrow_mut().insert(path.into());
        Ok(())
    }

    /// Creates a file, and fails if it exists. That also catches two names that the file system takes for one.
    pub fn create(&self, name: &str, content: &[u8], mode: u32) -> Result<()> {
        let path = self.path.join(name);
        self.about(name, self.make_folder(path.parent().unwrap_or(&self.path)))?;
        let mut file =
            self.about(name, File::options().write(true).create_new(true).mode(mode).open(&path))?;
        self.journal.borrow_mut().push(Undo::RemoveFile(path.into()));
        self.about(name, file.write_all(content))
    }

    /// Moves the file `name` into the backup folder, if it exists.
    pub fn remove(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        let number = self.journal.borrow().len();
        self.about(BACKUP_FOLDER, self.make_folder(&self.path.join(BACKUP_FOLDER)))?;
        match fs::rename(&path, self.backup(number)) {
            Ok(()) => self.journal.borrow_mut().push(Undo::Restore(number, path)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            failed => self.about(name, failed)?,
        }
        Ok(())
    }

    /// Replaces the file `name` in one step, so that it is never missing or half written.
    pub fn replace(&self, name: &str, content: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        let backup_folder = self.path.join(BACKUP_FOLDER);
        let temporary = backup_folder.join("draft");
        self.about(BACKUP_FOLDER, self.make_folder(&backup_folder))?;
        self.about(BACKUP_FOLDER, fs::write(&temporary, content))?;
        let number = self.journal.borrow().len();
        let undo = match fs::copy(&path, self.backup(number)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Undo::RemoveFile(path.clone().into()),
            copied => {
                self.about(name, copied)?;
                Undo::Restore(number, path.clone())
            }
        };
        self.about(name, fs::rename(&temporary, &path))?;
        self.journal.borrow_mut().push(undo);
        Ok(())
    }

    /// The path of the backup with this number.
    fn backup(&self, number: usize) -> PathBuf {
        self.path.join(BACKUP_FOLDER).join(number.to_string())
    }

    /// Keeps the changes if `outcome` is a success, and else undoes them.
    pub fn close(self, outcome: Result<()>) -> Result<()> {
        if let Err(errors) = outcome {
            return Err(self.undo_all(errors));
        }
        let backup_folder = self.path.join(BACKUP_FOLDER);
        if backup_folder.exists() {
            self.about(BACKUP_FOLDER, fs::remove_dir_all(backup_folder))?;
        }
        Ok(())
    }

    /// Undoes every change, the last first. Gives `errors`, with one more if a change could not be undone.
    fn undo_all(self, mut errors: Errors) -> Errors {
        let backup_folder = self.path.join(BACKUP_FOLDER);
        for undo in self.journal.take().into_iter().rev() {
            let undone = match undo {
                Undo::RemoveFolder(path) if path == backup_folder => fs::remove_dir_all(path),
                Undo::RemoveFolder(path) => fs::remove_dir(path),
                Undo::RemoveFile(path) => fs::remove_file(path),
                Undo::Restore(number, path) => fs::rename(self.backup(number), path),
            };
            if let Err(error) = undone {
                let error = self.error(&format!("it could not be put back as it was: {error}"));
                errors.add(error.hint("export again"));
                break;
            }
        }
        errors
    }
}
