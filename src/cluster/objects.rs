//! Reads and writes objects, as plain JSON: kube's own types drop nulls and unknown metadata.

use http::Method;

use super::transport::{Reply, Request};
use super::{Cluster, Need, escape, version_path};

use crate::object::{ApiError, Body, Object, Resource, Target, secret};

const MAX_LOG_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Write {
    pub dry_run: bool,
    /// Whether the server refuses unknown fields, rather than dropping them with a warning.
    pub strict: bool,
    pub manager: &'static str,
    /// Whether to send it even after an interrupt, as the replacement of a deleted object must be.
    pub essential: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Removal {
    pub dry_run: bool,
    /// Whether the object must be as we saw it, and not only the same object.
    pub unchanged: bool,
    pub grace_period: Option<u64>,
    /// Whether its dependents stay. If not, they go in the background.
    pub orphan: bool,
}

pub(super) fn collection_path(resource: &Resource, namespace: &str) -> String {
    let scope =
        if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(namespace)) };
    format!("{}{scope}/{}", version_path(&resource.api_version), escape(&resource.plural))
}

pub(super) fn object_path(target: &Target) -> String {
    format!("{}/{}", collection_path(&target.resource, &target.namespace), escape(&target.name))
}

impl Cluster {
    pub async fn get(&self, target: &Target) -> Result<Option<Object>, ApiError> {
        match self.require(target).await {
            Err(error) if error.is(404) => Ok(None),
            live => live.map(Some),
        }
    }

    /// Its error tells a missing object from a missing kind.
    pub async fn require(&self, target: &Target) -> Result<Object, ApiError> {
        let live = self.transport.send(&Request::get(object_path(target))).await?.json()?;
        secret::remember(&live);
        Ok(live)
    }

    /// Reads these Secrets, as far as this user may, so that their values are masked in later messages.
    pub async fn remember_secrets(&self, secrets: Vec<Target>) {
        for target in secrets {
            let request = Request { need: Need::Dispensable, ..Request::get(object_path(&target)) };
            if let Ok(live) = self.transport.send_quietly(&request).await.and_then(|reply| reply.json()) {
                secret::remember(&live);
            }
        }
    }

    /// The end of a container's log, or with `previous` that of its run before. It may hold any secret.
    pub async fn log(
        &self,
        pod: &Target,
        container: &str,
        previous: bool,
        lines: usize,
    ) -> Result<String, ApiError> {
        let path = format!(
            "{}/log?container={}&previous={previous}&tailLines={lines}",
            object_path(pod),
            escape(container)
        );
        let request = Request { max_bytes: MAX_LOG_BYTES, need: Need::Dispensable, ..Request::get(path) };
        Ok(String::from_utf8_lossy(&self.transport.send_quietly(&request).await?.body).into_owned())
    }

    /// Deletes `live` and no namesake of it: for that the answer is 409.
    pub async fn delete(&self, target: &Target, live: &Object, how: Removal) -> Result<(), ApiError> {
        let version = how.unchanged.then(|| live.metadata("resourceVersion"));
        let options = serde_json::json!({
            "propagationPolicy": if how.orphan { "Orphan" } else { "Background" },
            "preconditions": {"uid": live.metadata("uid"), "resourceVersion": version},
            "gracePeriodSeconds": how.grace_period,
            "dryRun": how.dry_run.then_some(["All"]),
        });
        // The server reads the body; audit logs show only the query.
        let path = object_path(target) + if how.dry_run { "?dryRun=All" } else { "" };
        self.transport
            .send(&Request {
                optional: true,
                ..Request::with_body(Method::DELETE, path, options.to_string().into())
            })
            .await
            .map(drop)
    }

    /// The reply holds the stored object, which few callers need parsed.
    pub async fn create(&self, target: &Target, body: &Body, how: Write) -> Result<Reply, ApiError> {
        self.write(Method::POST, collection_path(&target.resource, &target.namespace), body, how).await
    }

    /// Fails with 409 if the object has changed since the `resourceVersion` that `body` holds.
    pub async fn replace(&self, target: &Target, body: &Body, how: Write) -> Result<Reply, ApiError> {
        self.write(Method::PUT, object_path(target), body, how).await
    }

    async fn write(&self, method: Method, path: String, body: &Body, how: Write) -> Result<Reply, ApiError> {
        let validation = if how.strict { "Strict" } else { "Warn" };
        let dry_run = if how.dry_run { "&dryRun=All" } else { "" };
        let path = format!("{path}?fieldManager={}&fieldValidation={validation}{dry_run}", how.manager);
        let request = Request { optional: !how.essential, ..Request::with_body(method, path, body.bytes()) };
        // Webhooks may quote what they were sent.
        let secrets = || secret::Values::of([&body.object()]);
        match self.transport.send_quietly(&request).await {
            Ok(reply) => {
                for warning in &reply.warnings {
                    self.transport.notices.warn(secrets().scrub(warning));
                }
                Ok(reply)
            }
            Err(mut error) => {
                let (secrets, objections) = (secrets(), error.causes.iter_mut().map(|cause| &mut cause.1));
                for text in objections.chain([&mut error.message]) {
                    *text = secrets.scrub(text);
                }
                Err(error)
            }
        }
    }
}
