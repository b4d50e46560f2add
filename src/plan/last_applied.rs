//! The last-applied record: the config as JSON, gzipped, in base64, in an annotation that kubecfg shares.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Map, Value, json};

use crate::base::text;
use crate::format::json;
use crate::merge::{DIGESTS, LastAppliedDetail};
use crate::object::{self, Object};
use crate::schema::{ListType, Schema, Shape};

pub const ANNOTATION: &str = "kubecfg.ksonnet.io/last-applied-configuration";
pub const KUBECTL_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The server's limit for all of an object's annotations, less room for what controllers add later.
const ANNOTATION_BYTES: usize = (256 << 10) - (2 << 10);
/// etcd's usual limit for one object, less room for what the server adds.
const OBJECT_BYTES: usize = (1536 << 10) - (32 << 10);
/// An object that is larger still has a store that allows more.
const LEAST_ROOM: usize = 4 << 10;
/// More than the server accepts in any request.
const MAX_DECODED_BYTES: u64 = 8 << 20;

pub enum LastApplied {
    Absent,
    /// Written by kubemeld or kubecfg.
    Ours(Object),
    Kubectl(Object),
}

impl LastApplied {
    /// The record on `live`, or why it cannot be read. One that names another object is absent.
    pub fn of(live: &Object) -> Result<Self, String> {
        let (mut last_applied, variant): (_, fn(Object) -> Self) =
            match (live.annotation(ANNOTATION), live.annotation(KUBECTL_ANNOTATION)) {
                (Some(text), _) => (decode(text)?, Self::Ours),
                (None, Some(text)) => (parse(text.as_bytes())?, Self::Kubectl),
                (None, None) => return Ok(Self::Absent),
            };
        if !names(&last_applied, live) {
            return Ok(Self::Absent);
        }
        last_applied.set_namespace(live.namespace());
        normalise(&mut last_applied);
        Ok(variant(last_applied))
    }

    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Absent => None,
            Self::Ours(last_applied) | Self::Kubectl(last_applied) => Some(last_applied),
        }
    }

    /// The config that it records, without our own notes.
    pub fn config(&self) -> Option<Object> {
        let mut config = self.object()?.clone();
        config.as_object_mut()?.remove(DIGESTS);
        Some(config)
    }

    pub fn detail(&self, schema: &Schema) -> LastAppliedDetail {
        match self {
            Self::Absent => LastAppliedDetail::Nothing,
            Self::Ours(last_applied) if !last_applied.is_secret() && !is_blank(last_applied, schema) => {
                LastAppliedDetail::Values
            }
            _ => LastAppliedDetail::Shape,
        }
    }

    /// Whether this is our record of `config`, so that it needs no write of its own.
    pub fn is_current(&self, config: &Object, schema: &Schema, live: &Object) -> bool {
        match self {
            Self::Ours(last_applied) if config.is_secret() => {
                blank(last_applied, schema) == blank(config, schema)
            }
            Self::Ours(last_applied) => {
                last_applied == config
                    || is_blank(last_applied, schema)
                        && (*last_applied == blank(config, schema)
                            || *last_applied == fit(config, schema, live).0)
            }
            _ => false,
        }
    }
}

/// Whether `live` has the very text that we would record for `config`, which spares parsing it.
/// If not, its record may still mean the same.
pub fn is_verbatim(live: &Object, config: &Object, schema: &Schema) -> bool {
    let wanted = if config.is_secret() { blank(config, schema).to_string() } else { config.to_string() };
    let found = live.annotation(ANNOTATION).and_then(|text| unzip(text).ok());
    found.is_some_and(|found| found.trim_ascii_end() == wanted.as_bytes())
}

/// Whether `record` was written for `live`, and not copied or inherited. kubecfg's may lack the namespace.
pub fn names(last_applied: &Object, live: &Object) -> bool {
    last_applied.kind() == live.kind()
        && last_applied.name() == live.name()
        && (last_applied.namespace() == live.namespace()
            || last_applied.namespace().is_empty()
            || live.namespace().is_empty())
}

