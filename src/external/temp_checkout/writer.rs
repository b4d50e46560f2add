//! Writes the files of a base revision into its copy, each when it is first asked for. All paths are those of the checkout.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::commit_files::{CommitFiles, Kind};
use super::copy_error;
use super::copy_paths::CopyPaths;
use crate::base::files;
use crate::base::notice::Notices;
use crate::external::vendor::chartfile::CHART_YAML;
use crate::external::vendor::listings::SUBCHARTS;
use crate::external::vendor::{CHARTFILE, FOLDER, LOCK, MANIFEST};
use crate::external::{kustomize, lock};

/// The files that say what a folder is. They are written with their folder, since code looks for them and reports no absence.
const MARKERS: [&str; 7] =
    [MANIFEST, LOCK, CHARTFILE, lock::FILE_NAME, "tkrc.yaml", "spec.json", "main.jsonnet"];
/// How many links a path may pass through.
const MAX_LINKS: usize = 40;

/// A tracked path that has not been written yet.
struct Pending {
    kind: Kind,
    /// The position of its checkout or submodule.
    commit: usize,
}

pub struct Writer {
    paths: CopyPaths,
    /// The folder for git's indexes.
    scratch: PathBuf,
    /// The revision, as the user has named it.
    revision: String,
    notices: Notices,
    commits: Vec<CommitFiles>,
    pending: BTreeMap<PathBuf, Pending>,
    /// The folders that have been made, with their markers.
    entered: HashSet<PathBuf>,
}

impl Writer {
    pub fn new(paths: CopyPaths, scratch: PathBuf, revision: &str, notices: &Notices) -> Self {
        Self {
            paths,
            scratch,
            revision: revision.into(),
            notices: notices.clone(),
            commits: Vec::new(),
            pending: BTreeMap::new(),
            entered: HashSet::new(),
        }
    }

    /// Takes in the files that the checkout or submodule at `top` had at `commit`, and links to those that git ignores there.
    pub fn add_commit(&mut self, top: &Path, commit: &str) -> Result<(), String> {
        let position = self.commits.len();
        let (files, entries) =
            CommitFiles::list(top, commit, self.scratch.join(format!("index-{position}")))?;
        // These folders are filled by the revision's own listings.
        let mut refilled = HashSet::new();
        for (path, kind) in entries {
            if path.ends_with(LOCK) {
                refilled.insert(path.with_file_name(FOLDER));
            } else if path.ends_with(CHART_YAML) {
                refilled.insert(path.with_file_name(SUBCHARTS));
            }
            self.pending.insert(path, Pending { kind, commit: position });
        }
        for path in &files.ignored {
            let is_taken = |above: &Path| refilled.contains(above) || self.pending.contains_key(above);
            let copy = self.paths.copy_of(path);
            let is_below_a_link = || copy.ancestors().any(Path::is_symlink);
            if path.ancestors().any(is_taken)
                || self.pending_below(path).next().is_some()
                || is_below_a_link()
            {
                continue;
            }
            make_parent(&copy)?;
            symlink(path, copy).map_err(copy_error)?;
        }
        self.commits.push(files);
        Ok(())
    }

    /// The checkout or submodule that holds `path`.
    pub fn commit_holding(&self, path: &Path) -> Option<&CommitFiles> {
        self.commits.iter().rfind(|files| path.starts_with(files.top()))
    }

