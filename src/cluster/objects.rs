//! Reads and writes objects, as plain JSON: kube's own types drop nulls and unknown metadata.

use http::Method;

use super::page::Page;
use super::transport::{MAX_REPLY_BYTES, Reply, Request};
use super::{ApiError, Cluster, escape, version_path};

use crate::object::{self, Object, Resource, Target};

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
}

/// One page's worth of a collection.
pub struct Listing<'a> {
    pub resource: &'a Resource,
    /// Empty for all namespaces.
    pub namespace: &'a str,
    pub limit: usize,
    /// The `next` of the page before, or empty.
    pub after: &'a str,
    pub max_bytes: usize,
    /// A label selector, or empty.
    pub selector: &'a str,
    pub metadata_only: bool,
}

impl<'a> Listing<'a> {
    pub fn new(resource: &'a Resource, namespace: &'a str, limit: usize) -> Self {
        Self {
            resource,
            namespace,
            limit,
            after: "",
            max_bytes: MAX_REPLY_BYTES,
            selector: "",
            metadata_only: false,
        }
    }
}

pub(super) fn collection_path(resource: &Resource, namespace: &str) -> String {
    let scope =
        if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(namespace)) };
    format!("{}{scope}/{}", version_path(&resource.api_version), escape(&resource.plural))
}

fn object_path(target: &Target) -> String {
    format!("{}/{}", collection_path(&target.resource, &target.namespace), escape(&target.name))
}

impl Cluster {
    pub async fn get(&self, target: &Target) -> Result<Option<Object>, ApiError> {
        match self.transport.send(&Request::get(object_path(target))).await {
            Err(error) if error.is(404) => Ok(None),
            reply => reply?.json().map(Some),
        }
    }

    /// The server's warnings are left out: a search through every kind would meet every deprecation.
    pub async fn list(&self, listing: &Listing<'_>) -> Result<Page, ApiError> {
        let mut path =
            format!("{}?limit={}", collection_path(listing.resource, listing.namespace), listing.limit);
        for (name, value) in [("labelSelector", listing.selector), ("continue", listing.after)] {
            if !value.is_empty() {
                path += &format!("&{name}={}", escape(value));
            }
        }
        let mut request =
            Request { max_bytes: listing.max_bytes, patient: !listing.metadata_only, ..Request::get(path) };
        if listing.metadata_only {
            request.accept =
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        }
        self.transport.send_quietly(&request).await?.json()
    }

    /// Deletes `live` and no namesake of it: for that the answer is 409. Its dependents go in the background.
    pub async fn delete(&self, target: &Target, live: &Object, how: Removal) -> Result<(), ApiError> {
        let version = how.unchanged.then(|| live.metadata("resourceVersion"));
        let options = serde_json::json!({
            "propagationPolicy": "Background",
            "preconditions": {"uid": live.metadata("uid"), "resourceVersion": version},
            "gracePeriodSeconds": how.grace_period,
            "dryRun": how.dry_run.then_some(["All"]),
        });
        // The server reads the body; audit logs show only the query.
        let path = object_path(target) + if how.dry_run { "?dryRun=All" } else { "" };
        self.transport
            .send(&Request { optional: true, ..Request::with_body(Method::DELETE, path, &options) })
            .await
            .map(drop)
    }

    /// The reply holds the stored object, which few callers need parsed.
    pub async fn create(&self, target: &Target, object: &Object, how: Write) -> Result<Reply, ApiError> {
        self.write(Method::POST, collection_path(&target.resource, &target.namespace), object, how).await
    }

    /// Fails with 409 if the object has changed since the `resourceVersion` that `object` holds.
    pub async fn replace(&self, target: &Target, object: &Object, how: Write) -> Result<Reply, ApiError> {
        self.write(Method::PUT, object_path(target), object, how).await
    }

    async fn write(
        &self,
        method: Method,
        path: String,
        object: &Object,
        how: Write,
    ) -> Result<Reply, ApiError> {
        let validation = if how.strict { "Strict" } else { "Warn" };
        let dry_run = if how.dry_run { "&dryRun=All" } else { "" };
        let path = format!("{path}?fieldManager={}&fieldValidation={validation}{dry_run}", how.manager);
        match self
            .transport
            .send_quietly(&Request { optional: !how.essential, ..Request::with_body(method, path, object) })
            .await
        {
            Ok(reply) => {
                reply
                    .warnings
                    .iter()
                    .for_each(|warning| self.transport.notices.warn(object::scrub(warning, object)));
                Ok(reply)
            }
            Err(mut error) => {
                let texts =
                    error.causes.iter_mut().map(|(_, objection)| objection).chain([&mut error.message]);
                texts.for_each(|text| *text = object::scrub(text, object));
                Err(error)
            }
        }
    }
}