/// Brings a config, or anyone's record of one, into the form in which we apply and compare it.
pub fn normalise(object: &mut Object) {
    remove_bookkeeping(object);
    object::secret::fold_string_data(object);
    // Templates often leave `annotations:` empty, and don't mean to wipe what controllers keep there.
    object.metadata_mut().retain(|key, value| {
        let is_empty = value.as_object().is_some_and(Map::is_empty);
        !(key == "annotations" && (is_empty || value.is_null()) || key == "labels" && is_empty)
    });
}

/// Removes what the server and the tools note on an object, which is never a reason to write it.
pub fn remove_bookkeeping(object: &mut Object) {
    object.remove_server_fields();
    for annotation in
        [ANNOTATION, KUBECTL_ANNOTATION, object::origin::ANNOTATION, object::secret::marks::ANNOTATION]
    {
        object.remove_annotation(annotation);
    }
}

/// Writes the record of `config` onto the object about to be sent.
/// False if even its outline is too large, so that it only names the object.
pub fn stamp(object: &mut Object, config: &Object, schema: &Schema) -> bool {
    if config.is_secret() {
        // It holds the values that kubectl last applied.
        object.remove_annotation(KUBECTL_ANNOTATION);
    }
    let (last_applied, text) = fit(config, schema, object);
    object.set_annotation(ANNOTATION, text);
    last_applied != identity(config) || last_applied == *config
}

