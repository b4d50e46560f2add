//! `kubemeld.lock`: the digest of each remote file, bundle and image that a config may use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::image::is_digest;
use crate::base::text;

pub const FILE_NAME: &str = "kubemeld.lock";
const VERSION: u64 = 1;

/// A top-level field of the lock file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Section {
    Bundles,
    Files,
    Images,
}

/// The digests of a lock file, by section and by URL or reference.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lock(BTreeMap<Section, BTreeMap<String, String>>);

impl Lock {
    /// The lock file at or above `start`, or else at or above the working directory.
    pub fn find(start: &Path) -> Option<PathBuf> {
        Self::find_from(start, Path::new(""))
    }

    /// Finds the lock file like [`Self::find`], with `working_directory` in place of that of the process,
    /// unless it is empty.
    pub fn find_from(start: &Path, working_directory: &Path) -> Option<PathBuf> {
        let here = std::env::current_dir().unwrap_or_default().join(working_directory);
        start
            .ancestors()
            .chain(here.ancestors())
            .map(|folder| folder.join(FILE_NAME))
            .find(|file| file.is_file())
    }

    pub fn read(file: &Path) -> Result<Self, String> {
        let lock =
            text::read_file(file).map_err(|error| error.to_string()).and_then(|text| Self::parse(&text));
        lock.map_err(|cause| format!("cannot use {}: {cause}", file.display()))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut fields: serde_json::Map<_, _> =
            serde_json::from_str(text).map_err(|error| error.to_string())?;
        match fields.remove("version") {
            Some(version) if version == VERSION => {}
            Some(version) => {
                return Err(format!(
                    "it has format version {version}, and this kubemeld reads version {VERSION}"
                ));
            }
            None => return Err("it has no format version".into()),
        }
        let lock = Self(serde_json::from_value(fields.into()).map_err(|error| error.to_string())?);
        match lock.0.values().flatten().find(|(_, digest)| !is_digest(digest)) {
            Some((name, _)) => Err(format!("the digest of {name} is malformed")),
            None => Ok(lock),
        }
    }

    pub fn to_text(&self) -> String {
        let mut fields = json!(self.0);
        fields["version"] = VERSION.into();
        format!("{fields:#}\n")
    }

    pub fn digest(&self, section: Section, name: &str) -> Option<&str> {
        self.0.get(&section)?.get(name).map(String::as_str)
    }

    pub fn set(&mut self, section: Section, name: &str, digest: &str) {
        self.0.entry(section).or_default().insert(name.into(), digest.into());
    }

    /// Adds the entries of `newer`, which replace any with the same name.
    pub fn update(&mut self, newer: Self) {
        for (section, entries) in newer.0 {
            self.0.entry(section).or_default().extend(entries);
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn the_stored_sample_opens_whole() {
        let sample = include_str!("../../testdata/lock-v1.json");
        assert_eq!(Lock::parse(sample).unwrap().to_text(), sample);
    }

    #[rstest]
    #[case(r#"{"version": 2}"#, "format version 2")]
    #[case(r#"{"files": {}}"#, "no format version")]
    #[case(r#"{"version": 1, "files": {"a": "../b"}}"#, "malformed")]
    #[case("<<<<<<< HEAD", "line 1")]
    fn names_what_is_wrong(#[case] text: &str, #[case] cause: &str) {
        assert!(Lock::parse(text).unwrap_err().contains(cause));
    }
}
