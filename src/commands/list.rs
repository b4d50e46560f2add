//! `kubemeld list`

use super::Invocation;
use crate::base::diagnostic::{Failure, Result};
use crate::plan::{Detail, Policy};
use crate::report::{self, inventory};

#[derive(clap::Args)]
pub struct List {
    /// The form of the list
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT", default_value = "table", value_parser = ["table", "json"])]
    output: String,
}

impl List {
    pub async fn run(&self, invocation: &Invocation) -> Result<()> {
        let is_json = self.output == "json";
        if is_json {
            invocation.end_with(inventory::failure_as_json);
        }
        let session = invocation.connect(Policy::default())?;
        let namespace = invocation.flags.connection.options().namespace;
        let found = session.observer(Detail::ForWriting).inventory(None, namespace).await?;
        if let Some(unseen) = &found.unseen {
            session.notices.warn(format!("could not look into {unseen}"));
        }
        for warning in inventory::mixed_origins(&found) {
            session.notices.warn(warning);
        }
        if !is_json {
            return report::print(&inventory::list(&found));
        }
        let warnings = invocation.console.warnings();
        let report =
            inventory::with_messages(inventory::list_as_json(&found), &Failure::default(), &warnings);
        invocation.closing_report.print_instead(&format!("{report:#}\n"))
    }
}
