//! The few requests of the OCI distribution API that bundles and image digests need.
//!
//! `logins` reads Docker's credentials, `session` sends requests with them, and `token` trades them for tokens.

mod logins;
mod session;
mod token;

use std::sync::Arc;

use bytes::Bytes;
use logins::Login;
pub(super) use logins::find as find_logins;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use session::{Access, RegistrySession};
use url::Url;

use super::image::{ImageName, Version};
use super::{MAX_DOWNLOAD_BYTES, digest_of};
use crate::base::diagnostic::clip;
use crate::base::web;
use crate::format::json::{entries, text};

pub const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const IMAGE_TYPES: &str = "application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json";
const MAX_ERROR_BYTES: usize = 1 << 20;

/// A client for one registry. Clones share its tokens.
#[derive(Clone)]
pub struct Registry(Arc<RegistrySession>);

impl Registry {
    /// Connects to the registry at `host`, and learns how it wants a login. `logins` are tried in order.
    pub(super) async fn open(host: &str, is_insecure: bool, logins: Vec<Login>) -> Result<Self, String> {
        let session = RegistrySession::open(host, is_insecure, logins).await?;
        Ok(Self(session.into()))
    }

    /// The digest of an image's manifest.
    /// For a multi-architecture image it is the index's, so every architecture still resolves.
    pub async fn digest(&self, image: &ImageName) -> Result<String, String> {
        // Docker Hub does not count a HEAD as a pull.
        let reply = self.read(Method::HEAD, image, self.manifest_url(image)?, IMAGE_TYPES).await?;
        let announced = reply.headers().get("docker-content-digest").and_then(|value| value.to_str().ok());
        match announced {
            Some(digest) if reply.status() == StatusCode::OK => Ok(digest.into()),
            _ => Ok(digest_of(&self.download(image, self.manifest_url(image)?, IMAGE_TYPES).await?)),
        }
    }

    pub async fn manifest(&self, image: &ImageName) -> Result<Vec<u8>, String> {
        self.download(image, self.manifest_url(image)?, MANIFEST_TYPE).await
    }

    pub async fn blob(&self, image: &ImageName, digest: &str) -> Result<Vec<u8>, String> {
        self.download(image, self.url(image, &format!("blobs/{digest}"))?, "*/*").await
    }

    fn url(&self, image: &ImageName, path: &str) -> Result<Url, String> {
        self.0.base.join(&format!("./{}/{path}", image.repository)).map_err(|error| error.to_string())
    }

    fn manifest_url(&self, image: &ImageName) -> Result<Url, String> {
        let (Version::Tag(version) | Version::Digest(version)) = &image.version;
        self.url(image, &format!("manifests/{version}"))
    }

    async fn read(&self, verb: Method, image: &ImageName, url: Url, types: &str) -> Result<Response, String> {
        self.0.send(Access::pull(image), self.0.client.request(verb, url).header(ACCEPT, types)).await
    }

    async fn download(&self, image: &ImageName, url: Url, types: &str) -> Result<Vec<u8>, String> {
        let reply = self.read(Method::GET, image, url, types).await?;
        web::body(self.successful(reply).await?, MAX_DOWNLOAD_BYTES).await
    }

    pub async fn upload_manifest(&self, image: &ImageName, manifest: Vec<u8>) -> Result<(), String> {
        self.put(image, self.manifest_url(image)?, MANIFEST_TYPE, manifest).await
    }

    pub async fn upload_blob(&self, image: &ImageName, blob: Vec<u8>) -> Result<(), String> {
        let start = self.0.client.post(self.url(image, "blobs/uploads/")?).header(CONTENT_LENGTH, 0);
        let reply = self.successful(self.0.send(Access::push(image), start).await?).await?;
        let location =
            reply.headers().get(LOCATION).and_then(|value| reply.url().join(value.to_str().ok()?).ok());
        let mut location = location.ok_or("the registry did not say where to upload")?;
        location.query_pairs_mut().append_pair("digest", &digest_of(&blob));
        self.put(image, location, "application/octet-stream", blob).await
    }

    async fn put(&self, image: &ImageName, url: Url, media_type: &str, body: Vec<u8>) -> Result<(), String> {
        let request = self.0.client.put(url).header(CONTENT_TYPE, media_type);
        let request = request.header(CONTENT_LENGTH, body.len()).body(Bytes::from(body));
        self.successful(self.0.send(Access::push(image), request).await?).await?;
        Ok(())
    }

    /// Gives `reply` if it is a success, and else an error with the registry's messages, in which credentials
    /// are masked.
    async fn successful(&self, reply: Response) -> Result<Response, String> {
        let status = reply.status();
        if status.is_success() {
            return Ok(reply);
        }
        let body = web::body(reply, MAX_ERROR_BYTES).await.unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let mut causes = String::new();
        for error in entries(&body["errors"]) {
            let cause = error["message"].as_str().unwrap_or(text(&error["code"]));
            causes += &format!(": {cause}");
        }
        let causes = self.0.without_credentials(&causes).await;
        let hint = if status == StatusCode::FORBIDDEN { "; log in with `docker login`" } else { "" };
        Err(format!("the registry answered {status}{}{hint}", clip(&causes, 400)))
    }
}
