//! Reads and writes objects, as plain JSON: kube's own types drop nulls and unknown metadata.

use http::Method;

use super::transport::{Reply, Request};
use super::{Cluster, Priority, escape, version_path};

use crate::object::{ApiError, ApiResource, Body, Object, ObjectRef, secret};

const MAX_LOG_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct PostParams {
    pub dry_run: bool,
    /// Whether the server refuses unknown fields, rather than dropping them with a warning.
    pub strict: bool,
    pub manager: &'static str,
    /// Whether to send it even after an interrupt, as the replacement of a deleted object must be.
    pub essential: bool,
}

#[derive(Clone, Copy, Default)]
pub struct DeleteParams {
    pub dry_run: bool,
    /// Whether the object must be as we saw it, and not only the same object.
    pub unchanged: bool,
    pub grace_period: Option<u64>,
    /// Whether its dependents stay. If not, they go in the background.
    pub orphan: bool,
}

pub(super) fn list_path(resource: &ApiResource, namespace: &str) -> String {
    let namespace_part =
        if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(namespace)) };
    format!("{}{namespace_part}/{}", version_path(&resource.api_version), escape(&resource.plural))
}

pub(super) fn object_path(object_ref: &ObjectRef) -> String {
    format!("{}/{}", list_path(&object_ref.resource, &object_ref.namespace), escape(&object_ref.name))
}

impl Cluster {
    pub async fn get(&self, object_ref: &ObjectRef) -> Result<Option<Object>, ApiError> {
        match self.require(object_ref).await {
            Err(error) if error.is(404) => Ok(None),
            live => live.map(Some),
        }
    }

    /// Its error tells a missing object from a missing kind.
    pub async fn require(&self, object_ref: &ObjectRef) -> Result<Object, ApiError> {
        let live = self.transport.send(&Request::get(object_path(object_ref))).await?.json()?;
        secret::remember(&live);
        Ok(live)
    }

    /// Reads these Secrets, as far as this user may, so that their values are masked in later messages.
    pub async fn remember_secrets(&self, secrets: Vec<ObjectRef>) {
        for object_ref in secrets {
            let request =
                Request { priority: Priority::Dispensable, ..Request::get(object_path(&object_ref)) };
            if let Ok(live) = self.transport.send_quietly(&request).await.and_then(|reply| reply.json()) {
                secret::remember(&live);
            }
        }
    }

    /// The end of a container's log, or with `previous` that of its run before. It may hold any secret.
    pub async fn log(
        &self,
        pod: &ObjectRef,
        container: &str,
        previous: bool,
        lines: usize,
    ) -> Result<String, ApiError> {
        let path = format!(
            "{}/log?container={}&previous={previous}&tailLines={lines}",
            object_path(pod),
            escape(container)
        );
        let request =
            Request { max_bytes: MAX_LOG_BYTES, priority: Priority::Dispensable, ..Request::get(path) };
        Ok(String::from_utf8_lossy(&self.transport.send_quietly(&request).await?.body).into_owned())
    }

    /// Deletes `live` and no namesake of it: for that the answer is 409.
    pub async fn delete(
        &self,
        object_ref: &ObjectRef,
        live: &Object,
        params: DeleteParams,
    ) -> Result<(), ApiError> {
        let version = params.unchanged.then(|| live.metadata("resourceVersion"));
        let options = serde_json::json!({
            "propagationPolicy": if params.orphan { "Orphan" } else { "Background" },
            "preconditions": {"uid": live.metadata("uid"), "resourceVersion": version},
            "gracePeriodSeconds": params.grace_period,
            "dryRun": params.dry_run.then_some(["All"]),
        });
        // The server reads the body; audit logs show only the query.
        let path = object_path(object_ref) + if params.dry_run { "?dryRun=All" } else { "" };
        self.transport
            .send(&Request {
                cancellable: true,
                ..Request::with_body(Method::DELETE, path, options.to_string().into())
            })
            .await
            .map(drop)
    }

    /// The reply holds the stored object, which few callers need parsed.
    pub async fn create(
        &self,
        object_ref: &ObjectRef,
        body: &Body,
        params: PostParams,
    ) -> Result<Reply, ApiError> {
        self.write(Method::POST, list_path(&object_ref.resource, &object_ref.namespace), body, params).await
    }

    /// Fails with 409 if the object has changed since the `resourceVersion` that `body` holds.
    pub async fn replace(
        &self,
        object_ref: &ObjectRef,
        body: &Body,
        params: PostParams,
    ) -> Result<Reply, ApiError> {
        self.write(Method::PUT, object_path(object_ref), body, params).await
    }

    async fn write(
        &self,
        method: Method,
        path: String,
        body: &Body,
        params: PostParams,
    ) -> Result<Reply, ApiError> {
        let validation = if params.strict { "Strict" } else { "Warn" };
        let dry_run = if params.dry_run { "&dryRun=All" } else { "" };
        let path = format!("{path}?fieldManager={}&fieldValidation={validation}{dry_run}", params.manager);
        let request =
            Request { cancellable: !params.essential, ..Request::with_body(method, path, body.bytes()) };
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
                let (secrets, causes) = (secrets(), error.causes.iter_mut().map(|cause| &mut cause.1));
                for text in causes.chain([&mut error.message]) {
                    *text = secrets.scrub(text);
                }
                Err(error)
            }
        }
    }
}
