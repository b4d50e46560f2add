//! A checkout as it was at a revision, in a temporary folder. The checkout and its index are only read.
//!
//! The copy lies at the checkout's whole path below that folder, among links to all else on the way there. So a
//! relative path leads where it did, even out of the checkout and back in.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::git::{command_in, find, git, output_of, paths_in};
use super::vendoring::folder_filled_by;
use crate::base::files;

pub struct TempCheckout {
    folder: TempDir,
    /// What stands for `/`, with no link on the way.
    root: PathBuf,
    /// That of the checkout itself.
    pub top: PathBuf,
    /// The vendored folders that git lacks and whose listing has changed, so that what they held is unknown.
    pub lost: BTreeSet<PathBuf>,
    /// The submodules that it had, and that are no longer checked out.
    pub lost_modules: Vec<PathBuf>,
}

fn copy_error(error: io::Error) -> String {
    format!("cannot copy it to a temporary folder: {error}")
}

impl TempCheckout {
    /// Of the checkout that holds `inside`. The folder `start` is there afterwards, wherever it is.
    pub fn of(revision: &str, inside: &Path, start: &Path) -> Result<Self, String> {
        let (top, commit) = find(revision, inside)?;
        let folder = files::scratch_folder().map_err(copy_error)?;
        let root = folder.path().canonicalize().map_err(copy_error)?.join("root");
        let mut temp_checkout =
            Self { folder, root, top: top.clone(), lost: BTreeSet::new(), lost_modules: Vec::new() };
        for place in [&top, start] {
            fs::create_dir_all(temp_checkout.copy_of(place)).map_err(copy_error)?;
        }
        temp_checkout.check_out(&top, &commit)?;
        for above in top.ancestors().chain(start.ancestors()).filter(|above| !above.starts_with(&top)) {
            for entry in fs::read_dir(above).into_iter().flatten().flatten() {
                // Those on the way are there already.
                let _ = symlink(entry.path(), temp_checkout.copy_of(&entry.path()));
            }
        }
        Ok(temp_checkout)
    }

    /// Of an absolute path.
    pub fn copy_of(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The target for a link in the copy.
    fn link_destination(&self, destination: PathBuf) -> PathBuf {
        if destination.starts_with(&self.top) { self.copy_of(&destination) } else { destination }
    }

    /// The copy of an absolute path that leads into the checkout. Links are followed only as far as that, since
    /// those within may have changed.
    pub fn earlier(&self, path: &Path) -> Option<PathBuf> {
        let entering = |above: &Path| {
            Some((
                above.canonicalize().ok().filter(|real| real.starts_with(&self.top))?,
                path.strip_prefix(above).ok()?,
            ))
        };
        let (real, rest) = Vec::from_iter(path.ancestors()).into_iter().rev().find_map(entering)?;
        Some(self.copy_of(&real).components().chain(rest.components()).collect())
    }

    /// With each path into the copy changed to the one that it stands for.
    pub fn as_original(&self, text: &str) -> String {
        text.replace(&*self.root.to_string_lossy(), "")
    }

    fn check_out(&mut self, top: &Path, commit: &str) -> Result<(), String> {
        let (index, copy) = (self.folder.path().join("index"), self.copy_of(top));
        let with_own_index = || {
            let mut git = command_in(top);
            git.args([
                "-c",
                "core.splitIndex=false",
                "-c",
                "core.fsmonitor=false",
                "-c",
                "core.hooksPath=/dev/null",
            ]);
            git.env("GIT_INDEX_FILE", &index);
            git
        };
        output_of(with_own_index().args(["read-tree", "--no-sparse-checkout", commit]))?;
        output_of(
            with_own_index().args(["checkout-index", "--all", "--force", "--prefix"]).arg(copy.join("")),
        )?;
        let listed = git(top, &["ls-tree", "-r", "-z", commit])?;
        let mut vendored = Vec::new();
        for entry in paths_in(&listed).filter_map(Path::to_str) {
            let Some((head, name)) = entry.split_once('\t') else { continue };
            let path = top.join(name);
            if let Some(commit) = head.strip_prefix("160000 commit ").filter(|_| path.join(".git").exists()) {
                self.check_out(&path, commit).map_err(|cause| format!("the submodule {name}: {cause}"))?;
            } else if head.starts_with("160000 ") {
                // One that was never initialised is empty on both sides.
                let is_empty = fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none());
                self.lost_modules.extend((!is_empty).then_some(path));
            } else if let Some(destination) =
                head.starts_with("120000 ").then(|| fs::read_link(self.copy_of(&path)).ok()).flatten()
            {
                let link = self.copy_of(&path);
                fs::remove_file(&link)
                    .and_then(|()| symlink(self.link_destination(destination), link))
                    .map_err(copy_error)?;
            } else if let Some(folder) = folder_filled_by(&path) {
                vendored.push((folder, fs::read(&path).ok() == fs::read(self.copy_of(&path)).ok()));
            }
        }
        // What a sparse checkout leaves out has not been deleted.
        let tagged = git(top, &["ls-files", "-z", "-t"])?;
        let left_out =
            paths_in(&tagged).filter_map(|entry| Some(top.join(entry.to_str()?.strip_prefix("S ")?)));
        for path in left_out.filter(|path| !path.exists()) {
            let _ = fs::remove_file(self.copy_of(&path));
        }
        self.add_what_git_lacks(top, &vendored)
    }

    /// `vendored` has each such folder, and whether its listing is unchanged.
    fn add_what_git_lacks(&mut self, top: &Path, vendored: &[(PathBuf, bool)]) -> Result<(), String> {
        let ignored =
            git(top, &["ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard"])?;
        let ignored = paths_in(&ignored).map(|name| top.join(name).components().collect::<PathBuf>());
        for path in vendored.iter().map(|(folder, _)| folder.clone()).chain(ignored) {
            let copy = self.copy_of(&path);
            let is_below_a_link =
                || copy.ancestors().take_while(|above| *above != self.root).any(Path::is_symlink);
            if !path.starts_with(top)
                || !path.exists()
                || copy.symlink_metadata().is_ok()
                || is_below_a_link()
            {
                continue;
            }
            match vendored.iter().find(|(folder, _)| path.starts_with(folder)) {
                Some((folder, false)) => _ = self.lost.insert(folder.clone()),
                Some((_, true)) => self.copy_tree(&path).map_err(copy_error)?,
                None => make_parent(&copy).and_then(|()| symlink(&path, &copy)).map_err(copy_error)?,
            }
        }
        Ok(())
    }

    /// Its links must come to lead into the copy: jsonnet-bundler makes one for a library in the same repository.
    fn copy_tree(&self, top: &Path) -> io::Result<()> {
        for entry in WalkDir::new(top).follow_root_links(false) {
            let entry = entry?;
            let copy = self.copy_of(entry.path());
            make_parent(&copy)?;
            if entry.path_is_symlink() {
                symlink(self.link_destination(fs::read_link(entry.path())?), copy)?;
            } else if entry.file_type().is_file() {
                fs::copy(entry.path(), copy)?;
            }
        }
        Ok(())
    }
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
