//! Gets remote content under the lock: from the network, or offline from the cache, and always verified.

use std::path::PathBuf;
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use url::Url;

use super::bundle::Bundle;
use super::image::{ImageName, Version, is_digest};
use super::lock::{Lock, Section};
use super::opened::Opened;
use super::{External, ImageLookup, OnImageError, cache, digest_of, http};
use crate::base::notice::Notices;
use crate::format::yaml;

const NOT_CACHED: &str = "it is not in the cache, and --offline forbids fetching it";

/// The outside as one input sees it: through the lock file at or above that input.
#[derive(Clone, Default)]
pub struct Fetcher {
    pub external: Arc<External>,
    /// Where the search for a lock file starts.
    pub start: PathBuf,
    /// What relative paths start from. It is empty for the working directory of the process.
    pub working_directory: PathBuf,
    pub opened: Opened,
}

pub fn is_remote(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https" | "oci" | "kustomize+https" | "kustomize+http")
}

/// The URL as errors and the lock name it.
pub fn without_login(url: &Url) -> String {
    let mut url = url.clone();
    let _ = (url.set_password(None), url.set_username(""));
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
    let version_start = text.find('/').and_then(|slash| Some(slash + text[slash..].find(':')?));
    let end = version_start.and_then(|start| Some(start + text[start..].find('/')?)).unwrap_or(text.len());
    let image = text[..end]
        .trim_end_matches('/')
        .parse()
        .map_err(|cause| format!("it is not an OCI reference: {cause}"))?;
    Ok((image, text[end..].trim_start_matches('/').into()))
}

impl Fetcher {
    /// The lock file that applies, if there is one.
    pub fn lock_file(&self) -> Option<PathBuf> {
        Lock::find_from(&self.start, &self.working_directory)
    }

    fn lock(&self) -> Result<Option<Arc<(PathBuf, Lock)>>, String> {
        self.external.locks.get(self.start.clone(), || {
            let file = self.lock_file().filter(|_| !self.external.settings.locking);
            file.map(|file| Lock::read(&file).map(|lock| Arc::new((file, lock)))).transpose()
        })
    }

    /// The digest that `name` must have: `None` where there is no lock, and an error where the lock lacks it.
    fn locked(&self, section: Section, name: &str) -> Result<Option<String>, String> {
        let Some(found) = self.lock()? else { return Ok(None) };
        let digest = found.1.digest(section, name).map(String::from);
        digest
            .map(Some)
            .ok_or_else(|| format!("it is not in {}; run `kubemeld lock` to add it", found.0.display()))
    }

    fn note(&self, section: Section, name: &str, digest: &str) {
        if !self.external.settings.offline {
            cache::keep_digest(name, digest);
        }
        self.external.fetched.lock().set(section, name, digest);
    }

