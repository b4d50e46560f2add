//! Chooses the bcrypt hash to deploy for a password.
//!
//! Helm's `htpasswd` and `bcrypt` salt a password anew at each rendering. So only checking passwords against the hashes
//! can tell whether the password has changed.

use std::collections::BTreeSet;

use serde_json::Value;

/// A hash of a higher cost is not checked.
/// A check takes some 70 ms at Helm's cost, and twice as long for each step above.
const MAX_COST: u32 = 14;
/// At most this many of the charts' values are tried as a password though their keys do not suggest one.
/// Each try is slow.
const MAX_UNLIKELY_PASSWORDS: usize = 24;

/// A text that a chart may have hashed.
pub struct Password {
    pub rendered: String,
    /// The text that is deployed in place of the rendered one. The two differ if the password itself is generated.
    pub deployed: String,
}

impl Password {
    /// Makes a password that was given to a chart, and so is deployed as it is rendered.
    fn given(text: &str) -> Self {
        Self { rendered: text.into(), deployed: text.into() }
    }
}

/// Gives the texts to try as the password of a hash, the likeliest first: the charts' values whose key suggests a
/// password, then the `generated` passwords, and then some of the charts' other values.
pub fn candidates(chart_values: &[Value], generated: Vec<Password>) -> Vec<Password> {
    let mut likely = BTreeSet::new();
    let mut unlikely = BTreeSet::new();
    let mut pending = Vec::from_iter(chart_values.iter().map(|values| ("", values)));
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::Object(fields) => pending.extend(fields.iter().map(|(key, field)| (key.as_str(), field))),
            Value::Array(items) => pending.extend(items.iter().map(|item| (key, item))),
            Value::String(text) if suggests_a_password(key) => {
                likely.insert(text.as_str());
            }
            Value::String(text) => {
                unlikely.insert(text.as_str());
            }
            _ => {}
        }
    }
    let mut candidates = Vec::from_iter(likely.into_iter().map(Password::given));
    candidates.extend(generated);
    candidates.extend(unlikely.into_iter().take(MAX_UNLIKELY_PASSWORDS).map(Password::given));
    candidates
}

fn suggests_a_password(key: &str) -> bool {
    let key = key.to_lowercase();
    key.contains("pass") || key.contains("pw")
}

/// Gives the hash to deploy in place of the `rendered` hash.
///
/// The live hash stays if it fits the password that is deployed, or if none of `candidates` is the rendered
/// hash's password.
pub fn choose(rendered: &str, live: Option<&str>, candidates: &[Password]) -> String {
    let Some(password) = candidates.iter().find(|password| is_hash_of(rendered, &password.rendered)) else {
        return live.unwrap_or(rendered).into();
    };
    if let Some(live) = live
        && is_hash_of(live, &password.deployed)
    {
        return live.into();
    }
    hash_like(rendered, &password.deployed).unwrap_or_else(|_| rendered.into())
}

/// Whether `hash` is cheap enough to check, and is a hash of `password`.
fn is_hash_of(hash: &str, password: &str) -> bool {
    let is_cheap = hash.parse::<bcrypt::HashParts>().is_ok_and(|parts| parts.get_cost() <= MAX_COST);
    is_cheap && bcrypt::verify(password, hash).unwrap_or(false)
}

/// Hashes `password` with the cost and the salt of `other_hash`.
fn hash_like(other_hash: &str, password: &str) -> Result<String, bcrypt::BcryptError> {
    let parts: bcrypt::HashParts = other_hash.parse()?;
    let hash = bcrypt::hash_with_salt(password, parts.get_cost(), parts.get_salt_raw())?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA))
}
