//! Determines which objects keep the Namespace or the CRD that holds them from being deleted.

use super::ownership::{self, Ownership};
use super::{Planner, Resolved, gc};
use crate::object::{Object, ObjectKey};
use crate::schema::Crd;

/// Whether deleting `object` also deletes others: it is a Namespace or a CRD.
pub fn is_holder(object: &Object) -> bool {
    object.is("", "Namespace") || object.is_crd()
}

/// Whether deleting `holder` also deletes the object that has this key.
pub fn holds(holder: &Object, content: &ObjectKey) -> bool {
    match Crd::of(holder) {
        Some(crd) => content.group == crd.group() && content.kind == crd.kind(),
        None => holder.is("", "Namespace") && content.namespace == holder.name(),
    }
}

/// Says why `content` must not be deleted with `holder`, in words that follow "which". It gives `None` if it may be.
pub fn protection(
    content: &Object,
    holder: &Object,
    resolved: &Resolved,
    planner: &Planner,
) -> Option<String> {
    if let Some(mark) = gc::keep_mark(content) {
        return Some(format!("is marked {mark}"));
    }
    if is_unselected(content, resolved, &planner.destination.namespace)
        || planner.peers.unselected.contains(&ObjectKey::of(content))
    {
        return Some("--target leaves out".into());
    }
    let has_an_owner = gc::Selector::was_deployed(content) || ownership::helm_release(content).is_some();
    if has_an_owner && let Ownership::Foreign(owner) = Ownership::of_content(content, holder, planner) {
        return Some(format!("belongs to {owner}; {} would delete both", owner.flag()));
    }
    None
}

/// Whether `live` is an object of the config that no `--target` selects.
fn is_unselected(live: &Object, resolved: &Resolved, default_namespace: &str) -> bool {
    let mut key = ObjectKey::of(live);
    if resolved.unselected.contains(&key) {
        return true;
    }
    // The config may leave the default namespace out.
    if key.namespace != default_namespace {
        return false;
    }
    key.namespace.clear();
    resolved.unselected.contains(&key)
}
