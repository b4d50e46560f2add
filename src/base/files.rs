//! The cache folder, and writing a file so that no reader sees half of it.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub const PRIVATE: u32 = 0o600;
/// Less the umask, as for any new file.
pub const SHARED: u32 = 0o666;

pub fn cache_folder() -> Option<PathBuf> {
    let home = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    Some(home.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("kubemeld"))
}

/// Replaces the file whole, making its folder if need be.
pub fn write_whole(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    if path.metadata().is_ok_and(|entry| !entry.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    draft.write_all(content)?;
    Ok(draft.persist(&path).map(drop)?)
}
