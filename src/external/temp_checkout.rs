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

use super::git::{MergeBase, command_in, git, output_of, paths_in};
use super::vendoring::folder_filled_by;
use crate::base::files;

/// A copy of a checkout at the base revision. It is deleted when it is dropped.
pub struct TempCheckout {
    folder: TempDir,
    /// The folder that stands for `/` in the copy. Its path has no link on the way.
    root: PathBuf,
    /// The top folder of the real checkout.
    pub top: PathBuf,
    /// The vendored folders that git lacks and whose listing has changed, so that what they held is unknown.
    pub unknown_vendored: BTreeSet<PathBuf>,
    /// The submodules that the revision had, and that are not checked out any more.
    pub missing_submodules: Vec<PathBuf>,
}

/// A folder that a tool fills from a listing that git tracks, such as `jsonnetfile.lock.json`.
struct VendoredFolder {
    path: PathBuf,
    /// Whether the listing is the same as at the revision, so that the folder's content is too.
    is_unchanged: bool,
}

fn copy_error(error: io::Error) -> String {
    format!("cannot copy it to a temporary folder: {error}")
}

impl TempCheckout {
    /// Copies the checkout that holds `inside`.
    /// The folder `start` exists in the copy too, even if it lies outside the checkout.
    pub fn of(revision: &str, inside: &Path, start: &Path) -> Result<Self, String> {
        let MergeBase { top, commit } = MergeBase::find(revision, inside)?;
        let folder = files::scratch_folder().map_err(copy_error)?;
        let root = folder.path().canonicalize().map_err(copy_error)?.join("root");
        let mut temp_checkout = Self {
            folder,
            root,
            top: top.clone(),
            unknown_vendored: BTreeSet::new(),
            missing_submodules: Vec::new(),
        };
        for folder in [&top, start] {
            fs::create_dir_all(temp_checkout.copy_of(folder)).map_err(copy_error)?;
        }
        temp_checkout.check_out(&top, &commit)?;
        for above in top.ancestors().chain(start.ancestors()) {
            if !above.starts_with(&top) {
                temp_checkout.link_entries_of(above);
            }
        }
        Ok(temp_checkout)
    }

    /// Puts a link to each entry of `folder` into the folder's copy.
    fn link_entries_of(&self, folder: &Path) {
        let Ok(entries) = fs::read_dir(folder) else { return };
        for entry in entries.flatten() {
            // This fails for the folders on the way to the checkout, which are there already.
            let _ = symlink(entry.path(), self.copy_of(&entry.path()));
        }
    }

    /// Where the absolute `path` lies in the copy.
    pub fn copy_of(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Where the copy of a link to `destination` must lead. A link into the checkout comes to lead into the copy.
    fn link_destination(&self, destination: PathBuf) -> PathBuf {
        if destination.starts_with(&self.top) { self.copy_of(&destination) } else { destination }
    }

    /// The copy of an absolute path that leads into the checkout, or `None` if it leads elsewhere.
    ///
    /// Links are followed only as far as the checkout, since those within it may have changed.
    pub fn path_in_copy(&self, path: &Path) -> Option<PathBuf> {
        let ancestors = Vec::from_iter(path.ancestors());
        for above in ancestors.into_iter().rev() {
            if let Ok(real) = above.canonicalize()
                && real.starts_with(&self.top)
                && let Ok(rest) = path.strip_prefix(above)
            {
                return Some(self.copy_of(&real).components().chain(rest.components()).collect());
            }
        }
        None
    }

    /// Rewrites each path into the copy that `text` holds to the path that it stands for.
    pub fn as_original(&self, text: &str) -> String {
        text.replace(&*self.root.to_string_lossy(), "")
    }

    /// Fills the copy of the repository or submodule at `top` with the files of `commit`.
    fn check_out(&mut self, top: &Path, commit: &str) -> Result<(), String> {
        self.write_tracked_files(top, commit)?;
        let listed = git(top, &["ls-tree", "-r", "-z", commit])?;
        let mut vendored = Vec::new();
        // Each entry is `MODE TYPE OBJECT\tNAME`. The mode of a submodule is 160000, and that of a link 120000.
        for entry in paths_in(&listed).filter_map(Path::to_str) {
            let Some((head, name)) = entry.split_once('\t') else { continue };
            let path = top.join(name);
            if let Some(commit) = head.strip_prefix("160000 commit ")
                && path.join(".git").exists()
            {
                self.check_out(&path, commit).map_err(|cause| format!("the submodule {name}: {cause}"))?;
            } else if head.starts_with("160000 ") {
                // A submodule that was never initialised is empty on both sides.
                let is_empty = fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none());
                if !is_empty {
                    self.missing_submodules.push(path);
                }
            } else if head.starts_with("120000 ")
                && let Ok(destination) = fs::read_link(self.copy_of(&path))
            {
                let link = self.copy_of(&path);
                fs::remove_file(&link).map_err(copy_error)?;
                symlink(self.link_destination(destination), link).map_err(copy_error)?;
            } else if let Some(folder) = folder_filled_by(&path) {
                let is_unchanged = fs::read(&path).ok() == fs::read(self.copy_of(&path)).ok();
                vendored.push(VendoredFolder { path: folder, is_unchanged });
            }
        }
        self.remove_sparse_files(top)?;
        self.add_what_git_lacks(top, &vendored)
    }

