//! The kubeconfig entry in which a login's tokens are kept.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{ID_TOKEN, ProviderSettings, REFRESH_TOKEN};
use crate::base::text;
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json::entries;
use crate::format::yaml;

/// client-go holds its lock only while it writes, so one that lasts longer was left behind.
const LOCK_FILE_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(25);

pub struct Store {
    /// The first kubeconfig that defines the user.
    pub file: PathBuf,
    pub user: String,
}

impl Store {
    pub(super) fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// Keeps other runs of kubemeld from refreshing until it is dropped.
    ///
    /// client-go's lock cannot serve: kubectl fails rather than waits for it, and it outlives a process that is killed.
    pub(super) async fn lock(&self, timeout: Duration) -> Result<Option<File>, String> {
        let Ok(file) = self.open() else { return Ok(None) };
        let started = Instant::now();
        // A file system with no locks gives another error, and is used without.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if started.elapsed() > timeout + 2 * LOCK_FILE_TIMEOUT {
                return Err(format!("another process keeps {} locked", self.file.display()));
            }
            tokio::time::sleep(PAUSE).await;
        }
        Ok(Some(file))
    }

    pub(super) fn read(&self) -> Result<ProviderSettings, String> {
        Ok(self.find(&self.text()?)?.1)
    }

    /// Whether saving would work now.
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
            if let Some(token) = settings.get(name).filter(|token| stored.get(name) != Some(token)) {
                content = yaml::with_string(&content, &path, name, token)?;
                stored.0.insert(name.into(), token.into());
            }
        }
        self.overwrite(content.into_bytes()).map_err(|error| error.to_string())?;
        Ok(stored)
    }

    /// A pipe is never opened again, since that could wait for ever.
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
        self.require_regular_file()
            .and_then(|()| text::read_file(&self.file))
            .map_err(|error| error.to_string())
    }

    /// Where the user's settings are in the file's documents, and what they are.
    fn find(&self, content: &str) -> Result<(FieldPath, ProviderSettings), String> {
        let documents = yaml::read(content)?;
        let found = documents.iter().enumerate().find_map(|(document, config)| {
            let position = entries(&config["users"]).iter().position(|user| user["name"] == *self.user)?;
            Some(vec![Segment::Index(document), "users".into(), Segment::Index(position), "user".into()])
        });
        let (documents, user) = (Value::Array(documents), found.map(FieldPath));
        let path = user.map(|user| user.child("auth-provider").child("config"));
        let config = path.as_ref().and_then(|path| path.lookup(&documents)?.as_object());
        let (Some(path), Some(config)) = (path.clone(), config) else {
            return Err(format!("the user `{}` has no auth-provider there any more", self.user));
        };
        let strings = config.iter().filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into())));
        Ok((path, ProviderSettings(strings.collect())))
    }

    /// In place, which keeps the file's owner, mode, links and mounts, and puts no token in another file.
    /// Blank lines make up any difference in length, so that a full disk or a kill leaves it whole.
    fn overwrite(&self, mut content: Vec<u8>) -> io::Result<()> {
        let file = self.open()?;
        let (old_length, length) = (file.metadata()?.len(), content.len());
        file.write_all_at(&vec![b'\n'; length.saturating_sub(old_length as usize)], old_length)?;
        content.resize(length.max(old_length as usize), b'\n');
        file.write_all_at(&content, 0)?;
        file.set_len(length as u64)?;
        file.sync_all()
    }
}

/// client-go's lock: a file beside the kubeconfig, which exists while someone writes.
struct LockFile(PathBuf);

impl LockFile {
    /// `None` in a folder that takes no new file, as around a kubeconfig that is mounted alone.
    async fn take(kubeconfig: &Path) -> Result<Option<Self>, String> {
        let (path, started) = (kubeconfig.with_added_extension("lock"), Instant::now());
        loop {
            let Err(error) = File::create_new(&path) else { return Ok(Some(Self(path))) };
            match error.kind() {
                ErrorKind::AlreadyExists if started.elapsed() < LOCK_FILE_TIMEOUT => {
                    tokio::time::sleep(PAUSE).await
                }
                ErrorKind::AlreadyExists => {
                    return Err(format!("{} exists; remove it if no kubectl is running", path.display()));
                }
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => return Ok(None),
                _ => return Err(format!("cannot create {}: {error}", path.display())),
            }
        }
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // If it stays, the next writer names it.
        let _ = fs::remove_file(&self.0);
    }
}
