//! The flags that make a run one of many environments.

use super::input::InputFlags;
use crate::fleet::Choice;
use crate::format::selector::Selector;
use crate::render::search::FolderSearch;

#[derive(clap::Args)]
#[command(next_help_heading = "Fleet")]
pub struct FleetFlags {
    /// Take each input as an environment of its own, and search folders for them
    #[arg(long, conflicts_with = "exec")]
    pub each: bool,
    /// With --each, only the environments with these labels, such as 'tier=prod,ring in (1,2)'
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Vec<Selector>,
    /// With --each, only the environments that the changes since the merge base with this git revision affect
    #[arg(long, value_name = "REV")]
    changed_since: Option<String>,
}

impl FleetFlags {
    pub fn choice(&self, input: &InputFlags) -> Choice {
        let opening = input.opening();
        Choice {
            selector: self.selector.iter().cloned().collect(),
            name: opening.name,
            changed_since: self.changed_since.clone(),
            search: FolderSearch { recursive: opening.recursive, is_like_tankas: false },
            may_be_empty: false,
        }
    }
}
