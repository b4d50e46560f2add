//! Where a Tanka environment lies in its project.

use std::path::{Path, PathBuf};

use super::keys;
use crate::base::text;
use crate::format::json;
use crate::jsonnet::absolute;

pub const ENTRY: &str = "main.jsonnet";
pub const SPEC: &str = "spec.json";

/// All paths are absolute.
#[derive(Clone, Debug, PartialEq)]
pub struct Folder {
    pub root: PathBuf,
    pub base: PathBuf,
    pub entry: PathBuf,
}

fn root_of(folder: &Path) -> Option<&Path> {
    let nearest_with = |marker: &str| folder.ancestors().find(|folder| folder.join(marker).is_file());
    nearest_with("tkrc.yaml").or_else(|| nearest_with("jsonnetfile.json"))
}

/// Whether it is an environment's `spec.json`, and not some other file of that name.
pub fn is_spec(file: &Path) -> bool {
    if !file.ends_with(SPEC) || file.symlink_metadata().is_err() {
        return false;
    }
    if file.parent().and_then(Folder::at).is_some() {
        return true;
    }
    let text = text::read_file(file).unwrap_or_default();
    match json::read(&text).as_deref() {
        Ok([object]) => keys::is_environment(object),
        _ => ["tanka.dev/v1", "\"apiServer\"", "\"contextNames\""].iter().any(|word| text.contains(word)),
    }
}

impl Folder {
    /// `None` outside any project.
    pub fn of_entry(file: &Path) -> Option<Self> {
        let entry = absolute(file);
        let base = entry.parent()?;
        Some(Self { root: root_of(base)?.into(), base: base.into(), entry: entry.clone() })
    }

    /// That of the `main.jsonnet` in `folder` itself.
    pub fn at(folder: &Path) -> Option<Self> {
        Some(folder.join(ENTRY)).filter(|entry| entry.is_file()).and_then(|entry| Self::of_entry(&entry))
    }

    /// That of the nearest `main.jsonnet` at or above `folder`, within its project.
    pub fn around(folder: &Path) -> Option<Self> {
        let folder = absolute(folder);
        let root = root_of(&folder)?;
        let mut within = folder.ancestors().take_while(|above| above.starts_with(root));
        let base = within.find(|above| above.join(ENTRY).is_file())?;
        Some(Self { root: root.into(), base: base.into(), entry: base.join(ENTRY) })
    }

    pub fn spec_file(&self) -> PathBuf {
        self.base.join(SPEC)
    }

    pub fn is_static(&self) -> bool {
        is_spec(&self.spec_file())
    }

    /// In the order in which imports are looked for.
    pub fn library_paths(&self) -> [PathBuf; 4] {
        [self.base.clone(), self.root.join("lib"), self.base.join("vendor"), self.root.join("vendor")]
    }

    /// `path` as Tanka names it, from the root.
    pub fn relative(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().as_ref() {
            "" => ".".into(),
            relative => relative.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("jsonnetfile.json a/main.jsonnet", "a", Some(("", "a")))]
    #[case("jsonnetfile.json a/main.jsonnet a/b/x", "a/b", Some(("", "a")))]
    #[case("jsonnetfile.json a/jsonnetfile.json a/main.jsonnet", "a", Some(("a", "a")))]
    #[case("tkrc.yaml a/jsonnetfile.json a/main.jsonnet", "a", Some(("", "a")))]
    #[case("main.jsonnet a/jsonnetfile.json", "a", None)]
    #[case("a/main.jsonnet", "a", None)]
    fn root_and_base_are_the_nearest(
        #[case] files: &str,
        #[case] start: &str,
        #[case] found: Option<(&str, &str)>,
    ) {
        let top = tempfile::tempdir().unwrap();
        for file in files.split(' ').map(|file| top.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let folder = Folder::around(&top.path().join(start)).map(|folder| (folder.root, folder.base));
        assert_eq!(folder, found.map(|(root, base)| (top.path().join(root), top.path().join(base))));
    }
}
