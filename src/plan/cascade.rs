//! Which objects keep the Namespace or the CRD that holds them from being deleted.

use super::ownership::{self, Ownership};
use super::{Policy, Resolved, collect};
use crate::object::{Identity, Object};

/// Why `content` must not go with `holder`, as words to follow "which".
pub fn protection(content: &Object, holder: &Object, resolved: &Resolved, policy: &Policy) -> Option<String> {
    if let Some(mark) = collect::keep_mark(content) {
        return Some(format!("is marked {mark}"));
    }
    let mut identity = Identity::of(content);
    let is_unselected = resolved.unselected.contains(&identity);
    if identity.namespace == policy.namespace {
        identity.namespace.clear();
    }
    if is_unselected || resolved.unselected.contains(&identity) {
        return Some("--target leaves out".into());
    }
    let has_an_owner = collect::Badges::was_deployed(content) || ownership::helm_release(content).is_some();
    match Ownership::of_content(content, holder, policy) {
        Ownership::Foreign(owner) if has_an_owner => {
            Some(format!("belongs to {owner}; {} would delete both", owner.flag()))
        }
        _ => None,
    }
}
