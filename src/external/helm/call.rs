//! What a config asks of helm: a chart, a release's name, values and options.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::format::yaml;

/// Where a chart's content is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Chart {
    /// The bytes of a `.tgz`.
    Archive(Arc<[u8]>),
    /// The absolute path of a folder or an archive.
    Path(PathBuf),
}

/// The name, the values and the options that a chart is rendered with.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Release {
    pub name: String,
    pub values: Map<String, Value>,
    /// The release's namespace. Without one, it gets that of its [`super::ChartTarget`].
    pub namespace: Option<String>,
    /// A version of Kubernetes that takes the place of the cluster's.
    pub kube_version: Option<String>,
    /// API versions and kinds that are added to the cluster's.
    pub api_versions: Vec<String>,
    pub skip_crds: bool,
    pub no_hooks: bool,
    pub skip_tests: bool,
}

/// One call of `helmTemplate` or `parseHelmChart`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ChartCall {
    pub chart: Chart,
    pub release: Release,
    /// The rules by which helm's output is read.
    pub rules: yaml::Flavour,
}

/// The calls that one evaluation has made. Clones share one list.
#[derive(Clone, Default)]
pub struct ChartCalls {
    /// Whether the evaluation only lists its calls. Each then gives no object, and helm is not run.
    only_lists: bool,
    calls: Arc<Mutex<Vec<Arc<ChartCall>>>>,
}

impl ChartCalls {
    /// An empty list for an evaluation that does not run helm.
    pub fn listing() -> Self {
        Self { only_lists: true, ..Self::default() }
    }

    pub fn only_lists(&self) -> bool {
        self.only_lists
    }

    /// Whether a call has been given no object in place of its result, so that the evaluation's value is of no use.
    pub fn are_unanswered(&self) -> bool {
        self.only_lists && !self.calls.lock().is_empty()
    }

    pub fn add(&self, call: Arc<ChartCall>) {
        self.calls.lock().push(call);
    }

    /// Takes the calls so far out of the list.
    pub fn take(&self) -> Vec<Arc<ChartCall>> {
        std::mem::take(&mut self.calls.lock())
    }
}
