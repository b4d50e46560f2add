//! SHA-256 as text.

use sha2::{Digest, Sha256};

/// The SHA-256 of `content`, as 64 hexadecimal digits in lower case.
pub fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}
