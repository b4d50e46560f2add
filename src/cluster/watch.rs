//! Watches objects for changes.

use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;

use super::objects::list_path;
use super::transport::Request;
use super::{Cluster, escape};
use crate::object::{Object, ObjectRef};

/// After this the server ends a watch, so that one which has silently died is soon replaced.
const WATCH_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);
const MAX_EVENT_BYTES: usize = 16 << 20;

/// An open watch, whose events come one to a line.
pub struct Watch {
    body: Body,
    /// The bytes that have arrived and are not parsed yet.
    unread: Vec<u8>,
}

impl Cluster {
    /// Watches one object, or without `only_this_object` all of its resource and namespace.
    /// It starts with their present state.
    ///
    /// Gives `None` if no watch can be opened. The caller must then poll.
    pub async fn watch(&self, object_ref: &ObjectRef, only_this_object: bool) -> Option<Watch> {
        self.watch_from(object_ref, only_this_object, "").await
    }

    /// Watches like [`Self::watch`], but starts with the first change after the resource version `version`,
    /// unless that is empty.
    pub async fn watch_from(
        &self,
        object_ref: &ObjectRef,
        only_this_object: bool,
        version: &str,
    ) -> Option<Watch> {
        let mut path = format!(
            "{}?watch=true&timeoutSeconds={}",
            list_path(&object_ref.resource, &object_ref.namespace),
            WATCH_TIMEOUT.as_secs()
        );
        if !version.is_empty() {
            path += &format!("&resourceVersion={}", escape(version));
        }
        if only_this_object && !object_ref.name.contains([',', '=', '\\', '!']) {
            path += &format!("&fieldSelector=metadata.name%3D{}", escape(&object_ref.name));
        }
        let body = self.transport.stream(&Request::get(path)).await?;
        Some(Watch { body, unread: Vec::new() })
    }
}

impl Watch {
    /// The next state of an object, and whether the object has been deleted. Gives `None` once the watch has ended.
    pub async fn next(&mut self) -> Option<(Object, bool)> {
        let line_end = self.read_line().await?;
        let mut event: Value = serde_json::from_slice(self.unread.drain(..=line_end).as_slice()).ok()?;
        let object = Object(event.get_mut("object")?.take());
        if event["type"] == "ERROR" {
            return None;
        }
        let is_deleted = event["type"] == "DELETED";
        Some((object, is_deleted))
    }

    /// Reads until `unread` holds a whole line, and gives the position of its newline.
    async fn read_line(&mut self) -> Option<usize> {
        let mut searched = 0;
        loop {
            if let Some(offset) = self.unread[searched..].iter().position(|byte| *byte == b'\n') {
                return Some(searched + offset);
            }
            searched = self.unread.len();
            if searched >= MAX_EVENT_BYTES {
                return None;
            }
            let Ok(Some(Ok(frame))) = tokio::time::timeout(WATCH_TIMEOUT, self.body.frame()).await else {
                return None;
            };
            self.unread.extend_from_slice(frame.data_ref()?);
        }
    }
}
