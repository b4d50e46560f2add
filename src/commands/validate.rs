//! `kubemeld validate`

use std::collections::HashMap;
use std::sync::Arc;

use super::Invocation;
use crate::base::diagnostic::{Failure, Result};
use crate::cli::fleet::FleetFlags;
use crate::cli::input::InputFlags;
use crate::fleet::Fleet;
use crate::format::field_path::FieldPath;
use crate::merge::{CREATE_ONLY, Reservations, Sides};
use crate::object::{Rendered, secret};
use crate::plan::{Policy, Purpose};
use crate::render::Sources;
use crate::schema::Schema;

#[derive(clap::Args)]
pub struct Validate {
    /// Only warn of kinds that the server lacks
    #[arg(long, default_value_t = true)]
    ignore_unknown: bool,
    /// Render twice, and require the same result
    #[arg(long, default_value_t = true)]
    repeat_eval: bool,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
}

impl Validate {
    pub async fn run(&self, invocation: &Invocation) -> Result<()> {
        let policy =
            Policy { purpose: Purpose::Validate, ignore_unknown: self.ignore_unknown, ..Policy::default() };
        let mut fleet = invocation.render(&self.input, &self.fleet, None, policy)?;
        if self.repeat_eval {
            let again = render_again(&fleet)?;
            fleet = fleet
                .advance(async |member, objects| again[&member.position].clone().map(|()| objects))
                .await;
        }
        fleet.resolve(&invocation.console.notices()).await.faults.failure.unless_failed(())
    }
}

/// By each member's position, whether a rendering that remembers nothing gives the same objects.
fn render_again(fleet: &Fleet<Vec<Rendered>>) -> Result<HashMap<usize, Result<()>>> {
    let mut externals = HashMap::new();
    let afresh = fleet.members.iter().filter_map(|(member, objects)| {
        let sources = member.sources.as_ref()?;
        let external = &sources.jsonnet.fetcher.external;
        let external = externals.entry(Arc::as_ptr(external)).or_insert_with(|| external.afresh());
        Some((member.position, objects, sources.with_external(external.clone())))
    });
    let afresh = Vec::from_iter(afresh);
    if let ([(position, objects, sources)], false) = (&afresh[..], fleet.is_many) {
        return Ok([(*position, require_same(objects, &sources.render_all(|_, _| ())?.objects))].into());
    }
    let configs = Vec::from_iter(afresh.iter().map(|(.., sources)| sources));
    let verdicts =
        Sources::render_each(&configs, |index, again, _| require_same(afresh[index].1, &again.objects))?;
    Ok(afresh.iter().map(|(position, ..)| *position).zip(verdicts).collect())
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
