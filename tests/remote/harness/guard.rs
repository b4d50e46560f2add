//! The ways in which registries ask for a login.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

pub const LOGIN: (&str, &str) = ("ann", "sesame");
pub const IDENTITY_TOKEN: &str = "identity+of/ann";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guard {
    Open,
    /// It lets anyone in, but not with a wrong login.
    OpenButStrict,
    Basic,
    /// `/v2/` is open, and without the login nothing else is found.
    BasicUnannounced,
    /// A token service at `/token` takes the login, or the identity token by OAuth2.
    Bearer,
    /// `/v2/` is open, and only other paths name the token service.
    BearerUnannounced,
    /// The service has no OAuth2, and takes the identity token as a password.
    BearerWithoutOauth,
    /// Each token serves for one request.
    BearerShortLived,
    /// Anyone gets a token to pull.
    BearerPublic,
}

pub struct Request<'a> {
    pub method: &'a str,
    pub path: &'a str,
    /// As the client reached us, such as `https://server.test`.
    pub origin: String,
    pub authorization: Option<&'a str>,
    pub body: &'a [u8],
}

fn basic((user, password): (&str, &str)) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn unauthorized(challenge: &str) -> String {
    let body = json!({"errors": [{"code": "UNAUTHORIZED", "message": "log in first"}]});
    format!("401 Unauthorized\r\nWWW-Authenticate: {challenge}\r\n\r\n{body}")
}

impl Guard {
    /// Its own reply, from the status code on, or `None` to let the request through.
    /// `tokens` has the scopes of each token that is valid.
    pub fn stop(self, request: &Request, tokens: &mut HashMap<String, String>) -> Option<String> {
        let has_login = request.authorization == Some(&basic(LOGIN));
        match self {
            Self::Open => None,
            Self::OpenButStrict if request.authorization.is_none() => None,
            Self::BasicUnannounced | Self::BearerUnannounced if request.path == "/v2/" => None,
            Self::Basic | Self::OpenButStrict => (!has_login).then(|| unauthorized("Basic realm=\"test\"")),
            Self::BasicUnannounced => (!has_login).then(|| "404 Not Found\r\n\r\n".into()),
            _ if request.path.starts_with("/token") => Some(self.issue(request, tokens)),
            _ => self.check_token(request, tokens),
        }
    }

    fn check_token(self, request: &Request, tokens: &mut HashMap<String, String>) -> Option<String> {
        let actions = if matches!(request.method, "GET" | "HEAD") { "pull" } else { "pull,push" };
        let repository = request.path.split('/').nth(2).filter(|name| !name.is_empty());
        let scope = repository.map(|name| format!("repository:{name}:{actions}"));
        let token = request.authorization.and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default();
        let granted =
            if self == Self::BearerShortLived { tokens.remove(token) } else { tokens.get(token).cloned() };
        if granted.zip(scope.as_ref()).is_some_and(|(granted, scope)| granted.contains(scope)) {
            return None;
        }
        let scope = scope.map(|scope| format!(",scope=\"{scope}\"")).unwrap_or_default();
        Some(unauthorized(&format!(
            "Bearer realm=\"{}/token?tenant=1\",service=\"gate\"{scope}",
            request.origin
        )))
    }

    fn issue(self, request: &Request, tokens: &mut HashMap<String, String>) -> String {
        let (is_oauth, query) = (request.method == "POST", request.path.split_once('?').unwrap().1);
        let fields: HashMap<_, _> =
            url::form_urlencoded::parse(if is_oauth { request.body } else { query.as_bytes() }).collect();
        let field = |name: &str| fields.get(name).map_or("", |value| value);
        let as_password = basic(("00000000-0000-0000-0000-000000000000", IDENTITY_TOKEN));
        let is_known = match request.authorization {
            _ if is_oauth && self == Self::BearerWithoutOauth => return "404 Not Found\r\n\r\n".into(),
            _ if is_oauth => {
                [field("grant_type"), field("refresh_token")] == ["refresh_token", IDENTITY_TOKEN]
                    && !field("client_id").is_empty()
            }
            None => self == Self::BearerPublic && !field("scope").contains("push"),
            Some(proof) => proof == basic(LOGIN) || self == Self::BearerWithoutOauth && proof == as_password,
        };
        if !is_known || field("service") != "gate" || !query.starts_with("tenant=1") {
            return format!("401 Unauthorized\r\n\r\n{fields:?} {:?}", request.authorization);
        }
        let token = format!("token-{}", fastrand::u64(..));
        tokens.insert(token.clone(), field("scope").into());
        format!("200 OK\r\n\r\n{}", json!({if is_oauth { "access_token" } else { "token" }: token}))
    }
}
