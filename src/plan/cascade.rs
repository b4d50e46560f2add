//! Which objects keep the Namespace or the CRD that holds them from being deleted.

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

/// Why `content` must not go with `holder`, as words to follow "which".
pub fn protection(
    content: &Object,
    holder: &Object,
    resolved: &Resolved,
    planner: &Planner,
) -> Option<String> {
    if let Some(mark) = gc::keep_mark(content) {
        return Some(format!("is marked {mark}"));
    }
    let mut key = ObjectKey::of(content);
    let is_unselected = resolved.unselected.contains(&key);
    if key.namespace == planner.destination.namespace {
        key.namespace.clear();
    }
    if is_unselected || resolved.unselected.contains(&key) {
        return Some("--target leaves out".into());
    }
    let has_an_owner = gc::Selector::was_deployed(content) || ownership::helm_release(content).is_some();
    match Ownership::of_content(content, holder, planner) {
        Ownership::Foreign(owner) if has_an_owner => {
            Some(format!("belongs to {owner}; {} would delete both", owner.flag()))
        }
        _ => None,
    }
}
