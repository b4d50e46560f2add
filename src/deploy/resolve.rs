//! Gives each rendered object its kind and namespace, and validates the whole config.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::StreamExt;

use super::Run;
use crate::base::diagnostic::{Failure, Result};
use crate::format::field_path::FieldPath;
use crate::object::{self, Identity, Object, Rendered};
use crate::plan::{self, Desired, Kind};
use crate::schema::{self, Definition};

/// An API version and a kind.
type TypeName = (String, String);

fn type_name(object: &Object) -> TypeName {
    (object.api_version().into(), object.kind().into())
}

pub struct Resolved {
    /// In the order of writing.
    pub desired: Vec<Arc<Desired>>,
    /// Configured objects that this run leaves alone, and so must not collect.
    pub skipped: Vec<Identity>,
}

enum Lookup {
    /// `settled` unless a fresher schema may be had from the live CRD.
    Known {
        kind: Kind,
        settled: bool,
    },
    Unknown {
        hint: Option<String>,
    },
}

impl Run {
    /// Every fault is reported, and nothing is written.
    pub async fn resolve(self: &Arc<Self>, objects: Vec<Rendered>) -> Result<Resolved> {
        if !object::is_path_segment(&self.cluster.namespace) {
            return Err(Failure::new(format!("`{}` is not a namespace's name", self.cluster.namespace)));
        }
        let (objects, unselected): (Vec<_>, Vec<_>) =
            objects.into_iter().partition(|rendered| self.policy.selection.has(&rendered.object));
        if let Some(error) = self.policy.selection.unmatched().filter(|_| objects.is_empty()) {
            // A target may name only an object that has left the config.
            if self.policy.collection.is_none() || self.policy.tag.is_none() {
                return Err(error.into());
            }
            self.notices.warn(error.message);
        }
        let mut skipped: Vec<_> = unselected.iter().map(|rendered| Identity::of(&rendered.object)).collect();
        let mut kinds = self.look_up_kinds(&objects).await?;
        let (mut placed, mut failure) = (Vec::with_capacity(objects.len()), Failure::default());

        for mut rendered in objects {
            let faults = Desired::check_metadata(&rendered).err().unwrap_or_default();
            let Some(lookup) = kinds.get_mut(&type_name(&rendered.object)) else { continue };
            match lookup {
                Lookup::Known { kind, settled } => {
                    let namespace = match rendered.object.namespace() {
                        _ if !kind.resource.namespaced => String::new(),
                        "" => self.cluster.namespace.clone(),
                        named => named.into(),
                    };
                    rendered.object.set_namespace(&namespace);
                    rendered.object.remove_server_fields();
                    let mut errors = self.validate(&rendered, kind, settled).await;
                    errors.0.retain(|error| faults.0.iter().all(|fault| fault.site != error.site));
                    failure.add(errors);
                    placed.push(rendered);
                }
                Lookup::Unknown { .. } if self.policy.ignore_unknown => {
                    let (identity, version) = (Identity::of(&rendered.object), rendered.object.api_version());
                    self.notices
                        .warn(format!("{identity} is skipped: the server has no such kind in {version}"));
                    skipped.push(identity);
                }
                Lookup::Unknown { hint } => {
                    let cause = format!(
                        "unknown kind: the server has no such kind in {}",
                        rendered.object.api_version()
                    );
                    failure.add(rendered.error(FieldPath::default(), &cause).maybe_hint(hint.clone()));
                }
            }
            failure.add(faults);
        }
        // Two objects that differed only in naming the default namespace are now seen to be one.
        let placed =
            object::fold_duplicates(placed).map_err(|duplicates| failure.add(duplicates)).unwrap_or_default();
        let desired = placed.into_iter().filter_map(|rendered| match &kinds[&type_name(&rendered.object)] {
            Lookup::Known { kind, .. } => {
                Some(Desired::new(rendered, kind, self.policy.mode, self.policy.tag.as_deref()))
            }
            Lookup::Unknown { .. } => None,
        });
        let mut desired: Vec<_> = desired.collect();
        // Whether a skipped object has a namespace is unknown, so it is spared both ways.
        let unplaced = skipped.iter().filter(|identity| identity.namespace.is_empty());
        skipped.extend(
            unplaced
                .map(|identity| Identity { namespace: self.cluster.namespace.clone(), ..identity.clone() })
                .collect::<Vec<_>>(),
        );
        plan::sort(&mut desired);
        failure.unless_failed(Resolved { desired: desired.into_iter().map(Arc::new).collect(), skipped })
    }

    async fn validate(&self, rendered: &Rendered, kind: &mut Kind, settled: &mut bool) -> Failure {
        if !self.policy.validate {
            return Failure::default();
        }
        let mut errors = schema::validate(rendered, &kind.schema);
        if !errors.is_empty()
            && !std::mem::replace(settled, true)
            && let Some(fresher) = self.schema_from_definition(&kind.resource).await
        {
            kind.schema = fresher.into();
            errors = schema::validate(rendered, &kind.schema);
        }
        Failure(errors)
    }

    async fn look_up_kinds(self: &Arc<Self>, objects: &[Rendered]) -> Result<HashMap<TypeName, Lookup>> {
        let definitions: Vec<_> =
            objects.iter().filter_map(|rendered| Definition::of(&rendered.object)).collect();
        let names: BTreeSet<_> = objects.iter().map(|rendered| type_name(&rendered.object)).collect();
        let (mut kinds, mut on_server, mut unknown) = (HashMap::new(), Vec::new(), Vec::new());
        for name in names {
            let group = name.0.split('/').next().unwrap_or_default();
            let definition = definitions
                .iter()
                .find(|definition| definition.kind() == name.1 && definition.group() == group);
            match definition.map(|definition| definition.describe(&name.0)) {
                Some(Some((resource, schema))) => {
                    let kind = Kind { resource: resource.into(), schema: schema.into() };
                    kinds.insert(name, Lookup::Known { kind, settled: true });
                }
                Some(None) => unknown.push(name),
                None => on_server.push(name),
            }
        }
        let mut answers =
            self.each(on_server, |run, name| async move { (run.served_kind(&name.0, &name.1).await, name) });
        while let Some((kind, name)) = answers.next().await {
            match kind? {
                Some(kind) => drop(kinds.insert(name, Lookup::Known { kind, settled: false })),
                None => unknown.push(name),
            }
        }
        for name in unknown {
            let hint = match self.policy.ignore_unknown {
                true => None,
                false => self.suggest_kind(&name.0, &name.1, &definitions).await,
            };
            kinds.insert(name, Lookup::Unknown { hint });
        }
        Ok(kinds)
    }
}
