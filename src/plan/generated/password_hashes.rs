//! Helm's `htpasswd` and `bcrypt` salt a password anew at each rendering, so that only a check can tell if it has changed.

/// A check takes some 70 ms at Helm's cost, and twice as long for each step above it.
const MAX_COST: u32 = 14;

/// A text that a chart may have hashed.
pub struct Password {
    pub rendered: String,
    /// What is deployed in its place. It differs where the password itself is generated.
    pub deployed: String,
}

/// The hash to deploy in place of `rendered`. If none of `candidates` is its password, the live one stays.
pub fn choose(rendered: &str, live: Option<&str>, candidates: &[Password]) -> String {
    let is_hash_of = |hash: &str, password: &str| {
        let is_cheap = hash.parse::<bcrypt::HashParts>().is_ok_and(|parts| parts.get_cost() <= MAX_COST);
        is_cheap && bcrypt::verify(password, hash).unwrap_or(false)
    };

    let Some(password) = candidates.iter().find(|password| is_hash_of(rendered, &password.rendered)) else {
        return live.unwrap_or(rendered).into();
    };
    if let Some(live) = live.filter(|live| is_hash_of(live, &password.deployed)) {
        return live.into();
    }
    let parts = rendered.parse::<bcrypt::HashParts>();
    let rehashed = parts
        .and_then(|parts| bcrypt::hash_with_salt(&password.deployed, parts.get_cost(), parts.get_salt_raw()));
    rehashed.map_or_else(|_| rendered.into(), |hash| hash.format_for_version(bcrypt::Version::TwoA))
}
