//! Keeps what was downloaded, by its digest, for `--offline`. A damaged or read-only cache only misses.

use std::fs;
use std::path::PathBuf;

use super::digest_of;
use super::image::is_digest;
use crate::base::files;

fn file(kind: &str, digest: &str) -> Option<PathBuf> {
    Some(
        files::cache_folder()?
            .join("remote-v1")
            .join(kind)
            .join(digest.strip_prefix("sha256:").filter(|_| is_digest(digest))?),
    )
}

pub fn content(digest: &str) -> Option<Vec<u8>> {
    fs::read(file("content", digest)?).ok().filter(|content| digest_of(content) == digest)
}

/// Gives the content's digest.
pub fn keep(content: &[u8]) -> String {
    let digest = digest_of(content);
    file("content", &digest).map(|file| files::write_atomically(&file, content, files::PRIVATE));
    digest
}

/// The digest that a URL or reference had when it was last fetched.
pub fn last_digest(name: &str) -> Option<String> {
    fs::read_to_string(file("names", &digest_of(name.as_bytes()))?).ok().filter(|digest| is_digest(digest))
}

pub fn keep_digest(name: &str, digest: &str) {
    file("names", &digest_of(name.as_bytes()))
        .map(|file| files::write_atomically(&file, digest.as_bytes(), files::PRIVATE));
}
