//! `kubemeld schemas`

use std::path::PathBuf;

use crate::base::diagnostic::{Context as _, Errors, Result};
use crate::base::{files, text};
use crate::render::settings::Settings;
use crate::report;
use crate::resolve::ServerKinds;
use crate::run::Context;
use crate::schema::Snapshot;

#[derive(clap::Args)]
pub struct SchemasCommand {
    /// The file to write, for `validate --schemas`; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

impl SchemasCommand {
    pub async fn run(&self, context: &Context) -> Result<()> {
        let cannot_write = || format!("cannot write {}", self.output.display());
        let is_printed = self.output.as_os_str() == "-";
        let has_content =
            !is_printed && self.output.metadata().is_ok_and(|entry| entry.is_file() && entry.len() > 0);
        if has_content && !is_snapshot(&text::read_file(&self.output).context(cannot_write)?) {
            return Err(Errors::new(format!("{}: it exists and is not a snapshot", cannot_write())));
        }
        let cluster = context.connections.connect(&Settings::default(), None, &context.notices).await?;
        let kinds = ServerKinds { cluster, notices: context.notices.clone() };
        let snapshot = kinds.snapshot().await?.into_text().context(cannot_write)?;
        if is_printed {
            return report::print(&snapshot);
        }
        files::write_atomically(&self.output, snapshot.as_bytes(), files::SHARED).context(cannot_write)
    }
}

/// Whether `text` is a snapshot. Any JSON file may name the format, so only one that can be read as a snapshot counts.
fn is_snapshot(text: &str) -> bool {
    Snapshot::is_snapshot(text) && Snapshot::parse(text).is_ok()
}
