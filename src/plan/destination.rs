//! Where one environment is deployed to, and which other environments of the run are deployed there.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::app::AppId;
use crate::object::{ClusterId, Object, ObjectKey};

/// The cluster, default namespace and tag that one environment is deployed with, from the flags and its own settings.
#[derive(Clone, Default)]
pub struct Destination {
    pub cluster: ClusterId,
    /// The namespace of the objects that name none.
    pub namespace: String,
    /// The tag to put on every object.
    pub tag: Option<String>,
    /// The value of Tanka's label, if the environment puts that on its objects.
    pub label: Option<String>,
    /// The value of Tanka's label, if the run collects garbage by it.
    pub pruned_label: Option<String>,
    /// The namespace to which `--prune -n` limits garbage collection.
    pub pruned_namespace: Option<String>,
    /// The app whose lock and inventory the run uses. It is named by the tag, or else by the label.
    pub app: Option<AppId>,
    /// The environment's name, for the inventory.
    pub name: Option<String>,
    /// Whether the config writes that name, so that it is not merely the path of the entry point.
    pub is_name_written: bool,
    /// The apps that this run renames to its own.
    pub former_apps: BTreeSet<AppId>,
    /// The namespace that the app's inventory lies in, or is to lie in.
    pub inventory_namespace: Option<String>,
    /// Whether the environment has been removed from its repository, and the run deletes what is left of it.
    pub is_retired: bool,
    /// The server's address, if the config has chosen the cluster. A saved plan finds the cluster again by this.
    pub pinned_server: Option<String>,
    /// The kubeconfig context by which the cluster was reached. A saved plan goes by this where an address has several clusters.
    pub pinned_context: Option<String>,
}

impl Destination {
    /// Makes `app` the one whose objects are garbage, for a run that has no config to name it.
    pub fn collect_by(&mut self, app: AppId) {
        match &app {
            AppId::Tag(tag) => self.tag = Some(tag.clone()),
            AppId::TankaLabel(label) => {
                self.tag = None;
                self.label = Some(label.clone());
                self.pruned_label = Some(label.clone());
            }
        }
        self.app = Some(app);
    }
}

/// What the run's environments have in one cluster, this one included. Only `crds` and `namespaces` are filled in
/// for an environment that is alone in its cluster.
#[derive(Clone, Default)]
pub struct Peers {
    /// The CRDs that the run has written by the time that this environment is written.
    pub crds: Arc<Vec<Arc<Object>>>,
    /// The names of the CRDs that the run changes. They are known once every environment is planned.
    pub changed_crds: Arc<HashSet<String>>,
    /// The Namespaces that the run has written by the time that this environment is written.
    pub namespaces: Arc<HashSet<String>>,
    /// Every object that any of the environments names.
    pub objects: Arc<HashSet<ObjectKey>>,
    /// The objects of the environments that `--target` leaves out.
    pub unselected: Arc<HashSet<ObjectKey>>,
    /// The tags of the environments.
    pub tags: Arc<HashSet<String>>,
    /// The Tanka labels of the environments.
    pub labels: Arc<HashSet<String>>,
}
