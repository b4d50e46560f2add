//! Gets remote content under the lock: from the network, or offline from the cache, and always verified.

use std::path::PathBuf;
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use url::Url;

use super::bundle::Bundle;
use super::helm::{ChartCalls, ChartTarget};
use super::image::{ImageName, Version, is_digest};
use super::local_files::LocalFiles;
use super::lock::{Lock, Section};
use super::opened::Opened;
use super::{External, ImageLookup, NOT_CACHED, OnImageError, cache, digest_of, http};
use crate::base::notice::Notices;
use crate::format::yaml;

/// Fetches remote content for one entry point, under the lock file at or above that entry point.
#[derive(Clone, Default)]
pub struct Fetcher {
    pub external: Arc<External>,
    /// Where the search for a lock file starts.
    pub start: PathBuf,
    /// The folder that relative paths start from. It is empty for the working directory of the process.
    pub working_directory: PathBuf,
    pub local_files: LocalFiles,
    pub opened: Opened,
    /// What the entry point's charts are rendered for.
    pub chart_target: ChartTarget,
    pub chart_calls: ChartCalls,
}

/// A lock, and the file that it was read from.
pub(super) struct LockFile {
    path: PathBuf,
    lock: Lock,
}

enum BundlePart {
    Manifest,
    Blob,
}

pub fn is_remote(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https" | "oci" | "kustomize+https" | "kustomize+http")
}

/// The URL without its user and password, as errors and the lock name it.
pub fn without_login(url: &Url) -> String {
    let mut url = url.clone();
    let _ = url.set_password(None);
    let _ = url.set_username("");
    url.into()
}

/// The reference in `oci://REGISTRY/REPOSITORY:TAG/PATH`, and the path inside that bundle.
fn split_bundle_url(url: &Url) -> Result<(ImageName, String), String> {
    let text =
        percent_decode_str(&url[url::Position::BeforeHost..url::Position::AfterPath]).decode_utf8_lossy();
    // An image's name without a registry means Docker Hub, which a mistyped host must not.
    if !text.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':'])) {
        return Err("it must name a registry, as in oci://registry.example.com/apps/web:1.0".into());
    }
    let end = end_of_version(&text).unwrap_or(text.len());
    let image = text[..end]
        .trim_end_matches('/')
        .parse()
        .map_err(|cause| format!("it is not an OCI reference: {cause}"))?;
    Ok((image, text[end..].trim_start_matches('/').into()))
}

/// The position of the slash after the tag or digest in `REGISTRY/REPOSITORY:TAG/PATH`, if there is one.
fn end_of_version(text: &str) -> Option<usize> {
    let registry_end = text.find('/')?;
    let version_start = registry_end + text[registry_end..].find(':')?;
    Some(version_start + text[version_start..].find('/')?)
}

impl Fetcher {
    /// The lock file that applies, if there is one.
    pub fn lock_file(&self) -> Option<PathBuf> {
        Lock::find_from(&self.start, &self.working_directory)
    }

    /// The lock that applies. There is none if no lock file is found, or while a new lock is being made.
    fn lock(&self) -> Result<Option<Arc<LockFile>>, String> {
        self.external.locks.get(self.start.clone(), || {
            if self.external.settings.locking {
                return Ok(None);
            }
            let Some(path) = self.lock_file() else { return Ok(None) };
            let lock = Lock::read(&path)?;
            Ok(Some(Arc::new(LockFile { path, lock })))
        })
    }

    /// The digest that `name` must have: `None` where there is no lock, and an error where the lock lacks it.
    fn locked(&self, section: Section, name: &str) -> Result<Option<String>, String> {
        let Some(file) = self.lock()? else { return Ok(None) };
        match file.lock.digest(section, name) {
            Some(digest) => Ok(Some(digest.into())),
            None => Err(format!("it is not in {}; run `kubemeld lock` to add it", file.path.display())),
        }
    }

    /// Notes the digest that `name` has, for a new lock and for later runs with `--offline`.
    fn note(&self, section: Section, name: &str, digest: &str) {
        if !self.external.settings.offline {
            cache::keep_digest(name, digest);
        }
        self.external.fetched.lock().set(section, name, digest);
    }

