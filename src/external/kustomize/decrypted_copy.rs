//! A private copy of a kustomization's files, in which each encrypted file is a named pipe that gives its clear content.
//!
//! kustomize so sees the clear values, and makes the name of a generated Secret from them, while none is on the disk.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::task::JoinHandle;

use crate::base::{files, runtime};

/// How often the pipes are checked for a reader.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// The copy lies below a scratch folder, with the whole path of each original. It is removed when this is dropped.
pub struct DecryptedCopy {
    /// The path of the scratch folder, with no link.
    root: PathBuf,
    writer: Option<JoinHandle<()>>,
    _folder: TempDir,
}

impl DecryptedCopy {
    /// Copies `plain_files`, and makes a pipe for each of `decrypted_files`, which come with their content.
    pub fn new(plain_files: &[PathBuf], decrypted_files: Vec<(PathBuf, Vec<u8>)>) -> io::Result<Self> {
        let folder = files::scratch_folder()?;
        let mut copy = Self { root: folder.path().canonicalize()?, writer: None, _folder: folder };
        for path in plain_files {
            if let Some(place) = copy.make_place_for(path)? {
                fs::copy(path, place)?;
            }
        }
        let mut pipes = Vec::new();
        for (path, content) in decrypted_files {
            if let Some(place) = copy.make_place_for(&path)? {
                make_pipe(&place)?;
                pipes.push((place, content));
            }
        }
        copy.writer = Some(runtime::spawn(write_to_readers(pipes)));
        Ok(copy)
    }

    /// Where the copy of the absolute `path` lies.
    pub fn path_of(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Gives `message` with the path of the original in place of each path within the copy.
    pub fn with_original_paths(&self, message: &str) -> String {
        message.replace(&*self.root.to_string_lossy(), "")
    }

    /// Makes the folders and the links that lead to the copy of `file`. It gives the path for that copy, unless it exists.
    ///
    /// Links stay links, so that kustomize refuses one that leaves its folder just as it would in the original.
    fn make_place_for(&self, file: &Path) -> io::Result<Option<PathBuf>> {
        let mut real = PathBuf::new();
        for component in file.components() {
            let named = real.join(component);
            real = named.canonicalize()?;
            let copy_of_named = self.path_of(&named);
            if real != named && !copy_of_named.is_symlink() {
                std::os::unix::fs::symlink(self.path_of(&real), copy_of_named)?;
            }
            let folder = if real.is_dir() { &real } else { real.parent().unwrap_or(&real) };
            fs::create_dir_all(self.path_of(folder))?;
        }
        let place = self.path_of(&real);
        Ok(if place.exists() { None } else { Some(place) })
    }
}

impl Drop for DecryptedCopy {
    fn drop(&mut self) {
        if let Some(writer) = self.writer.take() {
            writer.abort();
            // The writer must not make another pipe while the folder is being removed.
            let _ = runtime::block_on(writer);
        }
    }
}

fn make_pipe(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the pointer is that of a live string which ends in a zero byte.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Writes the content of a pipe each time that it is opened for reading.
async fn write_to_readers(pipes: Vec<(PathBuf, Vec<u8>)>) {
    loop {
        for (path, content) in &pipes {
            // Opening fails for as long as there is no reader.
            let Ok(mut sender) = pipe::OpenOptions::new().open_sender(path) else { continue };
            // The next reader gets another pipe, so that this one cannot get the content twice.
            let _ = fs::remove_file(path).and_then(|()| make_pipe(path));
            let _ = sender.write_all(content).await;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
