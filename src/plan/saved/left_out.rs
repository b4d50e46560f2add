//! Decides which secret values a saved plan can leave out, because the cluster has them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::live_version::LiveVersion;
use crate::format::field_path::{FieldPath, Segment};
use crate::merge::IGNORE_DRIFT;
use crate::object::{ApiResource, Object};
use crate::plan::last_applied::LastApplied;
use crate::plan::{Desired, Step};

/// The secret values that are left out of one object's saved config, and where to get them.
#[derive(Serialize, Deserialize)]
pub struct LeftOut {
    /// The resource under which the live object is read.
    pub resource: ApiResource,
    /// The source of each value, by the text of the value's path.
    #[serde(rename = "values")]
    pub sources: BTreeMap<String, ValueSource>,
    /// The live object's version at planning, if the plan is stale once a value that it does not hold has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<LiveVersion>,
}

impl LeftOut {
    pub fn new(
        resource: &ApiResource,
        sources: BTreeMap<FieldPath, ValueSource>,
        version: Option<LiveVersion>,
    ) -> Self {
        let sources = sources.into_iter().map(|(path, source)| (path.to_string(), source)).collect();
        Self { resource: resource.clone(), sources, version }
    }
}

/// Where the run that applies a plan takes a left-out value from.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ValueSource {
    /// The value is taken from the live object.
    Live,
    /// The value is taken from the live object's last-applied annotation.
    #[serde(rename = "record")]
    LastApplied,
    /// The value is taken from the live object if that has it. Its absence does not make the plan stale.
    Optional,
}

/// The versions of an existing object that show whether a step writes one of its values.
pub struct ObjectVersions<'a> {
    desired: &'a Desired,
    live: &'a Object,
    last_applied: Object,
    /// The object that the step sends, if it sends one.
    body: Option<Object>,
}

impl<'a> ObjectVersions<'a> {
    pub fn of(step: &'a Step, live: &'a Object) -> Self {
        Self {
            desired: &step.desired,
            live,
            last_applied: last_applied_values(live),
            body: step.change.body().map(|body| body.object()),
        }
    }

    /// Gives the source from which the configured `value` at `path` can be taken, or `None` if the plan must
    /// hold the value.
    pub fn source_of(&self, config: &Object, path: &FieldPath, value: &Value) -> Option<ValueSource> {
        let live_value = path.counterpart(config, self.live);
        let is_written = self.body.as_ref().is_some_and(|body| path.counterpart(config, body) != live_value);
        if is_written {
            return None;
        }
        if path.counterpart(config, &self.last_applied) == Some(value) {
            return Some(ValueSource::LastApplied);
        }
        if value.is_object() {
            return None;
        }
        if live_value == Some(value) {
            return Some(ValueSource::Live);
        }

        // From here on, the live value stays in place of the configured one, as a create-only value does.
        let may_be_another_entry = path.0.iter().any(|segment| matches!(segment, Segment::Index(_)));
        let is_digest_written = self.desired.object().annotation(IGNORE_DRIFT).is_some();
        if self.body.is_some() && (may_be_another_entry || is_digest_written) {
            None
        } else if self.desired.ignored_fields.is_empty() && live_value.is_some() {
            Some(ValueSource::Live)
        } else {
            Some(ValueSource::Optional)
        }
    }
}

/// Gives the config in our last-applied annotation on `live`, or an empty object if no values can be taken from there.
/// The annotation of a Secret has no values.
pub fn last_applied_values(live: &Object) -> Object {
    match LastApplied::of(live) {
        Ok(last_applied @ LastApplied::Ours(_)) if !live.is_secret() => {
            last_applied.config().unwrap_or_default()
        }
        _ => Object::default(),
    }
}

/// Whether the field at `path` says which object this is, or when it is written, so that a plan must hold its value.
pub fn is_needed_for_planning(path: &FieldPath) -> bool {
    match Vec::from_iter(path.names())[..] {
        [] | ["apiVersion" | "kind" | "metadata"] => true,
        ["metadata", "name" | "generateName" | "namespace" | "annotations" | "labels"] => true,
        ["metadata", "annotations", key] => key.starts_with("helm.sh/") || key.starts_with("kubemeld/"),
        ["metadata", "labels", key] => ["app.kubernetes.io/instance", "release"].contains(&key),
        _ => false,
    }
}
