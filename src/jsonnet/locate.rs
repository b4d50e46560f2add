//! Finds the field or element in the source that gave a value, by evaluating with marks and forcing its
//! path alone.

use std::collections::HashSet;
use std::rc::Rc;

use jrsonnet_evaluator::val::{ArrValue, primitive_equals};
use jrsonnet_evaluator::{ObjValue, Val};

use super::lower::{Marked, Marks};
use super::runtime::{Log, Mark, Runtime, SENTINEL};
use super::source::{Position, SourceFiles};
use super::{Evaluator, ImportSource, Options};
use crate::base::diagnostic::Location;
use crate::base::notice::Notices;
use crate::format::field_path::{FieldPath, Segment};

/// How many marks with the right name and value are tried. Each costs one evaluation.
const MAX_CANDIDATES: usize = 12;

/// Finds the source lines behind the values of one input. Use it inside [`super::guard::map`].
pub struct Locator<'a> {
    options: Options,
    files: Rc<SourceFiles>,
    import_source: &'a ImportSource,
    transforms: &'a [ImportSource],
}

/// The value at a path, and the marks that were evaluated on the way.
struct Forced {
    value: Val,
    /// The marks that were evaluated before the path's last step.
    earlier: Vec<(Mark, Val)>,
    /// The marks that were evaluated for the path's last step.
    last: Vec<(Mark, Val)>,
}

/// Like [`Forced`], for a path whose evaluation may have failed. A failure before its last step leaves no marks.
#[derive(Default)]
struct Attempt {
    value: Option<Val>,
    earlier: Vec<(Mark, Val)>,
    last: Vec<(Mark, Val)>,
}

impl<'a> Locator<'a> {
    pub fn new(options: &Options, import_source: &'a ImportSource, transforms: &'a [ImportSource]) -> Self {
        Self::sharing(SourceFiles::new(options).into(), options, import_source, transforms)
    }

    pub(super) fn sharing(
        files: Rc<SourceFiles>,
        options: &Options,
        import_source: &'a ImportSource,
        transforms: &'a [ImportSource],
    ) -> Self {
        Self {
            options: Options { notices: Notices::default(), ..options.clone() },
            files,
            import_source,
            transforms,
        }
    }

    /// Finds the line behind `path`, or else behind its nearest ancestor. With `causes`, the fields that it
    /// drew on follow. If the line is a library's, the nearest line of the project's own comes before it.
    pub fn locate(&self, path: &FieldPath, causes: bool) -> Vec<Location> {
        let (source, used) = if causes && path.is_empty() {
            // The root has no field of its own, only causes.
            let marks = Marks::Fields { elements: false };
            (None, self.force(&[], Log { marks, ..Log::default() }).map(|forced| forced.last))
        } else {
            self.nearest(path, causes).unzip()
        };
        let used = used.into_iter().flatten().filter(|(mark, value)| {
            causes && mark.what != Marked::Element && !matches!(value, Val::Obj(_) | Val::Func(_))
        });
        let mut positions = HashSet::new();
        let mut lines = HashSet::new();
        let is_in_a_library = source.as_ref().is_some_and(|position| position.file.is_vendored);
        let own = if is_in_a_library { self.own_position_of(path) } else { None };
        own.into_iter()
            .chain(source)
            .chain(used.map(|(mark, _)| mark.position))
            .filter(|position| positions.insert((Rc::as_ptr(&position.file), position.at)))
            .map(|position| position.location())
            .filter(|location| lines.insert((location.file.clone(), location.line)))
            .collect()
    }

    pub(super) fn position_of(&self, path: &FieldPath) -> Option<Position> {
        Some(self.nearest(path, false)?.0)
    }

    /// Finds where the project's own code has given a library the value at `path`, or else what lies around it.
    pub(super) fn own_position_of(&self, path: &FieldPath) -> Option<Position> {
        let mut lengths = (1..=path.0.len()).rev();
        lengths.find_map(|length| self.own_mark_of(&path.0[..length])).map(|mark| mark.position)
    }

    fn own_mark_of(&self, steps: &[Segment]) -> Option<Mark> {
        let Attempt { value, mut earlier, mut last } =
            self.attempt(steps, Log { marks: Marks::All, ..Log::default() });
        for marks in [&mut earlier, &mut last] {
            marks.retain(|(mark, _)| mark.position.is_own());
        }
        let has_the_value = |(_, marked): &&(Mark, Val)| match (marked, &value) {
            (Val::Obj(marked), Some(Val::Obj(value))) => ObjValue::ptr_eq(marked, value),
            (Val::Arr(marked), Some(Val::Arr(value))) => ArrValue::ptr_eq(marked, value),
            (marked, Some(value)) => primitive_equals(marked, value).unwrap_or(false),
            (_, None) => false,
        };
        if let Some((mark, _)) = last.iter().find(has_the_value) {
            return Some(mark.clone());
        }
        // The library may have looked at the value before. Replacing each candidate shows which it was.
        let changes_the_value = |(mark, _): &&(Mark, Val)| {
            let log = Log { marks: Marks::All, replaced: Some(mark.clone()), ..Log::default() };
            let probe = self.attempt(steps, log).value;
            probe.is_none_or(|probe| probe.as_str().is_some_and(|text| text.as_str() == SENTINEL))
        };
        let proven = earlier.iter().rev().filter(has_the_value).take(MAX_CANDIDATES).find(changes_the_value);
        proven.or(last.first()).map(|(mark, _)| mark.clone())
    }

