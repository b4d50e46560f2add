//! Reads and writes objects, as plain JSON: kube's own types drop nulls and unknown metadata.

use http::Method;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::transport::{Request, TOO_LARGE};
use super::{ApiError, Cluster, escape, version_path};
use crate::json;
use crate::merge::MANAGER;
use crate::object::{self, Object, Resource, Target};

#[derive(Clone, Copy)]
pub struct Write {
    pub dry_run: bool,
    /// Whether the server refuses unknown fields, rather than dropping them with a warning.
    pub strict: bool,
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
}

#[derive(Deserialize)]
pub struct Page {
    #[serde(default)]
    metadata: Value,
    items: Option<Vec<Box<RawValue>>>,
}

impl Page {
    /// The token for the next page, or empty on the last.
    pub fn next(&self) -> &str {
        json::text(&self.metadata["continue"])
    }

    /// Each item's name, and a way to parse it: most items of a crowded page are never needed.
    pub fn items<'a>(
        &'a self,
        resource: &'a Resource,
    ) -> impl Iterator<Item = (String, impl Fn() -> Option<Object> + 'a)> {
        #[derive(Deserialize)]
        struct Named {
            metadata: Name,
        }
        #[derive(Deserialize)]
        struct Name {
            name: String,
        }
        self.items.iter().flatten().map(move |item| {
            let name = serde_json::from_str::<Named>(item.get()).map(|named| named.metadata.name);
            let parse = move || {
                // A list's items may leave out their type.
                let mut fields: serde_json::Map<_, _> = serde_json::from_str(item.get()).ok()?;
                fields.insert("apiVersion".into(), resource.api_version.as_str().into());
                fields.insert("kind".into(), resource.kind.as_str().into());
                Some(Object(fields.into()))
            };
            (name.unwrap_or_default(), parse)
        })
    }
}

fn collection_path(resource: &Resource, namespace: &str) -> String {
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

    /// `None` if the page is larger than `listing` allows.
    pub async fn list(&self, listing: &Listing<'_>) -> Result<Option<Page>, ApiError> {
        let mut path =
            format!("{}?limit={}", collection_path(listing.resource, listing.namespace), listing.limit);
        if !listing.after.is_empty() {
            path += &format!("&continue={}", escape(listing.after));
        }
        match self.transport.send(&Request { max_bytes: listing.max_bytes, ..Request::get(path) }).await {
            Err(error) if error.is(TOO_LARGE) => Ok(None),
            reply => reply?.json().map(Some),
        }
    }

    pub async fn create(&self, target: &Target, object: &Object, how: Write) -> Result<Object, ApiError> {
        self.write(Method::POST, collection_path(&target.resource, &target.namespace), object, how).await
    }

    /// Fails with 409 if the object has changed since the `resourceVersion` that `object` holds.
    pub async fn replace(&self, target: &Target, object: &Object, how: Write) -> Result<Object, ApiError> {
        self.write(Method::PUT, object_path(target), object, how).await
    }

    async fn write(
        &self,
        method: Method,
        path: String,
        object: &Object,
        how: Write,
    ) -> Result<Object, ApiError> {
        let validation = if how.strict { "Strict" } else { "Warn" };
        let dry_run = if how.dry_run { "&dryRun=All" } else { "" };
        let path = format!("{path}?fieldManager={MANAGER}&fieldValidation={validation}{dry_run}");
        match self.transport.send_quietly(&Request::with_body(method, path, object)).await {
            Ok(reply) => {
                reply
                    .warnings
                    .iter()
                    .for_each(|warning| self.transport.notices.warn(object::scrub(warning, object)));
                reply.json()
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
