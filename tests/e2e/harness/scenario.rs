//! One test's share of the control plane, and deploying to it with kubemeld.

use std::borrow::Borrow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::Invocation;
use super::api::{API, API_WITH_CONTROLLERS, Api};
use super::{ControlPlane, Outcome, Sandbox, objects};

const USERS: [&str; 3] = ["admin", "reader", "nobody"];

#[derive(Clone)]
pub struct Scenario {
    pub sandbox: Arc<Sandbox>,
    /// Exists already, and is the default in every context of the scenario's kubeconfig.
    pub namespace: String,
    /// Marks this scenario's tokens, and so its lines in the audit log.
    pub(super) uid: usize,
    flags: Vec<String>,
    has_controllers: bool,
}

impl Scenario {
    pub fn new() -> Self {
        Self::in_namespace(|uid| format!("test-{uid}"))
    }

    /// Creates a scenario whose namespace `name` makes from a number that no other scenario has.
    pub fn in_namespace(name: impl FnOnce(usize) -> String) -> Self {
        Self::on_plane(false, name)
    }

    /// Creates a scenario on the control plane that has real controllers. A fault proxy does not lead there.
    pub fn with_controllers() -> Self {
        Self::on_plane(true, |uid| format!("test-{uid}"))
    }

    pub(super) fn plane(&self) -> &'static ControlPlane {
        if self.has_controllers { ControlPlane::with_controllers() } else { ControlPlane::shared() }
    }

    pub(super) fn api(&self) -> &'static Api {
        if self.has_controllers { &API_WITH_CONTROLLERS } else { &API }
    }

    fn on_plane(has_controllers: bool, name: impl FnOnce(usize) -> String) -> Self {
        static NEXT_UID: AtomicUsize = AtomicUsize::new(1);
        let uid = NEXT_UID.fetch_add(1, Ordering::Relaxed);
        let scenario = Self {
            sandbox: Arc::new(Sandbox::new()),
            namespace: name(uid),
            uid,
            flags: vec![],
            has_controllers,
        };
        scenario.create(&objects::namespace(&scenario.namespace));
        scenario.sandbox.file("kubeconfig", scenario.kubeconfig().to_string());
        scenario
    }

    /// A context for each of admin (the current one), reader and nobody, in that order.
    /// To vary it, write the result over the sandbox's file `kubeconfig`.
    pub fn kubeconfig(&self) -> Value {
        let plane = self.plane();
        let authority = plane.folder().join("apiserver.crt");
        let user = |name| json!({"name": name, "user": {"token": self.token(name)}});
        let settings = |name| json!({"cluster": "test", "user": name, "namespace": self.namespace});
        let context = |name| json!({"name": name, "context": settings(name)});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "admin",
            "clusters": [{"name": "test", "cluster": {"server": plane.url(), "certificate-authority": authority}}],
            "users": USERS.map(user),
            "contexts": USERS.map(context),
        })
    }

    /// The same scenario, with more flags on each run.
    pub fn with_flags(&self, flags: &[&str]) -> Self {
        let mut scenario = self.clone();
        scenario.flags.extend(flags.iter().map(|flag| flag.to_string()));
        scenario
    }

    pub fn as_user(&self, user: &str) -> Self {
        self.with_flags(&["--context", user])
    }

    pub fn kubemeld(&self, args: &[&str]) -> Invocation {
        self.sandbox.kubemeld(args).args(&self.flags).env("KUBECONFIG", self.sandbox.path("kubeconfig"))
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        self.kubemeld(args).run()
    }

    pub fn update(&self, objects: impl IntoIterator<Item: Borrow<Value>>) -> Outcome {
        self.run(&["update", self.sandbox.config(objects)])
    }

    pub fn diff(&self, objects: impl IntoIterator<Item: Borrow<Value>>) -> Outcome {
        self.run(&["diff", self.sandbox.config(objects)])
    }

    /// Asserts that `diff` shows a change, that `update` stores just what was shown, and that neither then
    /// finds anything to do. Gives the lines in which `update` announced its changes.
    #[track_caller]
    pub fn deploy(&self, objects: impl IntoIterator<Item: Borrow<Value>>) -> Vec<String> {
        self.deploy_file(self.sandbox.config(objects))
    }

    #[track_caller]
    pub fn deploy_file(&self, file: &str) -> Vec<String> {
        let shown = self.shown_by(self.without_writing(|| self.run(&["diff", file])).differs(), file);
        let update = self.run(&["update", file]);
        assert!(!update.succeeds().changes().is_empty(), "diff foresaw a change, but update made none");
        assert_eq!(update.stdout, "");
        for object in &shown {
            self.assert_stored_as_shown(object);
        }
        self.assert_file_settled(file);
        update.changes().into_iter().map(String::from).collect()
    }

    /// Asserts that `diff` and `update` both succeed, print nothing and send no write.
    #[track_caller]
    pub fn assert_settled(&self, objects: impl IntoIterator<Item: Borrow<Value>>) {
        self.assert_file_settled(self.sandbox.config(objects));
    }

    #[track_caller]
    fn assert_file_settled(&self, file: &str) {
        self.without_writing(|| self.run(&["diff", file])).is_silent();
        self.without_writing(|| self.run(&["update", file])).is_silent();
    }
}
