//! Reading files and streams, within a size limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The largest file or stream that is read.
const MAX_BYTES: u64 = 256 << 20;

/// Reads all of `source`, and fails if it has more than [`MAX_BYTES`].
pub fn read_bytes(source: impl Read) -> io::Result<Vec<u8>> {
    read_at_most(source, MAX_BYTES)
}

/// Reads all of `source`, and fails if it has more than `limit` bytes.
pub fn read_at_most(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = source.take(limit + 1).read_to_end(&mut bytes)?;
    if length as u64 > limit {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// Decodes `bytes` as UTF-8, or as the encoding that a byte-order mark announces.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    let (text, _, had_errors) = encoding_rs::UTF_8.decode(bytes);
    if had_errors {
        return Err(io::Error::other("it is not valid UTF-8; save it as UTF-8"));
    }
    Ok(text.into_owned())
}

/// Reads a text file, with the limit of [`read_bytes`] and the encodings of [`decode`].
pub fn read_file(path: &Path) -> io::Result<String> {
    let bytes = read_bytes(File::open(path)?)?;
    decode(&bytes)
}
