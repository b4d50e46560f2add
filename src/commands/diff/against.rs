//! `kubemeld diff --against`

use std::collections::HashSet;
use std::process::ExitCode;

use super::Diff;
use crate::base::diagnostic::{Failure, Result};
use crate::cli::input::InputFlags;
use crate::commands::Invocation;
use crate::fleet::{Choice, Draft, Earlier, Faults, Pair};
use crate::plan::{Action, Comparison};
use crate::render::{Environment, Sources};
use crate::report::json::JsonReport;
use crate::report::view::View;

impl Diff {
    pub(super) async fn run_against(
        &self,
        revision: &str,
        invocation: &Invocation,
        json: Option<&JsonReport>,
    ) -> Result<ExitCode> {
        invocation.set_decryption(&self.decryption);
        let (kinds, flags) =
            (invocation.without_cluster(&self.schemas, &self.input)?, self.collection.policy(&self.plan)?);
        let earlier = Earlier::open(revision, &self.input.arguments())?;
        let [now, mut then] = earlier
            .arguments(&self.input.arguments(), &invocation.console.notices())?
            .map(|arguments| self.input.with_arguments(arguments));
        then.may_be_absent = true;
        let (mut faults, inputs) = (Faults::default(), [&now, &then]);
        let [now, mut then] = match self.fleet.each {
            true => self.render_each(invocation, &earlier, inputs, &mut faults)?,
            false => render_one(invocation, &earlier, inputs)?,
        };
        then.iter_mut().for_each(|draft| earlier.restore_paths(draft));
        let (namespace, mut compared) = (invocation.flags.connection.options().namespace, Vec::new());
        let selection = now.iter().chain(&then).next().map(|draft| draft.sources.selection.clone());
        for mut pair in Pair::of_all(then, now, &earlier) {
            let (scope, outcome) = (pair.scope(), pair.compare(&kinds, &flags, &namespace, &earlier).await);
            let failure = match outcome {
                Ok(comparisons) => {
                    let refusals = if self.preflight { refusals(&comparisons) } else { Failure::default() };
                    compared.push((scope.clone(), comparisons));
                    refusals
                }
                Err(failure) => failure,
            };
            if !failure.is_empty() {
                faults.add_of(scope.as_ref(), pair.now.as_ref().map(|now| &now.sources), failure);
            }
        }
        let all = || compared.iter().flat_map(|(_, comparisons)| comparisons);
        if let Some(selection) = selection.filter(|_| faults.failure.is_empty()) {
            selection.check_matches(all().next().is_some(), &invocation.console.notices())?;
        }
        let deleted = all().filter(|one| matches!(one.action, Some(Action::Collect | Action::Recreate)));
        let deleted = Vec::from_iter(deleted.map(|one| one.desired.target.clone()));
        faults.failure.add(flags.limit_deletions(&deleted).err().unwrap_or_default());
        if let Some(json) = json {
            json.list_environments(self.fleet.each);
            for (position, (scope, comparisons)) in compared.iter().enumerate() {
                json.comparisons(position, scope.clone(), comparisons);
            }
        }
        let views = compared.iter().flat_map(|(scope, comparisons)| {
            comparisons
                .iter()
                .filter_map(|comparison| View::of_comparison(comparison, scope.as_deref(), revision))
        });
        let scopes = Vec::from_iter(compared.iter().filter_map(|(scope, _)| scope.as_ref()));
        self.print(&invocation.closing_report, &Vec::from_iter(views), &scopes, &faults)
    }

    /// Now, and then. One that fails on either side is on neither.
    fn render_each(
        &self,
        invocation: &Invocation,
        earlier: &Earlier,
        [now, then]: [&InputFlags; 2],
        faults: &mut Faults,
    ) -> Result<[Vec<Draft>; 2]> {
        let choice = Choice { may_be_empty: now.arguments().is_empty(), ..self.fleet.choice(now) };
        let (chosen, absent);
        (chosen, absent, *faults) = invocation.environments(now, &choice)?;
        let unlisted: HashSet<_> = faults.broken.iter().map(|scope| scope.environment.clone()).collect();
        let named = |all: &[Environment]| HashSet::<_>::from_iter(all.iter().map(|one| one.name.clone()));
        let (wanted, others) = (named(&chosen), &named(&absent.unselected) | &named(&absent.unaffected));
        let files = Vec::from_iter(chosen.iter().map(|one| (one.name.clone(), one.source.clone())));
        let mut new = Draft::of_each(chosen, faults)?;
        let rendered: HashSet<_> = new.iter().filter_map(|draft| draft.name.clone()).collect();
        let (mut old_faults, mut failed) = (Faults::default(), HashSet::new());
        let old = earlier.within(|| {
            let everything = Choice { search: choice.search, may_be_empty: true, ..Choice::default() };
            let shared = then.without_inputs(earlier.options(invocation.jsonnet_options()?))?;
            let mut found = everything.environments(&then.arguments(), shared)?;
            for broken in found.broken {
                let source = earlier.as_original(&broken.scope.environment);
                let held = Vec::from_iter(
                    files.iter().filter(|(_, file)| *file == source).map(|(name, _)| name.clone()),
                );
                if !held.is_empty() {
                    failed.extend(held);
                    old_faults.add_broken(broken);
                }
            }
            found.environments.retain(|old| {
                let (name, source) = (earlier.as_original(&old.name), earlier.as_original(&old.source));
                let is_gone =
                    !wanted.contains(&name) && !others.contains(&name) && !unlisted.contains(&source);
                rendered.contains(&name) || is_gone && choice.has(old)
            });
            let expected = Vec::from_iter(found.environments.iter().map(|old| old.name.clone()));
            let old = Draft::of_each(found.environments, &mut old_faults)?;
            let done: HashSet<_> = old.iter().filter_map(|draft| draft.name.as_ref()).collect();
            failed.extend(
                expected.iter().filter(|name| !done.contains(name)).map(|name| earlier.as_original(name)),
            );
            Ok(old)
        });
        let old = old.map_err(|failure| earlier.blame(failure))?;
        new.retain(|draft| draft.name.as_ref().is_none_or(|name| !failed.contains(name)));
        faults.broken.extend(old_faults.broken);
        faults.failure.add(earlier.blame(old_faults.failure));
        Ok([new, old])
    }
}

/// Now, and then.
fn render_one(
    invocation: &Invocation,
    earlier: &Earlier,
    [now, then]: [&InputFlags; 2],
) -> Result<[Vec<Draft>; 2]> {
    let draft = |sources: Sources| {
        (!sources.inputs.is_empty()).then(|| Draft::of_one(sources)).into_iter().collect::<Result<Vec<_>>>()
    };
    let new = draft(invocation.sources(now)?)?;
    let old = earlier.within(|| draft(then.sources(earlier.options(invocation.jsonnet_options()?))?));
    Ok([new, old.map_err(|failure| earlier.blame(failure))?])
}

fn refusals(comparisons: &[Comparison]) -> Failure {
    let each = comparisons.iter().flat_map(|Comparison { desired, refusal, objections, .. }| {
        refusal.iter().flat_map(|refusal| refusal.failure(desired).0).chain(objections.iter().cloned())
    });
    Failure(each.collect())
}
