//! The kubeconfig entry in which a login's tokens are kept.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{ID_TOKEN, ProviderSettings, REFRESH_TOKEN};
use crate::base::interrupt::Interrupt;
use crate::base::poll::{Polled, poll_until};
use crate::base::text;
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json::entries;
use crate::format::yaml;

/// How long to wait for client-go's lock file. client-go holds it only while it writes, so one that lasts
/// longer was left behind.
const LOCK_FILE_TIMEOUT: Duration = Duration::from_secs(5);

/// The user's entry in a kubeconfig file, which new tokens are written to.
pub struct Store {
    /// The first kubeconfig that defines the user.
    pub file: PathBuf,
    pub user: String,
}

impl Store {
    pub(super) fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// Locks the kubeconfig, so that no other run of kubemeld refreshes until the file is dropped.
    ///
    /// client-go's lock cannot serve: kubectl fails rather than waits for it, and it outlives a process that is killed.
    pub(super) async fn lock(
        &self,
        timeout: Duration,
        interrupt: &Interrupt,
    ) -> Result<Option<File>, String> {
        let Ok(file) = self.open() else { return Ok(None) };
        let deadline = Instant::now() + timeout.min(Duration::from_secs(24 * 3600)) + 2 * LOCK_FILE_TIMEOUT;
        let try_lock = || async {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => Polled::Pending(false),
                // A file system with no locks gives another error, and is used without.
                _ => Polled::Done(true),
            }
        };
        if !poll_until(interrupt, deadline, try_lock).await {
            return Err(format!("another process keeps {} locked", self.file.display()));
        }
        Ok(Some(file))
    }

    /// The provider's settings as the file has them now.
    pub(super) fn read(&self) -> Result<ProviderSettings, String> {
        let (_, settings) = self.find(&self.text()?)?;
        Ok(settings)
    }

    /// Fails if [`Self::save`] would not work now.
    pub(super) async fn check(&self) -> Result<(), String> {
        self.open().map_err(|error| error.to_string())?;
        let _lock = LockFile::take(&self.file).await?;
        self.read()?;
        Ok(())
    }

    /// Writes the tokens of `settings` into the file as it is now. Gives what the entry then holds.
    pub(super) async fn save(&self, settings: &ProviderSettings) -> Result<ProviderSettings, String> {
        let _lock = LockFile::take(&self.file).await?;
        let mut content = self.text()?;
        let (path, mut stored) = self.find(&content)?;
        if ["idp-issuer-url", "client-id"].iter().any(|name| stored.get(name) != settings.get(name)) {
            return Err(format!("the user `{}` now has another provider", self.user));
        }
        for name in [REFRESH_TOKEN, ID_TOKEN] {
            if let Some(token) = settings.get(name)
                && stored.get(name) != Some(token)
            {
                content = yaml::with_string(&content, &path, name, token)?;
                stored.0.insert(name.into(), token.into());
            }
        }
        self.overwrite(content.into_bytes()).map_err(|error| error.to_string())?;
        Ok(stored)
    }

    /// Fails unless the kubeconfig is a regular file. Opening a pipe again could wait for ever.
    fn require_regular_file(&self) -> io::Result<()> {
        if self.file.metadata()?.is_file() {
            Ok(())
        } else {
            Err(io::Error::other("it is not a regular file"))
        }
    }

    fn open(&self) -> io::Result<File> {
        self.require_regular_file()?;
        File::options().write(true).open(&self.file)
    }

    fn text(&self) -> Result<String, String> {
        self.require_regular_file().map_err(|error| error.to_string())?;
        text::read_file(&self.file).map_err(|error| error.to_string())
    }

    /// The path of the user's provider settings within the documents of `content`, and those settings.
    fn find(&self, content: &str) -> Result<(FieldPath, ProviderSettings), String> {
        let missing = || format!("the user `{}` has no auth-provider there any more", self.user);
        let documents = Value::Array(yaml::read(content)?);
        let user_path = self.user_path(entries(&documents)).ok_or_else(missing)?;
        let path = user_path.child("auth-provider").child("config");
        let config = path.lookup(&documents).and_then(Value::as_object).ok_or_else(missing)?;
        let mut settings = HashMap::new();
        for (name, value) in config {
            if let Some(text) = value.as_str() {
                settings.insert(name.clone(), text.to_owned());
            }
        }
        Ok((path, ProviderSettings(settings)))
    }

    /// The path of the first entry for this user. It starts with the index of the document.
    fn user_path(&self, documents: &[Value]) -> Option<FieldPath> {
        for (document_index, document) in documents.iter().enumerate() {
            let users = entries(&document["users"]);
            if let Some(position) = users.iter().position(|user| user["name"] == *self.user) {
                let segments = vec![
                    Segment::Index(document_index),
                    "users".into(),
                    Segment::Index(position),
                    "user".into(),
                ];
                return Some(FieldPath(segments));
            }
        }
        None
    }

    /// Writes `content` over the file in place, which keeps its owner, mode, links and mounts, and puts no
    /// token in another file.
    ///
    /// Blank lines make up any difference in length, so that a full disk or a kill leaves the file whole.
    fn overwrite(&self, mut content: Vec<u8>) -> io::Result<()> {
        let file = self.open()?;
        let old_length = file.metadata()?.len();
        let new_length = content.len();
        let growth = new_length.saturating_sub(old_length as usize);
        file.write_all_at(&vec![b'\n'; growth], old_length)?;
        content.resize(new_length.max(old_length as usize), b'\n');
        file.write_all_at(&content, 0)?;
        file.set_len(new_length as u64)?;
        file.sync_all()
    }
}

/// client-go's lock: a file beside the kubeconfig, which exists while someone writes.
struct LockFile(PathBuf);

impl LockFile {
    /// Creates the lock file.
    /// Gives `None` in a folder that takes no new file, as around a kubeconfig that is mounted alone.
    async fn take(kubeconfig: &Path) -> Result<Option<Self>, String> {
        let path = kubeconfig.with_added_extension("lock");
        let try_create = || async {
            let Err(error) = File::create_new(&path) else {
                return Polled::Done(Ok(Some(Self(path.clone()))));
            };
            match error.kind() {
                ErrorKind::AlreadyExists => Polled::Pending(Err(format!(
                    "{} exists; remove it if no kubectl is running",
                    path.display()
                ))),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Polled::Done(Ok(None)),
                _ => Polled::Done(Err(format!("cannot create {}: {error}", path.display()))),
            }
        };
        // Ctrl-C must not end this short wait, since a refreshed token would then be lost.
        poll_until(&Interrupt::default(), Instant::now() + LOCK_FILE_TIMEOUT, try_create).await
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // If the file cannot be removed, the next writer's error names it.
        let _ = fs::remove_file(&self.0);
    }
}
