//! `validate --repeat-eval`: a second rendering that remembers nothing, to find the values that differ each time.

use std::collections::HashMap;
use std::sync::Arc;

use super::{RenderedConfig, Run};
use crate::base::diagnostic::{Errors, Result};
use crate::base::runtime;
use crate::format::field_path::FieldPath;
use crate::merge::{CREATE_ONLY, IgnoredFields, Sides};
use crate::object::{Object, Rendered, secret};
use crate::render::{self, Environment};
use crate::schema::Schema;

/// The objects that each environment has rendered to the second time, by its position.
pub struct SecondRendering(HashMap<usize, Result<Vec<Rendered>>>);

impl SecondRendering {
    /// Starts to render the environments of `run` on other threads, so that it costs a core and no time.
    pub fn start<T>(run: &Run<T>) -> impl Future<Output = Result<Self>> + use<T> {
        let mut externals = HashMap::new();
        let mut environments = Vec::from_iter(run.environments().cloned());
        for Environment { sources, .. } in &mut environments {
            let first = &sources.jsonnet.fetcher.external;
            let second = externals.entry(Arc::as_ptr(first)).or_insert_with(|| first.afresh());
            *sources = sources.with_external(second.clone()).clone_silently();
        }
        runtime::spawn_blocking(move || {
            let mut all = Vec::from_iter(&mut environments);
            let results = render::environments(&mut all, None, |_, rendering| Ok(rendering.objects))?;
            Ok(Self(environments.iter().map(|environment| environment.position).zip(results).collect()))
        })
    }

    /// Adds an error to `run` for each object that has come out differently.
    pub async fn compare(&self, run: &mut Run<RenderedConfig>) {
        run.check(async |environment, first| match &self.0[&environment.position] {
            Ok(second) => require_same(&first.objects, second),
            Err(errors) => Err(errors.clone()),
        })
        .await;
    }
}

/// Fails for each object that differs between two renderings, in a field that `update` would change.
fn require_same(first: &[Rendered], second: &[Rendered]) -> Result<()> {
    if first.len() != second.len() {
        let message = format!("rendering twice gave {} objects and then {}", first.len(), second.len());
        return Err(Errors::new(message));
    }
    let mut errors = Errors::default();
    for (first, second) in first.iter().zip(second) {
        if first.object == second.object {
            continue;
        }
        if let Some(field) = changed_fields(first, second).into_iter().next() {
            let hint = format!("make it the same each time, or annotate the object with {CREATE_ONLY}");
            errors.add(first.error(field, "rendering twice gave different values").hint(hint));
        }
    }
    errors.into_result(())
}

/// The fields that `update` would change to deploy `second`, had it deployed `first` before.
fn changed_fields(first: &Rendered, second: &Rendered) -> Vec<FieldPath> {
    let old = as_stored(&first.object);
    let new = as_stored(&second.object);
    let sides = Sides { last_applied: &old, config: &new, live: &old };
    let merged = IgnoredFields::of(second).unwrap_or_default().apply(&Schema::unknown(), sides);
    FieldPath::differences(&old, &merged.config)
}

/// A copy of `object` with a Secret's `stringData` folded into its `data`, as the server stores it.
fn as_stored(object: &Object) -> Object {
    let mut stored = object.clone();
    secret::fold_string_data(&mut stored);
    stored
}
