//! Lists objects, a page at a time.

use super::objects::list_path;
use super::page::{Page, PageItem};
use super::transport::{MAX_REPLY_BYTES, Request};
use super::{Cluster, Priority, escape};
use crate::object::{ApiError, ApiResource, Object, is_built_in};

/// How often a list is begun before a 410 counts as its failure.
const MAX_STARTS: usize = 4;

/// The options of a LIST.
#[derive(Clone, Copy)]
pub struct ListParams<'a> {
    pub resource: &'a ApiResource,
    /// The namespace to list, or empty for all namespaces.
    pub namespace: &'a str,
    /// The most objects in one page.
    pub limit: usize,
    /// The most bytes in one page. A larger reply is an error.
    pub max_bytes: usize,
    /// A label selector, or empty.
    pub selector: &'a str,
    /// A field selector, or empty.
    pub fields: &'a str,
    /// Whether to ask for `PartialObjectMetadata` in place of whole objects.
    pub metadata_only: bool,
    pub priority: Priority,
}

impl<'a> ListParams<'a> {
    pub fn new(resource: &'a ApiResource, namespace: &'a str, limit: usize) -> Self {
        Self {
            resource,
            namespace,
            limit,
            max_bytes: MAX_REPLY_BYTES,
            selector: "",
            fields: "",
            metadata_only: false,
            priority: Priority::Essential,
        }
    }

    /// The request for one page. `continue_token` is empty for the first page.
    fn request(&self, continue_token: &str) -> Request {
        let mut path = format!("{}?limit={}", list_path(self.resource, self.namespace), self.limit);
        let query =
            [("labelSelector", self.selector), ("fieldSelector", self.fields), ("continue", continue_token)];
        for (name, value) in query {
            if !value.is_empty() {
                path += &format!("&{name}={}", escape(value));
            }
        }
        let mut request =
            Request { max_bytes: self.max_bytes, priority: self.priority, ..Request::get(path) };
        if self.metadata_only {
            request.accept =
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        }
        request
    }
}

/// A LIST that is under way.
pub struct Pages<'a> {
    cluster: &'a Cluster,
    params: ListParams<'a>,
    /// The token that asks for the next page. It is empty before the first page, and `None` after the last.
    continue_token: Option<String>,
}

impl Cluster {
    /// Prepares a LIST whose pages the caller reads one by one. No request is sent yet.
    pub fn pages<'a>(&'a self, params: ListParams<'a>) -> Pages<'a> {
        Pages { cluster: self, params, continue_token: Some(String::new()) }
    }

    /// Reads every page of a LIST, and gives what `read` makes of each item.
    ///
    /// The list starts again if the server answers 410, which says that it has dropped the snapshot that the pages
    /// so far came from.
    pub async fn list(
        &self,
        params: ListParams<'_>,
        read: impl Fn(&PageItem) -> Option<Object>,
    ) -> Result<Vec<Object>, ApiError> {
        let mut objects = Vec::new();
        let mut pages = self.pages(params);
        let mut starts = 1;
        loop {
            match pages.next().await {
                Ok(Some(page)) => objects.extend(page.items(params.resource).filter_map(|item| read(&item))),
                Ok(None) => return Ok(objects),
                Err(error) if error.is(410) && starts < MAX_STARTS => {
                    objects.clear();
                    pages = self.pages(params);
                    starts += 1;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Lists objects without their `managedFields`, or gives `None` if the user may not.
    /// An empty `namespace` means all.
    pub async fn list_if_allowed(
        &self,
        resource: &ApiResource,
        namespace: &str,
    ) -> Result<Option<Vec<Object>>, ApiError> {
        let read = |item: &PageItem| {
            let mut live = item.full()?;
            live.metadata_mut().remove("managedFields");
            Some(live)
        };
        match self.list(ListParams::new(resource, namespace, 500), read).await {
            Err(error) if error.is(403) => Ok(None),
            listed => listed.map(Some),
        }
    }

    /// How many objects a LIST would give, if the server will say. That costs the server a count of keys.
    pub async fn count(&self, resource: &ApiResource, namespace: &str) -> Option<usize> {
        let params = ListParams {
            metadata_only: true,
            priority: Priority::BestEffort,
            ..ListParams::new(resource, namespace, 1)
        };
        match self.pages(params).next().await {
            Ok(Some(page)) => page.total(),
            Ok(None) | Err(_) => None,
        }
    }
}

impl Pages<'_> {
    /// Reads the next page, or gives `None` after the last. A custom kind that the server lacks has no page.
    ///
    /// The server's warnings are left out: a search through every kind would meet every deprecation.
    pub async fn next(&mut self) -> Result<Option<Page>, ApiError> {
        let Some(continue_token) = &self.continue_token else { return Ok(None) };
        let request = self.params.request(continue_token);
        let page = match self.cluster.transport.send_quietly(&request).await {
            Err(error) if error.is(404) && !is_built_in(self.params.resource.group()) => {
                self.continue_token = None;
                return Ok(None);
            }
            reply => Page::of(&reply?)?,
        };
        self.continue_token = match page.continue_token() {
            "" => None,
            token => Some(token.into()),
        };
        Ok(Some(page))
    }

    pub fn is_finished(&self) -> bool {
        self.continue_token.is_none()
    }
}
