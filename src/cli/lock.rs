//! `kubemeld lock`

use std::path::PathBuf;

use crate::base::diagnostic::{Context as _, Errors, Result};
use crate::base::files;
use crate::cli::flags::input::InputFlags;
use crate::external::lock::{FILE_NAME, Lock};
use crate::render::{OpenOptions, dependencies, inline};
use crate::run::Context;

#[derive(clap::Args)]
pub struct LockCommand {
    /// Drop the entries that these inputs don't use
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    input: InputFlags,
}

impl LockCommand {
    pub async fn run(&self, context: &Context) -> Result<()> {
        let (mut sources, _) = self.input.sources(context).await?;
        inline::open_environments(
            &mut sources,
            &OpenOptions { whole_files: true, ..OpenOptions::default() },
        )?;
        let mut locks = std::collections::BTreeMap::<PathBuf, Vec<_>>::new();
        for input in &sources.inputs {
            locks
                .entry(Lock::find(&input.1.folder()).unwrap_or(FILE_NAME.into()))
                .or_default()
                .push(input.clone());
        }
        for (file, inputs) in locks {
            let mut sources = sources.with_external(sources.jsonnet.fetcher.external.for_locking());
            sources.inputs = inputs;
            // Reading the imports finds those that these variables leave unused; evaluating finds the images.
            for imports in dependencies::of_all(&sources)? {
                for message in imports.missing {
                    sources.jsonnet.notices.warn(message);
                }
            }
            sources.values()?;
            let mut lock = if file.exists() && !self.prune {
                Lock::read(&file).map_err(Errors::new)?
            } else {
                Lock::default()
            };
            lock.update(sources.jsonnet.fetcher.external.fetched());
            files::write_atomically(&file, lock.to_text().as_bytes(), files::SHARED)
                .context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(())
    }
}
