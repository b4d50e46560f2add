//! Finds the source line behind a field. It evaluates again, so it is used only on demand or after an error.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use super::{Input, OpenOptions, Sources, inline};
use crate::base::diagnostic::{Errors, Location, Result, SourceRef};
use crate::format::field_path::{FieldPath, Segment};
use crate::format::yaml;
use crate::jsonnet::{Locator, guard};
use crate::object::{Rendered, secret};

/// How many errors get a source line, and how long finding the lines may take.
struct Limits {
    errors: usize,
    time: Duration,
}

/// Each line may cost an evaluation, so further errors give only the object's path.
const USUAL_LIMITS: Limits = Limits { errors: 12, time: Duration::from_secs(5) };
/// The limits for a command whose whole job is to find errors.
const LIMITS_FOR_ALL: Limits = Limits { errors: usize::MAX, time: Duration::from_secs(60) };

/// Finds the line that gave `field` its value, or else the nearest field around it.
/// The lines that this value was computed from follow.
pub fn field(sources: &Sources, source_ref: &SourceRef, field: &FieldPath) -> Result<Vec<Location>> {
    LineFinder { sources, with_causes: true, last_layout: None }.find(source_ref, field)
}

/// Finds the lines behind a field of `rendered`, which is one of `objects`, and quotes none that may hold a Secret's value.
/// A Secret's `data` may have been written as `stringData`.
pub fn field_of_object(
    sources: &Sources,
    objects: &[Rendered],
    rendered: &Rendered,
    path: &FieldPath,
) -> Result<Vec<Location>> {
    let is_secret = rendered.object.is_secret();
    let path = if is_secret { as_written(objects, &rendered.source_ref, path) } else { path.clone() };
    let mut locations = field(sources, &rendered.source_ref, &path)?;
    // A cause may lie anywhere, a Secret included, so only the field's own line is quoted.
    // One line can make both a Secret and another object, as a function's call or an inline manifest does.
    let secrets = secret::Values::of(objects.iter().map(|rendered| &rendered.object));
    for (index, location) in locations.iter_mut().enumerate() {
        let is_own_line = index == 0;
        if is_secret || !is_own_line || secrets.may_be_in(&location.excerpt) {
            location.excerpt.clear();
        }
    }
    Ok(locations)
}

/// Adds to each error about the config of `sources` the line that it concerns.
pub fn add_source_lines(sources: &Sources, errors: &mut Errors) {
    let mut silent = sources.clone_silently();
    silent.jsonnet.programs.get_or_insert_default();
    if errors.0.iter().any(|error| error.field_ref.is_some()) {
        // Whatever is wrong with the choice of an environment is among the errors already.
        let _ = inline::open_environments(&mut silent, &OpenOptions::default());
    }
    let objects = LazyCell::new(|| unfiltered_objects(&silent).unwrap_or_default());
    let secrets = LazyCell::new(|| secret::Values::of(objects.iter().map(|rendered| &rendered.object)));
    let limits = if sources.locates_all_errors { LIMITS_FOR_ALL } else { USUAL_LIMITS };
    let deadline = Instant::now() + limits.time;
    let mut finder = LineFinder { sources: &silent, with_causes: false, last_layout: None };

    let field_refs =
        errors.0.iter_mut().filter_map(|error| Some((error.field_ref.as_deref_mut()?, &mut error.details)));
    let without_line = field_refs.filter(|(field_ref, _)| field_ref.location.is_none());
    for (field_ref, details) in without_line.take(limits.errors) {
        if Instant::now() >= deadline {
            break;
        }
        let field = if field_ref.may_be_secret {
            as_written(&objects, &field_ref.source_ref, &field_ref.field)
        } else {
            field_ref.field.clone()
        };
        let mut locations = finder.find(&field_ref.source_ref, &field).unwrap_or_default().into_iter();
        let Some(mut location) = locations.next() else { continue };
        details.splice(..0, locations.map(|in_library| format!("through {in_library}")));
        if field_ref.may_be_secret || secrets.may_be_in(&location.excerpt) {
            location.excerpt.clear();
        }
        field_ref.location = Some(location);
    }
}

/// The objects of `sources` as they are written, before any `--filter`.
fn unfiltered_objects(sources: &Sources) -> Result<Vec<Rendered>> {
    let evaluated = sources.evaluate_all(|_, _| ())?;
    Ok(sources.find_objects(evaluated)?.objects)
}

/// Finds lines in the inputs of one config.
struct LineFinder<'a> {
    sources: &'a Sources,
    /// Whether to find also the lines that a value was computed from.
    with_causes: bool,
    /// The name and the layout of the YAML or JSON file that was searched last. It is kept since errors come file by file.
    last_layout: Option<(&'a str, yaml::Layout<'a>)>,
}

impl<'a> LineFinder<'a> {
    fn find(&mut self, source_ref: &SourceRef, field: &FieldPath) -> Result<Vec<Location>> {
        let path = FieldPath([&source_ref.path.0[..], &field.0].concat());
        let sources = self.sources;
        let Some((name, input)) = sources.inputs.iter().find(|(name, _)| *name == source_ref.file) else {
            return Ok(Vec::new());
        };
        match input {
            Input::Jsonnet(_) | Input::Tanka(_) => self.find_in_program(name, input, &path),
            Input::Data(data) => {
                let document = source_ref.document.unwrap_or(0);
                Ok(Vec::from_iter(self.find_in_data(name, &data.text, document, &path)))
            }
            Input::RemoteData(..) | Input::Kustomization(_) => Ok(Vec::new()),
        }
    }

    fn find_in_program(&self, name: &str, input: &Input, path: &FieldPath) -> Result<Vec<Location>> {
        let sources = self.sources;
        let with_causes = self.with_causes;
        let results = guard::map(&[(name.to_owned(), ())], |_: &mut (), ()| {
            let options = sources.options_for(input);
            let transforms = sources.transforms(input, &sources.overlay_data(&options)?);
            let Some(program) = input.program(&options.fetcher)? else { return Ok(Vec::new()) };
            Ok(Locator::new(&options, &program, &transforms).locate(path, with_causes))
        })?;
        Ok(results.concat())
    }

    fn find_in_data(
        &mut self,
        name: &'a str,
        text: &'a str,
        document: usize,
        path: &FieldPath,
    ) -> Option<Location> {
        if self.last_layout.as_ref().is_some_and(|(last_name, _)| *last_name != name) {
            self.last_layout = None;
        }
        let (_, layout) = self.last_layout.get_or_insert_with(|| (name, yaml::Layout::of(text)));
        let (line, excerpt) = layout.find(document, path)?;
        Some(Location { file: name.into(), line, excerpt })
    }
}

/// The path by which the config writes a Secret's `field`. A key of `data` may be written in `stringData`.
fn as_written(objects: &[Rendered], source_ref: &SourceRef, field: &FieldPath) -> FieldPath {
    if let Some((Segment::Key(first), rest)) = field.0.split_first()
        && first == "data"
    {
        let in_string_data = FieldPath([&[Segment::from("stringData")], rest].concat());
        for rendered in objects {
            if rendered.source_ref == *source_ref && in_string_data.lookup(&rendered.object).is_some() {
                return in_string_data;
            }
        }
    }
    field.clone()
}
