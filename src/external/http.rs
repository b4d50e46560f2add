//! Downloads one URL, through the proxies that the environment names.

use std::sync::LazyLock;

use reqwest::{Client, StatusCode};
use url::Url;

use super::MAX_DOWNLOAD_BYTES;
use crate::base::tls::Trust;
use crate::base::web::{self, Downgrade};

/// The one client for URLs and registries. It trusts the system's certificate authorities.
pub fn client() -> Result<&'static Client, String> {
    static CLIENT: LazyLock<Result<Client, String>> =
        LazyLock::new(|| web::client(Trust::System)?.build().map_err(web::describe));
    CLIENT.as_ref().map_err(String::clone)
}

/// Downloads `url`, or gives `None` if the server answers 404.
pub async fn download(url: &Url) -> Result<Option<Vec<u8>>, String> {
    let reply = web::send(client()?.get(url.clone()), Downgrade::Refuse).await?;
    match reply.status() {
        StatusCode::OK => web::body(reply, MAX_DOWNLOAD_BYTES).await.map(Some),
        StatusCode::NOT_FOUND => Ok(None),
        status => Err(format!("the server answered {status}")),
    }
}
