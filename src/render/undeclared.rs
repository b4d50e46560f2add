//! The programs of a search that declare no top-level `kubemeld::`, and that Tanka would not look at.
//! Some hold inline environments all the same, and some were meant to be environments.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::listing::Listing;
use super::search::Candidate;
use super::settings::Settings;
use super::tanka::{self, TankaEnvironment};
use super::{Environment, EvaluatorCache, Input, ListError, Sources, dependencies};
use crate::base::diagnostic::{Errors, Result};
use crate::base::files::real_path;
use crate::jsonnet::{Dependencies, ImportSource, guard, not_a_plain_config};

/// What a program with no top-level `kubemeld::` turns out to be.
enum Finding {
    NoEnvironment,
    Inline(Vec<Arc<TankaEnvironment>>),
    /// The program was meant as an environment, and these errors keep it from being one.
    Error(Errors),
}

/// A program that has a bearing on the listing, unless an environment imports it.
struct Examined<'a> {
    program: &'a Candidate,
    finding: Finding,
}

/// Adds to `listing` the environments and the errors of `programs`. A program that an environment imports is only a part of that.
pub(super) fn add_to_listing(shared: &Sources, programs: &[&Candidate], listing: &mut Listing) -> Result<()> {
    let mut examined = examine_all(shared, programs, &listing.environments)?;
    if examined.is_empty() {
        return Ok(());
    }
    let imported = imported_files(shared, &examined, listing)?;
    examined.retain(|one| !imported.contains(&real_path(&one.program.absolute_path())));

    for Examined { program, finding } in examined {
        match finding {
            Finding::NoEnvironment => {
                for environment in &mut listing.environments {
                    if lies_beside(program, environment) {
                        environment.sources.unread_files.push(program.name.clone());
                    }
                }
            }
            Finding::Inline(all) => {
                for inline in all {
                    let environment = program.environment(shared, vec![inline.input()], &[])?;
                    if !listing.environments.iter().any(|other| is_copy_of(&environment, other)) {
                        listing.environments.push(environment);
                    }
                }
            }
            Finding::Error(_) if shared.jsonnet.is_base_revision() => {}
            Finding::Error(errors) => listing.errors.push(ListError::of_file(&program.name, errors)),
        }
    }
    Ok(())
}

/// Examines `programs` side by side. It leaves out each that is no environment and lies beside none of `environments`.
fn examine_all<'a>(
    shared: &Sources,
    programs: &[&'a Candidate],
    environments: &[Environment],
) -> Result<Vec<Examined<'a>>> {
    let jobs = Vec::from_iter(programs.iter().map(|program| (program.name.clone(), *program)));
    let findings = guard::each(&jobs, |cache: &mut EvaluatorCache, program| examine(shared, cache, program))?;
    let mut examined = Vec::new();
    for (&program, finding) in programs.iter().zip(findings) {
        let finding = finding.unwrap_or(Finding::NoEnvironment);
        if let Finding::NoEnvironment = finding {
            shared.jsonnet.notices.explain(format!(
                "{} is no environment: it has no spec.json, inline Environment or `kubemeld::`",
                program.name
            ));
            if !environments.iter().any(|environment| lies_beside(program, environment)) {
                continue;
            }
        }
        examined.push(Examined { program, finding });
    }
    Ok(examined)
}

/// Finds out what a program is. It is evaluated only if it mentions Tanka's API group or `kubemeld`, since any other may be anything.
fn examine(shared: &Sources, cache: &mut EvaluatorCache, program: &Candidate) -> Result<Finding> {
    let silent = shared.clone_silently();
    let entry = ImportSource::file(&program.absolute_path());
    let plain_options = silent.options_for(&Input::Jsonnet(entry.clone()));
    let folder = program.folder_in_project();
    let tanka_options = match &folder {
        Some(folder) => silent.options_for(&Input::Tanka(TankaEnvironment::whole_file(folder.clone()))),
        None => plain_options.clone(),
    };
    let imports = Dependencies::of(std::slice::from_ref(&entry), &tanka_options)?;

    let has_inline_environments = imports.may_have_inline_environments
        && cache.evaluator(&tanka_options).inline_environments(&entry).is_ok_and(|all| !all.is_empty());
    if has_inline_environments {
        let Some(folder) = folder else { return Ok(Finding::Error(not_a_plain_config(&entry).into())) };
        return match tanka::environments_in(shared, cache, &folder) {
            Ok(all) => Ok(Finding::Inline(all)),
            Err(errors) => Ok(Finding::Error(errors)),
        };
    }
    if !imports.may_have_settings {
        return Ok(Finding::NoEnvironment);
    }
    let misplaced = cache.evaluator(&plain_options).misplaced_settings(&entry)?;
    let Err(errors) = Settings::default().require_in_force(&misplaced) else {
        return Ok(Finding::NoEnvironment);
    };
    let hint = "a search takes only a file with `kubemeld::` at its top level; if this is no environment, name it *.libsonnet";
    Ok(Finding::Error(errors.with_hint(hint)))
}

/// The files that any environment imports, whether it is in `listing`, has failed, or is among the `examined` programs.
fn imported_files(shared: &Sources, examined: &[Examined], listing: &Listing) -> Result<HashSet<PathBuf>> {
    let mut importers = Vec::new();
    for one in examined {
        if !matches!(one.finding, Finding::NoEnvironment) {
            importers.extend(one.program.possible_inputs());
        }
    }
    for environment in &listing.environments {
        importers.extend(environment.sources.inputs.iter().cloned());
    }
    for list_error in &listing.errors {
        let failed = Candidate::of_file(Path::new(&list_error.file.name), false);
        importers.extend(failed.possible_inputs());
    }
    dependencies::files_imported_by(shared, importers)
}

/// Whether `program` lies in the folder of a config that is not Tanka's, and so may once have been a part of it.
fn lies_beside(program: &Candidate, environment: &Environment) -> bool {
    environment.tanka().is_none()
        && Path::new(&program.name).parent() == Path::new(&environment.entry_point).parent()
}

/// Whether two files have the same environment, as when one file gathers the environments of others.
fn is_copy_of(environment: &Environment, other: &Environment) -> bool {
    other.entry_point != environment.entry_point
        && other.name == environment.name
        && other.describe_destination() == environment.describe_destination()
}
