//! `auth-provider: oidc`: an ID token that is refreshed when it expires.
//!
//! Most providers take a refresh token only once. So a refresh token is used only if the next one can be saved, by
//! one process at a time, and the process does not exit between using it and saving the next.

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
/// A token counts as expired this long before its expiry, since clocks differ.
const EXPIRY_MARGIN: Duration = Duration::from_secs(10);

/// The `config` of an auth-provider in a kubeconfig.
#[derive(Clone, PartialEq)]
pub struct ProviderSettings(pub HashMap<String, String>);

impl ProviderSettings {
    /// The value of a setting. An empty one counts as unset.
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The ID token in these settings, unless it has expired.
    fn valid_token(&self) -> Option<IdToken> {
        let token = self.get(ID_TOKEN)?;
        let expiry = valid_until(token, SystemTime::now())?;
        Some(IdToken { token: token.into(), expiry: Some(expiry) })
    }
}

/// An ID token, which is sent to the API server as a bearer token.
pub struct IdToken {
    pub token: String,
    /// When the token must be replaced. With `None` it is used until the server rejects it.
    pub expiry: Option<SystemTime>,
}

/// The OIDC login of one kubeconfig user.
pub struct OidcLogin {
    store: Store,
    timeout: Duration,
    notices: Notices,
    interrupt: Arc<Interrupt>,
    known: Mutex<KnownSettings>,
}

/// The provider's settings, as this process has them and as the kubeconfig has them.
struct KnownSettings {
    newest: ProviderSettings,
    /// What the kubeconfig held when it was last read or written.
    /// It differs from `newest` only after a failure to save.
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

    /// A valid ID token, which is refreshed first if need be.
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

    /// Trades the refresh token for new tokens, and saves those in the kubeconfig.
    async fn refresh(&self, known: &mut KnownSettings) -> Result<IdToken, String> {
        let _lock =
            self.store.lock(self.timeout.saturating_mul(provider::MAX_REQUESTS), &self.interrupt).await?;
        if let Some(token) = self.reload(known) {
            return Ok(token);
        }
        let Some(refresh_token) = known.newest.get(REFRESH_TOKEN).map(String::from) else {
            return Err("it has no valid id-token and no refresh-token; log in again".into());
        };
        let provider = Provider::discover(&known.newest, self.store.folder(), self.timeout).await?;
        let file = self.store.file.display();
        self.store.check().await.map_err(|cause| {
            format!("new tokens could not be saved in {file}, so the refresh token was not spent: {cause}")
        })?;
        let _exit = self.interrupt.delay_exit().await;
        let issued = match provider.redeem(&refresh_token).await {
            Ok(issued) => issued,
            // kubectl does not take our lock, and may have used the refresh token just before us.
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
        // If even a new token has expired by our clock, it is used until the server rejects it.
        Ok(known.newest.valid_token().unwrap_or(IdToken { token: id_token, expiry: None }))
    }

    /// Takes over the settings that another process has saved meanwhile, and gives their ID token if that is valid.
    fn reload(&self, known: &mut KnownSettings) -> Option<IdToken> {
        let stored = self.store.read().ok()?;
        if stored == known.stored {
            return None;
        }
        *known = KnownSettings { newest: stored.clone(), stored };
        known.newest.valid_token()
    }
}

/// When a JWT must be replaced. Gives `None` if that is `now` or before, or if the token has no `exp`.
fn valid_until(token: &str, now: SystemTime) -> Option<SystemTime> {
    let encoded = token.split('.').nth(1)?.trim_end_matches('=');
    let payload = BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?;
    let payload: Value = serde_json::from_slice(&payload).ok()?;
    let seconds = match &payload["exp"] {
        Value::String(text) => text.parse().ok()?,
        number => number.as_f64()?,
    };
    let since_epoch = Duration::try_from_secs_f64(seconds).ok()?;
    let expiry = SystemTime::UNIX_EPOCH.checked_add(since_epoch)?.checked_sub(EXPIRY_MARGIN)?;
    if expiry > now { Some(expiry) } else { None }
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
