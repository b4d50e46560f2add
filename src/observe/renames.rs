//! Tells whether a live object was deployed from this run's config, under a tag or label that it had earlier.

use std::path::PathBuf;

use super::Observer;
use crate::external::origin_history;
use crate::object::Object;
use crate::object::origin::{Origin, OriginMatch};
use crate::plan::Resolved;
use crate::plan::hooks::HookSpec;

/// What shows that a config has been renamed.
#[derive(PartialEq)]
pub enum Rename {
    /// git shows that its entry point has taken the place of the old one.
    OfEntryPoint,
    /// The entry point has stayed, and the user says so with `--take-tag`.
    InPlace,
}

/// Says how the config that deployed `live` has become this run's, if it has. Another config may have the old name by now.
pub fn kind_of(observer: &Observer, live: &Object) -> Option<Rename> {
    let theirs = Origin::of(live)?;
    observer.compare_origin(live);
    let planner = &observer.planner;
    let has_the_same_paths =
        |ours: &Origin| !ours.repo_path.paths.is_empty() && ours.repo_path.paths == theirs.repo_path.paths;
    match planner.origins.compare(&theirs) {
        OriginMatch::Renamed => Some(Rename::OfEntryPoint),
        OriginMatch::Same
            if planner.options.take_tag && planner.origins.ours().is_some_and(has_the_same_paths) =>
        {
            Some(Rename::InPlace)
        }
        _ => None,
    }
}

/// Gives the rename that is shown by `config` having `live`, which is an object of another app.
///
/// Unrelated configs often have the same Namespace or the same name for a hook, so those show nothing.
pub fn shown_by(observer: &Observer, config: &Resolved, live: &Object) -> Option<Rename> {
    let is_namespace = |object: &Object| object.is("", "Namespace");
    let has_only_namespaces = config.desired.iter().all(|desired| is_namespace(desired.object()));
    if HookSpec::of(live).is_some() || (is_namespace(live) && !has_only_namespaces) {
        return None;
    }
    kind_of(observer, live)
}

/// Lists the entry points that the config which deployed `live` may have been split into. There are none if it was only renamed.
pub fn parts_of_a_split(observer: &Observer, live: &Object) -> Vec<PathBuf> {
    let root = observer.planner.origins.ours().and_then(|ours| ours.root.as_ref());
    let Some((root, theirs)) = root.zip(Origin::of(live)) else { return Vec::new() };
    theirs.repo_path.paths.iter().flat_map(|path| origin_history::parts_of_a_split(path, root)).collect()
}
