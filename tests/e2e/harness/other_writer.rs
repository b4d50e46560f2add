//! Everyone in a cluster who is not kubemeld: controllers, administrators and people with `kubectl edit`.
//!
//! An object passed to these methods only needs the right apiVersion, kind, name and namespace.

use serde_json::{Value, json};

use super::api::Reply;
use super::{Edit, Scenario, eventually, objects};

impl Scenario {
    /// The stored object, or null.
    #[track_caller]
    pub fn live(&self, object: &Value) -> Value {
        let Some(url) = self.url(object) else { return Value::Null };
        match self.api().send("GET", &url, None) {
            Reply { code: 404, .. } => Value::Null,
            reply => reply.accepted(),
        }
    }

    /// The objects of the scenario's namespace that are of the same kind as this one.
    #[track_caller]
    pub fn all_like(&self, object: &Value) -> Vec<Value> {
        let list =
            self.api().send("GET", &self.api().list_url(object, &self.namespace).unwrap(), None).accepted();
        let with_kind = |item: &Value| {
            item.with("/apiVersion", object["apiVersion"].clone()).with("/kind", object["kind"].clone())
        };
        list["items"].as_array().unwrap().iter().map(with_kind).collect()
    }

    /// Sets the status of `object`, unless that has been deleted or changed since it was read.
    pub(super) fn try_setting_status(&self, object: &Value, status: Value) {
        self.api().send(
            "PUT",
            &(self.url(object).unwrap() + "/status"),
            Some(&object.with("/status", status)),
        );
    }

    pub fn exists(&self, object: &Value) -> bool {
        !self.live(object).is_null()
    }

    /// Part of an object that must exist; null if the part does not.
    #[track_caller]
    pub fn field(&self, object: &Value, pointer: &str) -> Value {
        let live = self.live(object);
        assert!(!live.is_null(), "{} {} does not exist", object["kind"], object["metadata"]["name"]);
        live.pointer(pointer).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn create(&self, object: &Value) {
        let list_url = eventually("the kind to be served", || self.api().list_url(object, &self.namespace));
        self.api().send("POST", &list_url, Some(object)).accepted();
    }

    /// Whether the server would let the object be created now.
    pub fn would_admit(&self, object: &Value) -> bool {
        let list_url = self.api().list_url(object, &self.namespace).unwrap();
        self.api().send("POST", &format!("{list_url}?dryRun=All"), Some(object)).code == 201
    }

    /// What the server would store as a new object.
    #[track_caller]
    pub fn as_created(&self, object: &Value) -> Value {
        let list_url = self.api().list_url(object, &self.namespace).unwrap();
        self.api().send("POST", &format!("{list_url}?dryRun=All"), Some(object)).accepted()
    }

    /// Whether it would let the live object be updated now.
    pub fn would_update(&self, object: &Value) -> bool {
        self.try_replacing(&self.live(object).with("/metadata/labels/probe", "1")).code == 200
    }

    /// What the server would store in place of the object.
    pub(super) fn try_replacing(&self, object: &Value) -> Reply {
        self.api().send(
            "PUT",
            &format!("{}?dryRun=All", self.url(object).expect("a served kind")),
            Some(object),
        )
    }

    /// Sends a merge patch, or a JSON patch if `patch` is an array.
    #[track_caller]
    pub fn edit(&self, object: &Value, patch: Value) {
        self.send("PATCH", object, "", Some(&patch));
    }

    /// Sets one field. A pointer that ends in `/-` appends to a list.
    #[track_caller]
    pub fn set(&self, object: &Value, pointer: &str, value: impl Into<Value>) {
        self.edit(object, json!([{"op": "add", "path": pointer, "value": value.into()}]));
    }

    /// Stands in for the controllers, which this control plane lacks.
    #[track_caller]
    pub fn set_status(&self, object: &Value, status: Value) {
        self.send("PATCH", object, "/status", Some(&json!({"status": status})));
    }

    #[track_caller]
    pub fn delete(&self, object: &Value) {
        self.send("DELETE", object, "", None);
    }

    /// Any request on an object, or on a subresource such as `/scale`.
    #[track_caller]
    pub fn send(&self, method: &str, object: &Value, subresource: &str, body: Option<&Value>) -> Value {
        self.api().send(method, &(self.url(object).expect("a served kind") + subresource), body).accepted()
    }

    /// Lets `user` do `verbs` to anything in this scenario's namespace.
    pub fn grant(&self, user: &str, verbs: &[&str]) {
        let name = format!("grant-{}-{}", user.replace(':', "-"), verbs.join("-"));
        self.create(&objects::role(&name, &["*"], verbs));
        self.create(&objects::role_binding(&name, &name, user));
        self.await_right(user, verbs[0]);
    }

    /// The same scenario, as a user who may only get and list, but anywhere.
    pub fn as_viewer(&self) -> Self {
        let name = format!("viewer-{}", self.namespace);
        let role = objects::role(&name, &["*"], &["get", "list"]).with("/kind", "ClusterRole");
        if !self.exists(&role) {
            let binding = objects::role_binding(&name, &name, &name);
            self.create(&role);
            self.create(&binding.with("/kind", "ClusterRoleBinding").with("/roleRef/kind", "ClusterRole"));
            self.await_right(&name, "get");
        }
        self.with_flags(&["--as", &name])
    }

    /// The authorizer hears of a grant a moment later.
    fn await_right(&self, user: &str, verb: &str) {
        let attributes = json!({"namespace": self.namespace, "verb": verb, "resource": "configmaps"});
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        eventually("the grant to apply", || {
            let reply =
                self.api().send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", Some(&review));
            (reply.accepted()["status"]["allowed"] == true).then_some(())
        });
    }

    fn url(&self, object: &Value) -> Option<String> {
        Some(format!("{}/{}", self.api().list_url(object, &self.namespace)?, object.text("/metadata/name")))
    }
}
