//! Where code comes from, and how an import's path is resolved.

use std::any::Any;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::path::{Component, Path, PathBuf};
use std::{fmt, io};

use jrsonnet_evaluator::error::ErrorKind::ImportCallbackError;
use jrsonnet_evaluator::{AsPathLike, ImportResolver, Result, SourcePath};
use jrsonnet_gcmodule::trace_acyclic;
use jrsonnet_ir::SourcePathT;
use url::Url;

use super::Options;
use super::mend::{DATA_MARK, mend};
use crate::text;

const LIBRARY: &str = include_str!("../../lib/kubecfg.libsonnet");
const LIBRARY_NAME: &str = "kubecfg.libsonnet";
const LIBRARY_URL: &str = "internal:///kubecfg.libsonnet";

/// Where a program or an imported file lies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// An absolute path. Links are not followed, so a linked file imports the link's siblings.
    File(PathBuf),
    /// Code from the command line, which imports from the working directory.
    Inline { name: String, code: String },
    /// The built-in library.
    Library,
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
struct Import {
    place: Place,
    form: Form,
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

pub struct Resolver {
    library_paths: Vec<PathBuf>,
}
trace_acyclic!(Resolver);

impl Resolver {
    pub fn new(options: &Options) -> Self {
        Self { library_paths: options.library_paths.clone() }
    }

    fn find(&self, from: Option<&Place>, path: &str) -> Result<Place, String> {
        if path == LIBRARY_URL {
            return Ok(Place::Library);
        }
        if path.starts_with("file://") {
            let file = Url::parse(path).ok().and_then(|url| url.to_file_path().ok());
            let file =
                file.ok_or_else(|| format!("cannot import `{path}`: write it as file:///absolute/path"))?;
            return Ok(Place::file(&file));
        }
        let beside = match from {
            Some(Place::File(file)) => file.parent().unwrap_or(file),
            _ => Path::new("."),
        };
        let folders = [beside].into_iter().chain(self.library_paths.iter().map(PathBuf::as_path));
        let mut candidates = folders.map(|folder| absolute(&folder.join(path)));
        let found = candidates.find(|file| file.metadata().is_ok_and(|entry| !entry.is_dir()));
        let library = || (path.trim_start_matches("./") == LIBRARY_NAME).then_some(Place::Library);
        found.map(Place::File).or_else(library).ok_or_else(|| {
            let importer = from.map_or_else(|| "the importing file".into(), Place::to_string);
            format!("cannot import `{path}`: it is neither beside {importer} nor in a library path (-J)")
        })
    }

    fn read(&self, import: &Import) -> io::Result<Vec<u8>> {
        let bytes = match &import.place {
            Place::File(path) => text::read_bytes(File::open(path)?)?,
            Place::Inline { code, .. } => code.clone().into_bytes(),
            Place::Library => LIBRARY.into(),
        };
        Ok(match import.form {
            Form::Code => mend(&text::decode(&bytes)?).into_bytes(),
            Form::Data => bytes,
        })
    }
}

impl ImportResolver for Resolver {
    fn resolve_from(&self, from: &SourcePath, path: &dyn AsPathLike) -> Result<SourcePath> {
        let path = path.as_path().to_owned().to_string();
        let (path, form) =
            path.strip_prefix(DATA_MARK).map_or((&*path, Form::Code), |path| (path, Form::Data));
        Ok(self.find(Place::of(from), path).map_err(ImportCallbackError)?.source(form))
    }

    fn load_file_contents(&self, source: &SourcePath) -> Result<Vec<u8>> {
        let import = source.downcast_ref().ok_or_else(|| io::ErrorKind::NotFound.into());
        let bytes = import.and_then(|import| self.read(import));
        Ok(bytes.map_err(|error| ImportCallbackError(format!("cannot read {source}: {error}")))?)
    }
}
