//! The last-applied annotation, read and written independently of the product's own code.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;

use super::Edit;

/// The pointer to the record in an object.
pub const RECORD: &str = "/metadata/annotations/kubecfg.ksonnet.io~1last-applied-configuration";

/// The pointer to kubectl's record, which is plain JSON.
pub const KUBECTL_RECORD: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";

#[track_caller]
pub fn record_of(live: &Value) -> Value {
    let gzipped = BASE64_STANDARD.decode(live.text(RECORD)).unwrap();
    serde_json::from_reader(GzDecoder::new(gzipped.as_slice())).unwrap()
}

/// The object as kubecfg would have stored it: with every value in the record, and no namespace added.
pub fn as_written_by_kubecfg(object: &Value) -> Value {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    writeln!(encoder, "{object}").unwrap();
    object.with(RECORD, BASE64_STANDARD.encode(encoder.finish().unwrap()))
}
