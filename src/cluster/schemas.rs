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

#[derive(Default)]
pub struct Schemas {
    index: Memo<Arc<Value>>,
    documents: Memo<Arc<Document>>,
}

impl Cluster {
    /// The document of one API version; an empty one if the server publishes none.
    pub async fn openapi(&self, api_version: &str) -> Result<Arc<Document>, ApiError> {
        self.schemas.documents.get(api_version, self.fetch_document(api_version)).await
    }

    async fn fetch_document(&self, api_version: &str) -> Result<Arc<Document>, ApiError> {
        let get = async |path: &str| self.transport.send_quietly(&Request::get(path.into())).await;
        let index =
            self.schemas.index.get("", async { get("/openapi/v3").await?.json().map(Arc::new) }).await?;
        let version = version_path(api_version);
        let Some(published) = index["paths"][&version[1..]]["serverRelativeURL"].as_str() else {
            return Ok(Arc::default());
        };
        let latest = format!("/openapi/v3{version}");
        let url = published.split_once("?hash=").map(|(_, hash)| format!("{latest}?hash={}", escape(hash)));
        if let Some(url) = url {
            let file = cache_file(&self.server, api_version);
            if let Some(document) = file.as_deref().and_then(|file| read_cached(file, &url)) {
                return Ok(document.into());
            }
            match get(&url).await {
                // The schema changed since the index was read.
                Err(error) if error.is(301) || error.is(404) => {}
                reply => {
                    let document = reply?.json()?;
                    if let Some(Err(error)) = file.map(|file| write_cached(&file, &url, &document)) {
                        self.transport
                            .notices
                            .explain(format!("the schema of {api_version} was not cached: {error}"));
                    }
                    return Ok(document.into());
                }
            }
        }
        match get(&latest).await {
            Err(error) if error.is(404) => Ok(Arc::default()),
            reply => reply?.json().map(Arc::new),
        }
    }
}

/// One file for each server and API version, so that no server's schema is ever used for another.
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
    let (first_line, content) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')? + 1);
    (first_line == header(url, content).as_bytes()).then(|| serde_json::from_slice(content).ok())?
}

fn write_cached(file: &Path, url: &str, document: &Document) -> io::Result<()> {
    let content = serde_json::to_vec(document)?;
    files::write_atomically(file, &[header(url, &content).as_bytes(), &content].concat(), files::PRIVATE)
}