    /// Why `url` cannot be had without asking its server, if the lock or `--offline` rules it out.
    /// A search through library paths skips such a URL.
    pub fn ruled_out(&self, url: &Url) -> Result<Option<String>, String> {
        let name = without_login(url);
        // A lock file that cannot be read is an error, and no reason to skip the URL.
        self.lock()?;
        Ok(match self.locked(Section::Files, &name) {
            _ if url.scheme() == "oci" => None,
            Err(cause) => Some(cause),
            Ok(None) if self.external.settings.offline && cache::last_digest(&name).is_none() => {
                Some(NOT_CACHED.into())
            }
            Ok(_) => None,
        })
    }

    /// The content of the remote file at `url`, or `None` if there is no such file.
    pub fn file(&self, url: &Url) -> Result<Option<Arc<[u8]>>, String> {
        if url.scheme() == "oci" {
            let (image, path) = split_bundle_url(url)?;
            return Ok(self.bundle(&image)?.files.get(&path).cloned());
        }
        let name = without_login(url);
        let locked = self.locked(Section::Files, &name)?;
        if self.external.settings.offline {
            let digest = locked.or_else(|| cache::last_digest(&name)).ok_or(NOT_CACHED)?;
            self.note(Section::Files, &name, &digest);
            return Ok(Some(cache::content(&digest).ok_or(NOT_CACHED)?.into()));
        }
        let content = self.external.files.get(name.clone(), || self.download(url))?;
        match (locked, content.as_deref().map(digest_of)) {
            (Some(_), None) => Err("the lock has it, but the server no longer does".into()),
            (Some(wanted), Some(found)) if wanted != found => Err(format!(
                "its content has changed: kubemeld.lock has {wanted}, and the server sent {found}; run `kubemeld lock` to accept that"
            )),
            (_, found) => {
                if let Some(digest) = &found {
                    self.note(Section::Files, &name, digest);
                }
                Ok(content)
            }
        }
    }

    /// Downloads `url`, or builds it if it names a remote kustomization, and caches the content.
    fn download(&self, url: &Url) -> Result<Option<Arc<[u8]>>, String> {
        let content = match url.as_str().strip_prefix("kustomize+") {
            Some(location) => {
                let objects = self.external.kustomize(location.as_ref(), yaml::Flavour::Kubectl)?;
                Some(objects.to_string().into_bytes())
            }
            None => self.external.run_request(http::download(url))?,
        };
        if let Some(content) = &content {
            cache::keep(content);
        }
        Ok(content.map(Arc::from))
    }

    /// The bundle that `url` points into, with the URL of its top. Gives `None` for a URL that is not `oci://`.
    pub fn bundle_of(&self, url: &Url) -> Result<Option<(Url, Arc<Bundle>)>, String> {
        if url.scheme() != "oci" {
            return Ok(None);
        }
        let (image, _) = split_bundle_url(url)?;
        let top = Url::parse(&format!("oci://{image}/")).map_err(|error| error.to_string())?;
        Ok(Some((top, self.bundle(&image)?)))
    }

    /// The URL of the file to evaluate for `url`. For a whole bundle, that is the bundle's entry point.
    pub fn entry(&self, url: &Url) -> Result<Url, String> {
        let Some((top, bundle)) = self.bundle_of(url)? else { return Ok(url.clone()) };
        let (_, path) = split_bundle_url(url)?;
        let path = if path.is_empty() { &bundle.entrypoint } else { &path };
        let mut entry = top;
        let mut segments = entry.path_segments_mut().map_err(|()| "it has no path")?;
        if path.is_empty() {
            return Err("the bundle has no entry point".into());
        }
        segments.pop_if_empty().extend(path.split('/'));
        drop(segments);
        Ok(entry)
    }

