//! Fetches OpenAPI v3 documents, and keeps them on disk under their hash URLs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde_json::Value;

use super::transport::Request;
use super::{Cluster, Memo, escape, version_path};
use crate::base::files;
use crate::object::ApiError;
use crate::schema::Document;

/// The OpenAPI index and documents that one connection has fetched.
#[derive(Default)]
pub struct Schemas {
    index: Memo<Arc<Value>>,
    documents: Memo<Arc<Document>>,
}

impl Cluster {
    /// The OpenAPI document of one API version. It is empty if the server publishes none.
    pub async fn openapi(&self, api_version: &str) -> Result<Arc<Document>, ApiError> {
        self.schemas.documents.get(api_version, self.fetch_document(api_version)).await
    }

    async fn fetch_document(&self, api_version: &str) -> Result<Arc<Document>, ApiError> {
        let index = self.schemas.index.get("", self.fetch_index()).await?;
        let version = version_path(api_version);
        let Some(published) = index["paths"][&version[1..]]["serverRelativeURL"].as_str() else {
            return Ok(Arc::default());
        };
        let latest_url = format!("/openapi/v3{version}");
        if let Some((_, hash)) = published.split_once("?hash=") {
            let hash_url = format!("{latest_url}?hash={}", escape(hash));
            if let Some(document) = self.document_by_hash(api_version, &hash_url).await? {
                return Ok(document.into());
            }
        }
        match self.transport.send_quietly(&Request::get(latest_url)).await {
            Err(error) if error.is(404) => Ok(Arc::default()),
            reply => reply?.json().map(Arc::new),
        }
    }

    async fn fetch_index(&self) -> Result<Arc<Value>, ApiError> {
        let request = Request::get("/openapi/v3".into());
        self.transport.send_quietly(&request).await?.json().map(Arc::new)
    }

    /// The document at a hash URL, from the disk cache or else from the server.
    /// Gives `None` if the schema has changed since the index was read.
    async fn document_by_hash(&self, api_version: &str, url: &str) -> Result<Option<Document>, ApiError> {
        let file = cache_file(&self.server, api_version);
        if let Some(file) = &file
            && let Some(document) = read_cached(file, url)
        {
            return Ok(Some(document));
        }
        let document = match self.transport.send_quietly(&Request::get(url.into())).await {
            Err(error) if error.is(301) || error.is(404) => return Ok(None),
            reply => reply?.json()?,
        };
        if let Some(file) = &file
            && let Err(error) = write_cached(file, url, &document)
        {
            self.transport.notices.explain(format!("the schema of {api_version} was not cached: {error}"));
        }
        Ok(Some(document))
    }
}

/// The cache file of one API version. Each server has its own, so that no server's schema is ever used for another.
fn cache_file(server: &str, api_version: &str) -> Option<PathBuf> {
    Some(files::cache_folder()?.join("openapi-v1").join(escape(server)).join(escape(api_version)))
}

/// A cache file's first line, which tells a stale or damaged file from a good one.
fn header(url: &str, content: &[u8]) -> String {
    let mut checksum = flate2::Crc::new();
    checksum.update(content);
    format!("{url} {:08x}\n", checksum.sum())
}

fn read_cached(file: &Path, url: &str) -> Option<Document> {
    let bytes = fs::read(file).ok()?;
    let line_end = bytes.iter().position(|byte| *byte == b'\n')?;
    let (first_line, content) = bytes.split_at(line_end + 1);
    if first_line != header(url, content).as_bytes() {
        return None;
    }
    serde_json::from_slice(content).ok()
}

fn write_cached(file: &Path, url: &str, document: &Document) -> io::Result<()> {
    let content = serde_json::to_vec(document)?;
    let bytes = [header(url, &content).as_bytes(), &content].concat();
    files::write_atomically(file, &bytes, files::PRIVATE)
}
