//! Follows the changes to a collection.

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

pub struct Watch {
    body: Body,
    unread: Vec<u8>,
}

impl Cluster {
    /// Watches `target`, or with `alone` false its whole collection. It starts with the present state.
    /// `None` if that is not possible, which a caller makes up for by reading.
    pub async fn watch(&self, object_ref: &ObjectRef, only_this_object: bool) -> Option<Watch> {
        self.watch_from(object_ref, only_this_object, "").await
    }

    /// The same, but with a `resourceVersion` it starts with the first change after that.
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
        Some(Watch { body: self.transport.stream(&Request::get(path)).await?, unread: Vec::new() })
    }
}

impl Watch {
    /// The next state of an object, and whether it is its last. `None` once the watch has ended.
    pub async fn next(&mut self) -> Option<(Object, bool)> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.unread[searched..].iter().position(|byte| *byte == b'\n') {
                let mut event: Value =
                    serde_json::from_slice(self.unread.drain(..=searched + end).as_slice()).ok()?;
                let object = Object(event.get_mut("object")?.take());
                return (event["type"] != "ERROR").then(|| (object, event["type"] == "DELETED"));
            }
            searched = Some(self.unread.len()).filter(|length| *length < MAX_EVENT_BYTES)?;
            let frame = tokio::time::timeout(WATCH_TIMEOUT, self.body.frame()).await.ok()??.ok()?;
            self.unread.extend_from_slice(frame.data_ref()?);
        }
    }
}
