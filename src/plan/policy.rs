//! The choices that shape a plan.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::desired::RECREATE;
use super::ownership::App;
use super::{Autoscalers, Change, Desired, LazyLineage, Mode};
use crate::base::diagnostic::{Failure, Result, list_some};
use crate::object::lineage::Lineage;
use crate::object::{Object, Selection, Target};

/// What decides the plan. A saved plan keeps only what planning its objects again needs.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    #[serde(skip)]
    pub mode: Mode,
    #[serde(skip)]
    pub purpose: Purpose,
    /// Whether hooks are ordinary objects, as they are in a patch, and in a plan of version 1.
    #[serde(skip)]
    pub ignores_hooks: bool,
    /// The namespace of the objects that name none.
    #[serde(skip)]
    pub namespace: String,
    /// The server that the config names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The context by which an environment has reached it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    pub create: bool,
    pub validate: bool,
    #[serde(skip)]
    pub ignore_unknown: bool,
    /// Whether to recreate any object whose change the server refuses as immutable.
    pub force: bool,
    pub allow_data_loss: bool,
    /// The field managers whose fields count as ours.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adopt: Vec<String>,
    /// Whether to write and delete objects that have another app's tag or label, and to collect those of another origin.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub take_tag: bool,
    /// The collection tag to put on every object.
    pub tag: Option<String>,
    /// The value of Tanka's label to collect by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pruned_label: Option<String>,
    #[serde(skip)]
    pub lineage: LazyLineage,
    /// Whether writes leave that out.
    #[serde(skip)]
    pub omits_lineage: bool,
    /// `None` collects nothing.
    #[serde(skip)]
    pub collection: Option<Collection>,
    #[serde(skip)]
    pub max_deletions: Option<usize>,
    #[serde(skip)]
    pub selection: Selection,
    /// The CRDs of the environments that go before this one in its cluster.
    #[serde(skip)]
    pub earlier_definitions: Vec<Arc<Object>>,
    /// The namespaces that the run has written by then.
    #[serde(skip)]
    pub earlier_namespaces: Arc<HashSet<String>>,
    /// The apps that the run deploys to this cluster, if it has many environments.
    #[serde(skip)]
    pub peers: Arc<[App]>,
    /// The config's own autoscalers, selected or not.
    #[serde(skip)]
    pub autoscalers: Arc<Autoscalers>,
    /// A sentence for each input that gave no object, or that was passed over.
    #[serde(skip)]
    pub omissions: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Deploy,
    Delete,
    Validate,
}

#[derive(Clone, Default)]
pub struct Collection {
    pub tags_from_input: bool,
    /// Whether to collect by a Tanka environment's label too.
    pub prunes: bool,
    pub all_namespaces: bool,
    pub allow_empty: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            mode: Mode::Merge,
            purpose: Purpose::Deploy,
            ignores_hooks: false,
            namespace: String::new(),
            server: None,
            context: None,
            create: true,
            validate: true,
            ignore_unknown: false,
            force: false,
            allow_data_loss: false,
            adopt: Vec::new(),
            take_tag: false,
            tag: None,
            pruned_label: None,
            lineage: LazyLineage::default(),
            omits_lineage: false,
            collection: None,
            max_deletions: None,
            selection: Selection::default(),
            earlier_definitions: Vec::new(),
            earlier_namespaces: Arc::default(),
            peers: Arc::default(),
            autoscalers: Arc::default(),
            omissions: Vec::new(),
        }
    }
}

impl Policy {
    pub fn noted_lineage(&self) -> Option<&Lineage> {
        (!self.omits_lineage).then(|| self.lineage.get()).flatten()
    }

    pub fn collects_by_its_own_mark(&self) -> bool {
        self.collection.is_some() && (self.tag.is_some() || self.pruned_label.is_some())
    }

    /// Whether an input with no object may cause deletions that nobody has agreed to.
    pub fn minds_empty_input(&self) -> bool {
        self.collection.as_ref().is_some_and(|collection| !collection.allow_empty)
    }

    pub(super) fn may_recreate(&self, desired: &Desired) -> bool {
        desired.mode != Mode::Patch && (self.force || desired.object().annotation(RECREATE) == Some("true"))
    }

    /// Refuses a change that the policy forbids.
    pub(super) fn permit(&self, desired: &Desired, change: Change) -> Result<Change> {
        match change {
            Change::Create(_) if desired.mode == Mode::Patch => {
                Err(desired.error("it was not found, so it cannot be patched").into())
            }
            Change::Create(_) if !self.create => {
                Err(desired.error("it does not exist, and --create=false forbids creating it").into())
            }
            change => Ok(change),
        }
    }

    pub fn limit_deletions(&self, deleted: &[Target]) -> Result<()> {
        let Some(limit) = self.max_deletions.filter(|limit| deleted.len() > *limit) else { return Ok(()) };
        let (count, names) =
            (deleted.len(), list_some(&Vec::from_iter(deleted.iter().map(Target::to_string)), 20));
        Err(Failure::new(format!(
            "the plan deletes {count} objects, and --max-deletions allows {limit}: {names}"
        )))
    }
}