/// The fullest record that fits in `host`, and its encoding.
fn fit(config: &Object, schema: &Schema, host: &Object) -> (Object, String) {
    let others = host["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != ANNOTATION);
    let taken: usize = others.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
    let encoded = |last_applied: Object| {
        let text = encode(&last_applied);
        (last_applied, text)
    };
    // The server lets go of `managedFields` before it refuses an object for its size.
    let replaced =
        json::weight(&host["metadata"]["managedFields"]) + host.annotation(ANNOTATION).map_or(0, str::len);
    let size = json::weight(host).saturating_sub(replaced);
    let room = ANNOTATION_BYTES.saturating_sub(taken).min(OBJECT_BYTES.saturating_sub(size).max(LEAST_ROOM));
    let fits = |(_, text): &(Object, String)| text.len() <= room;
    let whole = (!config.is_secret()).then(|| encoded(config.clone())).filter(fits);
    whole
        .or_else(|| Some(encoded(blank(config, schema))).filter(fits))
        .unwrap_or_else(|| encoded(identity(config)))
}

fn identity(config: &Object) -> Object {
    let mut last_applied = Object(
        json!({"apiVersion": config.api_version(), "kind": config.kind(), "metadata": {"name": config.name()}}),
    );
    last_applied.set_namespace(config.namespace());
    last_applied
}

pub fn is_blank(last_applied: &Object, schema: &Schema) -> bool {
    // Most records are told from blank ones by a string near the top, with no copy made.
    let is_filled = |value: &Value| value.as_str().is_some_and(|text| !text.trim().is_empty());
    let maps = [
        &last_applied["metadata"]["labels"],
        &last_applied["data"],
        &last_applied["spec"],
        &last_applied["spec"]["selector"]["matchLabels"],
    ];
    !maps.iter().filter_map(|map| map.as_object()).flat_map(Map::values).any(is_filled)
        && *last_applied == blank(last_applied, schema)
}

/// Only what the merge needs: identity, shape, list keys and set values.
fn blank(config: &Object, schema: &Schema) -> Object {
    // Outside a Secret, one space tells a value that was there from one that was empty.
    let filler = if config.is_secret() { "" } else { " " };
    let mut last_applied = Object(blank_value(schema.root(), config, filler, &[]));
    last_applied["apiVersion"] = config.api_version().into();
    last_applied["kind"] = config.kind().into();
    last_applied.metadata_mut().insert("name".into(), config.name().into());
    last_applied.set_namespace(config.namespace());
    last_applied
}

fn blank_value(shape: Shape, value: &Value, filler: &str, keys: &[String]) -> Value {
    match (value, shape.list_type()) {
        (Value::Object(fields), _) => {
            let field = |(name, value): (&String, &Value)| {
                let value = if keys.contains(name) {
                    value.clone()
                } else {
                    blank_value(shape.child(name), value, filler, &[])
                };
                (name.clone(), value)
            };
            fields.iter().map(field).collect()
        }
        (Value::Array(_), ListType::Set) => value.clone(),
        (Value::Array(entries), list_type) => {
            let keys = if let ListType::Keyed(keys) = list_type { &keys[..] } else { &[] };
            entries.iter().map(|entry| blank_value(shape.item(), entry, filler, keys)).collect()
        }
        (Value::String(text), _) if !text.is_empty() => filler.into(),
        (Value::Number(_), _) if filler.is_empty() => 0.into(),
        _ => value.clone(),
    }
}

fn encode(last_applied: &Value) -> String {
    let mut zip = GzEncoder::new(Vec::new(), Compression::default());
    let zipped = zip.write_all(format!("{last_applied}\n").as_bytes()).and_then(|()| zip.finish());
    BASE64_STANDARD.encode(zipped.expect("writing to memory succeeds"))
}

pub fn decode(annotation: &str) -> Result<Object, String> {
    parse(&unzip(annotation)?)
}

fn unzip(annotation: &str) -> Result<Vec<u8>, String> {
    let zipped = BASE64_STANDARD.decode(annotation).map_err(|_| "it is not base64")?;
    text::read_at_most(GzDecoder::new(&zipped[..]), MAX_DECODED_BYTES).map_err(|error| error.to_string())
}

pub(super) fn parse(bytes: &[u8]) -> Result<Object, String> {
    match serde_json::from_slice(bytes).map(Object) {
        Ok(last_applied) if !last_applied.kind().is_empty() => Ok(last_applied),
        _ => Err("it does not hold a JSON object with a kind".into()),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn config(kind: &str, data: Value) -> Object {
        let metadata = json!({"name": "app", "namespace": "shop", "finalizers": ["a/b"]});
        Object(json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data}))
    }

    fn stamped(config: &Object) -> Object {
        let mut live = config.clone();
        assert!(stamp(&mut live, config, &Schema::unknown()));
        live
    }

    fn noise(length: usize) -> String {
        let mut random = fastrand::Rng::with_seed(1);
        std::iter::repeat_with(|| random.alphanumeric()).take(length).collect()
    }

    #[rstest]
    #[case("ConfigMap", "plain".into(), "plain")]
    #[case("Secret", "cGxhaW4=".into(), "")]
    #[case("ConfigMap", noise(400_000), " ")]
    fn values_are_blank_only_where_they_must_be(
        #[case] kind: &str,
        #[case] value: String,
        #[case] last_config: &str,
    ) {
        let wanted = config(kind, json!({"key": value}));
        let live = stamped(&wanted);
        let last_applied = LastApplied::of(&live).unwrap();
        assert_eq!(last_applied.object(), Some(&config(kind, json!({"key": last_config}))));
        assert!(last_applied.is_current(&wanted, &Schema::unknown(), &live));
        assert!(!last_applied.is_current(&config(kind, json!({"other": value})), &Schema::unknown(), &live));
    }

    #[test]
    fn only_the_name_is_stored_if_even_the_blank_config_is_too_large() {
        let keys = noise(400_000);
        let wanted = config("ConfigMap", (0..4000).map(|n| (&keys[n * 100..][..100], "x")).collect());
        let mut live = wanted.clone();
        assert!(!stamp(&mut live, &wanted, &Schema::unknown()));
        assert!(LastApplied::of(&live).unwrap().is_current(&wanted, &Schema::unknown(), &live));
    }

    #[test]
    fn a_copied_annotation_counts_as_absent() {
        let mut copy = stamped(&config("ConfigMap", json!({})));
        copy["metadata"]["name"] = "copy".into();
        assert!(LastApplied::of(&copy).unwrap().object().is_none());
    }

    #[rstest]
    #[case("not base64!".into())]
    #[case("H4sIAAAA".into())]
    #[case(encode(&json!([1])))]
    #[case(encode(&json!({"kind": "x".repeat(9 << 20)})))]
    fn a_damaged_or_oversized_annotation_is_an_error(#[case] annotation: String) {
        assert!(decode(&annotation).is_err());
    }

    #[test]
    fn the_stored_sample_still_opens() {
        let last_applied = decode(include_str!("../../testdata/record-v1.txt").trim()).unwrap();
        assert_eq!(last_applied, config("ConfigMap", json!({"key": "value"})));
    }
}
