//! The last-applied annotation, read and written independently of the product's own code.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;

use super::Edit;

/// The pointer to the last-applied annotation in an object.
pub const LAST_APPLIED: &str = "/metadata/annotations/kubecfg.ksonnet.io~1last-applied-configuration";

/// The pointer to kubectl's last-applied annotation, which is plain JSON.
pub const KUBECTL_LAST_APPLIED: &str =
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";

#[track_caller]
pub fn last_applied_of(live: &Value) -> Value {
    let gzipped = BASE64_STANDARD.decode(live.text(LAST_APPLIED)).unwrap();
    serde_json::from_reader(GzDecoder::new(gzipped.as_slice())).unwrap()
}

/// The object as kubecfg would have stored it: with every value in the last-applied annotation, and no
/// namespace added.
pub fn as_written_by_kubecfg(object: &Value) -> Value {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    writeln!(encoder, "{object}").unwrap();
    object.with(LAST_APPLIED, BASE64_STANDARD.encode(encoder.finish().unwrap()))
}
