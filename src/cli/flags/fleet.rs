//! The flags that make a run one of many environments.

use super::input::InputFlags;
use crate::base::diagnostic::Result;
use crate::format::selector::Selector;
use crate::render::search::FolderSearch;
use crate::run::select::{Filter, OnRemoved};
use crate::run::{Context, Inputs};

#[derive(clap::Args)]
#[command(next_help_heading = "Fleet")]
pub struct FleetFlags {
    /// Take each input as an environment of its own, and search folders for them
    #[arg(long, conflicts_with = "exec")]
    pub each: bool,
    /// With --each or --plan, only the environments with these labels, such as 'tier=prod,ring in (1,2)'
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Vec<Selector>,
    /// With --each, only the environments that the changes since the merge base with this git revision affect
    #[arg(long, value_name = "REV")]
    changed_since: Option<String>,
}

impl FleetFlags {
    /// What to render: one config, or with `--each` the environments that these flags select.
    pub fn inputs(&self, context: &Context, input: &InputFlags, order_by: Option<String>) -> Result<Inputs> {
        let mut inputs = Inputs { order_by, ..input.inputs(context)? };
        if self.each {
            inputs.each = Some(self.filter(input));
        }
        Ok(inputs)
    }

    /// The same as [`Self::inputs`], for a run that looks for the environments that have been removed.
    pub fn inputs_with_removed(
        &self,
        context: &Context,
        input: &InputFlags,
        order_by: Option<String>,
        on_removed: OnRemoved,
    ) -> Result<Inputs> {
        let mut inputs = self.inputs(context, input, order_by)?;
        if let Some(filter) = &mut inputs.each {
            filter.on_removed = on_removed;
        }
        Ok(inputs)
    }

    /// Which environments the flags select.
    pub fn filter(&self, input: &InputFlags) -> Filter {
        let options = input.open_options();
        Filter {
            selector: self.selector.iter().cloned().collect(),
            name: options.name,
            changed_since: self.changed_since.clone(),
            search: FolderSearch { recursive: options.recursive, is_like_tanka: false },
            ..Filter::default()
        }
    }

    /// Whether `-l` is given.
    pub fn has_selector(&self) -> bool {
        !self.selector.is_empty()
    }
}
