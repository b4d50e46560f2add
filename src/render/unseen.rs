//! The parts of a config that can change without git showing a change.

use super::overlay::Overlay;
use super::{Input, Sources, dependencies};
use crate::external::git::Coverage;
use crate::external::lock::Lock;
use crate::external::{ImageLookup, without_login};
use crate::jsonnet::{Dependencies, ImportSource};

/// Describes one part of `input` whose changes git does not show, if it has any. Its charts and kustomizations are not looked at.
pub fn describe_part(
    sources: &Sources,
    input: &Input,
    imports: &Dependencies,
    coverage: &Coverage,
) -> Option<String> {
    if let Some(command) = sources.filters.first() {
        return Some(format!("the filter `{command}`"));
    }
    if sources.overlays.iter().any(Overlay::is_on_command_line) {
        return Some("the value of --overlay-code".into());
    }
    if let Some(name) = imports.given_values.first() {
        return Some(format!("the value of the variable `{name}`"));
    }
    if let Some(file) = dependencies::local_files(imports).find(|file| !coverage.includes(file)) {
        return Some(format!("the file {}", ImportSource::file(file)));
    }
    let has_lock_in_git = Lock::find(&input.folder()).is_some_and(|lock| coverage.includes(&lock));
    if has_lock_in_git {
        return None;
    }
    describe_remote_part(sources, input, imports)
}

/// Describes one thing that `input` fetches by a name whose content can change.
fn describe_remote_part(sources: &Sources, input: &Input, imports: &Dependencies) -> Option<String> {
    if let Input::RemoteData(url, _) = input {
        return Some(without_login(url));
    }
    let images = sources.jsonnet.fetcher.external.settings.images;
    if imports.may_resolve_images && images == ImageLookup::Registry {
        return Some("the digests of its images".into());
    }
    for import_source in &imports.import_sources {
        let ImportSource::Remote(url) = import_source else { continue };
        let has_digest = url.scheme() == "oci" && url.path().contains("@sha256:");
        if !has_digest {
            return Some(import_source.to_string());
        }
    }
    None
}
