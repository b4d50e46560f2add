//! Holds what `diff` showed against what the server then stored.

use serde_json::{Value, json};

use super::last_applied::{KUBECTL_LAST_APPLIED, LAST_APPLIED};
use super::{Edit, Outcome, Scenario, eventually, outline};

const SERVER_OWNED: [&str; 6] =
    ["creationTimestamp", "deletionTimestamp", "generation", "managedFields", "resourceVersion", "uid"];

/// What the server adds to a new object, and would not add again in an update.
const GIVEN_AT_CREATION: [(&str, &str); 16] = [
    ("Job", "/metadata/annotations/batch.kubernetes.io~1job-tracking"),
    ("Job", "/metadata/labels"),
    ("Job", "/metadata/labels/batch.kubernetes.io~1controller-uid"),
    ("Job", "/metadata/labels/batch.kubernetes.io~1job-name"),
    ("Job", "/metadata/labels/controller-uid"),
    ("Job", "/metadata/labels/job-name"),
    ("Job", "/spec/selector"),
    ("Job", "/spec/template/metadata/labels/batch.kubernetes.io~1controller-uid"),
    ("Job", "/spec/template/metadata/labels/batch.kubernetes.io~1job-name"),
    ("Job", "/spec/template/metadata/labels/controller-uid"),
    ("Job", "/spec/template/metadata/labels/job-name"),
    ("PersistentVolume", "/metadata/finalizers"),
    ("PersistentVolumeClaim", "/metadata/finalizers"),
    ("Pod", "/spec/preemptionPolicy"),
    ("Pod", "/spec/priority"),
    ("Pod", "/spec/tolerations"),
];

/// One object of a diff.
pub struct Shown {
    identity: Value,
    before: Value,
    /// Null for a deletion.
    after: Value,
}

impl Scenario {
    /// Applies each object's hunks to its live state. `diff` must be that of `file`, and nothing written since.
    #[track_caller]
    pub(super) fn shown_by(&self, diff: &Outcome, file: &str) -> Vec<Shown> {
        let report: Value = self.run(&["diff", file, "-o", "json"]).differs().stdout.parse().unwrap();
        let changed: Vec<_> = report["objects"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["action"] != "unchanged")
            .collect();
        let lines: Vec<_> = diff.stdout.lines().collect();
        let sections: Vec<_> = lines.chunk_by(|_, next| !next.starts_with("--- live ")).collect();
        assert_eq!(sections.len(), changed.len(), "{diff}");
        let (mut shown, mut documents) = (Vec::new(), String::new());
        for (entry, section) in changed.into_iter().zip(sections) {
            assert!(section[0].ends_with(entry.text("/name")), "{entry} is not {}", section[0]);
            let metadata = json!({"name": entry["name"], "namespace": entry["namespace"]});
            let identity =
                json!({"apiVersion": entry["apiVersion"], "kind": entry["kind"], "metadata": metadata});
            let before = if entry["action"] == "create" { Value::Null } else { self.live(&identity) };
            let old = if before.is_null() { Vec::new() } else { outline::lines(&content(&before)) };
            let new =
                if entry["action"] == "delete" { "gone\n".into() } else { outline::patched(&old, section) };
            documents += &format!("---\n{new}");
            shown.push(Shown { identity, before, after: Value::Null });
        }
        let parsed =
            self.sandbox.kubemeld(&["eval", "-o", "json", self.sandbox.file("shown.yaml", documents)]);
        for (shown, after) in shown.iter_mut().zip(parsed.objects()) {
            shown.after = if after.is_object() { after } else { Value::Null };
        }
        shown
    }

    /// The server must make no more of the shown object, in a dry run, than it has stored.
    #[track_caller]
    pub(super) fn assert_stored_as_shown(&self, Shown { identity, before, after }: &Shown) {
        if after.is_null() {
            let live = self.live(identity);
            return assert!(
                live.is_null() || live["metadata"]["deletionTimestamp"].is_string(),
                "{identity} is left"
            );
        }
        let (stored, reply) = eventually("a dry run without a conflict", || {
            let stored = self.live(identity);
            let mut body = unmasked(after, before, &stored)
                .with("/metadata/resourceVersion", stored.text("/metadata/resourceVersion"));
            let is_new = before["metadata"]["uid"] != stored["metadata"]["uid"];
            for (_, pointer) in GIVEN_AT_CREATION.iter().filter(|(kind, _)| is_new && stored["kind"] == *kind)
            {
                if let (None, Some(given)) = (body.pointer(pointer), stored.pointer(pointer)) {
                    body = body.with(pointer, given.clone());
                }
            }
            let reply = self.try_replacing(&body);
            (reply.code != 409).then_some((stored, reply))
        });
        assert_eq!(content(&reply.accepted()), content(&stored), "the left was shown, and the right stored");
    }
}

/// A mask says only whether a Secret's value changes.
#[track_caller]
fn unmasked(shown: &Value, before: &Value, stored: &Value) -> Value {
    let mut shown = shown.clone();
    let is_secret = shown["kind"] == "Secret";
    for (key, value) in
        shown.get_mut("data").filter(|_| is_secret).and_then(Value::as_object_mut).into_iter().flatten()
    {
        let (old, new) = (&before["data"][key], &stored["data"][key]);
        assert_eq!(*value == "*** (after)", !old.is_null() && old != new, "the mask of {key}");
        *value = new.clone();
    }
    shown
}

/// What `diff` shows of an object.
fn content(object: &Value) -> Value {
    let mut object = object.clone();
    object.as_object_mut().unwrap().remove("status");
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|name, _| !SERVER_OWNED.contains(&name.as_str()));
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|name, _| {
            ![
                LAST_APPLIED,
                KUBECTL_LAST_APPLIED,
                "/metadata/annotations/kubemeld~1origin",
                "/metadata/annotations/kubemeld~1used-data",
            ]
            .iter()
            .any(|annotation| *annotation == format!("/metadata/annotations/{}", name.replace('/', "~1")))
        });
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
    object
}
