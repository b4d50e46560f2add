//! The parts of a config that can change without git showing a change.

use super::{Input, Sources};
use crate::external::git::Coverage;
use crate::external::lock::Lock;
use crate::external::{ImageLookup, without_login};
use crate::jsonnet::{Dependencies, ImportSource};
use crate::render::overlay::Overlay;

impl Sources {
    /// Describes one such part of an input, if it has any. Its charts and kustomizations are not looked at.
    pub fn unseen_part(&self, input: &Input, imports: &Dependencies, coverage: &Coverage) -> Option<String> {
        if let Some(command) = self.filters.first() {
            return Some(format!("the filter `{command}`"));
        }
        if self.overlays.iter().any(Overlay::is_on_command_line) {
            return Some("the value of --overlay-code".into());
        }
        if let Some(name) = imports.given_values.first() {
            return Some(format!("the value of the variable `{name}`"));
        }
        let mut files = imports.import_sources.iter().filter_map(|import_source| match import_source {
            ImportSource::File(path) => Some(path),
            _ => None,
        });
        if let Some(file) = files.find(|file| !coverage.includes(file)) {
            return Some(format!("the file {}", ImportSource::file(file)));
        }
        if Lock::find(&input.folder()).is_some_and(|lock| coverage.includes(&lock)) {
            return None;
        }
        self.remote_part(input, imports)
    }

    /// Describes one thing that is fetched by a name whose content can change.
    fn remote_part(&self, input: &Input, imports: &Dependencies) -> Option<String> {
        if let Input::RemoteData(url, _) = input {
            return Some(without_login(url));
        }
        let images = self.jsonnet.fetcher.external.settings.images;
        if imports.may_resolve_images && images == ImageLookup::Registry {
            return Some("the digests of its images".into());
        }
        let can_change = |import_source: &&ImportSource| match import_source {
            ImportSource::Remote(url) => url.scheme() != "oci" || !url.path().contains("@sha256:"),
            _ => false,
        };
        imports.import_sources.iter().find(can_change).map(ImportSource::to_string)
    }
}
