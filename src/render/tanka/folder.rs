//! Where a Tanka environment lies in its project.

use std::path::{Path, PathBuf};

use super::keys;
use crate::base::files::absolute;
use crate::base::text;
use crate::format::json;

/// The name of the file that Tanka evaluates in an environment's folder.
pub const ENTRY: &str = "main.jsonnet";
/// The name of the file that describes a static environment.
pub const SPEC: &str = "spec.json";

/// An entry file, with the folders that Tanka finds its imports by. All paths are absolute.
#[derive(Clone, Debug, PartialEq)]
pub struct Folder {
    /// The top of the project.
    pub root: PathBuf,
    /// The folder that holds the entry file.
    pub base: PathBuf,
    pub entry: PathBuf,
}

/// The top of the project that holds `folder`: the nearest folder with a `tkrc.yaml`, or else with a `jsonnetfile.json`.
pub fn root_of(folder: &Path) -> Option<&Path> {
    let nearest_with = |file_name: &str| folder.ancestors().find(|folder| folder.join(file_name).is_file());
    nearest_with("tkrc.yaml").or_else(|| nearest_with("jsonnetfile.json"))
}

/// Whether `file` is an environment's `spec.json`, and not some other file of that name.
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
    /// The folder of the entry `file`. It is `None` if the file lies outside any project.
    pub fn of_entry(file: &Path) -> Option<Self> {
        let entry = absolute(file);
        let base = entry.parent()?;
        Some(Self { root: root_of(base)?.into(), base: base.into(), entry: entry.clone() })
    }

    /// The folder of the `main.jsonnet` in `folder` itself, if there is one and it lies in a project.
    pub fn at(folder: &Path) -> Option<Self> {
        let entry = folder.join(ENTRY);
        if entry.is_file() { Self::of_entry(&entry) } else { None }
    }

    /// The folder of the nearest `main.jsonnet` at or above `folder`, within its project.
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

    /// Whether the folder is a static environment, which is one with a `spec.json`.
    pub fn is_static(&self) -> bool {
        is_spec(&self.spec_file())
    }

    /// The folders that imports are looked for in, in that order.
    pub fn library_paths(&self) -> [PathBuf; 4] {
        [self.base.clone(), self.root.join("lib"), self.base.join("vendor"), self.root.join("vendor")]
    }

    /// Spells `path` from the top of the project, as Tanka names it.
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
