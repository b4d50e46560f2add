//! The flags and settings that a saved plan keeps, since planning its objects again needs them.

use serde::{Deserialize, Serialize};

use crate::plan::{Destination, PlanOptions};

/// The parts of [`PlanOptions`] and of a [`Destination`] that a saved plan stores.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedOptions {
    /// The address of the API server that the config names, if it names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The kubeconfig context by which the plan's cluster was reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    pub create: bool,
    pub validate: bool,
    pub force: bool,
    pub allow_data_loss: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adopt: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub take_tag: bool,
    pub tag: Option<String>,
    /// The value of the Tanka label by which garbage is collected, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pruned_label: Option<String>,
}

impl SavedOptions {
    pub(super) fn of(options: &PlanOptions, destination: &Destination) -> Self {
        Self {
            server: destination.pinned_server.clone(),
            context: destination.pinned_context.clone(),
            create: options.create,
            validate: options.validate,
            force: options.force,
            allow_data_loss: options.allow_data_loss,
            adopt: options.adopt.clone(),
            take_tag: options.take_tag,
            tag: destination.tag.clone(),
            pruned_label: destination.pruned_label.clone(),
        }
    }
}
