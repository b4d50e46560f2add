//! `kubemeld validate`

use super::Invocation;
use crate::base::diagnostic::{Failure, Result};
use crate::cli::input::InputFlags;
use crate::format::field_path::FieldPath;
use crate::merge::{CREATE_ONLY, Reservations, Sides};
use crate::object::{Rendered, secret};
use crate::plan::{Policy, Purpose};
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
}

impl Validate {
    pub async fn run(&self, invocation: &Invocation) -> Result<()> {
        let sources = invocation.sources(&self.input)?;
        let policy =
            Policy { purpose: Purpose::Validate, ignore_unknown: self.ignore_unknown, ..Policy::default() };
        let (objects, session) = invocation.render_and_connect(&sources, policy)?;
        if self.repeat_eval {
            let afresh = sources.with_external(sources.jsonnet.fetcher.external.afresh());
            require_same(&objects, &afresh.render_all(|_, _| ())?.objects)?;
        }
        session.resolve(objects).await.map(drop)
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