    /// Why `url` cannot be had without asking its server, if the lock or `--offline` rules it out.
    /// A search through library paths passes over such a place.
    pub fn ruled_out(&self, url: &Url) -> Result<Option<String>, String> {
        let name = without_login(url);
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

    /// `None` if there is no such file.
    pub fn file(&self, url: &Url) -> Result<Option<Arc<[u8]>>, String> {
        if url.scheme() == "oci" {
            let (image, path) = split_bundle_url(url)?;
            return Ok(self.bundle(&image)?.files.get(&path).cloned());
        }
        let (external, name) = (&self.external, without_login(url));
        let locked = self.locked(Section::Files, &name)?;
        if external.settings.offline {
            let digest = locked.or_else(|| cache::last_digest(&name)).ok_or(NOT_CACHED)?;
            self.note(Section::Files, &name, &digest);
            return Ok(Some(cache::content(&digest).ok_or(NOT_CACHED)?.into()));
        }
        let content = external.files.get(name.clone(), || {
            let content = match url.as_str().strip_prefix("kustomize+") {
                Some(location) => {
                    Some(external.kustomize(location, yaml::Flavour::Kubectl)?.to_string().into_bytes())
                }
                None => external.finish(http::download(url))?,
            };
            if let Some(content) = &content {
                cache::keep(content);
            }
            Ok(content.map(Arc::from))
        })?;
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

    /// For a URL in a bundle: the URL of the bundle's top, and the bundle.
    pub fn bundle_around(&self, url: &Url) -> Result<Option<(Url, Arc<Bundle>)>, String> {
        if url.scheme() != "oci" {
            return Ok(None);
        }
        let (image, _) = split_bundle_url(url)?;
        Ok(Some((
            Url::parse(&format!("oci://{image}/")).map_err(|error| error.to_string())?,
            self.bundle(&image)?,
        )))
    }

    /// `url`, unless it names a whole bundle: then that bundle's entry point.
    pub fn entry(&self, url: &Url) -> Result<Url, String> {
        let Some((top, bundle)) = self.bundle_around(url)? else { return Ok(url.clone()) };
        let (_, path) = split_bundle_url(url)?;
        let path =
            Some(if path.is_empty() { &bundle.entrypoint } else { &path }).filter(|path| !path.is_empty());
        let mut entry = top;
        entry
            .path_segments_mut()
            .map_err(|()| "it has no path")?
            .pop_if_empty()
            .extend(path.ok_or("the bundle has no entry point")?.split('/'));
        Ok(entry)
    }

    fn bundle(&self, image: &ImageName) -> Result<Arc<Bundle>, String> {
        let (external, digest) = (&self.external, self.digest(Section::Bundles, image)?);
        external.bundles.get(digest.clone(), || {
            let pinned = ImageName { version: Version::Digest(digest.clone()), ..image.clone() };
            let content = |digest: &str, is_manifest: bool| {
                if !is_digest(digest) {
                    return Err("its manifest holds a digest that is not SHA-256".into());
                } else if let Some(content) = cache::content(digest) {
                    return Ok(content);
                } else if external.settings.offline {
                    return Err(NOT_CACHED.into());
                }
                let registry = external.registry(image)?;
                let content = external.finish(async {
                    if is_manifest {
                        registry.manifest(&pinned).await
                    } else {
                        registry.blob(&pinned, digest).await
                    }
                })?;
                Some(content)
                    .filter(|content| cache::keep(content) == digest)
                    .ok_or_else(|| format!("the content sent for {digest} has another digest"))
            };
            Bundle::open(&content(&digest, true)?, |digest| content(digest, false)).map(Arc::new)
        })
    }

    /// The digest that a reference stands for: its own, the lock's, or the one that its tag has now.
    fn digest(&self, section: Section, image: &ImageName) -> Result<String, String> {
        let (external, name) = (&self.external, image.to_string());
        if let Version::Digest(digest) = &image.version {
            return Ok(digest.clone());
        } else if let Some(digest) = self.locked(section, &name)? {
            return Ok(digest);
        }
        let digest = external.digests.get(name.clone(), || {
            if external.settings.offline {
                return Ok(cache::last_digest(&name).ok_or(NOT_CACHED)?);
            }
            let registry = external.registry(image)?;
            Some(external.finish(registry.digest(image))?)
                .filter(|digest| is_digest(digest))
                .ok_or("its digest is not SHA-256".into())
        })?;
        self.note(section, &name, &digest);
        Ok(digest)
    }

    /// The full name of an image, by digest if that is asked for and can be had.
    pub fn resolve_image(&self, mut image: ImageName, notices: &Notices) -> Result<String, String> {
        let settings = self.external.settings;
        if settings.images == ImageLookup::Registry || settings.locking {
            match (
                self.digest(Section::Images, &image)
                    .map_err(|cause| format!("cannot resolve the image {image}: {cause}")),
                settings.on_image_error,
            ) {
                (Ok(digest), _) if settings.images == ImageLookup::Registry => {
                    image.version = Version::Digest(digest)
                }
                // Under a lock, a tag left as it is would be other content.
                (Err(error), _) if self.lock()?.is_some() => return Err(error),
                (Err(error), OnImageError::Error) => {
                    return Err(format!("{error}; `--resolve-images-error warn` keeps the tag"));
                }
                (Err(error), OnImageError::Warn) => notices.warn(error),
                _ => {}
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
