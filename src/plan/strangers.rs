//! Keeps a config with a copied tag from collecting the project that the tag belongs to.

use std::collections::{BTreeMap, BTreeSet};

use super::{Deletion, Policy};
use crate::base::diagnostic::{Diagnostic, Failure, Result, list_some};
use crate::object::Object;
use crate::object::lineage::Lineage;

/// `shared` are the live objects that have the config's mark and are still in it.
pub fn refuse<'a>(
    deletions: &[Deletion],
    shared: impl Iterator<Item = &'a Object>,
    policy: &Policy,
) -> Result<()> {
    let mut by_home = BTreeMap::<_, Vec<_>>::new();
    for deletion in deletions.iter().filter(|deletion| !deletion.is_under_way()) {
        if let Some(lineage) = Lineage::of(&deletion.live) {
            by_home.entry(lineage.home).or_default().push(deletion.target.to_string());
        }
    }
    by_home.retain(|home, _| policy.lineage.get().is_none_or(|ours| !ours.home.may_be(home)));
    if by_home.is_empty() {
        return Ok(());
    }
    // Projects that have nothing to do with each other often have these in common.
    let telling = shared.filter(|live| !live.is("", "Namespace") && !live.is_definition());
    let lineages = Vec::from_iter(telling.filter_map(Lineage::of));
    let former = BTreeSet::from_iter(lineages.iter().flat_map(Lineage::homes));
    let strangers = by_home.into_iter().filter(|(home, _)| !former.iter().any(|former| former.may_be(home)));
    let errors = strangers.map(|(home, names)| {
        Diagnostic::new(format!(
            "this would collect what was deployed from {home}, with which the config shares no object, Namespaces and CRDs aside: {}",
            list_some(&names, 5)
        ))
        .hint("give each project a tag of its own, or pass --take-tag if this config replaces that one")
    });
    Failure(errors.collect()).unless_failed(())
}
