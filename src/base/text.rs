//! Reading files and streams, within a size limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The largest file or stream that is read.
const MAX_BYTES: u64 = 256 << 20;

pub fn read_bytes(source: impl Read) -> io::Result<Vec<u8>> {
    read_at_most(source, MAX_BYTES)
}

pub fn read_at_most(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// UTF-8, or whatever a byte-order mark announces.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err(io::Error::other("it is not valid UTF-8; save it as UTF-8")),
    }
}

pub fn read_file(path: &Path) -> io::Result<String> {
    decode(&read_bytes(File::open(path)?)?)
}
