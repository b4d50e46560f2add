//! `--changed-since`: the environments that a checkout's changes affect.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Choice, Chosen};
use crate::base::diagnostic::{Context, Failure, Result};
use crate::external::git::{Coverage, History};
use crate::external::vendoring;
use crate::render::changes::{Changes, Effect, real};
use crate::render::search::Candidate;
use crate::render::{Input, Sources};

pub struct Revision<'a> {
    pub name: &'a str,
    pub history: Arc<History>,
    pub arguments: &'a [String],
    /// Where a deleted file would have been found.
    pub searched: BTreeSet<PathBuf>,
    /// The deleted files, and the folders that held them.
    thinned: HashSet<PathBuf>,
    pub choice: &'a Choice,
    pub shared: &'a Sources,
}

impl<'a> Revision<'a> {
    pub fn open(
        name: &'a str,
        arguments: &'a [String],
        choice: &'a Choice,
        shared: &'a Sources,
    ) -> Result<Self> {
        let paths = Vec::from_iter(arguments.iter().map(|argument| real(Path::new(argument))));
        let start = paths
            .first()
            .and_then(|path| path.ancestors().find(|above| above.is_dir()))
            .unwrap_or(Path::new("."));
        let history = History::since(name, start).context(|| format!("--changed-since {name}"))?;
        let deleted = history.changed.iter().filter(|file| !file.exists());
        let thinned: HashSet<_> = deleted.flat_map(|file| file.ancestors()).map(PathBuf::from).collect();
        let is_known =
            |path: &PathBuf| path.starts_with(&history.top) && (path.exists() || thinned.contains(path));
        if let Some((argument, _)) = arguments.iter().zip(&paths).find(|(_, path)| !is_known(path)) {
            return Err(Failure::new(format!(
                "--changed-since: {argument} is not in the checkout {}",
                history.top.display()
            )));
        }
        // A shell's `environments/*` cannot name what is gone.
        let mut parents = HashSet::new();
        let shared_parents =
            paths.iter().filter_map(|path| path.parent()).filter(|parent| !parents.insert(*parent));
        let searched = shared_parents.map(PathBuf::from).chain(paths.iter().cloned()).collect();
        Ok(Self { name, history: history.into(), arguments, searched, thinned, choice, shared })
    }

    /// Whether it has been deleted, or any file in it.
    pub fn has_thinned(&self, argument: &str) -> bool {
        self.thinned.contains(&real(Path::new(argument)))
    }

    /// Keeps what the changes affect. True if they have also removed a selected environment.
    pub fn narrow(&self, chosen: &mut Chosen, mut candidates: Vec<Candidate>) -> Result<bool> {
        let vendored =
            Vec::from_iter(self.history.changed.iter().filter_map(|file| self.folder_filled_by(file)));
        let coverage = self.history.coverage().context(|| format!("--changed-since {}", self.name))?;
        let changes = Changes::new(self.history.changed.iter().chain(&vendored), Some(&coverage));
        let effects = self.effects(&candidates, &changes, &coverage)?;
        let broken: HashSet<_> = chosen.broken.iter().map(|broken| &broken.scope.environment).collect();
        candidates.retain(|one| effects[&one.name] == Effect::Certain && !broken.contains(&one.name));
        let has_removed = self.warn_of_removed(candidates, chosen)?;
        chosen.broken.retain(|broken| effects[&broken.scope.environment] > Effect::None);
        let doubtful = chosen.environments.iter().filter(|one| effects[&one.source] == Effect::Possible);
        let opens =
            self.with(doubtful.filter_map(|one| one.sources.inputs.first().cloned())).open_any(&changes)?;
        let mut opens = opens.into_iter();
        (chosen.environments, chosen.absent.unaffected) = std::mem::take(&mut chosen.environments)
            .into_iter()
            .partition(|one| match effects[&one.source] {
                Effect::Possible => opens.next().unwrap_or(true),
                effect => effect == Effect::Certain,
            });
        Ok(has_removed)
    }

    fn with(&self, inputs: impl IntoIterator<Item = (String, Input)>) -> Sources {
        Sources { inputs: inputs.into_iter().collect(), ..self.shared.clone() }
    }

    /// By each candidate's name. One whose imports cannot be read is affected, so that its fault is reported.
    fn effects(
        &self,
        candidates: &[Candidate],
        changes: &Changes,
        coverage: &Coverage,
    ) -> Result<HashMap<String, Effect>> {
        let readings = candidates
            .iter()
            .flat_map(|candidate| candidate.readings().into_iter().map(move |input| (candidate, input)));
        let (owners, inputs): (Vec<_>, Vec<_>) = readings.unzip();
        let (sources, mut effects) = (self.with(inputs), HashMap::new());
        for ((candidate, input), found) in
            owners.into_iter().zip(&sources.inputs).zip(sources.dependencies_of_each()?)
        {
            let mut effect = found.as_ref().map_or(Effect::Certain, |found| changes.effect_on(input, found));
            if let Some(part) = found.ok().and_then(|found| sources.unseen_part(&input.1, &found, coverage)) {
                let reason = format!("{} counts as affected, since git shows no change to {part}", input.0);
                self.shared.jsonnet.notices.explain(reason);
                effect = Effect::Certain;
            }
            // A folder of manifests may have lost a file.
            let is_changed_within = candidate.entry().is_dir() && changes.touch([&candidate.entry()]);
            let known = effects.entry(candidate.name.clone()).or_insert(Effect::None);
            *known = if is_changed_within { Effect::Certain } else { effect.max(*known) };
        }
        Ok(effects)
    }

    /// Unless git shows a change in the folder itself.
    fn folder_filled_by(&self, file: &Path) -> Option<PathBuf> {
        vendoring::folder_filled_by(file)
            .filter(|folder| self.history.changed.iter().all(|other| !other.starts_with(folder)))
    }
}
