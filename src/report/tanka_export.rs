//! `export`: Tanka's files and their index. Everything is rendered and checked before the folder is touched.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde_json::json;

use super::export::mode_for;
use super::export_folder::{self, ExportFolder, MAX_ERRORS};
use super::file_name::NameFormat;
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, list_some};
use crate::base::notice::Notices;
use crate::format::{json, yaml};
use crate::object::Rendered;

/// The default of `--format`.
pub const DEFAULT_FORMAT: &str = "{{.apiVersion}}.{{.kind}}-{{or .metadata.name .metadata.generateName}}";
const INDEX: &str = "manifest.json";

/// The content of `manifest.json`: each exported file's name, with the entry file that it came from.
type Index = BTreeMap<String, String>;

/// The value of `--merge-strategy`, which allows an export into a folder that is not empty.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum MergeStrategy {
    /// The folder may hold other files
    FailOnConflicts,
    /// Also replace the files that manifest.json gives to these environments
    ReplaceEnvs,
}

/// The files that one environment exports, held in memory.
pub struct Files {
    pub environment: String,
    /// The environment's entry file, as the index names it.
    pub entry: String,
    files: Vec<FileHeader>,
    /// The files' contents one after another.
    /// They are deflated, since a whole fleet's are held until all have rendered.
    packed: Vec<u8>,
}

/// The name and permissions of one file, and its length within the unpacked contents.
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
            let content = rest.split_off(..*length).unwrap_or_default();
            folder.create(name, content, *mode)?;
        }
        Ok(())
    }
}

/// All that one `export` writes and deletes.
pub struct ExportTree<'a> {
    pub files: Vec<Files>,
    pub strategy: Option<MergeStrategy>,
    /// The entry files of `--merge-deleted-envs`, whose exported files are deleted.
    pub deleted: &'a [String],
    /// The entry files of which only some inline environments are exported.
    pub partial: BTreeSet<String>,
    /// Whether the index is kept up to date, which `--skip-manifest` turns off.
    pub updates_index: bool,
}

