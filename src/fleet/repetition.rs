//! A second rendering that remembers nothing, to find the values that differ each time.

use std::collections::HashMap;
use std::sync::Arc;

use crate::base::diagnostic::{Failure, Result};
use crate::format::field_path::FieldPath;
use crate::merge::{CREATE_ONLY, Reservations, Sides};
use crate::object::{Rendered, secret};
use crate::render::Sources;
use crate::schema::Schema;

/// By the name of each environment, which a lone config lacks.
pub struct Repetition(HashMap<Option<String>, Result<Vec<Rendered>>>);

impl Repetition {
    pub fn of(configs: &HashMap<Option<String>, Sources>, is_many: bool) -> Result<Self> {
        let mut externals = HashMap::new();
        let afresh = configs.iter().map(|(name, sources)| {
            let external = &sources.jsonnet.fetcher.external;
            let external = externals.entry(Arc::as_ptr(external)).or_insert_with(|| external.afresh());
            (name.clone(), sources.with_external(external.clone()).clone_silently())
        });
        let mut afresh = Vec::from_iter(afresh);
        // Those of one file share the most.
        afresh.sort_by_cached_key(|(_, sources)| sources.inputs.first().map(|(name, _)| name.clone()));
        let configs = Vec::from_iter(afresh.iter().map(|(_, sources)| sources));
        let rendered = match is_many {
            true => Sources::render_each(&configs, |_, again, _| Ok(again.objects))?,
            false => configs.iter().map(|sources| Ok(sources.render_all(|_, _| ())?.objects)).collect(),
        };
        Ok(Self(afresh.into_iter().map(|(name, _)| name).zip(rendered).collect()))
    }

    pub fn require_same(&self, name: &Option<String>, first: &[Rendered]) -> Result<()> {
        self.0
            .get(name)
            .map_or(Ok(()), |second| require_same(first, second.as_ref().map_err(Failure::clone)?))
    }
}

fn require_same(first: &[Rendered], second: &[Rendered]) -> Result<()> {
    if first.len() != second.len() {
        return Err(Failure::new(format!(
            "rendering twice gave {} objects and then {}",
            first.len(),
            second.len()
        )));
    }
    let differences = first.iter().zip(second).filter_map(|(first, second)| {
        FieldPath::differences(&first.object, &second.object).first()?;
        let field = unreserved_differences(first, second).into_iter().next()?;
        let hint = format!("make it the same each time, or annotate the object with {CREATE_ONLY}");
        Some(first.error(field, "rendering twice gave different values").hint(hint))
    });
    Failure(differences.collect()).unless_failed(())
}

/// The fields that `update` would change, had it deployed `first` before.
fn unreserved_differences(first: &Rendered, second: &Rendered) -> Vec<FieldPath> {
    let [old, new] = [first, second].map(|rendered| {
        let mut object = rendered.object.clone();
        secret::fold_string_data(&mut object);
        object
    });
    let sides = Sides { record: &old, config: &new, live: &old };
    let reserved = Reservations::of(second).unwrap_or_default().apply(&Schema::unknown(), sides);
    FieldPath::differences(&old, &reserved.config)
}
