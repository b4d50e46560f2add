//! Reads and writes the last-applied annotation, which holds the config that was last written to an object.
//! kubecfg uses the same annotation.

mod blank;
mod encoding;
mod normal_form;
mod size;

use serde_json::Value;

use blank::blank;
pub use blank::is_blank;
pub use encoding::decode;
pub(super) use encoding::parse;
pub use normal_form::remove_bookkeeping;
pub(super) use normal_form::{normalise, without_bookkeeping};

use crate::merge::{DIGESTS, LastAppliedDetail};
use crate::object::Object;
use crate::schema::Schema;

pub const ANNOTATION: &str = "kubecfg.ksonnet.io/last-applied-configuration";
pub const KUBECTL_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The config that was last applied to a live object, as that object's annotations tell it.
pub enum LastApplied {
    Absent,
    /// kubemeld or kubecfg has applied this config.
    Ours(Object),
    /// The object has only the annotation of `kubectl apply`, which holds this config.
    Kubectl(Object),
}

impl LastApplied {
    /// Reads the annotation on `live`, or says why it cannot be read. One that names another object counts as absent.
    pub fn of(live: &Object) -> Result<Self, String> {
        if let Some(text) = live.annotation(ANNOTATION) {
            let config = config_for(live, decode(text)?);
            return Ok(config.map_or(Self::Absent, Self::Ours));
        }
        if let Some(text) = live.annotation(KUBECTL_ANNOTATION) {
            let config = config_for(live, parse(text.as_bytes())?);
            return Ok(config.map_or(Self::Absent, Self::Kubectl));
        }
        Ok(Self::Absent)
    }

    /// The object that the annotation holds, whichever tool has written it.
    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Absent => None,
            Self::Ours(stored) | Self::Kubectl(stored) => Some(stored),
        }
    }

    /// The object that the annotation holds, or null if there is none, as a merge takes it.
    pub(super) fn or_null(&self) -> &Value {
        self.object().map_or(&Value::Null, |stored| &stored.0)
    }

    /// Gives the config that the annotation holds, without the digests that we add for `ignore-drift`.
    pub fn config(&self) -> Option<Object> {
        let mut config = self.object()?.clone();
        config.as_object_mut()?.remove(DIGESTS);
        Some(config)
    }

    /// How much the annotation tells of what we have applied.
    pub fn detail(&self, schema: &Schema) -> LastAppliedDetail {
        match self {
            Self::Absent => LastAppliedDetail::Nothing,
            Self::Ours(stored) if !stored.is_secret() && !is_blank(stored, schema) => {
                LastAppliedDetail::Values
            }
            _ => LastAppliedDetail::Shape,
        }
    }

    /// Whether this is the annotation that we would write on `live` for `config`, so that it needs no write of its own.
    pub fn is_current(&self, config: &Object, schema: &Schema, live: &Object) -> bool {
        let Self::Ours(stored) = self else { return false };
        if config.is_secret() {
            return blank(stored, schema) == blank(config, schema);
        }
        if stored == config {
            return true;
        }
        // A config that is too large is stored blank, or by its name alone.
        if !is_blank(stored, schema) {
            return false;
        }
        *stored == blank(config, schema) || *stored == size::fullest_that_fits(config, schema, live).config
    }
}

/// Gives `stored` in the form in which it is merged, or `None` if it was written for another object than `live`.
fn config_for(live: &Object, mut stored: Object) -> Option<Object> {
    if !is_written_for(&stored, live) {
        return None;
    }
    stored.set_namespace(live.namespace());
    normalise(&mut stored);
    Some(stored)
}

/// Whether the annotation on `live` holds the very text that we would store for `config`, which is told without parsing.
/// An annotation with other text may still mean the same.
pub fn is_verbatim(live: &Object, config: &Object, schema: &Schema) -> bool {
    let Some(annotation) = live.annotation(ANNOTATION) else { return false };
    let Ok(found) = encoding::unzip(annotation) else { return false };
    let wanted = if config.is_secret() { blank(config, schema).to_string() } else { config.to_string() };
    found.trim_ascii_end() == wanted.as_bytes()
}

/// Whether two objects have the same last-applied annotation, or both have none.
pub fn are_equal(a: &Object, b: &Object) -> bool {
    a.annotation(ANNOTATION) == b.annotation(ANNOTATION)
}

/// Whether `last_applied` was written for `live`, and not copied or inherited. kubecfg may leave out the namespace.
pub fn is_written_for(last_applied: &Object, live: &Object) -> bool {
    let namespaces_agree = last_applied.namespace() == live.namespace()
        || last_applied.namespace().is_empty()
        || live.namespace().is_empty();
    last_applied.kind() == live.kind() && last_applied.name() == live.name() && namespaces_agree
}

/// Writes the last-applied annotation for `config` onto `object`, which is about to be sent.
///
/// It gives false if even the blank config is too large, so that the annotation only names the object.
pub fn write_annotation(object: &mut Object, config: &Object, schema: &Schema) -> bool {
    if config.is_secret() {
        // kubectl's annotation holds the secret values that kubectl last applied.
        object.remove_annotation(KUBECTL_ANNOTATION);
    }
    let stored = size::fullest_that_fits(config, schema, object);
    object.set_annotation(ANNOTATION, stored.text);
    stored.config != size::name_only(config) || stored.config == *config
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::encoding::encode;
    use super::*;

    fn config(kind: &str, data: Value) -> Object {
        let metadata = json!({"name": "app", "namespace": "shop", "finalizers": ["a/b"]});
        Object(json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data}))
    }

    fn stamped(config: &Object) -> Object {
        let mut live = config.clone();
        assert!(write_annotation(&mut live, config, &Schema::unknown()));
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
        #[case] stored_value: &str,
    ) {
        let wanted = config(kind, json!({"key": value}));
        let live = stamped(&wanted);
        let last_applied = LastApplied::of(&live).unwrap();
        assert_eq!(last_applied.object(), Some(&config(kind, json!({"key": stored_value}))));
        assert!(last_applied.is_current(&wanted, &Schema::unknown(), &live));
        assert!(!last_applied.is_current(&config(kind, json!({"other": value})), &Schema::unknown(), &live));
    }

    #[test]
    fn only_the_name_is_stored_if_even_the_blank_config_is_too_large() {
        let keys = noise(400_000);
        let wanted = config("ConfigMap", (0..4000).map(|n| (&keys[n * 100..][..100], "x")).collect());
        let mut live = wanted.clone();
        assert!(!write_annotation(&mut live, &wanted, &Schema::unknown()));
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
        let last_applied = decode(include_str!("../../../testdata/record-v1.txt").trim()).unwrap();
        assert_eq!(last_applied, config("ConfigMap", json!({"key": "value"})));
    }
}
