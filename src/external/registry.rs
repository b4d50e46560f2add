//! Talks to an OCI registry, with Docker's credentials.

use std::net::IpAddr;
use std::path::PathBuf;
use std::{env, fs};

use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::OCI_IMAGE_MEDIA_TYPE;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};

use super::image::{ImageName, Version};
use super::{External, MAX_DOWNLOAD_BYTES, digest_of, http, too_large};
use crate::base::diagnostic::{clip, root_cause};

#[derive(Clone)]
pub struct Registry {
    client: Client,
    login: RegistryAuth,
}

impl External {
    pub(super) fn registry(&self, image: &ImageName) -> Result<Registry, String> {
        let host = &image.registry;
        self.registries.get(host.clone(), || {
            let login = login(host)?;
            self.finish(async {
                // As in Docker, an insecure or loopback registry is still spoken to by HTTPS if it can be.
                let may_be_plain = self.settings.insecure_registry || is_loopback(host);
                let is_plain = may_be_plain && !speaks_tls(host).await?;
                let protocol = if is_plain { ClientProtocol::Http } else { ClientProtocol::Https };
                let config = ClientConfig {
                    protocol,
                    user_agent: http::USER_AGENT,
                    use_monolithic_push: true,
                    ..ClientConfig::default()
                };
                Ok(Registry { client: Client::try_from(config).map_err(describe)?, login })
            })
        })
    }

    /// Uploads the blobs, and then the manifest that names them. Gives the manifest's digest.
    pub fn push(&self, image: &ImageName, blobs: Vec<Vec<u8>>, manifest: Vec<u8>) -> Result<String, String> {
        let (Registry { client, login }, reference, digest) =
            (self.registry(image)?, reference(image), digest_of(&manifest));
        self.finish(async {
            client.auth(&reference, &login, RegistryOperation::Push).await.map_err(describe)
        })?;
        for blob in blobs {
            let digest = digest_of(&blob);
            self.finish(async { client.push_blob(&reference, blob, &digest).await.map_err(describe) })?;
        }
        let media_type = ::http::HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
        self.finish(async {
            client.push_manifest_raw(&reference, manifest, media_type).await.map_err(describe)
        })?;
        Ok(digest)
    }
}

impl Registry {
    /// For a multi-architecture image this is the index's digest, so every architecture still resolves.
    pub async fn digest(&self, image: &ImageName) -> Result<String, String> {
        self.client.fetch_manifest_digest(&reference(image), &self.login).await.map_err(describe)
    }

    pub async fn manifest(&self, image: &ImageName) -> Result<Vec<u8>, String> {
        let pulled =
            self.client.pull_manifest_raw(&reference(image), &self.login, &[OCI_IMAGE_MEDIA_TYPE]).await;
        Ok(pulled.map_err(describe)?.0.into())
    }

    pub async fn blob(&self, image: &ImageName, digest: &str) -> Result<Vec<u8>, String> {
        let reference = reference(image);
        self.client.store_auth_if_needed(reference.resolve_registry(), &self.login).await;
        let mut chunks = self.client.pull_blob_stream(&reference, digest).await.map_err(describe)?.stream;
        let mut content = Vec::new();
        while let Some(chunk) = chunks.try_next().await.map_err(|error| root_cause(&error))? {
            content.extend_from_slice(&chunk);
            if content.len() > MAX_DOWNLOAD_BYTES {
                return Err(too_large());
            }
        }
        Ok(content)
    }
}

fn reference(image: &ImageName) -> Reference {
    let (registry, repository) = (image.registry.clone(), image.repository.clone());
    match image.version.clone() {
        Version::Tag(tag) => Reference::with_tag(registry, repository, tag),
        Version::Digest(digest) => Reference::with_digest(registry, repository, digest),
    }
}

fn is_loopback(registry: &str) -> bool {
    let host =
        registry.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(registry, |(host, _)| host);
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// A certificate that is not trusted still shows TLS, and must not send us to plain HTTP.
async fn speaks_tls(registry: &str) -> Result<bool, String> {
    let reply = http::client()?.get(format!("https://{registry}/v2/")).send().await;
    Ok(reply.map_or_else(|error| root_cause(&error).contains("certificate"), |_| true))
}

fn login(registry: &str) -> Result<RegistryAuth, String> {
    // Registries that hand out identity tokens take one as the password of this name.
    const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";
    let key = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    // The crate would not tell a malformed file from an absent one.
    let folder =
        env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".docker")));
    let config = folder.and_then(|folder| fs::read(folder.join("config.json")).ok()).unwrap_or_default();
    if config.trim_ascii().is_empty() {
        return Ok(RegistryAuth::Anonymous);
    }
    match docker_credential::get_credential_from_reader(&config[..], key) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        Ok(DockerCredential::IdentityToken(token)) => Ok(RegistryAuth::Basic(TOKEN_USER.into(), token)),
        // A helper fails in the same way when it merely has nothing for this registry.
        Err(CredentialRetrievalError::HelperFailure { helper, stdout, .. })
            if !stdout.contains("not found") =>
        {
            Err(format!("Docker's credential helper {helper} failed"))
        }
        Err(CredentialRetrievalError::HelperCommunicationError) => {
            Err("cannot run the credential helper that Docker's config.json names".into())
        }
        Err(CredentialRetrievalError::MalformedHelperResponse) => {
            Err("the credential helper that Docker's config.json names gave no login".into())
        }
        Err(CredentialRetrievalError::ConfigReadError) => Err("Docker's config.json is malformed".into()),
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}

fn describe(error: OciDistributionError) -> String {
    match error {
        OciDistributionError::UnauthorizedError { .. }
        | OciDistributionError::AuthenticationFailure(_)
        | OciDistributionError::ServerError { code: 401, .. } => {
            "the registry refused the credentials (unauthorized); log in with `docker login`".into()
        }
        OciDistributionError::RequestError(error) => root_cause(&error),
        other => clip(&other.to_string(), 400),
    }
}