    fn pending_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Pending)> {
        self.pending.range(folder.to_owned()..).take_while(move |(path, _)| path.starts_with(folder))
    }

    /// Writes all that the way to `path` passes. Gives where it ends, or `None` if a link leads out of the copy.
    pub fn provide(&mut self, path: &Path) -> Result<Option<PathBuf>, String> {
        let mut rest = VecDeque::from_iter(path.iter().map(OsString::from));
        let mut reached = PathBuf::new();
        let mut links = 0;
        while let Some(part) = rest.pop_front() {
            if part == ".." {
                reached.pop();
                continue;
            }
            reached.push(part);
            if self.entered.contains(&reached) {
                continue;
            }
            self.write_step(&reached)?;
            let Ok(mut destination) = fs::read_link(self.paths.copy_of(&reached)) else { continue };
            if destination.is_absolute() {
                let Some(original) = self.paths.original_of(&destination) else { return Ok(None) };
                destination = original;
            }
            links += 1;
            if links > MAX_LINKS {
                return Ok(None);
            }
            reached.pop();
            rest = destination.iter().map(OsString::from).chain(rest).collect();
        }
        Ok(Some(reached.components().collect()))
    }

    /// Writes the entry at `path`, whose folder exists. If that is a folder, it gets its markers.
    fn write_step(&mut self, path: &Path) -> Result<(), String> {
        match self.pending.get(path).map(|pending| pending.kind.clone()) {
            Some(Kind::Submodule(commit)) => self.open_submodule(path, &commit)?,
            Some(_) => return self.write_all(&[path.into()]),
            None => {}
        }
        if self.pending_below(path).next().is_none() {
            return Ok(());
        }
        fs::create_dir_all(self.paths.copy_of(path)).map_err(copy_error)?;
        self.entered.insert(path.into());
        for name in MARKERS.into_iter().chain(kustomize::FILE_NAMES) {
            let marker = path.join(name);
            if self.pending.contains_key(&marker) {
                self.provide(&marker)?;
            }
        }
        Ok(())
    }

    fn open_submodule(&mut self, path: &Path, commit: &str) -> Result<(), String> {
        let name = files::shown(path);
        let Some(entry) = self.pending.remove(path) else { return Ok(()) };
        if path.join(".git").exists() {
            let Err(cause) = self.add_commit(path, commit) else { return Ok(()) };
            // Whoever needs it next must get the error too.
            self.pending.insert(path.into(), entry);
            return Err(format!(
                "the submodule {name}: {cause}; a shallow one must fetch the commit {commit} first"
            ));
        }
        // A submodule that was never initialised is empty on both sides.
        let is_empty = fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        if !is_empty {
            let revision = &self.revision;
            self.notices.warn(format!(
                "the submodule {name} is not checked out, so it counts as empty at {revision}"
            ));
        }
        Ok(())
    }

    /// Writes each file below `folder` whose path from there `is_wanted`. Gives those of them that are links.
    pub fn provide_below(
        &mut self,
        folder: &Path,
        is_wanted: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>, String> {
        let Some(folder) = self.provide(folder)? else { return Ok(Vec::new()) };
        let is_wanted = |path: &Path| path.strip_prefix(&folder).is_ok_and(is_wanted);
        // Only the working tree can tell without opening it whether a submodule matters.
        let may_matter = |module: &Path| {
            let mut entries = WalkDir::new(module).into_iter().flatten();
            !module.exists() || entries.any(|entry| is_wanted(entry.path()))
        };
        loop {
            let is_a_submodule = |pending: &Pending| matches!(pending.kind, Kind::Submodule(_));
            let next = self
                .pending_below(&folder)
                .find(|(path, pending)| is_a_submodule(pending) && may_matter(path));
            let Some(module) = next.map(|(path, _)| path.clone()) else { break };
            self.provide(&module)?;
        }
        let mut wanted = Vec::new();
        for (path, pending) in self.pending_below(&folder) {
            if !matches!(pending.kind, Kind::Submodule(_)) && is_wanted(path) {
                wanted.push(path.clone());
            }
        }
        // Entering the folders writes their markers, so it comes first.
        for path in &wanted {
            self.provide(path.parent().unwrap_or(path))?;
        }
        self.write_all(&wanted)?;
        wanted.retain(|path| self.paths.copy_of(path).is_symlink());
        for link in &wanted {
            self.provide(link)?;
        }
        Ok(wanted)
    }

    /// Writes the files and links at `paths`, as far as they are pending. An unchanged file is copied from the working tree.
    fn write_all(&mut self, paths: &[PathBuf]) -> Result<(), String> {
        let mut from_git = BTreeMap::<usize, Vec<PathBuf>>::new();
        for path in paths {
            let Some(Pending { kind, commit }) = self.pending.get(path) else { continue };
            let is_unchanged = *kind == Kind::File && !self.commits[*commit].has_changed(path);
            if !is_unchanged || fs::copy(path, self.paths.copy_of(path)).is_err() {
                from_git.entry(*commit).or_default().push(path.clone());
            }
        }
        for (commit, paths) in from_git {
            let files = &self.commits[commit];
            files.check_out(&paths, &self.paths.copy_of(files.top()))?;
            paths.iter().try_for_each(|path| self.redirect_link(path)).map_err(copy_error)?;
        }
        for path in paths {
            self.pending.remove(path);
        }
        Ok(())
    }

    /// If the copy of `path` is a link into the checkout, has it lead into the copy.
    fn redirect_link(&self, path: &Path) -> std::io::Result<()> {
        let link = self.paths.copy_of(path);
        match fs::read_link(&link) {
            Ok(destination) if destination.starts_with(&self.paths.top) => {
                fs::remove_file(&link)?;
                symlink(self.paths.copy_of(&destination), link)
            }
            _ => Ok(()),
        }
    }
}

fn make_parent(path: &Path) -> Result<(), String> {
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(copy_error)
}
