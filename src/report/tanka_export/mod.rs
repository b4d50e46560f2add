//! `export`: Tanka's files and their index. Everything is rendered and checked before the folder is touched.

mod folder;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use folder::ExportFolder;
use serde_json::json;

use super::export::mode_for;
use super::file_name::NameFormat;
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, list_some};
use crate::base::notice::Notices;
use crate::format::{json, yaml};
use crate::object::Rendered;

pub const DEFAULT_FORMAT: &str = "{{.apiVersion}}.{{.kind}}-{{or .metadata.name .metadata.generateName}}";
const INDEX: &str = "manifest.json";

/// Each file's name, with the entry file that it came from.
type Index = BTreeMap<String, String>;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum MergeStrategy {
    /// The folder may hold other files
    FailOnConflicts,
    /// Also replace the files that manifest.json gives to these environments
    ReplaceEnvs,
}

/// One environment's files.
pub struct Files {
    pub environment: String,
    pub entry: String,
    files: Vec<FileHeader>,
    /// The contents in a row, deflated, since a whole fleet's are held until all have rendered.
    packed: Vec<u8>,
}

struct FileHeader {
    name: String,
    length: usize,
    mode: u32,
}

impl Files {
    pub fn new(environment: &str, entry: &str, objects: &[Rendered], format: &NameFormat) -> Result<Self> {
        let mut files = Vec::with_capacity(objects.len());
        let mut contents = String::new();
        for (position, rendered) in objects.iter().enumerate() {
            let path = format
                .path(&rendered.object, position)
                .map_err(|cause| rendered.error(Default::default(), &cause))?;
            let content = yaml::marshal_as_tanka(&rendered.object);
            let name = path.to_string_lossy().into_owned();
            files.push(FileHeader { name, length: content.len(), mode: mode_for(&rendered.object) });
            contents += &content;
        }
        let mut packer = DeflateEncoder::new(Vec::new(), Compression::fast());
        let packed = packer.write_all(contents.as_bytes()).and_then(|()| packer.finish());
        let mut packed = packed.context(|| "cannot hold the files".into())?;
        packed.shrink_to_fit();
        Ok(Self { environment: environment.into(), entry: entry.into(), files, packed })
    }

    fn write(&self, folder: &ExportFolder) -> Result<()> {
        let mut contents = Vec::new();
        DeflateDecoder::new(&self.packed[..])
            .read_to_end(&mut contents)
            .context(|| "cannot hold the files".into())?;
        let mut rest = &contents[..];
        for FileHeader { name, length, mode } in &self.files {
            folder.create(name, rest.split_off(..*length).unwrap_or_default(), *mode)?;
        }
        Ok(())
    }
}

pub struct ExportTree<'a> {
    pub files: Vec<Files>,
    pub strategy: Option<MergeStrategy>,
    /// The entry files that are gone, and whose files go too.
    pub deleted: &'a [String],
    /// The entry files of which only some inline environments are exported.
    pub partial: BTreeSet<String>,
    pub keeps_index: bool,
}

