//! Searches the arguments for environments, and selects among them by label, by name and by what has changed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::changed_since::ChangedSince;
use super::history::{self, RemovedEnvironment};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::files::{absolute, real_path};
use crate::format::selector::Selector;
use crate::jsonnet::Programs;
use crate::render::listing::{self, Listing};
use crate::render::search::{self, FolderSearch};
use crate::render::{Environment, ListError, Sources};
use crate::run::excluded::{ExcludedEnvironment, Exclusion};

/// The flags that say which environments a run with `--each` takes.
#[derive(Clone, Default)]
pub struct Filter {
    /// The labels that an environment must have.
    pub selector: Selector,
    /// The whole name that an environment must have.
    pub name: Option<String>,
    /// The git revision since which an environment must have changed.
    pub changed_since: Option<String>,
    pub search: FolderSearch,
    /// Whether it is no error to find no environment.
    pub may_be_empty: bool,
    pub on_removed: OnRemoved,
}

/// What a run does about an environment that has been removed from the repository, and is still deployed.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum OnRemoved {
    /// The run does not look for one.
    #[default]
    Ignore,
    Report,
    /// The run deletes its objects, as `--retire` asks.
    Retire,
}

/// The environments that a [`Filter`] has found.
#[derive(Default)]
pub struct FoundEnvironments {
    pub environments: Vec<Environment>,
    /// The files whose environments cannot be listed.
    pub list_errors: Vec<ListError>,
    pub excluded: Vec<ExcludedEnvironment>,
    pub removed: Vec<RemovedEnvironment>,
}

impl FoundEnvironments {
    /// The selected environments, or else the errors of the files that cannot be listed.
    pub fn unless_list_failed(self) -> Result<Vec<Environment>> {
        let mut errors = Errors::default();
        for list_error in self.list_errors {
            errors.add(list_error.errors);
        }
        errors.into_result(self.environments)
    }
}

impl Filter {
    /// The filter for the commands that stand in for Tanka's, which search as Tanka does.
    pub fn like_tanka(selectors: &[Selector]) -> Self {
        let search = FolderSearch { recursive: false, is_like_tanka: true };
        Self { selector: selectors.iter().cloned().collect(), search, ..Self::default() }
    }

    /// Whether `environment` has the labels and the name that are asked for.
    pub fn matches(&self, environment: &Environment) -> bool {
        self.selector.matches(environment.labels())
            && self.name.as_ref().is_none_or(|name| *name == environment.name)
    }

    /// Finds the environments in `arguments`. `shared` has all that they are rendered with, but no input.
    pub fn environments(&self, arguments: &[String], mut shared: Sources) -> Result<FoundEnvironments> {
        shared.jsonnet.programs = Some(Programs::default());
        shared.environment_name = shared.environment_name.or(self.name.clone());
        let changes = match &self.changed_since {
            Some(revision) => Some(ChangedSince::open(revision, arguments, self, &shared)?),
            None => None,
        };
        let mut removed = Vec::new();
        if self.on_removed != OnRemoved::Ignore {
            removed = history::removed_environments(arguments, self, &shared);
        }
        // An argument may be gone or empty because of the very removal that the run is about.
        let has_deleted_files = |argument: &String| {
            let path = real_path(Path::new(argument));
            changes.as_ref().is_some_and(|since| since.has_deleted_files(argument))
                || self.on_removed == OnRemoved::Retire
                    && removed.iter().any(|one| one.entry_point.starts_with(&path))
        };
        let mut arguments = arguments.to_vec();
        arguments.retain(|argument| Path::new(argument).exists() || !has_deleted_files(argument));
        let candidates = search::candidates(&shared, &arguments, self.search)?;
        let listing = listing::list(&shared, &candidates)?;
        let count = listing.environments.len();

        // Tanka lets a shell's `*` name folders that hold no environment, as long as one does.
        let allows_empty_folders = self.search.is_like_tanka && (count > 0 || !listing.errors.is_empty());
        if !self.may_be_empty && !allows_empty_folders {
            arguments.retain(|argument| !has_deleted_files(argument));
            check_empty_folders(&arguments, &listing)?;
        }

        let mut selected =
            FoundEnvironments { list_errors: listing.errors, removed, ..FoundEnvironments::default() };
        for environment in listing.environments {
            if self.matches(&environment) {
                selected.environments.push(environment);
            } else {
                selected.excluded.push(ExcludedEnvironment { environment, reason: Exclusion::FilteredOut });
            }
        }
        let mut has_matched = !selected.environments.is_empty() || !selected.list_errors.is_empty();
        has_matched |= self.on_removed == OnRemoved::Retire && !selected.removed.is_empty();
        if let Some(changes) = &changes {
            let has_removed_one = changes.narrow(&mut selected, candidates)?;
            has_matched |= has_removed_one || count == 0;
        }
        if !has_matched && !self.may_be_empty {
            let error = Diagnostic::new(format!("none of the {count} environments is selected"));
            return Err(error.hint("`env list -o json` shows their names and labels").into());
        }
        Ok(selected)
    }
}

/// Fails for each argument that is a folder with no environment. That is a mistake, which the other arguments would hide.
fn check_empty_folders(arguments: &[String], listing: &Listing) -> Result<()> {
    let listed = listing.environments.iter().map(|environment| &environment.entry_point);
    let unlisted = listing.errors.iter().map(|list_error| &list_error.file.name);
    let mut folders_in_use = HashSet::new();
    for entry_point in listed.chain(unlisted) {
        folders_in_use.extend(absolute(Path::new(entry_point)).ancestors().map(PathBuf::from));
    }
    let mut errors = Errors::default();
    for argument in arguments {
        let path = Path::new(argument);
        if path.is_dir() && !folders_in_use.contains(&absolute(path)) {
            errors.add(Diagnostic::new(format!("there is no environment in {argument}")).hint(
                "one needs a spec.json, an inline Environment or a field `kubemeld::`; a file that you name needs none, and -R reads the manifests of subfolders",
            ));
        }
    }
    errors.into_result(())
}
