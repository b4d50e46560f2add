//! Finds the environments that the repository's history shows as removed, as they were just before that.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::changed_since::searched_folders;
use super::{Filter, OnRemoved};
use crate::base::diagnostic::Diagnostic;
use crate::base::files::real_path;
use crate::external::removals::Removal;
use crate::jsonnet::ImportSource;
use crate::render::search::FolderSearch;
use crate::render::{Environment, Sources, listing};

/// An environment whose entry point is gone.
#[derive(Clone)]
pub struct RemovedEnvironment {
    pub environment: Environment,
    /// The absolute path that its entry point had.
    pub entry_point: PathBuf,
    /// The commit that has removed it.
    pub removal: Arc<Removal>,
}

/// Lists the removed environments that a search of `arguments` would have found, the latest first.
pub fn removed_environments(
    arguments: &[String],
    filter: &Filter,
    shared: &Sources,
) -> Vec<RemovedEnvironment> {
    let paths = Vec::from_iter(arguments.iter().map(|argument| real_path(Path::new(argument))));
    let searched = searched_folders(&paths);
    let is_searched =
        |file: &Path| file.ancestors().any(|top| searched.contains(top) && FolderSearch::takes(top, file));
    let folders = Vec::from_iter(searched.iter().cloned());
    if filter.on_removed == OnRemoved::Retire && Removal::may_be_missed(&folders) {
        let warning =
            "this clone is shallow, so --retire may miss a removed environment; fetch the whole history";
        shared.jsonnet.notices.warn(warning);
    }
    let mut removed = Vec::new();
    for removal in Removal::within(&folders) {
        let removal = Arc::new(removal);
        let sources = sources_before(&removal, shared);
        for file in removal.deleted.iter().filter(|file| is_searched(file)) {
            let environments = listing::list_deleted(&sources, file).unwrap_or_else(|errors| {
                let cause = errors.0.first().map(Diagnostic::on_one_line).unwrap_or_default();
                let name = ImportSource::file(file);
                shared
                    .jsonnet
                    .notices
                    .explain(format!("the removed {name} is passed over, since it cannot be read: {cause}"));
                Vec::new()
            });
            for environment in environments.into_iter().filter(|environment| filter.matches(environment)) {
                removed.push(RemovedEnvironment {
                    environment,
                    entry_point: file.clone(),
                    removal: removal.clone(),
                });
            }
        }
    }
    removed
}

/// Sources that read each file as git had it just before `removal`. What git did not have, such as `vendor`, is read as it is.
fn sources_before(removal: &Arc<Removal>, shared: &Sources) -> Sources {
    let removal = removal.clone();
    let mut sources = shared.clone_silently();
    sources.jsonnet.programs = None;
    sources.jsonnet.base_revision =
        Some(Arc::new(move |path: &Path| removal.content_before(&real_path(path)).map(Some)));
    sources
}
