//! Lists the environments in the files that a search has found. No object is computed.

use std::path::Path;
use std::sync::Arc;

use super::search::Candidate;
use super::tanka::{self, ENTRY, Folder, TankaEnvironment};
use super::{Environment, EvaluatorCache, Input, Sources, dependencies, undeclared};
use crate::base::diagnostic::{Errors, Result};
use crate::base::notice::EnvironmentId;
use crate::jsonnet::{Declaration, ImportSource, guard};

/// The environments that some candidates hold, and the candidates whose environments cannot be listed.
#[derive(Default)]
pub struct Listing {
    pub environments: Vec<Environment>,
    pub errors: Vec<ListError>,
}

/// Why the environments of one file cannot be listed.
pub struct ListError {
    /// The file, which messages name in place of its environments.
    pub file: Arc<EnvironmentId>,
    pub errors: Errors,
}

impl ListError {
    pub fn of_file(name: &str, errors: Errors) -> Self {
        let file = Arc::new(EnvironmentId { name: name.into(), server: None });
        Self { errors: errors.within(Some(&file)), file }
    }
}

/// A candidate in which Tanka's rules have found no environment.
struct PlainCandidate<'a> {
    candidate: &'a Candidate,
    /// Why it could not be listed by Tanka's rules, if that has failed.
    tanka_errors: Option<Errors>,
}

/// Lists the environments of `candidates`, sorted by name. `shared` has all that they are rendered with.
pub fn list(shared: &Sources, candidates: &[Candidate]) -> Result<Listing> {
    let mut listing = Listing::default();
    // Tanka's environments are listed first and then the others, since an evaluator cannot serve both.
    let plain = add_tanka_environments(shared, candidates, &mut listing)?;
    let without_settings = add_plain_configs(shared, plain, &mut listing)?;
    undeclared::add_to_listing(shared, &without_settings, &mut listing)?;

    listing.environments.sort_by(|a, b| a.name.cmp(&b.name));
    for same_name in listing.environments.chunk_by_mut(|a, b| a.name == b.name) {
        if same_name.len() > 1 {
            for environment in same_name {
                environment.set_title(format!("{} ({})", environment.name, environment.entry_point));
            }
        }
    }
    Ok(listing)
}

/// Lists the environments that a deleted Jsonnet `file` held at the base revision of `shared`.
pub fn list_deleted(shared: &Sources, file: &Path) -> Result<Vec<Environment>> {
    let candidate = Candidate::of_file(Path::new(&ImportSource::file(file).to_string()), false);
    let as_static =
        Folder::of_entry(file).and_then(|folder| tanka::static_at_base_revision(&shared.jsonnet, &folder));
    if let Some(tanka) = as_static {
        // Any other program beside a `spec.json` is one of that environment's imports.
        if !file.ends_with(ENTRY) {
            return Ok(Vec::new());
        }
        return Ok(vec![candidate.environment(shared, vec![tanka?.input()], &[])?]);
    }
    let mut listing = list(shared, &[candidate])?;
    match listing.errors.pop() {
        Some(list_error) => Err(list_error.errors),
        None => Ok(listing.environments),
    }
}

/// Adds the Tanka environments of `candidates` to `listing`, and gives the candidates that may be plain configs.
fn add_tanka_environments<'a>(
    shared: &Sources,
    candidates: &'a [Candidate],
    listing: &mut Listing,
) -> Result<Vec<PlainCandidate<'a>>> {
    let jobs = Vec::from_iter(candidates.iter().map(|candidate| (candidate.name.clone(), candidate)));
    let results = guard::each(&jobs, |cache: &mut EvaluatorCache, candidate| {
        tanka_environments_of(shared, cache, candidate)
    })?;
    let mut plain = Vec::new();
    for (candidate, result) in candidates.iter().zip(results) {
        match result {
            Ok(all) if all.is_empty() => plain.push(PlainCandidate { candidate, tanka_errors: None }),
            Ok(all) => {
                let environments =
                    all.iter().map(|tanka| candidate.environment(shared, vec![tanka.input()], &[]));
                listing.environments.extend(Errors::gather(environments)?);
            }
            Err(errors) if candidate.is_static() => {
                listing.errors.push(ListError::of_file(&candidate.name, errors));
            }
            Err(errors) => plain.push(PlainCandidate { candidate, tanka_errors: Some(errors) }),
        }
    }
    Ok(plain)
}

