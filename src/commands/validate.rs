//! `kubemeld validate`

use std::collections::HashMap;
use std::sync::Arc;

use super::Invocation;
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::base::notice::Scope;
use crate::cli::fleet::FleetFlags;
use crate::cli::input::InputFlags;
use crate::cli::offline::{DecryptionFlags, SchemaFlags};
use crate::fleet::{Draft, Faults, Repetition};
use crate::plan::{Policy, Purpose};
use crate::render::Sources;
use crate::report::{self, github};
use crate::resolve;

#[derive(clap::Args)]
pub struct Validate {
    /// Only warn of custom kinds that the server lacks, or that have no schema
    #[arg(long, default_value_t = true)]
    ignore_unknown: bool,
    /// Render twice, and require the same result
    #[arg(long, default_value_t = true)]
    repeat_eval: bool,
    /// Also print the errors and warnings in this form
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT")]
    output: Option<FaultFormat>,
    #[command(flatten)]
    decryption: DecryptionFlags,
    #[command(flatten)]
    schemas: SchemaFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FaultFormat {
    /// The JSON report
    Json,
    /// Annotations for GitHub Actions
    Github,
}

/// The sources of each config, by the name of its environment.
type Configs = HashMap<Option<String>, Sources>;

fn name_of(scope: Option<&Arc<Scope>>) -> Option<String> {
    scope.map(|scope| scope.environment.clone())
}

impl Validate {
    pub async fn run(&self, invocation: &Invocation) -> Result<()> {
        let json = (self.output == Some(FaultFormat::Json)).then(|| invocation.start_json_report());
        invocation.set_decryption(&self.decryption);
        let policy =
            Policy { purpose: Purpose::Validate, ignore_unknown: self.ignore_unknown, ..Policy::default() };
        let mut configs = Configs::new();
        let checked = match self.schemas.are_given() {
            true => self.without_cluster(invocation, policy, &mut configs).await,
            false => self.in_cluster(invocation, policy, &mut configs).await,
        };
        configs.extend(invocation.sources.get().map(|sources| (None, sources.clone())));
        let errors = located(checked.err().unwrap_or_default().0, &configs);
        let warnings = || located(invocation.console.warnings(), &configs);
        if let Some(json) = json {
            json.set_located_warnings(warnings());
        } else if self.output == Some(FaultFormat::Github) {
            report::print(&github::annotations(&errors, &warnings()))?;
        }
        Failure(errors).unless_failed(())
    }

    async fn in_cluster(&self, invocation: &Invocation, policy: Policy, configs: &mut Configs) -> Result<()> {
        let mut fleet = invocation.render(&self.input, &self.fleet, None, policy)?;
        let sources = fleet
            .members
            .iter()
            .filter_map(|(member, _)| Some((name_of(member.scope.as_ref()), member.sources.clone()?)));
        configs.extend(sources);
        if self.repeat_eval {
            let again = Repetition::of(configs, fleet.is_many)?;
            fleet
                .check(async |member, objects| again.require_same(&name_of(member.scope.as_ref()), objects))
                .await;
        }
        fleet.resolve(&invocation.console.notices()).await.faults.failure.unless_failed(())
    }

    async fn without_cluster(
        &self,
        invocation: &Invocation,
        flags: Policy,
        configs: &mut Configs,
    ) -> Result<()> {
        let kinds = invocation.without_cluster(&self.schemas, &self.input)?;
        let (mut environments, mut faults) = (Vec::new(), Faults::default());
        if self.fleet.each {
            (environments, _, faults) =
                invocation.environments(&self.input, &self.fleet.choice(&self.input))?;
            configs
                .extend(environments.iter().map(|one| (Some(one.scope().environment), one.sources.clone())));
        } else {
            configs.insert(None, invocation.sources(&self.input)?);
        }
        // Side by side, so that the repetition costs a core and no time.
        let (drafts, again) = std::thread::scope(|scope| {
            let again = self.repeat_eval.then(|| scope.spawn(|| Repetition::of(configs, self.fleet.each)));
            let drafts = match configs.get(&None) {
                Some(sources) => Draft::of_one(sources.clone()).map(|draft| vec![draft]),
                None => Draft::of_each(environments, &mut faults),
            };
            (drafts, again.map(|again| again.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
        });
        let (drafts, again, mut has_objects) = (drafts?, again.transpose()?, false);
        for mut draft in drafts {
            let name = name_of(draft.scope.as_ref());
            let mut failure = again
                .as_ref()
                .and_then(|again| again.require_same(&name, &draft.objects).err())
                .unwrap_or_default();
            let resolved = match draft.policy(&flags, invocation.flags.connection.options().namespace) {
                Ok(policy) => {
                    resolve::resolve(std::mem::take(&mut draft.objects), &kinds, &policy, draft.notices())
                        .await
                }
                Err(failure) => Err(failure),
            };
            has_objects |= resolved
                .as_ref()
                .map_or(true, |all| all.desired.len() + all.hooks.selected.len() + all.unknown.len() > 0);
            failure.add(resolved.err().unwrap_or_default());
            faults.failure.add(failure.within(draft.scope.as_ref()));
        }
        if let Some(sources) =
            configs.values().next().filter(|_| self.fleet.each && faults.failure.is_empty())
        {
            sources.selection.check_matches(has_objects, &invocation.console.notices())?;
        }
        faults.failure.unless_failed(())
    }
}

/// Each with its source line, and each config's in the order of its lines.
fn located(diagnostics: Vec<Diagnostic>, configs: &Configs) -> Vec<Diagnostic> {
    let runs = diagnostics.chunk_by(|a, b| a.scope == b.scope).map(|run| {
        let mut failure = Failure(run.to_vec());
        if let Some(sources) = configs.get(&name_of(run[0].scope.as_ref())) {
            Sources { locates_all: true, ..sources.clone() }.add_source_lines(&mut failure);
        }
        failure.0.sort_by(|a, b| a.file_and_line().cmp(&b.file_and_line()));
        failure.0
    });
    runs.flatten().collect()
}