    /// Has git write the files of `commit` into the copy, through an index of its own.
    fn write_tracked_files(&self, top: &Path, commit: &str) -> Result<(), String> {
        let index = self.folder.path().join("index");
        let with_own_index = || {
            let mut git = command_in(top);
            for setting in ["core.splitIndex=false", "core.fsmonitor=false", "core.hooksPath=/dev/null"] {
                git.args(["-c", setting]);
            }
            git.env("GIT_INDEX_FILE", &index);
            git
        };
        output_of(with_own_index().args(["read-tree", "--no-sparse-checkout", commit]))?;
        let prefix = self.copy_of(top).join("");
        output_of(with_own_index().args(["checkout-index", "--all", "--force", "--prefix"]).arg(prefix))?;
        Ok(())
    }

    /// Removes from the copy the files that a sparse checkout leaves out, which would otherwise look deleted.
    fn remove_sparse_files(&self, top: &Path) -> Result<(), String> {
        let tagged = git(top, &["ls-files", "-z", "-t"])?;
        for entry in paths_in(&tagged).filter_map(Path::to_str) {
            let Some(name) = entry.strip_prefix("S ") else { continue };
            let path = top.join(name);
            if !path.exists() {
                let _ = fs::remove_file(self.copy_of(&path));
            }
        }
        Ok(())
    }

    /// Adds the files that git does not track.
    /// An unchanged vendored folder is copied, and any other ignored path is linked.
    fn add_what_git_lacks(&mut self, top: &Path, vendored: &[VendoredFolder]) -> Result<(), String> {
        let ignored =
            git(top, &["ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard"])?;
        let ignored = paths_in(&ignored).map(|name| top.join(name).components().collect::<PathBuf>());
        for path in vendored.iter().map(|folder| folder.path.clone()).chain(ignored) {
            if !path.starts_with(top) || !path.exists() {
                continue;
            }
            let copy = self.copy_of(&path);
            if copy.symlink_metadata().is_ok() || self.is_below_a_link(&copy) {
                continue;
            }
            match vendored.iter().find(|folder| path.starts_with(&folder.path)) {
                Some(folder) if folder.is_unchanged => self.copy_tree(&path).map_err(copy_error)?,
                Some(folder) => {
                    self.unknown_vendored.insert(folder.path.clone());
                }
                None => {
                    make_parent(&copy).map_err(copy_error)?;
                    symlink(&path, &copy).map_err(copy_error)?;
                }
            }
        }
        Ok(())
    }

    /// Whether a path in the copy passes through a link, so that writing to it might change the real checkout.
    fn is_below_a_link(&self, copy: &Path) -> bool {
        copy.ancestors().take_while(|above| *above != self.root).any(Path::is_symlink)
    }

    /// Copies the folder `top` into the copy.
    ///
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
