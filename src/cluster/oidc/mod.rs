//! `auth-provider: oidc`: an ID token that is refreshed when it expires.
//!
//! Most providers take a refresh token only once. So one is spent only if its successor can be saved, by one
//! process at a time, and the process does not end in between.

mod provider;
mod store;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use provider::Provider;
use serde_json::Value;
pub use store::Store;
use tokio::sync::Mutex;

use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// How long before its end a token counts as expired, since clocks differ.
const EXPIRY_MARGIN: Duration = Duration::from_secs(10);

/// An auth-provider's `config`.
#[derive(Clone, PartialEq)]
pub struct ProviderSettings(pub HashMap<String, String>);

impl ProviderSettings {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn valid_token(&self) -> Option<IdToken> {
        let token = self.get(ID_TOKEN)?;
        Some((token.into(), Some(valid_until(token, SystemTime::now())?)))
    }
}

/// With the time from which it is no longer to be used.
type IdToken = (String, Option<SystemTime>);

pub struct OidcLogin {
    store: Store,
    timeout: Duration,
    notices: Notices,
    interrupt: Arc<Interrupt>,
    known: Mutex<KnownSettings>,
}

struct KnownSettings {
    newest: ProviderSettings,
    /// What the file held when it was last read or written. It lags only after a failure to save.
    stored: ProviderSettings,
}

impl OidcLogin {
    pub fn new(
        settings: ProviderSettings,
        store: Store,
        timeout: Duration,
        notices: Notices,
        interrupt: Arc<Interrupt>,
    ) -> Arc<Self> {
        let known = KnownSettings { newest: settings.clone(), stored: settings }.into();
        Arc::new(Self { store, timeout, notices, interrupt, known })
    }

    pub async fn id_token(self: Arc<Self>) -> Result<IdToken, String> {
        // A task of its own runs to its end, even if the request that needs it is dropped.
        let task = tokio::spawn(async move {
            let known = &mut *self.known.lock().await;
            if let Some(token) = known.newest.valid_token() {
                return Ok(token);
            }
            let user = &self.store.user;
            self.refresh(known)
                .await
                .map_err(|cause| format!("cannot refresh the OIDC login of `{user}`: {cause}"))
        });
        task.await.map_err(|_| "the OIDC login was cut short")?
    }

    async fn refresh(&self, known: &mut KnownSettings) -> Result<IdToken, String> {
        let _lock = self.store.lock(self.timeout.saturating_mul(provider::MAX_REQUESTS)).await?;
        if let Some(token) = self.reload(known) {
            return Ok(token);
        }
        let refresh_token = known.newest.get(REFRESH_TOKEN);
        let refresh_token =
            refresh_token.ok_or("it has no valid id-token and no refresh-token; log in again")?.to_owned();
        let provider = Provider::discover(&known.newest, self.store.folder(), self.timeout).await?;
        let file = self.store.file.display();
        self.store.check().await.map_err(|cause| {
            format!("new tokens could not be saved in {file}, so the refresh token was not spent: {cause}")
        })?;
        let _exit = self.interrupt.delay_exit().await;
        let issued = match provider.redeem(&refresh_token).await {
            Ok(issued) => issued,
            // kubectl takes no turns, and may have been just ahead of us.
            Err(cause) => return self.reload(known).ok_or(cause),
        };
        let id_token = issued.get(ID_TOKEN).map(String::from);
        known.newest.0.extend(issued.0);
        match self.store.save(&known.newest).await {
            Ok(saved) => known.stored = saved,
            Err(cause) => self.notices.warn(format!(
                "cannot save the new OIDC tokens in {file}, so you may have to log in again: {cause}"
            )),
        }
        let id_token =
            id_token.ok_or("the provider sent no ID token; log in again with the scope `openid`")?;
        // If our clock has even a new token expired, it serves until the server refuses it.
        Ok(known.newest.valid_token().unwrap_or((id_token, None)))
    }

    /// Takes in what another process has saved since, and gives its token if that is valid.
    fn reload(&self, known: &mut KnownSettings) -> Option<IdToken> {
        let stored = self.store.read().ok().filter(|stored| *stored != known.stored)?;
        *known = KnownSettings { newest: stored.clone(), stored };
        known.newest.valid_token()
    }
}

/// `None` if the token is past use at `now`, or does not say when it ends.
fn valid_until(token: &str, now: SystemTime) -> Option<SystemTime> {
    let payload = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let payload: Value = serde_json::from_slice(&payload).ok()?;
    let seconds = payload["exp"].as_f64().or_else(|| payload["exp"].as_str()?.parse().ok())?;
    let end = SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?)?;
    end.checked_sub(EXPIRY_MARGIN).filter(|end| *end > now)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(r#"{"exp": 2000}"#, Some(1990))]
    #[case(r#"{"exp": 2.0e3}"#, Some(1990))]
    #[case(r#"{"exp": "2000"}"#, Some(1990))]
    #[case(r#"{"exp": 1011}"#, Some(1001))]
    #[case(r#"{"exp": 1010}"#, None)]
    #[case(r#"{"exp": -1}"#, None)]
    #[case(r#"{"exp": 1e300}"#, None)]
    #[case("{}", None)]
    #[case("no JSON", None)]
    fn a_token_is_used_until_shortly_before_its_end(#[case] payload: &str, #[case] end: Option<u64>) {
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let token = format!("head.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(payload));
        assert_eq!(valid_until(&token, at(1000)), end.map(at));
    }
}
