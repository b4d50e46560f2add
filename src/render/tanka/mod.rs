//! Tanka's environments: a folder with a `spec.json`, or Environment objects inline in a program.

mod folder;
mod keys;
mod objects;
mod skeleton;
mod spec;

use std::path::Path;
use std::sync::Arc;

pub use folder::{ENTRY, Folder, SPEC, is_spec, root_of};
pub use objects::{NAMESPACED, find_objects};
use serde_json::Value;
pub use skeleton::{Skeleton, literal};
pub use spec::{Spec, static_label};

use super::{EvaluatorCache, Input, NamedInput, Sources};
use crate::base::diagnostic::{Context, Diagnostic, Errors, Result, list_some};
use crate::base::text;
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;
use crate::jsonnet::{BaseRevisionReader, Dialect, ImportSource, InlineEnvironment, Options};

/// The code of `(import 'tk').env` where there is no `spec.json`.
const NO_SPEC: &str =
    "error \"`tk.env` is set only in an environment that has a spec.json, and this one is inline\"";

/// One environment of a Tanka project.
pub struct TankaEnvironment {
    pub folder: Folder,
    pub spec: Spec,
    /// Where the environment is in the entry file's value, if it is inline.
    path: Option<FieldPath>,
    /// Every environment that the entry file holds, this one included.
    all_in_file: Arc<[Listed]>,
}

/// An environment as the listing of its entry file has found it.
struct Listed {
    spec: Spec,
    /// Where the environment is in the entry file's value, if it is inline.
    path: Option<FieldPath>,
}

impl TankaEnvironment {
    /// The entry file as a whole, with Tanka's imports. That is enough to list its environments, or to read what it imports.
    pub fn whole_file(folder: Folder) -> Arc<Self> {
        let spec =
            if folder.is_static() { read_spec(&folder, None).unwrap_or_default() } else { Spec::default() };
        Arc::new(Self { folder, spec, path: None, all_in_file: Arc::default() })
    }

    /// Makes an environment of each one that is listed for the entry file of `folder`.
    fn all_of(folder: &Folder, all_in_file: &Arc<[Listed]>) -> Vec<Arc<Self>> {
        let mut all = Vec::new();
        for listed in all_in_file.iter() {
            all.push(Arc::new(Self {
                folder: folder.clone(),
                spec: listed.spec.clone(),
                path: listed.path.clone(),
                all_in_file: all_in_file.clone(),
            }));
        }
        all
    }

    /// The environment as an input of a config.
    pub fn input(self: &Arc<Self>) -> NamedInput {
        (self.input_name(), Input::Tanka(self.clone()))
    }

    /// What messages call the environment as an input: its folder, or its entry file if that is no `main.jsonnet`.
    pub fn input_name(&self) -> String {
        let Folder { base, entry, .. } = &self.folder;
        let path = if entry.ends_with(ENTRY) { base } else { entry };
        let name = ImportSource::file(path).to_string();
        if name.is_empty() { ".".into() } else { name }
    }

    /// How many environments the entry file holds.
    pub fn count_in_file(&self) -> usize {
        self.all_in_file.len().max(1)
    }

    /// The other inline environments of the entry file.
    pub fn others_in_file(&self) -> Vec<Arc<Self>> {
        let mut all = Self::all_of(&self.folder, &self.all_in_file);
        all.retain(|other| other.path != self.path);
        all
    }

    pub fn is_inline(&self) -> bool {
        self.path.is_some()
    }

    /// Whether `--name` may call the environment `name`: a part of an inline one's name, or the end of a static one's path.
    pub fn matches_name(&self, name: &str) -> bool {
        if self.is_inline() {
            return has_words(&self.spec.name, name);
        }
        Path::new(&self.spec.name).ends_with(name)
    }

    /// Gives `options` Tanka's dialect, its library paths and the value of `(import 'tk').env`.
    pub(super) fn configure(&self, options: &mut Options) {
        let has_spec_file = !self.is_inline() && !self.spec.object.is_null();
        let code = if has_spec_file { self.spec.object.to_string() } else { NO_SPEC.into() };
        options.environment = Some(ImportSource::inline("environment", &code));
        options.dialect = Dialect::Tanka;
        options.library_paths.splice(..0, self.folder.library_paths());
    }

    /// For an inline environment, the Jsonnet function that picks its `data` from the entry file's value.
    pub(super) fn data_function(&self) -> Option<ImportSource> {
        let mut steps = String::new();
        for segment in &self.path.as_ref()?.0 {
            steps += &match segment {
                Segment::Key(name) => format!("[{}]", Value::from(name.as_str())),
                Segment::Index(position) => format!("[{position}]"),
            };
        }
        let code = format!("function(root) std.get(root{steps}, 'data', inc_hidden=false)");
        Some(ImportSource::wrapped("environment", &code, "", ""))
    }
}

/// The environments of the entry file of `folder`, sorted by name. No `data` is computed, and for a static environment nothing is.
pub(super) fn environments_in(
    sources: &Sources,
    cache: &mut EvaluatorCache,
    folder: &Folder,
) -> Result<Vec<Arc<TankaEnvironment>>> {
    let mut listed = if folder.is_static() {
        vec![list_static(&sources.jsonnet, folder)?]
    } else {
        list_inline(sources, cache, folder)?
    };
    listed.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
    Ok(TankaEnvironment::all_of(folder, &listed.into()))
}

