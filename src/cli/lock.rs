//! `kubemeld lock`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::diagnostic::{Context as _, Errors, Result};
use crate::base::files;
use crate::cli::flags::input::InputFlags;
use crate::external::lock::{FILE_NAME, Lock};
use crate::render::{OpenOptions, Sources, dependencies, inline};
use crate::run::Context;

#[derive(clap::Args)]
pub struct LockCommand {
    /// Drop the entries that these inputs don't use
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    pub(super) input: InputFlags,
}

impl LockCommand {
    pub async fn run(&self, context: &Context) -> Result<()> {
        let (mut sources, _) = self.input.sources(context)?;
        let options = OpenOptions { whole_files: true, ..OpenOptions::default() };
        inline::open_environments(&mut sources, &options)?;
        let mut by_lock_file = BTreeMap::<PathBuf, Vec<_>>::new();
        for (name, input) in &sources.inputs {
            let file = Lock::find(&input.folder()).unwrap_or(FILE_NAME.into());
            by_lock_file.entry(file).or_default().push((name.clone(), input.clone()));
        }
        for (file, inputs) in by_lock_file {
            let mut locking = sources.with_external(sources.jsonnet.fetcher.external.for_locking());
            locking.inputs = inputs;
            self.write_lock(&file, &locking)?;
        }
        Ok(())
    }

    /// Fetches all that `sources` use, and pins it in the lock `file`.
    fn write_lock(&self, file: &Path, sources: &Sources) -> Result<()> {
        // Reading the imports finds those that these variables leave unused; evaluating finds the images.
        for imports in dependencies::of_all(sources)? {
            for message in imports.missing {
                sources.jsonnet.notices.warn(message);
            }
        }
        sources.values()?;
        let keeps_entries = file.exists() && !self.prune;
        let mut lock = if keeps_entries { Lock::read(file).map_err(Errors::new)? } else { Lock::default() };
        lock.update(sources.jsonnet.fetcher.external.fetched());
        files::write_atomically(file, lock.to_text().as_bytes(), files::SHARED)
            .context(|| format!("cannot write {}", file.display()))
    }
}
