//! Which environments a run is about.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::revision::Revision;
use crate::base::diagnostic::{Diagnostic, Failure, Result};
use crate::format::selector::Selector;
use crate::jsonnet::{Programs, absolute};
use crate::render::search::FolderSearch;
use crate::render::{Broken, Environment, Sources};

#[derive(Default)]
pub struct Choice {
    pub selector: Selector,
    /// The whole name.
    pub name: Option<String>,
    /// A git revision.
    pub changed_since: Option<String>,
    pub search: FolderSearch,
    /// Whether it is no error if there is none.
    pub may_be_empty: bool,
}

#[derive(Default)]
pub struct Chosen {
    pub environments: Vec<Environment>,
    /// The files that cannot tell their environments.
    pub broken: Vec<Broken>,
    pub absent: Absent,
}

/// The environments that were found, and take no part in the run.
#[derive(Default)]
pub struct Absent {
    /// By label or name.
    pub unselected: Vec<Environment>,
    /// The same command would take them after another change.
    pub unaffected: Vec<Environment>,
}

impl Chosen {
    pub fn unless_broken(self) -> Result<Vec<Environment>> {
        Failure::gather(self.broken.into_iter().map(|broken| Err::<(), _>(broken.failure)))?;
        Ok(self.environments)
    }
}

impl Choice {
    /// For the commands that stand in for Tanka's.
    pub fn like_tankas(selectors: &[Selector]) -> Self {
        let search = FolderSearch { recursive: false, is_like_tankas: true };
        Self { selector: selectors.iter().cloned().collect(), search, ..Self::default() }
    }

    pub fn has(&self, environment: &Environment) -> bool {
        self.selector.matches(environment.labels())
            && self.name.as_ref().is_none_or(|name| *name == environment.name)
    }

    /// Those in `arguments`. `shared` has all but the inputs.
    pub fn environments(&self, arguments: &[String], mut shared: Sources) -> Result<Chosen> {
        shared.jsonnet.programs = Some(Programs::default());
        shared.selection.is_shared = true;
        let open = |name| Revision::open(name, arguments, self, &shared);
        let revision = self.changed_since.as_deref().map(open).transpose()?;
        let has_lost_files =
            |argument: &String| revision.as_ref().is_some_and(|since| since.has_thinned(argument));
        let mut arguments = arguments.to_vec();
        arguments.retain(|argument| Path::new(argument).exists() || !has_lost_files(argument));
        let candidates = shared.search(&arguments, self.search)?;
        let (found, broken) = shared.list_environments(&candidates)?;
        let (count, is_whole) = (found.len(), broken.is_empty());
        // Tanka lets a shell's `*` name folders that hold none.
        if !self.may_be_empty && (!self.search.is_like_tankas || count == 0 && is_whole) {
            refuse_barren(arguments.iter().filter(|argument| !has_lost_files(argument)), &found, &broken)?;
        }
        let (environments, unselected): (Vec<_>, _) = found.into_iter().partition(|one| self.has(one));
        let mut is_meant = !environments.is_empty() || !is_whole || self.may_be_empty;
        let mut chosen =
            Chosen { environments, broken, absent: Absent { unselected, unaffected: Vec::new() } };
        if let Some(revision) = &revision {
            is_meant |= revision.narrow(&mut chosen, candidates)? || count == 0;
        }
        if !is_meant {
            let error = Diagnostic::new(format!("none of the {count} environments is selected"));
            return Err(error.hint("`env list -o json` shows their names and labels").into());
        }
        Ok(chosen)
    }
}

/// A folder that gives nothing is a mistake, which the other inputs would hide.
fn refuse_barren<'a>(
    arguments: impl Iterator<Item = &'a String>,
    found: &[Environment],
    broken: &[Broken],
) -> Result<()> {
    let sources = found.iter().map(|one| &one.source).chain(broken.iter().map(|one| &one.scope.environment));
    let fruitful: HashSet<_> = sources
        .flat_map(|source| Vec::from_iter(absolute(Path::new(source)).ancestors().map(PathBuf::from)))
        .collect();
    let is_barren = |folder: &Path| folder.is_dir() && !fruitful.contains(&absolute(folder));
    let errors = arguments.filter(|argument| is_barren(Path::new(argument))).map(|argument| {
        Diagnostic::new(format!("there is no environment in {argument}")).hint(
            "one needs a spec.json, an inline Environment or a field `kubemeld::`; a file that you name needs none, and -R reads the manifests of subfolders",
        )
    });
    Failure(errors.collect()).unless_failed(())
}