impl ExportTree<'_> {
    pub fn write(&self, path: &Path, notices: &Notices) -> Result<()> {
        let fresh = self.fresh_names()?;
        let folder = ExportFolder::open(path)?;
        let written = self.write_into(&folder, &fresh, notices);
        folder.close(written)
    }

    /// Each with its entry file.
    fn fresh_names(&self) -> Result<BTreeMap<&str, &Files>> {
        let (mut owners, mut errors) = (BTreeMap::new(), Errors::default());
        for (files, name) in self
            .files
            .iter()
            .flat_map(|files| files.files.iter().map(move |file| (files, file.name.as_str())))
        {
            let cause = match owners.insert(name, files) {
                Some(other) if std::ptr::eq(other, files) => {
                    format!("two objects of {} would both be exported to {name}", files.environment)
                }
                Some(other) => {
                    format!("{} and {} would both export {name}", other.environment, files.environment)
                }
                None if name == INDEX || folder::is_reserved(name) => format!(
                    "an object of {} would be exported to {name}, which is reserved",
                    files.environment
                ),
                None => continue,
            };
            errors.add(Diagnostic::new(cause).hint("tell the files apart in --format, as with {{env.metadata.name}}/ or {{.metadata.namespace}}/"));
            if errors.0.len() == 10 {
                break;
            }
        }
        errors.unless_failed(owners)
    }

    fn write_into(
        &self,
        folder: &ExportFolder,
        fresh: &BTreeMap<&str, &Files>,
        notices: &Notices,
    ) -> Result<()> {
        let is_empty = folder.is_empty()?;
        if self.strategy.is_none() && !is_empty {
            return Err(folder
                .error("it is not empty")
                .hint("pass --merge-strategy replace-envs or fail-on-conflicts")
                .into());
        }
        let stored = folder.read(INDEX)?;
        if stored.is_none()
            && !is_empty
            && (self.strategy == Some(MergeStrategy::ReplaceEnvs) || !self.deleted.is_empty())
        {
            notices.warn(format!("the folder has no {INDEX}, so none of its files is replaced or deleted"));
        }
        let old = stored.as_deref().map_or(Ok(Index::new()), serde_json::from_str::<Index>);
        let old = old.map_err(|error| folder.error(&format!("its {INDEX} is damaged: {error}")))?;
        let outdated = self.outdated(&old, fresh, notices);
        let mut new: BTreeMap<_, _> =
            old.iter().map(|(name, entry)| (name.as_str(), entry.as_str())).collect();
        new.extend(fresh.iter().map(|(name, files)| (*name, files.entry.as_str())));
        folder.check(&outdated, fresh.keys().copied())?;
        let mut indexed = stored;
        let mut index = |names: &BTreeMap<&str, &str>| {
            let text = Some(json::pretty(&json!(names), 4).trim_end().to_owned());
            let is_needless = !self.keeps_index || text == indexed || names.is_empty() && indexed.is_none();
            if let Some(text) = text.filter(|_| !is_needless) {
                folder.replace(INDEX, text.as_bytes())?;
                indexed = Some(text);
            }
            Ok::<_, Errors>(())
        };
        // With the new names in the index first, an export that is killed can be repeated.
        index(&new)?;
        outdated.iter().try_for_each(|name| folder.remove(name))?;
        self.files.iter().try_for_each(|files| files.write(folder))?;
        let count = new.len();
        new.retain(|name, _| fresh.contains_key(name) || !outdated.contains(name));
        if new.len() < count { index(&new) } else { Ok(()) }
    }

    /// The files of the index that are to be replaced or deleted.
    fn outdated<'a>(
        &self,
        old: &'a Index,
        fresh: &BTreeMap<&str, &Files>,
        notices: &Notices,
    ) -> BTreeSet<&'a str> {
        let replaces = self.strategy == Some(MergeStrategy::ReplaceEnvs);
        let replaced: BTreeSet<_> =
            self.files.iter().filter(|_| replaces).map(|files| &files.entry).collect();
        let (mut outdated, mut partly_replaced) = (BTreeSet::new(), BTreeSet::new());
        for (name, entry) in old {
            let may_be_of_another_environment =
                self.partial.contains(entry) && !fresh.contains_key(name.as_str());
            if self.deleted.contains(entry) || replaced.contains(entry) && !may_be_of_another_environment {
                outdated.insert(name.as_str());
            } else if replaced.contains(entry) {
                partly_replaced.insert(entry.clone());
            }
        }
        if !partly_replaced.is_empty() {
            notices.warn(format!(
                "only some environments of {} are exported, and {INDEX} cannot tell their old files from the others', so none is deleted; export them all to do that",
                list_some(&Vec::from_iter(partly_replaced), 5)
            ));
        }
        for entry in self.deleted.iter().filter(|entry| !old.values().any(|known| known == *entry)) {
            notices.warn(format!("--merge-deleted-envs {entry}: {INDEX} gives it no file"));
        }
        outdated
    }
}
