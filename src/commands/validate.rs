//! `kubemeld validate`

use super::Invocation;
use crate::base::diagnostic::{Failure, Result};
use crate::cli::input::InputFlags;
use crate::format::field_path::FieldPath;
use crate::object::Rendered;
use crate::plan::{Policy, Purpose};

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
        let field = FieldPath::differences(&first.object, &second.object).into_iter().next()?;
        Some(first.error(field, "rendering twice gave different values"))
    });
    Failure(differences.collect()).unless_failed(())
}