/// The Tanka environments of a candidate. Errors count only if the candidate is meant for Tanka.
fn tanka_environments_of(
    shared: &Sources,
    cache: &mut EvaluatorCache,
    candidate: &Candidate,
) -> Result<Vec<Arc<TankaEnvironment>>> {
    let Some(folder) = &candidate.tanka_folder else { return Ok(Vec::new()) };
    match tanka::environments_in(shared, cache, folder) {
        Err(_) if !is_meant_for_tanka(shared, cache, folder) => Ok(Vec::new()),
        result => result,
    }
}

/// Whether a file that cannot be listed by Tanka's rules has Tanka's file name, a spec or inline environments.
fn is_meant_for_tanka(shared: &Sources, cache: &mut EvaluatorCache, folder: &Folder) -> bool {
    if folder.entry.ends_with(ENTRY) || folder.is_static() {
        return true;
    }
    let entry = ImportSource::file(&folder.entry);
    let options = shared.clone_silently().options_for(&Input::Jsonnet(entry.clone()));
    cache.evaluator(&options).inline_environments(&entry).is_ok_and(|all| !all.is_empty())
}

/// Adds to `listing` each of `plain` that has a top-level `kubemeld::`, or that the command line names.
/// It gives the other candidates, unless they have errors that count.
fn add_plain_configs<'a>(
    shared: &Sources,
    plain: Vec<PlainCandidate<'a>>,
    listing: &mut Listing,
) -> Result<Vec<&'a Candidate>> {
    let jobs = Vec::from_iter(plain.iter().map(|one| (one.candidate.name.clone(), one.candidate)));
    let results = guard::each(&jobs, |cache: &mut EvaluatorCache, candidate| {
        top_level_settings_of(shared, cache, candidate)
    })?;
    let mut without_settings = Vec::new();
    for (PlainCandidate { candidate, tanka_errors }, declared) in plain.into_iter().zip(results) {
        let has_settings = declared.as_ref().is_ok_and(|declared| !declared.is_empty());
        // A config with kubemeld's own settings need not work by Tanka's rules.
        if !has_settings && let Some(errors) = tanka_errors {
            listing.errors.push(ListError::of_file(&candidate.name, errors));
            continue;
        }
        let environment = match declared {
            Ok(declared) if has_settings || candidate.is_named => {
                candidate.environment(shared, candidate.inputs.clone(), &declared)
            }
            Err(errors) if candidate.is_named || may_have_settings(shared, candidate, listing) => Err(errors),
            Ok(_) | Err(_) => {
                without_settings.push(candidate);
                continue;
            }
        };
        match environment {
            Ok(environment) => listing.environments.push(environment),
            Err(errors) => listing.errors.push(ListError::of_file(&candidate.name, errors)),
        }
    }
    Ok(without_settings)
}

/// The fields `kubemeld` at the top of a candidate's inputs.
fn top_level_settings_of(
    shared: &Sources,
    cache: &mut EvaluatorCache,
    candidate: &Candidate,
) -> Result<Vec<Declaration>> {
    let of_each = candidate.inputs.iter().map(|(_, input)| shared.top_level_settings(cache, input));
    Ok(Errors::gather(of_each)?.concat())
}

/// Whether a candidate that cannot be evaluated has the word `kubemeld`, itself or in an import.
/// It may have the word wherever its imports cannot all be read, unless it lies in the folder of a Tanka environment
/// of `listing`. It is then a helper, whose imports are found from that environment.
fn may_have_settings(shared: &Sources, candidate: &Candidate, listing: &Listing) -> bool {
    let path = candidate.absolute_path();
    let mut environments = listing.environments.iter().filter_map(Environment::tanka);
    let is_a_helper =
        environments.any(|tanka| tanka.folder.entry.ends_with(ENTRY) && path.starts_with(&tanka.folder.base));
    let sources = Sources { inputs: candidate.inputs.clone(), ..shared.clone_silently() };
    let Ok(all) = dependencies::of_all(&sources) else { return !is_a_helper };
    all.iter().any(|imports| imports.may_have_settings || (!is_a_helper && !imports.missing.is_empty()))
}
