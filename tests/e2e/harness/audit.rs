//! What kubemeld asked of the server, by the server's own account.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use serde_json::Value;

use super::apps::is_for_app_state;
use super::{Edit, Scenario, eventually};

#[derive(Debug)]
pub struct Request {
    /// As RBAC names it: `get`, `list`, `create`, `update` and so on.
    pub verb: String,
    /// The plural, or empty for discovery and schemas.
    pub resource: String,
    pub uri: String,
    pub code: u64,
    /// The `username`, `uid`, `groups` and `extra` that it asked to act as, or null.
    pub impersonated: Value,
}

impl Request {
    /// Whether it could have changed a stored object.
    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str())
            && !self.uri.contains("dryRun=All")
            && !self.resource.ends_with("reviews")
    }

    /// Whether it names an app's inventory or Lease, or looks for one.
    pub fn is_for_app_state(&self) -> bool {
        is_for_app_state(&self.uri)
    }
}

impl Scenario {
    /// The requests that this scenario's runs of kubemeld make during `action`, in order of arrival.
    pub fn requests_during<T>(&self, action: impl FnOnce() -> T) -> (T, Vec<Request>) {
        let mut log = File::open(self.plane().folder().join("audit.log")).unwrap();
        let start = log.seek(SeekFrom::End(0)).unwrap();
        let result = action();
        // An arrival is logged before the reply is sent, but the end may be logged after it.
        let requests = eventually("the audit log", || {
            let mut bytes = Vec::new();
            log.seek(SeekFrom::Start(start)).and_then(|_| log.read_to_end(&mut bytes)).unwrap();
            ended_requests(&String::from_utf8_lossy(&bytes), self.uid)
        });
        (result, requests)
    }

    pub fn writes_during<T>(&self, action: impl FnOnce() -> T) -> (T, Vec<Request>) {
        let (result, requests) = self.requests_during(action);
        (result, requests.into_iter().filter(Request::is_write).collect())
    }

    #[track_caller]
    pub fn without_writing<T>(&self, action: impl FnOnce() -> T) -> T {
        let (result, writes) = self.writes_during(action);
        assert!(writes.is_empty(), "expected no write, got {writes:#?}");
        result
    }
}

/// None while any of them is still open.
fn ended_requests(log: &str, uid: usize) -> Option<Vec<Request>> {
    let ours = format!(r#""uid":"{uid}""#);
    // The first and last lines may be cut short.
    let events: Vec<Value> =
        log.lines().filter(|line| line.contains(&ours)).filter_map(|line| line.parse().ok()).collect();
    let ends: HashMap<&str, &Value> = events
        .iter()
        .filter(|event| event["stage"] == "ResponseComplete" || event["stage"] == "Panic")
        .map(|event| (event.text("/auditID"), event))
        .collect();
    let arrivals = events.iter().filter(|event| event["stage"] == "RequestReceived");
    arrivals
        .map(|arrival| {
            let end = ends.get(arrival.text("/auditID"))?;
            Some(Request {
                verb: end.text("/verb").to_owned(),
                resource: end["objectRef"]["resource"].as_str().unwrap_or_default().to_owned(),
                uri: end.text("/requestURI").to_owned(),
                code: end["responseStatus"]["code"].as_u64().unwrap_or_default(),
                impersonated: end["impersonatedUser"].clone(),
            })
        })
        .collect()
}
