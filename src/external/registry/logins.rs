//! Finds a registry's credentials where Docker keeps them.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;

use crate::format::json::text;

/// Docker Hub has this name in `config.json`, and towards credential helpers.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";
/// The user by which a helper marks its secret as an identity token.
const TOKEN_MARK: &str = "<token>";
/// Registries that hand out identity tokens also take one as the password of this user.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// The credentials for one registry. Any part may be empty, and with all empty the login is anonymous.
#[derive(Clone, Default, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub struct Login {
    pub user: String,
    pub password: String,
    /// A token that the token service takes in exchange for a bearer token.
    pub identity_token: String,
    /// A bearer token that is sent as it is.
    pub registry_token: String,
}

impl Login {
    /// The user and password for basic authentication, or `None` if the login has nothing to send that way.
    pub fn user_and_password(&self) -> Option<(&str, &str)> {
        match (self.user.as_str(), self.password.as_str(), self.identity_token.as_str()) {
            ("", "", "") => None,
            (_, "", token) if !token.is_empty() => Some((TOKEN_USER, token)),
            (user, password, _) => Some((user, password)),
        }
    }
}

/// The logins to try, in order. There is at least one, and the first is the one that Docker would use.
pub fn find(registry: &str) -> Result<Vec<Login>, String> {
    let key = if registry == "docker.io" { DOCKER_HUB_KEY } else { registry };
    // Docker too passes over a variable that it cannot read.
    let variable = env::var("DOCKER_AUTH_CONFIG").ok().and_then(|json| serde_json::from_str(&json).ok());
    let preferred = variable.and_then(|config| written(&config, key).ok().flatten());
    let from_file = config().and_then(|config| configured(&config, key, |helper| ask(helper, key)));
    match preferred {
        Some(login) => Ok([vec![login], from_file.unwrap_or_default()].concat()),
        None => from_file,
    }
}

/// Docker's `config.json`, or null if there is none.
fn config() -> Result<Value, String> {
    let folder = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = folder.or_else(|| Some(env::home_dir()?.join(".docker")));
    let bytes = folder.and_then(|folder| fs::read(folder.join("config.json")).ok()).unwrap_or_default();
    let malformed = "Docker's config.json is malformed";
    let text = crate::base::text::decode(&bytes).map_err(|_| malformed)?;
    match serde_json::Deserializer::from_str(&text).into_iter().next() {
        None => Ok(Value::Null),
        Some(Ok(config @ (Value::Object(_) | Value::Null))) => Ok(config),
        Some(_) => Err(malformed.into()),
    }
}

/// The logins that `config` gives the registry `key`. `ask` runs the credential helper with a given name.
fn configured(
    config: &Value,
    key: &str,
    ask: impl FnOnce(&str) -> Result<Option<Login>, String>,
) -> Result<Vec<Login>, String> {
    // An empty name means no helper, even where it is the registry's own and there is a store for all.
    let helper = field(config, "credHelpers").get(key).unwrap_or(field(config, "credsStore"));
    if text(helper).is_empty() {
        return Ok(vec![written(config, key)?.unwrap_or_default()]);
    }
    Ok(match ask(text(helper))? {
        Some(login) => vec![login],
        // Docker would go on anonymously. A login that a script wrote into the file is worth trying after that.
        None => {
            let mut logins = vec![Login::default()];
            if let Ok(Some(login)) = written(config, key) {
                logins.push(login);
            }
            logins
        }
    })
}

/// The login that `config` has for the registry `key` under `auths`, if it has one.
fn written(config: &Value, key: &str) -> Result<Option<Login>, String> {
    let Some(auths) = field(config, "auths").as_object() else { return Ok(None) };
    let by_host = || auths.iter().find(|(name, _)| host_in(name) == host_in(key)).map(|(_, entry)| entry);
    let Some(entry) = auths.get(key).or_else(by_host) else { return Ok(None) };
    let part = |name| text(field(entry, name)).to_owned();
    let (user, password) = match part("auth").split_whitespace().collect::<String>().as_str() {
        "" => (part("username"), part("password")),
        encoded => split_login(encoded).ok_or_else(|| {
            format!("the `auth` of {key} in Docker's config.json is not USER:PASSWORD in base64")
        })?,
    };
    let login = Login {
        user,
        password,
        identity_token: part("identitytoken"),
        registry_token: part("registrytoken"),
    };
    if login == Login::default() { Ok(None) } else { Ok(Some(login)) }
}

/// Decodes an `auth` field into its user and password.
fn split_login(encoded: &str) -> Option<(String, String)> {
    let bytes = BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?;
    let decoded = String::from_utf8(bytes).ok()?;
    let (user, password) = decoded.split_once(':')?;
    Some((user.into(), password.trim_matches('\0').into()))
}

/// The host in a key of `auths`. Older files name a registry by a URL.
fn host_in(key: &str) -> &str {
    let address = key.split_once("://").map_or(key, |(_, rest)| rest);
    match address.split_once('/').map_or(address, |(host, _)| host) {
        "docker.io" | "registry-1.docker.io" => "index.docker.io",
        host => host,
    }
}

