//! The programs of a search that have no top-level `kubemeld::`, and that Tanka would not look at.
//! Some hold inline environments all the same, and some were meant to be environments.

use std::path::Path;
use std::sync::Arc;

use super::changes::real;
use super::search::Candidate;
use super::settings::Settings;
use super::tanka::TankaEnvironment;
use super::{Cache, Environment, Input, ListError, Sources};
use crate::base::diagnostic::{Errors, Result};
use crate::jsonnet::{Dependencies, ImportSource, guard, not_a_plain_config};

/// What a closer look at a program finds.
enum Finding {
    Nothing,
    Inline(Vec<Arc<TankaEnvironment>>),
    /// It was meant as an environment, and this keeps it from being one.
    Error(Errors),
}

/// Whether the file lies in the folder of a config that is not Tanka's, and so may once have been a part of it.
fn lies_beside(candidate: &Candidate, environment: &Environment) -> bool {
    environment.tanka().is_none()
        && Path::new(&candidate.name).parent() == Path::new(&environment.source).parent()
}

impl Sources {
    /// Adds to `found` and `broken` what `programs` hold. A program that an environment imports is only a part of that.
    pub(super) fn look_closer(
        &self,
        programs: &[&Candidate],
        found: &mut Vec<Environment>,
        list_errors: &mut Vec<ListError>,
    ) -> Result<()> {
        let named = Vec::from_iter(programs.iter().map(|candidate| (candidate.name.clone(), *candidate)));
        let findings = guard::each(&named, |cache: &mut Cache, candidate| self.examine(cache, candidate))?;
        let mut importers = Vec::new();
        let mut notable = Vec::new();
        for (candidate, finding) in programs.iter().zip(findings) {
            let finding = finding.unwrap_or(Finding::Nothing);
            if let Finding::Nothing = finding {
                self.jsonnet.notices.explain(format!(
                    "{} is no environment: it has no spec.json, inline Environment or `kubemeld::`",
                    candidate.name
                ));
                if !found.iter().any(|environment| lies_beside(candidate, environment)) {
                    continue;
                }
            } else {
                importers.extend(candidate.readings());
            }
            notable.push((*candidate, finding));
        }
        if notable.is_empty() {
            return Ok(());
        }
        importers.extend(found.iter().flat_map(|environment| environment.sources.inputs.clone()));
        // An environment that has failed imports its parts all the same.
        let failed =
            list_errors.iter().map(|one| Candidate::of_file(Path::new(&one.environment.name), false));
        importers.extend(failed.flat_map(|candidate| candidate.readings()));
        let imported = self.files_imported_by(importers)?;
        notable.retain(|(candidate, _)| !imported.contains(&real(&candidate.entry())));
        for (candidate, finding) in notable {
            match finding {
                Finding::Nothing => {
                    for environment in found.iter_mut().filter(|one| lies_beside(candidate, one)) {
                        environment.sources.passed_over.push(candidate.name.clone());
                    }
                }
                Finding::Inline(all) => {
                    for inline in all {
                        let environment = self.environment(candidate, vec![inline.input()], &[])?;
                        // A file may gather the environments of others.
                        let is_same = |other: &Environment| {
                            other.name == environment.name && other.whereabouts() == environment.whereabouts()
                        };
                        if !found.iter().any(|other| other.source != environment.source && is_same(other)) {
                            found.push(environment);
                        }
                    }
                }
                Finding::Error(_) if self.jsonnet.is_base_revision() => {}
                Finding::Error(errors) => list_errors.push(ListError::of_file(&candidate.name, errors)),
            }
        }
        Ok(())
    }

    /// Only a program that has the words is evaluated, since the others may be anything.
    fn examine(&self, cache: &mut Cache, candidate: &Candidate) -> Result<Finding> {
        let quiet = self.clone_silently();
        let entry = ImportSource::file(&candidate.entry());
        let as_plain = quiet.options_for(&Input::Jsonnet(entry.clone()));
        let folder = candidate.place_in_project();
        let as_tankas = match &folder {
            Some(folder) => quiet.options_for(&Input::Tanka(TankaEnvironment::unlisted(folder.clone()))),
            None => as_plain.clone(),
        };
        let words = Dependencies::of(std::slice::from_ref(&entry), &as_tankas)?;
        if words.may_be_tankas
            && cache.evaluator(&as_tankas).inline_environments(&entry).is_ok_and(|all| !all.is_empty())
        {
            let Some(folder) = folder else { return Ok(Finding::Error(not_a_plain_config(&entry).into())) };
            return Ok(self.environments_in(cache, &folder).map_or_else(Finding::Error, Finding::Inline));
        }
        if !words.may_declare {
            return Ok(Finding::Nothing);
        }
        let strays = cache.evaluator(&as_plain).stray_settings(&entry)?;
        Ok(match Settings::default().require_in_force(&strays) {
            Ok(()) => Finding::Nothing,
            Err(errors) => Finding::Error(errors.with_hint(
                "a search takes only a file with `kubemeld::` at its top level; if this is no environment, name it *.libsonnet",
            )),
        })
    }
}
