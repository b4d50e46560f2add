//! Reads and writes objects, as plain JSON: kube's own types drop nulls and unknown metadata.

use std::sync::atomic::Ordering;

use http::Method;

use super::transport::Request;
use super::{Cluster, Priority, Reply, escape, version_path};

use crate::object::{ApiError, ApiResource, Body, Object, ObjectRef, is_path_segment, secret};

const MAX_LOG_BYTES: usize = 1 << 20;

/// The options of a create or an update.
#[derive(Clone, Copy)]
pub struct PostParams {
    pub dry_run: bool,
    /// Whether the server refuses unknown fields, rather than dropping them with a warning.
    pub strict: bool,
    /// The name of the field manager.
    pub manager: &'static str,
    /// Whether the request is sent even after an interrupt, as the replacement of a deleted object must be.
    pub essential: bool,
}

/// The options of a delete.
#[derive(Clone, Copy, Default)]
pub struct DeleteParams {
    pub dry_run: bool,
    /// Whether the object must still have the `resourceVersion` that we saw, and not only the same UID.
    pub unchanged: bool,
    pub grace_period: Option<u64>,
    /// Whether the object's dependents stay. If not, they are deleted in the background.
    pub orphan: bool,
    /// Whether the request is sent even after an interrupt.
    pub essential: bool,
}

/// The URL path for a LIST, watch or create. `namespace` is empty for all namespaces, or for a cluster-scoped resource.
pub(super) fn list_path(resource: &ApiResource, namespace: &str) -> String {
    let namespace_part =
        if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(namespace)) };
    format!("{}{namespace_part}/{}", version_path(&resource.api_version), escape(&resource.plural))
}

pub(super) fn object_path(object_ref: &ObjectRef) -> String {
    format!("{}/{}", list_path(&object_ref.resource, &object_ref.namespace), escape(&object_ref.name))
}

impl Cluster {
    /// Reads an object, or gives `None` if the server answers 404.
    pub async fn get(&self, object_ref: &ObjectRef) -> Result<Option<Object>, ApiError> {
        match self.require(object_ref).await {
            Err(error) if error.is(404) => Ok(None),
            live => live.map(Some),
        }
    }

    /// Reads an object that must exist. The error tells a missing object from a missing kind.
    pub async fn require(&self, object_ref: &ObjectRef) -> Result<Object, ApiError> {
        let request = Request::get(object_path(object_ref));
        let live = self.transport.send(&request).await?.json()?;
        secret::remember(&live);
        Ok(live)
    }

    /// Reads a Secret, if it exists, so that its values are masked in later messages.
    pub async fn remember_secret(&self, object_ref: &ObjectRef) -> Result<Option<Object>, ApiError> {
        let request = Request { priority: Priority::BestEffort, ..Request::get(object_path(object_ref)) };
        match self.transport.send_quietly(&request).await.and_then(|reply| reply.json()) {
            Ok(live) => {
                secret::remember(&live);
                Ok(Some(live))
            }
            Err(error) if error.is(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Reads the StorageClass of a PersistentVolumeClaim. It gives `None` if the claim names none that exists.
    pub async fn storage_class_of(&self, claim: &Object) -> Result<Option<Object>, ApiError> {
        let Some(name) = claim["spec"]["storageClassName"].as_str().filter(|name| is_path_segment(name))
        else {
            return Ok(None);
        };
        let resource = ApiResource::guessed("storage.k8s.io/v1", "StorageClass").into();
        self.get(&ObjectRef { resource, namespace: String::new(), name: name.into() }).await
    }

    /// How many replies the server has sent over this connection.
    pub fn answer_count(&self) -> u64 {
        self.transport.answer_count.load(Ordering::Relaxed)
    }

    /// The present time by the server's clock, rounded down to a second, if a reply has told it.
    pub fn server_time(&self) -> Option<jiff::Timestamp> {
        let (received, date) = (*self.transport.last_date.lock())?;
        jiff::Timestamp::from_second(date.as_second().checked_add_unsigned(received.elapsed().as_secs())?)
            .ok()
    }

    /// Reads the last `lines` of a container's log, or with `previous` those from before its restart.
    /// They may hold any secret.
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
            Request { max_bytes: MAX_LOG_BYTES, priority: Priority::BestEffort, ..Request::get(path) };
        let reply = self.transport.send_quietly(&request).await?;
        Ok(String::from_utf8_lossy(&reply.body).into_owned())
    }

    /// Deletes `live`. If another object has taken its name since, the server answers 409.
    pub async fn delete(
        &self,
        object_ref: &ObjectRef,
        live: &Object,
        params: DeleteParams,
    ) -> Result<(), ApiError> {
        let version = if params.unchanged { Some(live.metadata("resourceVersion")) } else { None };
        let dry_run = if params.dry_run { Some(["All"]) } else { None };
        let options = serde_json::json!({
            "propagationPolicy": if params.orphan { "Orphan" } else { "Background" },
            "preconditions": {"uid": live.metadata("uid"), "resourceVersion": version},
            "gracePeriodSeconds": params.grace_period,
            "dryRun": dry_run,
        });
        let mut path = object_path(object_ref);
        if params.dry_run {
            // The server goes by the body, but audit logs show only the query.
            path += "?dryRun=All";
        }
        let body = options.to_string().into();
        let request =
            Request { cancellable: !params.essential, ..Request::with_body(Method::DELETE, path, body) };
        self.transport.send(&request).await?;
        Ok(())
    }

    /// Creates an object. The reply holds the stored object, which few callers need parsed.
    pub async fn create(
        &self,
        object_ref: &ObjectRef,
        body: &Body,
        params: PostParams,
    ) -> Result<Reply, ApiError> {
        let path = list_path(&object_ref.resource, &object_ref.namespace);
        self.write(Method::POST, path, body, params).await
    }

    /// Updates an object with a PUT. It fails with 409 if the object has changed since the `resourceVersion` in `body`.
    pub async fn replace(
        &self,
        object_ref: &ObjectRef,
        body: &Body,
        params: PostParams,
    ) -> Result<Reply, ApiError> {
        self.write(Method::PUT, object_path(object_ref), body, params).await
    }

    /// Sends a create or an update, and masks the body's secret values in the server's warnings and errors.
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
                let secrets = secrets();
                for (_, cause) in &mut error.causes {
                    *cause = secrets.scrub(cause);
                }
                error.message = secrets.scrub(&error.message);
                Err(error)
            }
        }
    }
}