/// The field `name` of `object` in any letter case, as Go reads it, or null.
fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let found = object.as_object().into_iter().flatten().find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&Value::Null, |(_, value)| value)
}

/// Asks a credential helper for the login of the registry `key`, and gives `None` if it has none.
/// What the helper prints may be secret, and is never shown.
fn ask(helper: &str, key: &str) -> Result<Option<Login>, String> {
    let program = format!("docker-credential-{helper}");
    let cannot_run = |error| {
        format!("cannot run the credential helper {program}, which Docker's config.json names: {error}")
    };
    let mut command = Command::new(&program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(cannot_run)?;
    if let Some(mut stdin) = child.stdin.take() {
        // The helper is free to answer without reading.
        let _ = stdin.write_all(key.as_bytes());
    }
    let output = child.wait_with_output().map_err(cannot_run)?;
    if !output.status.success() {
        let has_nothing = String::from_utf8_lossy(&output.stdout).contains("not found");
        return if has_nothing {
            Ok(None)
        } else {
            Err(format!("Docker's credential helper {program} failed"))
        };
    }
    let answer = serde_json::from_slice(&output.stdout).ok().filter(Value::is_object);
    let answer = answer.ok_or_else(|| format!("Docker's credential helper {program} gave no login"))?;
    Ok(match (text(field(&answer, "Username")), text(field(&answer, "Secret"))) {
        (_, "") => None,
        (TOKEN_MARK, token) => Some(Login { identity_token: token.into(), ..Login::default() }),
        (user, password) => Some(Login { user: user.into(), password: password.into(), ..Login::default() }),
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    /// `ann:a:b`
    const ANN: &str = "YW5uOmE6Yg==";

    /// The users that would be tried. A helper answers with its own name, unless that is `bare`.
    fn users(config: &Value, key: &str) -> Vec<String> {
        let ask = |name: &str| Ok((name != "bare").then(|| Login { user: name.into(), ..Login::default() }));
        configured(config, key, ask).unwrap().into_iter().map(|login| login.user).collect()
    }

    #[rstest]
    #[case::file(json!({}), &["ann"])]
    #[case::empty_store(json!({"credsStore": ""}), &["ann"])]
    #[case::nulls(json!({"credsStore": null, "credHelpers": null}), &["ann"])]
    #[case::store(json!({"credsStore": "store"}), &["store"])]
    #[case::other_case(json!({"credsstore": "store"}), &["store"])]
    #[case::own_helper(json!({"credsStore": "store", "credHelpers": {"r.test": "own"}}), &["own"])]
    #[case::others_helper(json!({"credHelpers": {"r.test:5000": "own"}}), &["ann"])]
    #[case::empty_helper(json!({"credsStore": "store", "credHelpers": {"r.test": ""}}), &["ann"])]
    #[case::store_lacks_it(json!({"credsStore": "bare"}), &["", "ann"])]
    fn a_helper_outranks_a_store_which_outranks_the_file(#[case] mut config: Value, #[case] tried: &[&str]) {
        config["auths"] = json!({"r.test": {"auth": ANN}});
        assert_eq!(users(&config, "r.test"), tried);
    }

    #[rstest]
    #[case("https://r.test/v2/", "r.test", "ann")]
    #[case("r.test/v1", "r.test", "ann")]
    #[case("r.test:5000", "r.test", "")]
    #[case("r.test.example", "r.test", "")]
    #[case(DOCKER_HUB_KEY, DOCKER_HUB_KEY, "ann")]
    #[case("docker.io", DOCKER_HUB_KEY, "ann")]
    fn an_entry_is_found_by_its_host(#[case] name: &str, #[case] key: &str, #[case] user: &str) {
        assert_eq!(users(&json!({"auths": {name: {"auth": ANN}}}), key), [user]);
    }

    #[rstest]
    #[case(json!({}), None)]
    #[case(json!({"auth": ANN, "identitytoken": ""}), Some(("ann", "a:b")))]
    #[case(json!({"auth": "YW5uOmE6\nYg"}), Some(("ann", "a:b")))]
    #[case(json!({"auth": ANN, "username": "bob", "password": "c"}), Some(("ann", "a:b")))]
    #[case(json!({"auth": "", "username": "bob", "password": "c"}), Some(("bob", "c")))]
    #[case(json!({"auth": "YW5uOg==", "identityToken": "t"}), Some((TOKEN_USER, "t")))]
    fn an_entry_gives_a_user_and_password(#[case] entry: Value, #[case] expected: Option<(&str, &str)>) {
        let login = written(&json!({"auths": {"r.test": entry}}), "r.test").unwrap().unwrap_or_default();
        assert_eq!(login.user_and_password(), expected);
    }

    #[test]
    fn a_garbled_entry_is_named_and_not_quoted() {
        let error = written(&json!({"auths": {"r.test": {"auth": "ann:hunter2"}}}), "r.test").unwrap_err();
        assert!(error.contains("r.test") && !error.contains("hunter2"), "{error}");
    }
}
