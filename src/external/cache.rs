//! Keeps what was downloaded, by its digest, for `--offline`. A damaged or read-only cache only misses.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::digest_of;
use super::image::is_digest;
use crate::base::files;

/// A rendered chart, a library or a downloaded chart is deleted after this long without a use.
const MAX_UNUSED: Duration = Duration::from_hours(30 * 24);

/// The cache file for `digest` in the subfolder `kind`. There is none for a malformed digest, which might be a path.
fn file(kind: &str, digest: &str) -> Option<PathBuf> {
    if !is_digest(digest) {
        return None;
    }
    let hex = digest.strip_prefix("sha256:")?;
    Some(files::cache_folder()?.join("remote-v1").join(kind).join(hex))
}

/// The cached content that has this digest.
pub fn content(digest: &str) -> Option<Vec<u8>> {
    let content = fs::read(file("content", digest)?).ok()?;
    if digest_of(&content) == digest { Some(content) } else { None }
}

/// Caches `content`, and gives its digest.
pub fn keep(content: &[u8]) -> String {
    let digest = digest_of(content);
    if let Some(file) = file("content", &digest) {
        let _ = files::write_atomically(&file, content, files::PRIVATE);
    }
    digest
}

/// The digest that a URL or reference had when it was last fetched.
pub fn last_digest(name: &str) -> Option<String> {
    let file = file("names", &digest_of(name.as_bytes()))?;
    let digest = fs::read_to_string(file).ok()?;
    if is_digest(&digest) { Some(digest) } else { None }
}

/// Notes the digest that a URL or reference has now, for [`last_digest`].
pub fn keep_digest(name: &str, digest: &str) {
    if let Some(file) = file("names", &digest_of(name.as_bytes())) {
        let _ = files::write_atomically(&file, digest.as_bytes(), files::PRIVATE);
    }
}

/// Notes that a file of the cache is in use, so that [`remove_unused_beside`] keeps it.
pub fn note_use(file: &Path) {
    let _ = fs::File::open(file).and_then(|file| file.set_modified(SystemTime::now()));
}

/// Deletes the files beside `file` that have long been unused. A run does that once for each folder.
pub fn remove_unused_beside(file: &Path) {
    static DONE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let folder = file.parent().unwrap_or(file);
    if !DONE.lock().insert(folder.into()) {
        return;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|unused| unused > MAX_UNUSED)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
