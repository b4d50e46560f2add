//! The folder of an export. Every change is noted, so that a failure can undo all, and none goes through a link.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::text;
use crate::report::export::create_new;

/// Holds the old files until the export has succeeded.
const BACKUP_FOLDER: &str = ".kubemeld-export";
const MAX_ERRORS: usize = 10;

pub fn is_reserved(name: &str) -> bool {
    Path::new(name).starts_with(BACKUP_FOLDER)
}

enum Undo {
    RemoveFolder(PathBuf),
    RemoveFile(Box<Path>),
    /// From the place aside, by its number.
    Restore(usize, PathBuf),
}

pub struct ExportFolder {
    path: PathBuf,
    journal: RefCell<Vec<Undo>>,
    /// The folders that are known to exist.
    made: RefCell<HashSet<PathBuf>>,
    /// Keeps another export out for as long as it is open.
    _lock: Option<File>,
}

impl ExportFolder {
    pub fn open(path: &Path) -> Result<Self> {
        let mut folder =
            Self { path: path.into(), journal: RefCell::default(), made: RefCell::default(), _lock: None };
        let opened = folder.make_folder(path).and_then(|()| File::open(path));
        let lock = match opened {
            Ok(lock) => lock,
            Err(error) => return folder.close_with(error),
        };
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(folder.error("another export is writing to it").into());
        }
        folder._lock = Some(lock);
        match fs::remove_dir_all(path.join(BACKUP_FOLDER)) {
            Err(error) if error.kind() != ErrorKind::NotFound => folder.close_with(error),
            _ => Ok(folder),
        }
    }

    fn close_with(self, error: io::Error) -> Result<Self> {
        let errors = self.error(&error.to_string()).into();
        Err(self.close(Err(errors)).err().unwrap_or_default())
    }

    pub fn error(&self, cause: &str) -> Diagnostic {
        Diagnostic::new(format!("cannot export to {}: {cause}", self.path.display()))
    }

    fn about<T>(&self, name: &str, result: io::Result<T>) -> Result<T> {
        result.map_err(|error| self.error(&format!("{name}: {error}")).into())
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.about(".", fs::read_dir(&self.path))?.next().is_none())
    }

    pub fn read(&self, name: &str) -> Result<Option<String>> {
        let path = self.path.join(name);
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Ok(entry) if !entry.is_file() => Err(self.error(&format!("{name} is not a regular file")).into()),
            _ => self.about(name, text::read_file(&path)).map(Some),
        }
    }

    /// Whether the `outdated` files can be removed, and the `fresh` ones then be created.
    pub fn check<'a>(
        &self,
        outdated: &BTreeSet<&'a str>,
        fresh: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let (mut errors, mut seen) = (Errors::default(), HashSet::new());
        for name in outdated.iter().copied().chain(fresh.filter(|name| !outdated.contains(name))) {
            let relative = Path::new(name);
            let is_inside = !name.is_empty()
                && !is_reserved(name)
                && relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            let mut folders = relative
                .ancestors()
                .skip(1)
                .filter(|folder| !folder.as_os_str().is_empty() && seen.insert(*folder));
            let error = if !is_inside {
                self.error(&format!("its index names `{name}`, which is not a file inside it"))
            } else if let Some(link) = folders.find(|folder| self.path.join(folder).is_symlink()) {
                self.error(&format!("{} is a link, and may lead outside it", link.display()))
            } else {
                match self.path.join(name).symlink_metadata() {
                    Ok(entry) if entry.is_dir() => self.error(&format!("{name} is a folder")),
                    Ok(_) if !outdated.contains(name) => self.error(&format!("{name} exists already")).hint(
                        "--merge-strategy replace-envs replaces only what manifest.json gives to these environments; see --merge-deleted-envs",
                    ),
                    _ => continue,
                }
            };
            errors.add(error);
            if errors.0.len() == MAX_ERRORS {
                break;
            }
        }
        errors.unless_failed(())
    }

    fn make_folder(&self, path: &Path) -> io::Result<()> {
        if path.as_os_str().is_empty() || self.made.borrow().contains(path) {
            return Ok(());
        }
        if !path.is_dir() {
            path.parent().map(|parent| self.make_folder(parent)).transpose()?;
            fs::create_dir(path)?;
            self.journal.borrow_mut().push(Undo::RemoveFolder(path.into()));
        }
        self.made.borrow_mut().insert(path.into());
        Ok(())
    }

    /// Never over another file, which also tells where the file system takes two names for one.
    pub fn create(&self, name: &str, content: &[u8], mode: u32) -> Result<()> {
        let path = self.path.join(name);
        let mut file = self.about(
            name,
            self.make_folder(path.parent().unwrap_or(&self.path)).and_then(|()| create_new(&path, mode)),
        )?;
        self.journal.borrow_mut().push(Undo::RemoveFile(path.into()));
        self.about(name, file.write_all(content))
    }

    /// Sets a file aside, if it exists.
    pub fn remove(&self, name: &str) -> Result<()> {
        let (path, number) = (self.path.join(name), self.journal.borrow().len());
        self.about(BACKUP_FOLDER, self.make_folder(&self.path.join(BACKUP_FOLDER)))?;
        match fs::rename(&path, self.backup(number)) {
            Ok(()) => self.journal.borrow_mut().push(Undo::Restore(number, path)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            failed => self.about(name, failed)?,
        }
        Ok(())
    }

    /// At every moment the file is there, and whole.
    pub fn replace(&self, name: &str, content: &[u8]) -> Result<()> {
        let (path, temporary) = (self.path.join(name), self.path.join(BACKUP_FOLDER).join("draft"));
        self.about(
            BACKUP_FOLDER,
            self.make_folder(&self.path.join(BACKUP_FOLDER)).and_then(|()| fs::write(&temporary, content)),
        )?;
        let number = self.journal.borrow().len();
        let undo = match fs::copy(&path, self.backup(number)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Undo::RemoveFile(path.clone().into()),
            copied => self.about(name, copied).map(|_| Undo::Restore(number, path.clone()))?,
        };
        self.about(name, fs::rename(&temporary, &path))?;
        self.journal.borrow_mut().push(undo);
        Ok(())
    }

    fn backup(&self, number: usize) -> PathBuf {
        self.path.join(BACKUP_FOLDER).join(number.to_string())
    }

    /// Keeps the changes if `outcome` is a success, and else undoes them.
    pub fn close(self, outcome: Result<()>) -> Result<()> {
        let backup = self.path.join(BACKUP_FOLDER);
        let Err(mut errors) = outcome else {
            return if backup.exists() {
                self.about(BACKUP_FOLDER, fs::remove_dir_all(backup))
            } else {
                Ok(())
            };
        };
        for undo in self.journal.take().into_iter().rev() {
            let undone = match undo {
                Undo::RemoveFolder(path) if path == backup => fs::remove_dir_all(path),
                Undo::RemoveFolder(path) => fs::remove_dir(path),
                Undo::RemoveFile(path) => fs::remove_file(path),
                Undo::Restore(number, path) => fs::rename(self.backup(number), path),
            };
            if let Err(error) = undone {
                errors.add(
                    self.error(&format!("it could not be put back as it was: {error}")).hint("export again"),
                );
                break;
            }
        }
        Err(errors)
    }
}
