//! Finds the source line behind a field. It evaluates again, so it is used only on demand or after an error.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use super::{Input, Opening, Sources};
use crate::base::diagnostic::{Errors, Location, Result, SourceRef};
use crate::format::field_path::{FieldPath, Segment};
use crate::format::yaml;
use crate::jsonnet::{Locator, guard};
use crate::object::{Rendered, secret};

/// Each may cost an evaluation, so further errors give only the object's path.
const MAX_LOCATED: usize = 12;
const LOCATING_TIME: Duration = Duration::from_secs(5);
/// Where finding faults is the whole job.
const PATIENT_TIME: Duration = Duration::from_secs(60);

impl Sources {
    /// The line that gave a field its value, or else the nearest field around it. With `causes`, the
    /// lines that this value was computed from follow.
    pub fn locate(&self, source_ref: &SourceRef, field: &FieldPath, causes: bool) -> Result<Vec<Location>> {
        self.locate_in(&mut None, source_ref, field, causes)
    }

    /// `last` keeps the layout of a file, since errors come file by file.
    fn locate_in<'a>(
        &'a self,
        last: &mut Option<(&'a str, yaml::Layout<'a>)>,
        source_ref: &SourceRef,
        field: &FieldPath,
        causes: bool,
    ) -> Result<Vec<Location>> {
        let path = FieldPath([&source_ref.path.0[..], &field.0].concat());
        match self.inputs.iter().find(|(name, _)| *name == source_ref.file) {
            Some((name, input @ (Input::Jsonnet(_) | Input::Tanka(_)))) => {
                let found = guard::map(&[(name.clone(), ())], |_: &mut (), ()| {
                    let options = self.options_for(input);
                    let transforms = self.transforms(input, &self.overlay_data(&options)?);
                    let locate = |entry| Locator::new(&options, &entry, &transforms).locate(&path, causes);
                    Ok(input.program(&options.fetcher)?.map(locate).unwrap_or_default())
                });
                Ok(found?.concat())
            }
            Some((name, Input::Data(data))) => {
                last.take_if(|(known, _)| known != name);
                let (_, layout) = last.get_or_insert_with(|| (name, yaml::Layout::of(&data.text)));
                let found = layout.find(source_ref.document.unwrap_or(0), &path);
                Ok(Vec::from_iter(found.map(|(line, excerpt)| Location {
                    file: name.clone(),
                    line,
                    excerpt,
                })))
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The same for a field of one of `objects`, where a Secret's `data` may have been written as `stringData`.
    pub fn locate_in_object(
        &self,
        objects: &[Rendered],
        source_ref: &SourceRef,
        field: &FieldPath,
        is_secret: bool,
        causes: bool,
    ) -> Result<Vec<Location>> {
        let field = if is_secret { as_written(objects, source_ref, field) } else { field.clone() };
        let mut found = self.locate(source_ref, &field, causes)?;
        // A cause may lie anywhere, a Secret included, so only the field's own line is quoted.
        // One line can make both a Secret and another object, as a function's call or an inline manifest does.
        let secrets = secret::Values::of(objects.iter().map(|rendered| &rendered.object));
        let may_quote = !is_secret && found.first().is_some_and(|own| !secrets.may_be_in(&own.excerpt));
        found.iter_mut().skip(usize::from(may_quote)).for_each(|location| location.excerpt.clear());
        Ok(found)
    }

    /// Adds to each error about the config the line that it concerns.
    pub fn add_source_lines(&self, errors: &mut Errors) {
        let mut quiet = self.clone_silently();
        quiet.jsonnet.programs.get_or_insert_default();
        if errors.0.iter().any(|error| error.field_ref.is_some()) {
            // Whatever is wrong with the choice of an environment is among the errors already.
            let _ = quiet.open_inline_environments(&Opening::default());
        }
        let render = || quiet.assemble(quiet.evaluate(|_, _| ())?);
        let objects = LazyCell::new(|| render().unwrap_or_default().objects);
        let secrets = LazyCell::new(|| secret::Values::of(objects.iter().map(|rendered| &rendered.object)));
        let (most, time) =
            if self.locates_all { (usize::MAX, PATIENT_TIME) } else { (MAX_LOCATED, LOCATING_TIME) };
        let (deadline, mut layout) = (Instant::now() + time, None);
        let field_refs = errors.0.iter_mut().filter_map(|error| error.field_ref.as_deref_mut());
        for field_ref in field_refs
            .filter(|field_ref| field_ref.location.is_none())
            .take(most)
            .take_while(|_| Instant::now() < deadline)
        {
            let field = if field_ref.may_be_secret {
                as_written(&objects, &field_ref.source_ref, &field_ref.field)
            } else {
                field_ref.field.clone()
            };
            let found = quiet.locate_in(&mut layout, &field_ref.source_ref, &field, false);
            field_ref.location = found.unwrap_or_default().into_iter().next();
            if let Some(own) = field_ref
                .location
                .as_mut()
                .filter(|own| field_ref.may_be_secret || secrets.may_be_in(&own.excerpt))
            {
                own.excerpt.clear();
            }
        }
    }
}

fn as_written(objects: &[Rendered], source_ref: &SourceRef, field: &FieldPath) -> FieldPath {
    let Some((Segment::Key(first), rest)) = field.0.split_first() else { return field.clone() };
    let as_text = FieldPath([&[Segment::from("stringData")], rest].concat());
    let has_it = |rendered: &Rendered| {
        rendered.source_ref == *source_ref && as_text.lookup(&rendered.object).is_some()
    };
    if first == "data" && objects.iter().any(has_it) { as_text } else { field.clone() }
}
