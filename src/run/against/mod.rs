//! `diff --against`: runs the pipeline with no cluster, on the working tree and on the base revision.
//!
//! The revision's objects stand for the live ones. Both sides are kept as compact JSON, and only one environment
//! is parsed at a time, so that a large fleet needs little memory.

mod base_clusters;
mod base_revision;
mod compare;
mod packed;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base_clusters::BaseClusters;
use base_revision::BaseRevision;
use packed::Packed;

use super::conflicts::{self, Owned};
use super::connect::Connected;
use super::excluded::Excluded;
use super::peers::{self, Provided};
use super::select::SelectedConfig;
use super::{Context, EnvironmentErrors, Inputs, Run, connect, plan, render_with, select};
use crate::base::diagnostic::{Errors, Result};
use crate::base::files::real_path;
use crate::object::{ClusterInfo, Object, Sameness};
use crate::plan::revision::Comparison;
use crate::plan::{Action, PlanOptions};
use crate::render::{Environment, ListError};

/// What has become of one environment's objects since the revision.
#[derive(Default)]
pub struct RevisionDiff {
    pub comparisons: Vec<Comparison>,
    /// Why a server would reject any of the changes, as far as kubemeld's own rules show.
    pub violations: Errors,
}

/// Compares the inputs with what they were at `revision`. An environment that fails on either side is on neither.
pub async fn compare(
    context: &Context,
    inputs: &Inputs,
    options: &Arc<PlanOptions>,
    revision: &str,
) -> Result<Run<RevisionDiff>> {
    let revision = BaseRevision::open(revision, &inputs.arguments, &context.notices)?;
    let sides = revision.split(inputs)?;
    let current = select_present(context, &sides.current).await?;
    let known = KnownEnvironments::of(&current);
    let mut current = render_and_connect(context, current, options, |_| ()).await?;

    let base = select_present(context, &sides.base).await.map_err(|errors| revision.mark_errors(errors))?;
    let base = known.keep_counterparts(base, &current, inputs, &revision);
    let expected = count_names(base.environments());
    // The revision is only read, so it needs no label to prune by.
    let base_options = Arc::new(PlanOptions { gc: None, ..PlanOptions::clone(options) });
    let base =
        render_and_connect(context, base, &base_options, |object| revision.restore_paths(object)).await;
    let base = base.map_err(|errors| revision.mark_errors(errors))?;
    let (mut base_clusters, base_errors) = BaseClusters::of(context, base, &current, revision.name).await;

    drop_failed_at_base(&mut current, &expected, &base_clusters, &base_errors);
    current.errors.failed.extend(base_errors.failed);
    current.errors.all.add(revision.mark_errors(base_errors.all));

    let current = check_conflicts(current).await;
    let excluded = Excluded::of(context, &current);
    let mut diffs = compare::each(current, &mut base_clusters, &excluded).await;
    check_together(context, &mut diffs, options);
    Ok(diffs)
}

/// Takes out of `current` each environment that has failed at the base revision, or whose file could not be listed there.
/// `expected` counts the environments that were selected at the base revision, by name.
fn drop_failed_at_base<T>(
    current: &mut Run<T>,
    expected: &HashMap<String, usize>,
    base: &BaseClusters,
    base_errors: &EnvironmentErrors,
) {
    let failed_files = HashSet::<_>::from_iter(base_errors.failed.iter().map(|id| &id.name));
    let present = count_names(base.configs.iter().map(|config| &config.environment));
    current.items.retain(|(environment, _)| {
        let has_failed = present.get(&environment.name) != expected.get(&environment.name);
        !has_failed && !failed_files.contains(&environment.entry_point)
    });
}

/// How many of `environments` have each name.
fn count_names<'a>(environments: impl Iterator<Item = &'a Environment>) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for environment in environments {
        *counts.entry(environment.name.clone()).or_default() += 1;
    }
    counts
}

/// Selects the environments of one side. A config that runs alone has none on a side that lacks all its inputs.
async fn select_present(context: &Context, inputs: &Inputs) -> Result<Run<SelectedConfig>> {
    let mut run = select(context, inputs)?;
    run.items.retain(|(environment, _)| !environment.sources.inputs.is_empty());
    Ok(run)
}

/// Takes one side through `render` and `connect`. `adjust` sees each object before it is packed.
async fn render_and_connect(
    context: &Context,
    selected: Run<SelectedConfig>,
    options: &Arc<PlanOptions>,
    adjust: impl Fn(&mut Object) + Sync,
) -> Result<Run<Connected<Packed>>> {
    let rendered = render_with(context, selected, |_, rendering| {
        for rendered in &mut rendering.objects {
            adjust(&mut rendered.object);
        }
        Ok(Packed::of(&rendering.objects, &options.selection))
    })?;
    let mut connected = connect(context, rendered, options).await;
    let provided: Vec<Provided> = connected.states().map(|one| one.objects.provided.clone()).collect();
    peers::share_provided(&mut connected, &provided);
    Ok(connected)
}