    /// Finds the position behind the longest prefix of `path` that has one, and the marks evaluated for its
    /// last step.
    fn nearest(&self, path: &FieldPath, causes: bool) -> Option<(Position, Vec<(Mark, Val)>)> {
        (1..=path.0.len()).rev().map(|length| &path.0[..length]).find_map(|steps| {
            let what = match steps.last()? {
                Segment::Key(name) => Marked::Field(name.clone()),
                Segment::Index(_) => Marked::Element,
            };
            let all = Marks::Fields { elements: what == Marked::Element };
            let marks = if causes { all } else { Marks::Only(what.clone()) };
            let forced = self.force(steps, Log { marks, ..Log::default() })?;
            Some((self.source_of(steps, &what, &forced)?.position.clone(), forced.last))
        })
    }

    /// Picks the mark that gave the value at `steps`, among those that were evaluated.
    fn source_of<'f>(&self, steps: &[Segment], what: &Marked, forced: &'f Forced) -> Option<&'f Mark> {
        let is_alike = |value: &Val| match (value, &forced.value) {
            // A field's value may have been added to, but an element's is the very same.
            (Val::Obj(a), Val::Obj(b)) => *what != Marked::Element || ObjValue::ptr_eq(a, b),
            (Val::Arr(a), Val::Arr(b)) => *what != Marked::Element || ArrValue::ptr_eq(a, b),
            (a, b) => primitive_equals(a, b).unwrap_or(false),
        };
        let matches = |(mark, value): &&(Mark, Val)| mark.what == *what && is_alike(value);
        // The last mixin's field is evaluated first. A computed name there mostly copies another field.
        let first = forced.last.first().filter(|(mark, _)| mark.what == *what);
        if let Some((mark, _)) = first.or_else(|| forced.last.iter().find(matches)) {
            return Some(mark);
        }
        // Something such as std.prune has evaluated it already. Replacing each candidate shows which it was.
        let mut candidates: Vec<&Mark> = Vec::new();
        for (mark, _) in forced.earlier.iter().filter(matches) {
            if candidates.len() < MAX_CANDIDATES && !candidates.contains(&mark) {
                candidates.push(mark);
            }
        }
        if let [only] = &candidates[..]
            && *what == Marked::Element
            && matches!(forced.value, Val::Obj(_))
        {
            return Some(only);
        }
        let proven = candidates.into_iter().find(|mark| {
            let marks = Marks::Only(what.clone());
            let replaced = Some(Mark::clone(mark));
            let probe = self.force(steps, Log { marks, replaced, ..Log::default() });
            probe.and_then(|probe| probe.value.as_str()).is_some_and(|text| text.as_str() == SENTINEL)
        });
        let is_computed = |(mark, value): &&(Mark, Val)| {
            mark.what == Marked::Computed && *what != Marked::Element && is_alike(value)
        };
        proven.or_else(|| forced.last.iter().rfind(is_computed).map(|(mark, _)| mark))
    }

    fn force(&self, steps: &[Segment], log: Log) -> Option<Forced> {
        let Attempt { value, earlier, last } = self.attempt(steps, log);
        Some(Forced { value: value?, earlier, last })
    }

    /// Evaluates only the value at `steps`, in a new evaluator that notes the marks which `log` asks for.
    fn attempt(&self, steps: &[Segment], log: Log) -> Attempt {
        let again = Log { marks: log.marks.clone(), replaced: log.replaced.clone(), ..Log::default() };
        let evaluator = Evaluator::sharing(self.files.clone(), &self.options, log);
        let attempt = evaluator.enter(|| {
            let log = &Runtime::current().log.evaluated;
            let mut value = evaluator.root(self.import_source, self.transforms).ok();
            let mut boundary = 0;
            for step in steps {
                let parent = value?;
                if let Val::Obj(object) = &parent {
                    object.run_assertions().ok()?;
                }
                boundary = log.borrow().len();
                value = child_of(&parent, step);
            }
            let mut earlier = log.take();
            Some(Attempt { value, last: earlier.split_off(boundary), earlier })
        });
        if evaluator.is_abandoned() { self.attempt(steps, again) } else { attempt.unwrap_or_default() }
    }
}

/// The field or element of `parent` at `step`, if it has one and that can be evaluated.
fn child_of(parent: &Val, step: &Segment) -> Option<Val> {
    match (step, parent) {
        (Segment::Key(name), Val::Obj(object)) => object.get(name.as_str().into()).ok()?,
        (Segment::Index(index), Val::Arr(items)) if *index < items.len() as usize => {
            items.get(*index as u32).ok()?
        }
        _ => None,
    }
}
