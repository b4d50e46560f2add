//! `--changed-since`: the environments that a checkout's changes affect, and those that they have removed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Choice;
use crate::base::diagnostic::{Context, Failure, Result};
use crate::base::text;
use crate::external::git::History;
use crate::format::yaml;
use crate::jsonnet::Place;
use crate::render::changes::{Changes, Effect, real};
use crate::render::search::{Candidate, is_searched};
use crate::render::tanka::{ENTRY, SPEC};
use crate::render::{Broken, Environment, Input, Sources};

pub struct Revision<'a> {
    name: &'a str,
    history: Arc<History>,
    /// Where a deleted file would have been found.
    searched: BTreeSet<PathBuf>,
    shared: &'a Sources,
}

impl<'a> Revision<'a> {
    pub fn open(name: &'a str, arguments: &[String], shared: &'a Sources) -> Result<Self> {
        let paths = Vec::from_iter(arguments.iter().map(|argument| real(Path::new(argument))));
        let start = paths
            .first()
            .and_then(|path| path.ancestors().find(|above| above.is_dir()))
            .unwrap_or(Path::new("."));
        let history = History::since(name, start).context(|| format!("--changed-since {name}"))?;
        if let Some((argument, _)) =
            arguments.iter().zip(&paths).find(|(_, path)| !path.starts_with(&history.top) || !path.exists())
        {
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
        Ok(Self { name, history: history.into(), searched, shared })
    }

    pub fn affected(
        &self,
        mut candidates: Vec<Candidate>,
        choice: &Choice,
    ) -> Result<(Vec<Environment>, Vec<Broken>)> {
        let vendored =
            Vec::from_iter(self.history.changed.iter().filter_map(|file| self.folder_filled_by(file)));
        let changes = Changes::new(self.history.changed.iter().chain(&vendored));
        let effects = self.effects(&candidates, &changes)?;
        candidates.retain(|candidate| effects[&candidate.name] > Effect::None);
        let (mut found, broken) = self.shared.list_environments(&candidates)?;
        candidates.retain(|candidate| {
            effects[&candidate.name] == Effect::Certain
                && broken.iter().all(|broken| broken.scope.environment != candidate.name)
        });
        self.warn_of_removed(candidates, &found, choice)?;
        found.retain(|environment| choice.has(environment));
        let (doubtful, mut affected): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|one| effects[&one.source] == Effect::Possible);
        let opens = self
            .with(doubtful.iter().filter_map(|one| one.sources.inputs.first().cloned()))
            .open_any(&changes)?;
        affected.extend(
            doubtful.into_iter().zip(opens).filter_map(|(environment, opens)| opens.then_some(environment)),
        );
        affected.sort_by(|a, b| a.name.cmp(&b.name));
        Ok((affected, broken))
    }

    fn with(&self, inputs: impl IntoIterator<Item = (String, Input)>) -> Sources {
        Sources { inputs: inputs.into_iter().collect(), ..self.shared.clone() }
    }

    /// By each candidate's name. One whose imports cannot be read is affected, so that its fault is reported.
    fn effects(&self, candidates: &[Candidate], changes: &Changes) -> Result<HashMap<String, Effect>> {
        let readings = candidates
            .iter()
            .flat_map(|candidate| candidate.readings().into_iter().map(move |input| (candidate, input)));
        let (owners, inputs): (Vec<_>, Vec<_>) = readings.unzip();
        let (sources, mut effects) = (self.with(inputs), HashMap::new());
        for ((candidate, input), found) in
            owners.into_iter().zip(&sources.inputs).zip(sources.dependencies_of_each()?)
        {
            let effect = found.map_or(Effect::Certain, |found| changes.effect_on(input, &found));
            // A folder of manifests may have lost a file.
            let is_changed_within = candidate.entry().is_dir() && changes.touch([&candidate.entry()]);
            let known = effects.entry(candidate.name.clone()).or_insert(Effect::None);
            *known = if is_changed_within { Effect::Certain } else { effect.max(*known) };
        }
        Ok(effects)
    }

    /// Vendored code is often kept out of git, and then only the file that lists it shows a change.
    fn folder_filled_by(&self, file: &Path) -> Option<PathBuf> {
        let folder = match file.file_name()?.to_str()? {
            "jsonnetfile.lock.json" => file.with_file_name("vendor"),
            "chartfile.yaml" => {
                let documents =
                    text::read_file(file).ok().and_then(|text| yaml::read(&text).ok()).unwrap_or_default();
                file.with_file_name(
                    documents.first().and_then(|listing| listing["directory"].as_str()).unwrap_or("charts"),
                )
            }
            _ => return None,
        };
        self.history.changed.iter().all(|other| !other.starts_with(&folder)).then_some(folder)
    }

    /// `changed` still exist, and may have held other environments than they do now.
    fn warn_of_removed(
        &self,
        mut changed: Vec<Candidate>,
        present: &[Environment],
        choice: &Choice,
    ) -> Result<()> {
        let was_searched =
            |file: &Path| self.searched.iter().any(|top| file.starts_with(top) && is_searched(top, file));
        let (mut removed, deleted) =
            (BTreeSet::new(), self.history.changed.iter().filter(|file| !file.exists()));
        changed.retain(|candidate| !candidate.is_static());
        for file in deleted {
            let (entry, folder) = (file.with_file_name(ENTRY), file.parent().unwrap_or(file));
            let had_spec = self.history.changed.contains(&file.with_file_name(SPEC))
                && !file.with_file_name(SPEC).exists();
            if file.ends_with(SPEC)
                && was_searched(&entry)
                && (entry.exists() || self.history.changed.contains(&entry))
            {
                let is_there =
                    present.iter().any(|environment| real(Path::new(&environment.source)) == entry);
                removed.extend((!is_there).then(|| Place::file(folder).to_string()));
            } else if was_searched(file) && !had_spec {
                changed.push(Candidate::of_file(Path::new(&Place::file(file).to_string()), false));
            }
        }
        let (mut earlier, history) = (self.shared.clone_silently(), self.history.clone());
        earlier.jsonnet.programs = None;
        earlier.jsonnet.past = Some(Arc::new(move |path: &Path| {
            let path = real(path);
            history.changed.contains(&path).then(|| history.content(&path))
        }));
        let (then, unreadable) = earlier.list_environments(&changed)?;
        let names: HashSet<_> = present.iter().map(|environment| &environment.name).collect();
        removed.extend(
            then.into_iter().filter(|old| choice.has(old) && !names.contains(&old.name)).map(|old| old.name),
        );
        let unreadable = unreadable.into_iter().map(|broken| broken.scope.environment.clone());
        removed.extend(unreadable.filter(|file| !Path::new(file).exists()));
        for name in removed {
            self.shared.jsonnet.notices.warn(format!(
                "the environment {name} has been removed since {}, and its objects remain; run `delete` on it at that revision",
                self.name
            ));
        }
        Ok(())
    }
}
