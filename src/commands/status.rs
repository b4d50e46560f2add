//! `kubemeld status`

use std::collections::HashMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use futures::future::{pending, try_join_all};

use super::{DIFFERS, Invocation};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::cli::fleet::FleetFlags;
use crate::cli::input::{InputFlags, OF_A_CONFIG};
use crate::external::sops;
use crate::fleet::{Fleet, Member};
use crate::object::Rendered;
use crate::observe::{self, Watched};
use crate::plan::{Detail, Policy};
use crate::report::inventory::{self, Placed};

const PAUSE: Duration = Duration::from_secs(2);
/// A search costs a request for each kind, so a watch makes one only in some of its rounds.
const ROUNDS_A_SEARCH: u32 = 5;

#[derive(clap::Args)]
pub struct Status {
    /// In place of a config's objects, those that have this tag in any namespace
    #[arg(long, value_name = "TAG", group = "input", conflicts_with_all = OF_A_CONFIG, conflicts_with = "target")]
    gc_tag: Option<String>,
    /// Go on until interrupted, and print each line that changes
    #[arg(short, long)]
    watch: bool,
    /// The form of the report
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    output: String,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
}

impl Status {
    pub async fn run(&self, invocation: &Invocation) -> Result<ExitCode> {
        if self.output == "json" && !self.watch {
            invocation.end_with(inventory::failure_as_json);
        }
        let mut fleet = self.configured(invocation).await?;
        let mut unseen = None;
        let (mut shown, mut is_well) = (HashMap::new(), false);
        if self.watch {
            invocation.interrupt.end_gently();
        }
        for round in 0.. {
            let reading = async {
                if let Some(tag) = self.gc_tag.as_deref().filter(|_| round % ROUNDS_A_SEARCH == 0) {
                    unseen = self.search(tag, &mut fleet.members[0]).await?;
                }
                read(&fleet).await
            };
            let Some(mut standings) = invocation.interrupt.unless_requested(reading).await.transpose()?
            else {
                break;
            };
            is_well = unseen.is_none()
                && !standings.is_empty()
                && standings.iter().all(|(_, standing)| standing.is_well());
            standings.retain(|(scope, now)| {
                let place = (scope.as_ref().map(|scope| scope.to_string()), now.target.clone());
                shown.insert(place, now.clone()).as_ref() != Some(now)
            });
            invocation.console.clear();
            let json = || {
                let report = inventory::status_as_json(&standings, unseen.as_deref());
                inventory::with_messages(report, &fleet.faults.failure, &invocation.console.warnings())
            };
            invocation.closing_report.print_instead(&match (self.output.as_str(), self.watch) {
                ("json", false) => format!("{:#}\n", json()),
                ("json", true) if round == 0 || !standings.is_empty() => format!("{}\n", json()),
                _ => inventory::status(&standings),
            })?;
            if !self.watch || !fleet.faults.failure.is_empty() {
                break;
            }
            invocation.interrupt.within(Instant::now() + PAUSE, pending::<()>()).await;
        }
        fleet.faults.failure.unless_failed(if is_well { ExitCode::SUCCESS } else { DIFFERS.into() })
    }

    /// With a tag, no object yet.
    async fn configured(&self, invocation: &Invocation) -> Result<Fleet<Vec<Watched>>> {
        let policy = Policy { validate: false, tag: self.gc_tag.clone(), ..Policy::default() };
        if self.gc_tag.is_some() {
            return Ok(Fleet::of_one(invocation.connect(policy)?, None, Vec::new()));
        }
        let resolved = invocation
            .render(&self.input, &self.fleet, None, policy)?
            .advance(async |_, objects| Ok(without_ciphertext(objects)))
            .await
            .resolve(&invocation.console.notices())
            .await;
        Ok(resolved
            .advance(async |_, (resolved, ())| {
                Ok(resolved
                    .desired
                    .into_iter()
                    .map(|desired| Watched { target: desired.target.clone(), config: Some(desired) })
                    .collect())
            })
            .await)
    }

    /// Adds the objects that have the tag, and gives what could not be searched. One that has gone stays, as missing.
    async fn search(
        &self,
        tag: &str,
        (member, targets): &mut (Member, Vec<Watched>),
    ) -> Result<Option<String>> {
        let found = member.session.observer(Detail::ForWriting).inventory(Some(tag), None).await?;
        if let Some(unseen) = &found.unseen {
            member.session.notices.warn(format!("could not look into {unseen}"));
        }
        let tagged = found.installations.into_values().flat_map(|installation| installation.targets);
        targets.extend(tagged.map(|target| Watched { target, config: None }));
        targets.sort_by(|a, b| a.target.cmp(&b.target));
        targets.dedup_by(|a, b| a.target == b.target);
        if targets.is_empty() && !self.watch {
            return Err(Diagnostic::new(observe::absence(tag, None, found.unseen.is_some()))
                .hint("`kubemeld list` shows the tags")
                .into());
        }
        Ok(found.unseen)
    }
}

/// Nothing is written, so a value that is still encrypted is no fault. It is only not known.
fn without_ciphertext(mut objects: Vec<Rendered>) -> Vec<Rendered> {
    for Rendered { object, .. } in &mut objects {
        for field in sops::encrypted_fields(object) {
            if let Some(value) = field.lookup_mut(object) {
                value.take();
            }
        }
    }
    objects
}

async fn read(fleet: &Fleet<Vec<Watched>>) -> Result<Vec<Placed>> {
    let each = fleet.members.iter().map(async |(Member { session, scope, .. }, targets)| -> Result<_> {
        let standings = session.observer(Detail::ForWriting).standings(targets.clone()).await;
        let standings = standings.map_err(|failure| failure.within(scope.as_ref()))?;
        Ok(Vec::from_iter(standings.into_iter().map(|standing| (scope.clone(), standing))))
    });
    Ok(try_join_all(each).await?.concat())
}
