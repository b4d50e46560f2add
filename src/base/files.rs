//! The spellings of a path, the cache folder, scratch folders, and writing a file so that no reader sees half of it.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use parking_lot::Mutex;
use tempfile::TempDir;

/// The mode of a file that only its owner may read.
pub const PRIVATE: u32 = 0o600;
/// The mode of an ordinary file. The umask is taken from it, as for any new file.
pub const SHARED: u32 = 0o666;

/// The folder `kubemeld` in `$XDG_CACHE_HOME`, or else in `~/.cache`.
pub fn cache_folder() -> Option<PathBuf> {
    let cache_home = match std::env::var_os("XDG_CACHE_HOME") {
        Some(path) if !path.is_empty() => PathBuf::from(path),
        _ => std::env::home_dir()?.join(".cache"),
    };
    Some(cache_home.join("kubemeld"))
}

static SCRATCH_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A temporary folder that only the user can enter, from its creation on.
pub fn scratch_folder() -> io::Result<TempDir> {
    let private = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("kubemeld.").permissions(private).tempdir()?;
    SCRATCH_FOLDERS.lock().push(folder.path().into());
    Ok(folder)
}

/// Removes every scratch folder, before an exit that runs no destructors. No link is followed.
pub fn remove_scratch_folders() {
    for folder in SCRATCH_FOLDERS.lock().drain(..) {
        let _ = fs::remove_dir_all(folder);
    }
}

/// Replaces the file at `path` in one step, and makes its folder if need be.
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

/// Go's `Clean`. A `..` undoes the name before it, even if that is a symbolic link.
pub fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir && cleaned.file_name().is_some() {
            cleaned.pop();
        } else {
            cleaned.push(part);
        }
    }
    cleaned
}

/// Makes `path` absolute, with `..` resolved by name alone.
pub fn absolute(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        match part {
            Component::ParentDir => {
                plain.pop();
            }
            part => plain.push(part),
        }
    }
    plain
}

/// Makes `path` absolute, and follows its links. Of a deleted file, only the folders that still exist are followed.
pub fn real_path(path: &Path) -> PathBuf {
    let path = absolute(path);
    for ancestor in path.ancestors() {
        if let Ok(existing) = ancestor.canonicalize()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return existing.components().chain(rest.components()).collect();
        }
    }
    path
}

/// Like [`real_path`], but it also follows a link that leads to nothing.
pub fn follow_links(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let mut path = real_path(path);
    for _ in 0..MAX_LINKS {
        // Only a link that leads to nothing is left, and it is the last part that exists.
        let Some(link) = path.ancestors().find(|above| above.symlink_metadata().is_ok()) else { break };
        let (Ok(destination), Ok(rest)) = (link.read_link(), path.strip_prefix(link)) else { break };
        path = real_path(&link.with_file_name(destination).join(rest));
    }
    path
}

/// The way from the folder `start` to `path`.
pub fn relative(path: &Path, start: &Path) -> PathBuf {
    let path = absolute(path);
    let start = absolute(start);
    let common = path.components().zip(start.components()).take_while(|(one, other)| one == other).count();
    let up = start.components().skip(common).map(|_| Component::ParentDir);
    let way = PathBuf::from_iter(up.chain(path.components().skip(common)));
    if way.as_os_str().is_empty() { ".".into() } else { way }
}

/// An absolute path as messages give it: from the working directory, if it lies below that.
pub fn shown(path: &Path) -> String {
    path.strip_prefix(absolute(Path::new("."))).unwrap_or(path).display().to_string()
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