impl ExportTree<'_> {
    /// Writes the export into the folder `path`. After an error the folder is as it was.
    pub fn write(&self, path: &Path, notices: &Notices) -> Result<()> {
        let fresh = self.fresh_names()?;
        let folder = ExportFolder::open(path)?;
        let written = self.write_into(&folder, &fresh, notices);
        folder.close(written)
    }

    /// The name of each file to write, with the environment that it belongs to.
    /// It fails if a name is taken twice or reserved.
    fn fresh_names(&self) -> Result<BTreeMap<&str, &Files>> {
        const HINT: &str =
            "tell the files apart in --format, as with {{env.metadata.name}}/ or {{.metadata.namespace}}/";
        let mut owners = BTreeMap::new();
        let mut errors = Errors::default();
        for files in &self.files {
            let environment = &files.environment;
            for file in &files.files {
                let name = file.name.as_str();
                let cause = match owners.insert(name, files) {
                    Some(other) if std::ptr::eq(other, files) => {
                        format!("two objects of {environment} would both be exported to {name}")
                    }
                    Some(other) => {
                        format!("{} and {environment} would both export {name}", other.environment)
                    }
                    None if name == INDEX || export_folder::is_reserved(name) => {
                        format!("an object of {environment} would be exported to {name}, which is reserved")
                    }
                    None => continue,
                };
                errors.add(Diagnostic::new(cause).hint(HINT));
                if errors.0.len() == MAX_ERRORS {
                    return Err(errors);
                }
            }
        }
        errors.into_result(owners)
    }

    fn write_into(
        &self,
        folder: &ExportFolder,
        fresh: &BTreeMap<&str, &Files>,
        notices: &Notices,
    ) -> Result<()> {
        let mut index_text = self.read_index(folder, notices)?;
        let old_index: Index = match &index_text {
            Some(text) => serde_json::from_str(text)
                .map_err(|error| folder.error(&format!("its {INDEX} is damaged: {error}")))?,
            None => Index::new(),
        };
        let old_index =
            Index::from_iter(old_index.into_iter().map(|(name, entry)| (as_written(&name, folder), entry)));
        let outdated = self.outdated(&old_index, fresh, notices);
        folder.check(&outdated, fresh.keys().copied())?;

        // With the new names in the index first, an export that is killed can be repeated.
        let mut index =
            BTreeMap::from_iter(old_index.iter().map(|(name, entry)| (name.as_str(), entry.as_str())));
        index.extend(fresh.iter().map(|(name, files)| (*name, files.entry.as_str())));
        self.write_index(folder, &index, &mut index_text)?;

        for name in &outdated {
            folder.remove(name)?;
        }
        for files in &self.files {
            files.write(folder)?;
        }

        let count_with_deleted = index.len();
        index.retain(|name, _| fresh.contains_key(name) || !outdated.contains(name));
        if index.len() < count_with_deleted {
            self.write_index(folder, &index, &mut index_text)?;
        }
        Ok(())
    }

    /// The text of the folder's index, if it has one.
    /// It fails if the folder holds files and no merge strategy allows that.
    fn read_index(&self, folder: &ExportFolder, notices: &Notices) -> Result<Option<String>> {
        let is_empty = folder.is_empty()?;
        if self.strategy.is_none() && !is_empty {
            let error = folder.error("it is not empty");
            return Err(error.hint("pass --merge-strategy replace-envs or fail-on-conflicts").into());
        }
        let text = folder.read(INDEX)?;
        let needs_index = self.strategy == Some(MergeStrategy::ReplaceEnvs) || !self.deleted.is_empty();
        if text.is_none() && !is_empty && needs_index {
            notices.warn(format!("the folder has no {INDEX}, so none of its files is replaced or deleted"));
        }
        Ok(text)
    }

    /// Writes `index` to the folder, unless that is needless. `stored` is the text of the file, and is kept up to date.
    fn write_index(
        &self,
        folder: &ExportFolder,
        index: &BTreeMap<&str, &str>,
        stored: &mut Option<String>,
    ) -> Result<()> {
        if !self.updates_index || (index.is_empty() && stored.is_none()) {
            return Ok(());
        }
        let text = json::pretty(&json!(index), 4).trim_end().to_owned();
        if stored.as_ref() != Some(&text) {
            folder.replace(INDEX, text.as_bytes())?;
            *stored = Some(text);
        }
        Ok(())
    }

    /// The files of the index that are to be replaced or deleted.
    fn outdated<'a>(
        &self,
        old: &'a Index,
        fresh: &BTreeMap<&str, &Files>,
        notices: &Notices,
    ) -> BTreeSet<&'a str> {
        let mut replaced = BTreeSet::new();
        if self.strategy == Some(MergeStrategy::ReplaceEnvs) {
            replaced.extend(self.files.iter().map(|files| &files.entry));
        }
        let mut outdated = BTreeSet::new();
        let mut partly_replaced = BTreeSet::new();
        for (name, entry) in old {
            let is_replaced = replaced.contains(entry);
            let may_be_of_another_environment =
                self.partial.contains(entry) && !fresh.contains_key(name.as_str());
            if self.deleted.contains(entry) || (is_replaced && !may_be_of_another_environment) {
                outdated.insert(name.as_str());
            } else if is_replaced {
                partly_replaced.insert(entry.clone());
            }
        }
        if !partly_replaced.is_empty() {
            notices.warn(format!(
                "only some environments of {} are exported, and {INDEX} cannot tell their old files from the others', so none is deleted; export them all to do that",
                list_some(&Vec::from_iter(partly_replaced), 5)
            ));
        }
        for entry in self.deleted {
            if !old.values().any(|known| known == entry) {
                notices.warn(format!("--merge-deleted-envs {entry}: {INDEX} gives it no file"));
            }
        }
        outdated
    }
}

/// The path of the file that Tanka has indexed as `name`. Tanka leaves the slashes around an empty part in the index alone.
fn as_written(name: &str, folder: &ExportFolder) -> String {
    let parts = Vec::from_iter(name.split('/').filter(|part| !matches!(*part, "" | ".")));
    let path = parts.join("/");
    let may_lead_outside = name.starts_with('/') && !folder.has(&path);
    if may_lead_outside { name.into() } else { path }
}
