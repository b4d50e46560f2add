//! Where code comes from.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::{Component, Path, PathBuf};

use jrsonnet_evaluator::SourcePath;
use jrsonnet_gcmodule::trace_acyclic;
use jrsonnet_ir::SourcePathT;
use url::Url;

use crate::external::without_login;

pub const LIBRARY_URL: &str = "internal:///kubecfg.libsonnet";

/// Where a program or an imported file lies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// An absolute path. Links are not followed, so a linked file imports the link's siblings.
    File(PathBuf),
    /// Code from the command line, which imports from the working directory.
    Inline { name: String, code: String },
    /// The built-in library.
    Library,
    /// A file on the web or in a bundle.
    Remote(Url),
}

impl Place {
    pub fn file(path: &Path) -> Self {
        Self::File(absolute(path))
    }

    pub(super) fn source(&self, form: Form) -> SourcePath {
        SourcePath::new(Import { place: self.clone(), form })
    }

    pub(super) fn of(source: &SourcePath) -> Option<&Self> {
        source.downcast_ref::<Import>().map(|import| &import.place)
    }

    /// What `std.thisFile` gives, which in kubecfg is a URL.
    pub(super) fn url(&self) -> String {
        let url = match self {
            Self::File(path) => Url::from_file_path(path),
            Self::Inline { .. } => Url::from_directory_path(absolute(Path::new("."))),
            Self::Library => return LIBRARY_URL.into(),
            Self::Remote(url) => return without_login(url),
        };
        url.map(String::from).unwrap_or_default()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.strip_prefix(absolute(Path::new("."))).unwrap_or(path).display().fmt(f),
            Self::Inline { name, .. } => write!(f, "<{name}>"),
            Self::Library => f.write_str(LIBRARY_URL),
            Self::Remote(url) => f.write_str(&without_login(url)),
        }
    }
}

/// `path` from the root, with `..` resolved by name alone.
fn absolute(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Code,
    /// For `importstr` and `importbin`: byte for byte.
    Data,
}

#[derive(Debug, PartialEq, Hash)]
pub struct Import {
    pub place: Place,
    pub form: Form,
}
trace_acyclic!(Import);

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.fmt(f)
    }
}

impl SourcePathT for Import {
    fn is_default(&self) -> bool {
        false
    }

    fn path(&self) -> Option<&Path> {
        None
    }

    fn as_any(&self) -> &dyn Any {
        self
    }

    fn dyn_hash(&self, mut hasher: &mut dyn Hasher) {
        self.hash(&mut hasher);
    }

    fn dyn_eq(&self, other: &dyn SourcePathT) -> bool {
        other.as_any().downcast_ref() == Some(self)
    }

    fn dyn_debug(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.place)
    }
}