    fn bundle(&self, image: &ImageName) -> Result<Arc<Bundle>, String> {
        let digest = self.digest(Section::Bundles, image)?;
        self.external.bundles.get(digest.clone(), || {
            let pinned = ImageName { version: Version::Digest(digest.clone()), ..image.clone() };
            let manifest = self.bundle_part(&pinned, BundlePart::Manifest, &digest)?;
            let blob = |digest: &str| self.bundle_part(&pinned, BundlePart::Blob, digest);
            Bundle::open(&manifest, blob).map(Arc::new)
        })
    }

    /// The manifest or blob of the bundle `pinned` that has this digest, from the cache or else from its registry.
    fn bundle_part(&self, pinned: &ImageName, part: BundlePart, digest: &str) -> Result<Vec<u8>, String> {
        if !is_digest(digest) {
            return Err("its manifest holds a digest that is not SHA-256".into());
        }
        if let Some(content) = cache::content(digest) {
            return Ok(content);
        }
        if self.external.settings.offline {
            return Err(NOT_CACHED.into());
        }
        let registry = self.external.registry(pinned)?;
        let content = match part {
            BundlePart::Manifest => self.external.run_request(registry.manifest(pinned))?,
            BundlePart::Blob => self.external.run_request(registry.blob(pinned, digest))?,
        };
        let actual_digest = cache::keep(&content);
        if actual_digest != digest {
            return Err(format!("the content sent for {digest} has another digest"));
        }
        Ok(content)
    }

    /// The digest that a reference stands for: its own, the lock's, or the one that its tag has now.
    fn digest(&self, section: Section, image: &ImageName) -> Result<String, String> {
        if let Version::Digest(digest) = &image.version {
            return Ok(digest.clone());
        }
        let name = image.to_string();
        if let Some(digest) = self.locked(section, &name)? {
            return Ok(digest);
        }
        let external = &self.external;
        let digest = external.digests.get(name.clone(), || {
            if external.settings.offline {
                return Ok(cache::last_digest(&name).ok_or(NOT_CACHED)?);
            }
            let registry = external.registry(image)?;
            let digest = external.run_request(registry.digest(image))?;
            if !is_digest(&digest) {
                return Err("its digest is not SHA-256".into());
            }
            Ok(digest)
        })?;
        self.note(section, &name, &digest);
        Ok(digest)
    }

    /// The full name of an image, by digest if that is asked for and can be had.
    pub fn resolve_image(&self, mut image: ImageName, notices: &Notices) -> Result<String, String> {
        let settings = self.external.settings;
        let wants_digest = settings.images == ImageLookup::Registry;
        if !wants_digest && !settings.locking {
            return Ok(image.to_string());
        }
        match self.digest(Section::Images, &image) {
            Ok(digest) if wants_digest => image.version = Version::Digest(digest),
            Ok(_) => {}
            Err(cause) => {
                let error = format!("cannot resolve the image {image}: {cause}");
                // Under a lock, a tag that is left as it is might be other content.
                if self.lock()?.is_some() {
                    return Err(error);
                }
                match settings.on_image_error {
                    OnImageError::Error => {
                        return Err(format!("{error}; `--resolve-images-error warn` keeps the tag"));
                    }
                    OnImageError::Warn => notices.warn(error),
                    OnImageError::Ignore => {}
                }
            }
        }
        Ok(image.to_string())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("oci://r.test:5000/a/b:v1", "r.test:5000/a/b:v1", "")]
    #[case("oci://r.test/ab:v1/lib/a%20b:c.libsonnet", "r.test/ab:v1", "lib/a b:c.libsonnet")]
    #[case("oci://r.test/a/b/", "r.test/a/b:latest", "")]
    #[case(&format!("oci://r.test/ab@sha256:{0}/x", "0".repeat(64)), &format!("r.test/ab@sha256:{}", "0".repeat(64)), "x")]
    fn a_bundle_url_has_a_reference_and_a_path(
        #[case] url: &str,
        #[case] reference: &str,
        #[case] path: &str,
    ) {
        let (image, inside) = split_bundle_url(&url.parse().unwrap()).unwrap();
        assert_eq!((image.to_string().as_str(), inside.as_str()), (reference, path));
    }
}
