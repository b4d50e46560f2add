//! Trades a login for a bearer token, by the distribution project's token and OAuth2 protocols.

use http_auth::{ChallengeParser, ChallengeRef};
use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use super::logins::Login;
use crate::base::web::{self, Downgrade};
use crate::external::http;
use crate::format::json::text;

const MAX_REPLY_BYTES: usize = 1 << 20;

/// The service that issues a registry's bearer tokens, as a `Bearer` challenge names it.
#[derive(Debug, PartialEq)]
pub struct TokenService {
    realm: String,
    service: String,
    scopes: Vec<String>,
}

impl TokenService {
    /// The service in the first `Bearer` challenge of `headers` that has a realm.
    pub fn named_in(headers: &HeaderMap) -> Option<Self> {
        let values = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let mut challenges = values.flat_map(|value| ChallengeParser::new(value).map_while(Result::ok));
        challenges.find_map(|challenge| Self::of_challenge(&challenge))
    }

    fn of_challenge(challenge: &ChallengeRef) -> Option<Self> {
        if !challenge.scheme.eq_ignore_ascii_case("bearer") {
            return None;
        }
        let parameter = |name: &str| {
            let found = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        Some(Self {
            realm: parameter("realm")?,
            service: parameter("service").unwrap_or_default(),
            scopes: parameter("scope").unwrap_or_default().split_whitespace().map(String::from).collect(),
        })
    }

    /// Asks for a bearer token that allows `scope`, and gives `None` if the service rejects `login`.
    /// `may_be_plain` allows the login to be sent without TLS.
    pub async fn token(
        &self,
        login: &Login,
        scope: &str,
        may_be_plain: bool,
    ) -> Result<Option<String>, String> {
        let mut url = Url::parse(&self.realm).map_err(|_| "the registry's token service has no valid URL")?;
        let name = format!("the registry's token service {}", url.origin().ascii_serialization());
        if *login != Login::default() && !may_be_plain && !web::is_safe_for_credentials(&url) {
            return Err(format!("{name} has no TLS; --insecure-registry allows a login to be sent there"));
        }
        let mut scopes = vec![scope];
        scopes.extend(self.scopes.iter().map(String::as_str).filter(|asked| *asked != scope));
        let service = if self.service.is_empty() { None } else { Some(("service", self.service.as_str())) };
        if !login.identity_token.is_empty() {
            let scopes = scopes.join(" ");
            let mut form = vec![
                ("grant_type", "refresh_token"),
                ("refresh_token", &login.identity_token),
                ("client_id", "kubemeld"),
                ("scope", &scopes),
            ];
            form.extend(service);
            // Not every service has OAuth2, and each says so in its own way.
            if let Ok(token) = ask(http::client()?.post(url.clone()).form(&form), &name).await? {
                return Ok(Some(token));
            }
        }
        url.query_pairs_mut().extend_pairs(scopes.iter().map(|scope| ("scope", scope))).extend_pairs(service);
        let mut request = http::client()?.get(url);
        if let Some((user, password)) = login.user_and_password() {
            request = request.basic_auth(user, Some(password));
        }
        match ask(request, &name).await? {
            Ok(token) => Ok(Some(token)),
            Err(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Ok(None),
            Err(status) => Err(format!("{name} answered {status}")),
        }
    }
}

/// Sends a request for a token.
/// Gives the token, or the status that the request was rejected with. No body is ever quoted.
async fn ask(request: RequestBuilder, name: &str) -> Result<Result<String, StatusCode>, String> {
    let cannot_reach = |cause| format!("cannot reach {name}: {cause}");
    let reply =
        web::send(request, Downgrade::Refuse).await.map_err(|error| cannot_reach(error.to_string()))?;
    if !reply.status().is_success() {
        return Ok(Err(reply.status()));
    }
    let body = web::body(reply, MAX_REPLY_BYTES).await.map_err(cannot_reach)?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let token = ["access_token", "token"].iter().map(|key| text(&body[key])).find(|token| !token.is_empty());
    match token {
        Some(token) => Ok(Ok(token.into())),
        None => Err(format!("{name} sent no token")),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(&[r#"Bearer realm="https://t",service="r",scope="a:b:pull,push c:d:pull""#], Some(("r", "a:b:pull,push|c:d:pull")))]
    #[case(&[r#"bearer Realm="https://t""#], Some(("", "")))]
    #[case(&[r#"Basic realm="x", Bearer realm="https://t", service=r"#], Some(("r", "")))]
    #[case(&[r#"Basic realm="x""#, r#"Bearer realm="https://t""#], Some(("", "")))]
    #[case(&[r#"Basic realm="https://t""#], None)]
    #[case(&["Bearer", r#"Bearer realm=""#, ""], None)]
    fn a_bearer_challenge_is_found_among_others(
        #[case] values: &[&str],
        #[case] named: Option<(&str, &str)>,
    ) {
        let headers = values.iter().map(|value| (WWW_AUTHENTICATE, value.parse().unwrap())).collect();
        let found = TokenService::named_in(&headers)
            .map(|found| [found.realm, found.service, found.scopes.join("|")]);
        assert_eq!(found, named.map(|(service, scopes)| ["https://t", service, scopes].map(String::from)));
    }
}
