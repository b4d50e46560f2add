//! The choices that shape a run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::object::Selection;
use crate::plan::Mode;

/// What decides the plan. A saved plan keeps only what planning its objects again needs.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    #[serde(skip)]
    pub mode: Mode,
    pub create: bool,
    pub validate: bool,
    #[serde(skip)]
    pub ignore_unknown: bool,
    /// Whether to recreate any object whose change the server refuses as immutable.
    pub force: bool,
    pub allow_data_loss: bool,
    /// The collection tag to put on every object.
    pub tag: Option<String>,
    /// `None` collects nothing.
    #[serde(skip)]
    pub collection: Option<Collection>,
    #[serde(skip)]
    pub max_deletions: Option<usize>,
    #[serde(skip)]
    pub selection: Selection,
}

#[derive(Clone)]
pub struct Collection {
    pub tags_from_input: bool,
    pub all_namespaces: bool,
    pub allow_empty: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            mode: Mode::Merge,
            create: true,
            validate: true,
            ignore_unknown: false,
            force: false,
            allow_data_loss: false,
            tag: None,
            collection: None,
            max_deletions: None,
            selection: Selection::default(),
        }
    }
}

/// How a plan is carried out.
#[derive(Clone, Copy)]
pub struct Pace {
    /// Whether to wait for the last wave too, and for deleted objects to be gone.
    pub wait: bool,
    /// How long all waiting may take.
    pub timeout: Duration,
    pub grace_period: Option<u64>,
    /// Whether a failed write or wait undoes the run.
    pub rollback: bool,
}
