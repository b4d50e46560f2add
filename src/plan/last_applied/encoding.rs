//! The text of the last-applied annotation: the config as JSON, gzipped, in base64.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;

use crate::base::text;
use crate::object::Object;

/// The limit on an annotation's unzipped size, which is more than the server accepts in any request.
const MAX_DECODED_BYTES: u64 = 8 << 20;

pub(super) fn encode(config: &Value) -> String {
    let mut zip = GzEncoder::new(Vec::new(), Compression::default());
    let zipped = zip.write_all(format!("{config}\n").as_bytes()).and_then(|()| zip.finish());
    BASE64_STANDARD.encode(zipped.expect("writing to memory succeeds"))
}

/// Gives the object that the text of our annotation holds, or says why it cannot be read.
pub fn decode(annotation: &str) -> Result<Object, String> {
    parse(&unzip(annotation)?)
}

/// Gives the JSON that the text of our annotation holds.
pub(super) fn unzip(annotation: &str) -> Result<Vec<u8>, String> {
    let zipped = BASE64_STANDARD.decode(annotation).map_err(|_| "it is not base64")?;
    text::read_at_most(GzDecoder::new(&zipped[..]), MAX_DECODED_BYTES).map_err(|error| error.to_string())
}

/// Parses a config that is plain JSON, as it is in kubectl's annotation.
pub fn parse(bytes: &[u8]) -> Result<Object, String> {
    match serde_json::from_slice(bytes).map(Object) {
        Ok(config) if !config.kind().is_empty() => Ok(config),
        _ => Err("it does not hold a JSON object with a kind".into()),
    }
}
