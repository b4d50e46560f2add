//! Environment variables, and the fields that they and volumes may draw on.

use super::field::Field;
use super::syntax::*;
use super::{Rule, rule};

/// The pod's fields that an environment variable's `fieldRef` may name.
const OF_VARIABLES: &[&str] = &[
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];
/// The pod's fields that a downward API file's `fieldRef` may name.
const OF_FILES: &[&str] =
    &["metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"];

fn field_reference(reference: &Field, fields: &[&str]) {
    if !reference.is_set() {
        return;
    }
    reference.at("apiVersion").among(&["v1"]);
    let path = reference.at("fieldPath");
    let is_known = match path.text().strip_suffix("']").and_then(|rest| rest.split_once("['")) {
        Some(("metadata.labels", key)) => (QUALIFIED_NAME.accepts)(key),
        Some(("metadata.annotations", key)) => (ANNOTATION_KEY.accepts)(key),
        // An old name for spec.nodeName.
        _ => fields.contains(&path.text()) || path.text() == "spec.host",
    };
    if !is_known {
        path.reject(format!(
            "it must be metadata.labels['KEY'], metadata.annotations['KEY'] or one of {}",
            fields.join(", ")
        ));
    }
}

pub const RULES: &[Rule] = &[
    rule("variable-name", &["core.EnvVar"], |at| at.at("name").required().is(VARIABLE_NAME)),
    rule("variable-source", &["core.EnvVar"], |at| {
        if at.at("valueFrom").is_set() {
            // The server drops a fileKeyRef while that feature is off.
            if !at.at("valueFrom.fileKeyRef").is_set() {
                at.at("valueFrom").one_of(&[
                    "configMapKeyRef",
                    "fieldRef",
                    "resourceFieldRef",
                    "secretKeyRef",
                ]);
            }
            at.at("value").forbidden("together with valueFrom");
        }
    }),
    rule("variable-key", &["core.ConfigMapKeySelector", "core.SecretKeySelector"], |at| {
        at.at("name").required().is(SUBDOMAIN);
        at.at("key").required().is(DATA_KEY);
    }),
    rule("variable-field", &["core.EnvVarSource"], |at| field_reference(&at.at("fieldRef"), OF_VARIABLES)),
    rule("file-field", &["core.DownwardAPIVolumeFile"], |at| {
        at.one_of(&["fieldRef", "resourceFieldRef"]);
        field_reference(&at.at("fieldRef"), OF_FILES);
        if at.at("resourceFieldRef").is_set() {
            at.at("resourceFieldRef.containerName").required();
        }
    }),
    rule("resource-field", &["core.ResourceFieldSelector"], |at| {
        let resource = at.at("resource");
        let is_known = matches!(resource.text().split_once('.'), Some(("limits" | "requests", name))
            if ["cpu", "ephemeral-storage", "memory"].contains(&name) || name.starts_with("hugepages-"));
        resource.reject_if(
            !is_known,
            "it must be `limits.` or `requests.`, and then cpu, memory, ephemeral-storage or hugepages-SIZE",
        );
    }),
    rule("variables-source", &["core.EnvFromSource"], |at| {
        at.one_of(&["configMapRef", "secretRef"]);
        at.at("prefix").is(VARIABLE_NAME);
    }),
    rule("variables-source-name", &["core.ConfigMapEnvSource", "core.SecretEnvSource"], |at| {
        // The server takes it for the start of a name.
        if !at.at("name").text().ends_with('-') {
            at.at("name").required().is(SUBDOMAIN);
        }
    }),
];