/// The static environment that a deleted `folder` was at the base revision of `options`, if it had a `spec.json` then.
pub(super) fn static_at_base_revision(
    options: &Options,
    folder: &Folder,
) -> Option<Result<Arc<TankaEnvironment>>> {
    let read = options.base_revision.as_ref()?;
    read(&folder.spec_file()).flatten()?;
    Some(
        list_static(options, folder)
            .map(|listed| TankaEnvironment::all_of(folder, &Arc::from([listed])).remove(0)),
    )
}

fn list_static(options: &Options, folder: &Folder) -> Result<Listed> {
    let spec = read_spec(folder, options.base_revision.as_ref())?;
    check_spec(&spec, options).context(|| ImportSource::file(&folder.spec_file()).to_string())?;
    Ok(Listed { spec, path: None })
}

fn list_inline(sources: &Sources, cache: &mut EvaluatorCache, folder: &Folder) -> Result<Vec<Listed>> {
    let whole_file = Input::Tanka(TankaEnvironment::whole_file(folder.clone()));
    let options = sources.clone_silently().options_for(&whole_file);
    let entry = ImportSource::file(&folder.entry);
    let evaluator = cache.evaluator(&options);
    let mut all =
        evaluator.inline_environments_tolerating(&entry, &|_| sources.environment_name.is_some())?;
    let names = Vec::from_iter(all.iter().map(|inline| inline.name().to_owned()));
    let chosen = matching(&names, String::as_str, sources.environment_name.as_deref());
    // With `--name`, the other environments need not be valid.
    let may_fail = |name: &str| !chosen.is_empty() && !chosen.iter().any(|one| *one == name);
    if all.iter().any(|inline| inline.has_failed && !may_fail(inline.name())) {
        all = evaluator.inline_environments_tolerating(&entry, &may_fail)?;
    }
    let mut listed = Vec::new();
    for inline in all {
        let InlineEnvironment { path, head, .. } = &inline;
        let read = Spec::read(head, &folder.relative(&folder.entry), None);
        let spec = match read.and_then(|spec| check_spec(&spec, &options).map(|()| spec)) {
            Err(_) if may_fail(inline.name()) => Spec { name: inline.name().into(), ..Spec::default() },
            read => read.context(|| format!("{entry}, {}", path.rooted()))?,
        };
        listed.push(Listed { spec, path: Some(inline.path) });
    }
    Ok(listed)
}

/// Fails if `spec` has a setting with no effect. That is no error at a base revision, so that a change can mend it.
fn check_spec(spec: &Spec, options: &Options) -> Result<(), String> {
    match &spec.mistake {
        Some(mistake) if !options.is_base_revision() => Err(mistake.clone()),
        _ => Ok(()),
    }
}

/// Reads the `spec.json` of `folder`, as the `base_revision` has it if there is one.
fn read_spec(folder: &Folder, base_revision: Option<&BaseRevisionReader>) -> Result<Spec> {
    let file = folder.spec_file();
    let name = || ImportSource::file(&file).to_string();
    let text = match base_revision.and_then(|read| read(&file)) {
        Some(content) => text::decode(&content.unwrap_or_default()),
        None => text::read_file(&file),
    };
    let text = text.context(|| format!("cannot read {}", name()))?;
    let documents = json::read(&text).context(name)?;
    let [object] = &documents[..] else {
        return Err(Errors::new(format!("{}: it must hold one JSON object", name())));
    };
    Spec::read(object, &folder.relative(&folder.entry), Some(&folder.relative(&folder.base))).context(name)
}

/// Whether `name` has `part` as one or more whole words: `prod` is in `eu-prod`, and not in `preprod`.
fn has_words(name: &str, part: &str) -> bool {
    let splits_a_word = |at: usize| {
        name[..at].ends_with(char::is_alphanumeric) && name[at..].starts_with(char::is_alphanumeric)
    };
    name.match_indices(part).any(|(at, _)| !splits_a_word(at) && !splits_a_word(at + part.len()))
}

/// Those of `all` whose name is `name`, or else those that have it as whole words. With no `name`, all match.
fn matching<'a, T>(all: &'a [T], name_of: fn(&T) -> &str, name: Option<&str>) -> Vec<&'a T> {
    let mut matching = Vec::from_iter(all.iter().filter(|one| Some(name_of(one)) == name));
    if matching.is_empty() {
        matching.extend(all.iter().filter(|one| name.is_none_or(|name| has_words(name_of(one), name))));
    }
    matching
}

/// Chooses the one environment of `all` whose name is `name`, or else has it as whole words.
/// With no `name`, there must be only one. Errors say that the environments are those of `input`.
pub fn choose<'a, T>(
    all: &'a [T],
    name_of: fn(&T) -> &str,
    name: Option<&str>,
    input: &str,
) -> Result<&'a T> {
    let matching = matching(all, name_of, name);
    if let [only] = matching[..] {
        return Ok(only);
    }
    let cause = match name {
        _ if matching.is_empty() => format!("has no environment named `{}`, only", name.unwrap_or_default()),
        Some(name) => format!("has several environments that match `{name}`:"),
        None => "has several environments:".into(),
    };
    let shown = if matching.is_empty() { Vec::from_iter(all) } else { matching };
    let names = Vec::from_iter(shown.into_iter().map(|one| name_of(one).to_owned()));
    let error = Diagnostic::new(format!("{input} {cause} {}", list_some(&names, 50)));
    Err(error.hint("choose one with --name").into())
}
