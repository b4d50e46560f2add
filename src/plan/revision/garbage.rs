//! Applies the rules of garbage collection to the objects of the base revision, as if those were live.

use std::collections::HashSet;
use std::sync::Arc;

use crate::object::{Body, ConfigKey, Object, ObjectKey, ObjectRef, Rendered};
use crate::plan::gc::Filter;
use crate::plan::hooks::HookSpec;
use crate::plan::{Deletion, Desired, Mode, Planner, Resolved, ResolvedKind, body, cascade};
use crate::schema::Schema;

/// An object of the base revision.
pub struct BaseObject {
    /// The key has a namespace even where the config has none, if the kind is unknown.
    pub key: ObjectKey,
    pub config_key: ConfigKey,
    pub object_ref: ObjectRef,
    /// The object's config, with its namespace and its tag.
    pub config: Body,
    /// Whether a deploy leaves the object in the cluster under its name. Many hooks are not left there.
    is_stored: bool,
}

impl BaseObject {
    pub fn of(desired: &Desired, key: ObjectKey) -> Self {
        let object = desired.object();
        let is_stored = match HookSpec::of(object) {
            Some(hook) => {
                hook.runs_on_deploy() && !hook.is_deleted_after_success && !object.name().is_empty()
            }
            None => true,
        };
        Self {
            config_key: ConfigKey::of(object).with_key(key.clone()),
            key,
            object_ref: desired.object_ref.clone(),
            config: Body::of(object),
            is_stored,
        }
    }

    /// Gives the object as a deploy has stored it, with its last-applied annotation. Its key stands for its UID.
    fn as_live(&self, planner: &Planner) -> Object {
        let resource = self.object_ref.resource.clone();
        let kind = ResolvedKind { resource, schema: Schema::unknown().into(), is_kind_pending: false };
        let mut object = self.config.object();
        object.set_namespace(&self.key.namespace);
        let config = Rendered { object, source_ref: Default::default() };
        let desired = Desired::new(config, &kind, Mode::Merge, None);
        let mut live = body::for_create(planner, &desired).object();
        let uid = format!("{} {}", self.key.group, self.key);
        live.metadata_mut().insert("uid".into(), uid.into());
        live
    }
}

/// Gives the deletions that `filter` allows among `objects`, and those of `objects` that stay in the config.
pub fn find_garbage<'a>(
    objects: impl IntoIterator<Item = &'a BaseObject>,
    filter: &Arc<Filter>,
    planner: &Planner,
) -> (Vec<Deletion>, Vec<ObjectRef>) {
    let mut garbage = Vec::new();
    let mut staying = Vec::new();
    for object in objects.into_iter().filter(|object| object.is_stored) {
        if filter.has_configured_key(&object.key) {
            staying.push(object.object_ref.clone());
        } else {
            let live = object.as_live(planner);
            garbage.extend(Deletion::of_garbage(object.object_ref.clone(), live, filter, &planner.notices));
        }
    }
    (garbage, staying)
}

/// Takes each Namespace and CRD out of `garbage` that holds one of `objects` which must stay.
pub fn spare_holders<'a>(
    garbage: &mut Vec<Deletion>,
    objects: impl Iterator<Item = &'a BaseObject> + Clone,
    resolved: &Resolved,
    planner: &Planner,
) {
    let deleted = HashSet::<_>::from_iter(garbage.iter().map(|deletion| ObjectKey::of(&deletion.live)));
    garbage.retain(|holder| {
        let Some(reason) = reason_to_spare(&holder.live, objects.clone(), &deleted, resolved, planner) else {
            return true;
        };
        holder.warn_that_it_stays(&reason, &planner.notices);
        false
    });
}

/// Says why `holder` must stay, if it is a Namespace or a CRD that holds one of `objects` which must stay.
fn reason_to_spare<'a>(
    holder: &Object,
    objects: impl Iterator<Item = &'a BaseObject>,
    deleted: &HashSet<ObjectKey>,
    resolved: &Resolved,
    planner: &Planner,
) -> Option<String> {
    if !cascade::is_holder(holder) {
        return None;
    }
    for content in objects {
        if !content.is_stored || !cascade::holds(holder, &content.key) || deleted.contains(&content.key) {
            continue;
        }
        if let Some(reason) = cascade::protection(&content.as_live(planner), holder, resolved, planner) {
            return Some(format!("it holds {}, which {reason}", content.object_ref));
        }
    }
    None
}
