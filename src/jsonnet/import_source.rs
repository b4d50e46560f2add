//! Where code comes from.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use url::Url;

use crate::base::files::{self, absolute};
use crate::external::without_login;

pub const LIBRARY_URL: &str = "internal:///kubecfg.libsonnet";

/// Where a program or an imported file lies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ImportSource {
    /// An absolute path. Links are not followed, so a linked file imports the link's siblings.
    File(PathBuf),
    /// Code from the command line, which imports from the working directory. Its user wrote only the
    /// part `written`, so lines and columns count from there.
    Inline { name: String, code: String, written: Range<usize> },
    /// The built-in library.
    Library,
    /// A file on the web or in a bundle.
    Remote(Url),
}

impl ImportSource {
    pub fn file(path: &Path) -> Self {
        Self::File(absolute(path))
    }

    pub fn inline(name: impl Into<String>, code: &str) -> Self {
        Self::wrapped(name, "", code, "")
    }

    /// Makes inline code that has kubemeld's own code `before` and `after` it.
    pub fn wrapped(name: impl Into<String>, before: &str, code: &str, after: &str) -> Self {
        let code = unix_lines(code);
        let written = before.len()..before.len() + code.len();
        Self::Inline { name: name.into(), code: format!("{before}{code}{after}"), written }
    }

    /// Gives the value of `std.thisFile`, which in kubecfg is a URL.
    pub(super) fn url(&self, working_directory: &Path) -> String {
        let url = match self {
            Self::File(path) => Url::from_file_path(path),
            Self::Inline { .. } => Url::from_directory_path(absolute(&working_directory.join("."))),
            Self::Library => return LIBRARY_URL.into(),
            Self::Remote(url) => return without_login(url),
        };
        url.map(String::from).unwrap_or_default()
    }
}

impl fmt::Display for ImportSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => f.write_str(&files::shown(path)),
            Self::Inline { name, .. } => write!(f, "<{name}>"),
            Self::Library => f.write_str(LIBRARY_URL),
            Self::Remote(url) => f.write_str(&without_login(url)),
        }
    }
}

/// Replaces CRLF with LF. Source is read so, to make a text block the same in a Windows checkout.
pub(super) fn unix_lines(code: &str) -> String {
    code.replace("\r\n", "\n")
}
