//! Tanka's environments: a folder with a `spec.json`, or Environment objects inline in a program.

mod folder;
mod keys;
mod objects;
mod spec;

use std::path::Path;
use std::sync::Arc;

pub use folder::{ENTRY, Folder, SPEC, is_spec};
pub use objects::NAMESPACED;
use serde_json::Value;
pub use spec::Spec;

use super::{Cache, Input, Sources};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, list_some};
use crate::base::text;
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;
use crate::jsonnet::{BaseRevisionReader, Dialect, ImportSource, InlineEnvironment, Options};

const NO_SPEC: &str =
    "error \"`tk.env` is set only in an environment that has a spec.json, and this one is inline\"";

pub struct TankaEnvironment {
    pub folder: Folder,
    pub spec: Spec,
    /// Where an inline one is in the entry file's value.
    path: Option<FieldPath>,
    /// The spec and the place of every environment that this file holds.
    all_in_file: Arc<[(Spec, Option<FieldPath>)]>,
}

impl TankaEnvironment {
    /// The entry file as a whole, with Tanka's imports. That is enough to list it, or to read what it imports.
    pub fn unlisted(folder: Folder) -> Arc<Self> {
        let spec = folder.is_static().then(|| read_spec(&folder, None).ok()).flatten().unwrap_or_default();
        Arc::new(Self { folder, spec, path: None, all_in_file: Arc::default() })
    }

    /// As an input, with what errors call it.
    pub fn input(self: &Arc<Self>) -> (String, Input) {
        let Folder { base, entry, .. } = &self.folder;
        let name = ImportSource::file(if entry.ends_with(ENTRY) { base } else { entry }).to_string();
        (if name.is_empty() { ".".into() } else { name }, Input::Tanka(self.clone()))
    }

    /// How many environments its file holds.
    pub fn count_in_file(&self) -> usize {
        self.all_in_file.len().max(1)
    }

    /// The other inline environments of its file.
    pub fn others_in_file(&self) -> Vec<Arc<Self>> {
        let mut all = Self::all_of(&self.folder, &self.all_in_file);
        all.retain(|other| other.path != self.path);
        all
    }

    fn all_of(folder: &Folder, all_in_file: &Arc<[(Spec, Option<FieldPath>)]>) -> Vec<Arc<Self>> {
        let each = all_in_file.iter().cloned();
        each.map(|(spec, path)| {
            Arc::new(Self { folder: folder.clone(), spec, path, all_in_file: all_in_file.clone() })
        })
        .collect()
    }

    pub fn is_inline(&self) -> bool {
        self.path.is_some()
    }

    /// Whether `--name` may call it so: by a part of an inline one's name, or the end of a static one's path.
    pub fn answers_to(&self, name: &str) -> bool {
        if self.is_inline() {
            return has_words(&self.spec.name, name);
        }
        Path::new(&self.spec.name).ends_with(name)
    }

    pub(super) fn configure(&self, options: &mut Options) {
        let is_known = !self.is_inline() && !self.spec.object.is_null();
        let code = if is_known { self.spec.object.to_string() } else { NO_SPEC.into() };
        options.environment = Some(ImportSource::inline("environment", &code));
        options.dialect = Dialect::Tanka;
        options.library_paths.splice(..0, self.folder.library_paths());
    }

    /// For an inline one, the function that picks its `data` from the entry file's value.
    pub(super) fn picker(&self) -> Option<ImportSource> {
        let index = |step: &Segment| match step {
            Segment::Key(name) => format!("[{}]", Value::from(name.as_str())),
            Segment::Index(position) => format!("[{position}]"),
        };
        let steps: String = self.path.as_ref()?.0.iter().map(index).collect();
        let code = format!("function(root) std.get(root{steps}, 'data', inc_hidden=false)");
        Some(ImportSource::wrapped("environment", &code, "", ""))
    }
}

fn read_spec(folder: &Folder, base_revision: Option<&BaseRevisionReader>) -> Result<Spec> {
    let file = folder.spec_file();
    let name = || ImportSource::file(&file).to_string();
    let text = match base_revision.and_then(|base_revision| base_revision(&file)) {
        Some(earlier) => text::decode(&earlier.unwrap_or_default()),
        None => text::read_file(&file),
    };
    let documents = json::read(&text.context(|| format!("cannot read {}", name()))?).context(name)?;
    let [object] = &documents[..] else {
        return Err(Errors::new(format!("{}: it must hold one JSON object", name())));
    };
    Spec::read(object, &folder.relative(&folder.entry), Some(&folder.relative(&folder.base))).context(name)
}

impl Sources {
    fn without_slip(&self, spec: Spec) -> Result<Spec, String> {
        match spec.slip {
            Some(slip) if !self.jsonnet.is_base_revision() => Err(slip),
            _ => Ok(spec),
        }
    }

    /// The environments of an entry file, by name. No `data` is computed, and for a static one nothing is.
    pub(super) fn environments_in(
        &self,
        cache: &mut Cache,
        folder: &Folder,
    ) -> Result<Vec<Arc<TankaEnvironment>>> {
        let mut specs = Vec::new();
        if folder.is_static() {
            let spec = read_spec(folder, self.jsonnet.base_revision.as_ref())?;
            specs.push((
                self.without_slip(spec).context(|| ImportSource::file(&folder.spec_file()).to_string())?,
                None,
            ));
        } else {
            let options =
                self.clone_silently().options_for(&Input::Tanka(TankaEnvironment::unlisted(folder.clone())));
            let entry = ImportSource::file(&folder.entry);
            for InlineEnvironment { path, head } in cache.evaluator(&options).inline_environments(&entry)? {
                let spec = Spec::read(&head, &folder.relative(&folder.entry), None);
                let spec = spec.and_then(|spec| self.without_slip(spec));
                specs.push((spec.context(|| format!("{entry}, {}", path.rooted()))?, Some(path)));
            }
        }
        specs.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        Ok(TankaEnvironment::all_of(folder, &specs.into()))
    }
}

/// Whether `name` has `part` as one or more whole words: `prod` is in `eu-prod`, and not in `preprod`.
fn has_words(name: &str, part: &str) -> bool {
    let splits_a_word = |at: usize| {
        name[..at].ends_with(char::is_alphanumeric) && name[at..].starts_with(char::is_alphanumeric)
    };
    name.match_indices(part).any(|(at, _)| !splits_a_word(at) && !splits_a_word(at + part.len()))
}

/// The one of `all` whose name is `name`, or else has it as whole words.
pub fn choose<'a, T>(
    all: &'a [T],
    name_of: fn(&T) -> &str,
    name: Option<&str>,
    input: &str,
) -> Result<&'a T> {
    let with = |fits: &dyn Fn(&str) -> bool| Vec::from_iter(all.iter().filter(|one| fits(name_of(one))));
    let mut matching = with(&|known| Some(known) == name);
    if matching.is_empty() {
        matching = with(&|known| name.is_none_or(|name| has_words(known, name)));
    }
    let (cause, shown) = match (&matching[..], name) {
        ([one], _) => return Ok(one),
        ([], _) => {
            (format!("has no environment named `{}`, only", name.unwrap_or_default()), with(&|_| true))
        }
        (_, Some(name)) => (format!("has several environments that match `{name}`:"), matching),
        (_, None) => ("has several environments:".into(), matching),
    };
    let names = Vec::from_iter(shown.into_iter().map(|one| name_of(one).to_owned()));
    Err(Diagnostic::new(format!("{input} {cause} {}", list_some(&names, 50)))
        .hint("choose one with --name")
        .into())
}