/// Reports each conflict between two environments, and tells each what its peers have. It resolves one environment at a time.
async fn check_conflicts(run: Run<Connected<Packed>>) -> Run<Connected<Packed>> {
    if run.items.len() < 2 {
        return run;
    }
    let mut results = Vec::new();
    for connected in run.states() {
        let resolved = packed::resolve(connected, connected.objects.unpack()).await;
        results.push(resolved.map(|resolved| Owned::of(&resolved, &connected.planner)));
    }
    let mut results = results.into_iter();
    let mut owned = Vec::new();
    let mut run = run.map(|_, connected| {
        let result = results.next().expect("each environment has a result");
        owned.push(result?);
        Ok(connected)
    });
    conflicts::report(&mut run, &owned);
    peers::share_owned(run.items.iter_mut().map(|(_, connected)| &mut connected.planner), &owned);
    run
}

/// Makes the checks that a real run makes on all its plans.
fn check_together(context: &Context, run: &mut Run<RevisionDiff>, options: &PlanOptions) {
    let all = || run.items.iter().flat_map(|(_, diff)| &diff.comparisons);
    if run.errors.is_empty() && !run.items.is_empty() {
        run.errors.note(options.selection.check_matches(all().next().is_some(), &context.notices));
    }
    let deleted = all().filter(|one| matches!(one.action, Some(Action::Collect | Action::Recreate)));
    let deleted = Vec::from_iter(deleted.map(|one| one.object_ref.clone()));
    plan::check_deletions(&deleted, !deleted.is_empty(), options, &mut run.errors);
}

/// The environments of the working tree, whether they are in the run or excluded.
struct KnownEnvironments {
    /// All the environments, by name. Several may have one name.
    by_name: HashMap<String, Vec<KnownEnvironment>>,
    /// The files of the selected environments.
    selected_files: HashSet<String>,
    /// The files whose environments cannot be listed.
    unlisted_files: HashSet<String>,
    /// What messages call each file that holds environments or cannot be listed, by its absolute path.
    current_names: HashMap<PathBuf, String>,
}

/// What tells an environment of the working tree from others of its name.
struct KnownEnvironment {
    /// The environment's position in the run. An excluded one has none.
    position: Option<usize>,
    cluster: ClusterInfo,
    namespace: Option<String>,
}

impl KnownEnvironments {
    fn of(current: &Run<SelectedConfig>) -> Self {
        let excluded = current.excluded.iter().map(|excluded| &excluded.environment);
        let all: Vec<&Environment> = current.environments().chain(excluded).collect();
        let unlisted_files: HashSet<_> = current.errors.failed.iter().map(|id| id.name.clone()).collect();
        let files = all.iter().map(|environment| &environment.entry_point).chain(&unlisted_files);
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (index, environment) in all.iter().enumerate() {
            let is_selected = index < current.items.len();
            by_name.entry(environment.name.clone()).or_default().push(KnownEnvironment {
                position: is_selected.then_some(environment.position),
                cluster: environment.settings.written_cluster(),
                namespace: environment.settings.namespace.clone(),
            });
        }
        Self {
            by_name,
            selected_files: current
                .environments()
                .map(|environment| environment.entry_point.clone())
                .collect(),
            current_names: files.map(|file| (real_path(Path::new(file)), file.clone())).collect(),
            unlisted_files,
        }
    }

    /// The environment that `base` has become: one of its name, in the same cluster, and if possible in the same namespace.
    fn counterpart_of(&self, base: &Environment) -> Option<&KnownEnvironment> {
        let cluster = base.settings.written_cluster();
        let with_name = self.by_name.get(&base.name)?.iter();
        let in_cluster = with_name.filter(|known| known.cluster.compare(&cluster) != Sameness::Different);
        in_cluster.min_by_key(|known| known.namespace != base.settings.namespace)
    }

    /// Keeps those environments of the revision that have been `rendered` in the working tree,
    /// and those that the run would select and that are gone.
    fn keep_counterparts<T>(
        &self,
        mut base: Run<SelectedConfig>,
        rendered: &Run<T>,
        inputs: &Inputs,
        revision: &BaseRevision,
    ) -> Run<SelectedConfig> {
        let rendered_positions = HashSet::<_>::from_iter(rendered.environments().map(|one| one.position));
        let rendered_names = HashSet::<_>::from_iter(rendered.environments().map(|one| &one.name));
        for (environment, _) in &mut base.items {
            revision.rename(environment, &self.current_names);
        }
        let base_counts = count_names(base.environments());
        base.items.retain(|(environment, _)| {
            if let Some(counterpart) = self.counterpart_of(environment) {
                return counterpart.position.is_some_and(|position| rendered_positions.contains(&position));
            }
            let is_selected = inputs.each.as_ref().is_none_or(|filter| filter.matches(environment));
            if !self.by_name.contains_key(&environment.name) {
                return is_selected && !self.unlisted_files.contains(&environment.entry_point);
            }
            // It has moved to another cluster, or it was one of several with its name and is gone.
            rendered_names.contains(&environment.name) && (is_selected || base_counts[&environment.name] == 1)
        });
        // A file that could not be listed at the revision matters only if it holds a selected environment in the working tree.
        let listing_errors = std::mem::take(&mut base.errors);
        for id in listing_errors.failed {
            let file = revision.current_name(&id.name, &self.current_names);
            if self.selected_files.contains(&file) {
                let errors =
                    listing_errors.all.0.iter().filter(|error| error.environment.as_ref() == Some(&id));
                base.errors.add_list_error(ListError::of_file(&file, Errors(errors.cloned().collect())));
            }
        }
        base
    }
}
