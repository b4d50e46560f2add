//! Container image names, read as kubecfg reads them (by go-containerregistry's rules).

use std::fmt;
use std::str::FromStr;

const DOCKER_HUB: &str = "docker.io";

/// A reference to an image or a bundle, with all that was implied filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct ImageName {
    /// The registry's host, perhaps with a port.
    pub registry: String,
    pub repository: String,
    pub version: Version,
}

/// The tag or digest of a reference.
#[derive(Clone, Debug, PartialEq)]
pub enum Version {
    Tag(String),
    /// A digest, as `sha256:…`. It displaces any tag that is written before it.
    Digest(String),
}

impl FromStr for ImageName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, digest) = match text.split_once('@') {
            Some((name, digest)) => (name, Some(digest)),
            None => (text, None),
        };
        let (name, tag) = match name.rsplit_once(':') {
            // A colon before a slash starts the registry's port.
            Some((name, tag)) if !tag.contains('/') => (name, tag),
            _ => (name, ""),
        };
        let (registry, repository) = match name.split_once('/') {
            Some(("index.docker.io", repository)) => (DOCKER_HUB, repository),
            Some((host, repository)) if host.contains(['.', ':']) => (host, repository),
            _ => (DOCKER_HUB, name),
        };
        if !registry.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:[]".contains(c)) {
            return Err("the registry must be a host, with or without a port");
        }
        let is_lower = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        if !(2..=255).contains(&repository.len())
            || !repository.chars().all(|c| is_lower(c) || "_-./".contains(c))
        {
            return Err("the repository must be 2 to 255 of a-z, 0-9 and `_-./`");
        }
        if tag.len() > 128 || !tag.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
            return Err("the tag must be at most 128 letters, digits and `_-.`");
        }
        let version = match digest {
            Some(digest) if is_digest(digest) => Version::Digest(digest.into()),
            Some(_) => return Err("the digest must be `sha256:` and 64 hexadecimal digits"),
            None => Version::Tag(if tag.is_empty() { "latest" } else { tag }.into()),
        };
        let owner = if registry == DOCKER_HUB && !repository.contains('/') { "library/" } else { "" };
        Ok(Self { registry: registry.into(), repository: format!("{owner}{repository}"), version })
    }
}

/// Whether `text` is `sha256:` and 64 hexadecimal digits in lower case.
pub fn is_digest(text: &str) -> bool {
    let is_hex = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(is_hex))
}

impl fmt::Display for ImageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.repository)?;
        match &self.version {
            Version::Tag(tag) => write!(f, ":{tag}"),
            Version::Digest(digest) => write!(f, "@{digest}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("busybox", "docker.io/library/busybox:latest")]
    #[case("index.docker.io/nginx:1.27", "docker.io/library/nginx:1.27")]
    #[case("grafana/loki", "docker.io/grafana/loki:latest")]
    #[case("localhost:5000/app", "localhost:5000/app:latest")]
    #[case(&format!("quay.io/a/b:v1@sha256:{:064}", 0), &format!("quay.io/a/b@sha256:{:064}", 0))]
    fn fills_in_what_is_implied(#[case] text: &str, #[case] full: &str) {
        assert_eq!(text.parse::<ImageName>().unwrap().to_string(), full);
    }

    #[rstest]
    #[case("", "repository")]
    #[case("Nginx", "repository")]
    #[case("nginx:a b", "tag")]
    #[case("nginx@sha256:12", "digest")]
    #[case("a b.io/nginx", "registry")]
    fn names_the_invalid_part(#[case] text: &str, #[case] part: &str) {
        assert!(text.parse::<ImageName>().unwrap_err().contains(part));
    }
}
