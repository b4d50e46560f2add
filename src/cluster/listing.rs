//! The one pager.

use super::objects::list_path;
use super::page::{Page, PageItem};
use super::transport::{MAX_REPLY_BYTES, Request};
use super::{Cluster, Priority, escape};
use crate::object::{ApiError, ApiResource, Object, is_built_in};

/// How often a list is begun before a 410 counts as its failure.
const MAX_STARTS: usize = 4;

#[derive(Clone, Copy)]
pub struct ListParams<'a> {
    pub resource: &'a ApiResource,
    /// Empty for all namespaces.
    pub namespace: &'a str,
    /// The most objects, and the most bytes, of one page.
    pub limit: usize,
    pub max_bytes: usize,
    /// A label selector, or empty.
    pub selector: &'a str,
    /// A field selector, or empty.
    pub fields: &'a str,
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

    fn request(&self, continue_token: &str) -> Request {
        let mut path = format!("{}?limit={}", list_path(self.resource, self.namespace), self.limit);
        for (name, value) in
            [("labelSelector", self.selector), ("fieldSelector", self.fields), ("continue", continue_token)]
        {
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

pub struct Pages<'a> {
    cluster: &'a Cluster,
    params: ListParams<'a>,
    /// Asks for the next page. `None` after the last.
    continue_token: Option<String>,
}

impl Cluster {
    /// No request is sent yet.
    pub fn pages<'a>(&'a self, params: ListParams<'a>) -> Pages<'a> {
        Pages { cluster: self, params, continue_token: Some(String::new()) }
    }

    /// What `read` makes of each object of a collection. The list starts again if the server answers 410, which says
    /// that it has dropped the snapshot that the earlier pages came from.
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

    /// A collection's objects, less their `managedFields`. `namespace` is empty for all. `None` if the user may not list them.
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

    /// How many objects a collection has, if the server will say. That costs it a count of keys.
    pub async fn count(&self, resource: &ApiResource, namespace: &str) -> Option<usize> {
        let params = ListParams {
            metadata_only: true,
            priority: Priority::Dispensable,
            ..ListParams::new(resource, namespace, 1)
        };
        self.pages(params).next().await.ok()??.total()
    }
}

impl Pages<'_> {
    /// A custom kind that the server lacks has no page. The server's warnings are left out: a search through
    /// every kind would meet every deprecation.
    pub async fn next(&mut self) -> Result<Option<Page>, ApiError> {
        let Some(continue_token) = &self.continue_token else { return Ok(None) };
        let page: Option<Page> =
            match self.cluster.transport.send_quietly(&self.params.request(continue_token)).await {
                Err(error) if error.is(404) && !is_built_in(self.params.resource.group()) => None,
                reply => Some(Page::of(&reply?)?),
            };
        self.continue_token = page
            .as_ref()
            .map(Page::continue_token)
            .filter(|continue_token| !continue_token.is_empty())
            .map(String::from);
        Ok(page)
    }

    pub fn is_finished(&self) -> bool {
        self.continue_token.is_none()
    }
}
