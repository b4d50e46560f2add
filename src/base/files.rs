//! The cache folder, scratch folders, and writing a file so that no reader sees half of it.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::TempDir;

pub const PRIVATE: u32 = 0o600;
/// Less the umask, as for any new file.
pub const SHARED: u32 = 0o666;

pub fn cache_folder() -> Option<PathBuf> {
    let cache_home = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    Some(cache_home.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("kubemeld"))
}

static SCRATCH_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A temporary folder that only the user can enter, from its creation on.
pub fn scratch_folder() -> io::Result<TempDir> {
    let private = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("kubemeld.").permissions(private).tempdir()?;
    SCRATCH_FOLDERS.lock().push(folder.path().into());
    Ok(folder)
}

/// For an exit that drops nothing. No link is followed.
pub fn remove_scratch_folders() {
    for folder in SCRATCH_FOLDERS.lock().drain(..) {
        let _ = fs::remove_dir_all(folder);
    }
}

/// Replaces the file whole, making its folder if need be.
pub fn write_atomically(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    if path.metadata().is_ok_and(|entry| !entry.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut temporary =
        tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    temporary.write_all(content)?;
    temporary.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scratch_folder_is_private() {
        let folder = scratch_folder().unwrap();
        assert_eq!(folder.path().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}
