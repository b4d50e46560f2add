//! Stands in for the Job controller: each Job ends as soon as kubemeld starts to watch it.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::faults::{Effect, Proxy};
use super::objects::job;
use super::statuses::{job_complete, job_failed};
use super::{Edit, Scenario};

pub const EVENTS: &str = "/metadata/annotations/helm.sh~1hook";
pub const WEIGHT: &str = "/metadata/annotations/helm.sh~1hook-weight";
pub const DELETE_POLICY: &str = "/metadata/annotations/helm.sh~1hook-delete-policy";

pub fn hook(name: &str, events: &str) -> Value {
    job(name).with(EVENTS, events)
}

#[derive(Default)]
struct Book {
    doomed: Vec<String>,
    runs: Vec<String>,
}

pub struct Jobs {
    /// Runs of kubemeld must go through this one.
    pub scenario: Scenario,
    book: Arc<Mutex<Book>>,
    _proxy: Proxy,
}

impl Jobs {
    pub fn start(scenario: &Scenario) -> Self {
        Self::noting(scenario, |_| String::new())
    }

    /// Each run is noted as its name, followed by what `note` says while it lasts.
    pub fn noting(scenario: &Scenario, note: impl Fn(&Scenario) -> String + Send + Sync + 'static) -> Self {
        let (book, direct) = (Arc::<Mutex<Book>>::default(), scenario.clone());
        let shared = book.clone();
        let proxy = Proxy::start(move |call| {
            let watched =
                call.uri.split_once("/jobs?watch=true").and_then(|(_, query)| query.split_once("name%3D"));
            if let Some((_, name)) = watched {
                let mut book = shared.lock().unwrap();
                book.runs.push(format!("{name}{}", note(&direct)));
                let fails = book.doomed.extract_if(.., |doomed| doomed == name).next().is_some();
                direct.set_status(&job(name), if fails { job_failed() } else { job_complete() });
            }
            Effect::Pass
        });
        Self { scenario: proxy.before(scenario), book, _proxy: proxy }
    }

    pub fn fail_once(&self, name: &str) {
        self.book.lock().unwrap().doomed.push(name.into());
    }

    /// Those since the last call.
    pub fn runs(&self) -> String {
        std::mem::take(&mut self.book.lock().unwrap().runs).join(" ")
    }
}
