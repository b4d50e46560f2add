//! How an import's path is resolved, and its content read.

use std::path::{Component, Path};
use std::sync::LazyLock;

use url::Url;

use super::Options;
use super::import_source::{ImportSource, LIBRARY_URL};
use crate::external::vendor::listings;
use crate::external::{is_remote, without_login};

const LIBRARY: &str = include_str!("../../lib/kubecfg.libsonnet");
/// The code that `import 'tk'` gives in a Tanka environment.
const TK: &str = "{ env: std.extVar('tanka.dev/environment') }";
const LIBRARY_NAME: &str = "kubecfg.libsonnet";
const OWN_LIBRARY_NAME: &str = "kubemeld.libsonnet";

/// Gives the built-in `kubemeld.libsonnet`.
pub fn own_library() -> &'static ImportSource {
    static SOURCE: LazyLock<ImportSource> = LazyLock::new(|| {
        ImportSource::inline(OWN_LIBRARY_NAME, include_str!("../../lib/kubemeld.libsonnet"))
    });
    &SOURCE
}

/// Why an import failed.
pub enum Unresolved {
    /// There is no such file, which matters only if the import is evaluated.
    Missing(String),
    Failed(String),
}

impl Unresolved {
    pub fn cause(self) -> String {
        let (Self::Missing(cause) | Self::Failed(cause)) = self;
        cause
    }
}

impl From<String> for Unresolved {
    fn from(cause: String) -> Self {
        Self::Failed(cause)
    }
}

/// Finds and reads imports.
pub struct Resolver(Options);

impl Resolver {
    pub fn new(options: &Options) -> Self {
        Self(options.clone())
    }

    pub fn options(&self) -> &Options {
        &self.0
    }

    /// Resolves the import `path`, as it is written in the file `from`.
    pub fn find(&self, from: &ImportSource, path: &str) -> Result<ImportSource, Unresolved> {
        let url = Url::parse(path).ok();
        let shown = url.as_ref().map_or(path.into(), without_login);
        let cannot = |cause: String| format!("cannot import `{shown}`: {cause}");
        self.search(from, path, url).map_err(|unresolved| match unresolved {
            Unresolved::Missing(cause) => Unresolved::Missing(cannot(cause)),
            Unresolved::Failed(cause) => Unresolved::Failed(cannot(cause)),
        })
    }

    fn search(&self, from: &ImportSource, path: &str, url: Option<Url>) -> Result<ImportSource, Unresolved> {
        let fetcher = &self.0.fetcher;
        let is_confined = matches!(from, ImportSource::Remote(_));
        let stays_inside =
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let confinement =
            || String::from("remote code may not name a local file by an absolute path, file:// or `..`");
        match url {
            _ if path == LIBRARY_URL => return Ok(ImportSource::Library),
            _ if path == "tk" && self.0.environment.is_some() => return Ok(ImportSource::inline("tk", TK)),
            Some(url) if is_remote(&url) => {
                let url = fetcher.entry(&url)?;
                return fetcher
                    .file(&url)?
                    .map(|_| ImportSource::Remote(url))
                    .ok_or(Unresolved::Missing("it was not found (404)".into()));
            }
            Some(url) if url.scheme() == "file" && is_confined => return Err(confinement().into()),
            Some(url) if url.scheme() == "file" => {
                let file =
                    url.to_file_path().map_err(|()| String::from("write it as file:///absolute/path"))?;
                return Ok(ImportSource::file(&file));
            }
            _ => {}
        }
        let mut candidates = self.beside(from, path)?;
        if stays_inside || !is_confined {
            candidates
                .extend(self.0.library_paths.iter().map(|folder| ImportSource::file(&folder.join(path))));
        }
        if !path.starts_with('/') {
            candidates.extend(
                self.0
                    .library_urls
                    .iter()
                    .filter_map(|base| base.join(path).ok())
                    .filter(is_remote)
                    .map(ImportSource::Remote),
            );
        }
        let mut passed_over = String::new();
        for candidate in candidates {
            let found = match &candidate {
                ImportSource::Remote(url) => match fetcher.ruled_out(url)? {
                    Some(cause) => {
                        passed_over += &format!("\n{candidate}: {cause}");
                        None
                    }
                    None => {
                        fetcher.file(url).map_err(|cause| format!("{candidate}: {cause}"))?.map(|_| candidate)
                    }
                },
                ImportSource::File(file) => match self.at_base_revision(file) {
                    Some(content) => content.map(|_| candidate),
                    None => fetcher.local_files.find(file)?.map(ImportSource::File),
                },
                _ => None,
            };
            if let Some(found) = found {
                return Ok(found);
            }
        }
        if path.trim_start_matches("./") == LIBRARY_NAME {
            return Ok(ImportSource::Library);
        } else if path.trim_start_matches("./") == OWN_LIBRARY_NAME {
            return Ok(own_library().clone());
        } else if is_confined && !stays_inside {
            passed_over += &format!("\n{}", confinement());
        } else if let Some(hint) = listings::hint_for_missing(path, &self.0.library_paths) {
            passed_over += &format!("\n{hint}");
        }
        Err(Unresolved::Missing(format!(
            "it is neither beside {from} nor in a library path (-J, or a project's lib and vendor){passed_over}"
        )))
    }

    /// Lists the candidates for `path`: beside the importing file, and in a bundle also in the bundle's own
    /// library paths.
    fn beside(&self, from: &ImportSource, path: &str) -> Result<Vec<ImportSource>, String> {
        let url = match from {
            ImportSource::Remote(url) => url,
            ImportSource::File(file) => {
                return Ok(vec![ImportSource::file(&file.parent().unwrap_or(file).join(path))]);
            }
            _ => return Ok(vec![ImportSource::file(&self.0.fetcher.working_directory.join(path))]),
        };
        let Some((top, bundle)) = self.0.fetcher.bundle_of(url)? else {
            return Ok(Vec::from_iter(url.join(path).ok().filter(is_remote).map(ImportSource::Remote)));
        };
        // In a bundle an import names a file, so nothing in it has a URL's meaning.
        let join = |base: &Url, path: &str| {
            let path = path.replace('%', "%25").replace('#', "%23").replace('?', "%3F");
            let path = if path.starts_with('/') { path } else { format!("./{path}") };
            base.join(&path.replace("//", "/")).ok()
        };
        let libraries = bundle.library_paths.iter().map(|folder| join(&top, &format!("./{folder}/{path}")));
        let urls = [join(url, path)].into_iter().chain(libraries).flatten();
        Ok(urls.filter(|url| url.as_str().starts_with(top.as_str())).map(ImportSource::Remote).collect())
    }

    /// Gives a file's content at the base revision, if that is being rendered and the file has changed since.
    fn at_base_revision(&self, path: &Path) -> Option<Option<Vec<u8>>> {
        self.0.base_revision.as_ref()?(path)
    }

    pub fn read(&self, import_source: &ImportSource) -> Result<Vec<u8>, String> {
        let bytes = match import_source {
            ImportSource::File(path) => match self.at_base_revision(path) {
                Some(content) => content.ok_or_else(|| "it did not exist".into()),
                None => self.0.fetcher.local_files.read(path),
            },
            ImportSource::Inline { code, .. } => Ok(code.clone().into_bytes()),
            ImportSource::Library => Ok(LIBRARY.into()),
            ImportSource::Remote(url) => self
                .0
                .fetcher
                .file(url)
                .and_then(|content| Ok(content.ok_or("it was not found (404)")?.to_vec())),
        };
        bytes.map_err(|cause| format!("cannot read {import_source}: {cause}"))
    }
}
