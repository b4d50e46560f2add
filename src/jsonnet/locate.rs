//! Finds the field in the source that gave a value, by evaluating with marks and forcing its path alone.

use std::rc::Rc;

use jrsonnet_evaluator::val::primitive_equals;
use jrsonnet_evaluator::{State, Val};

use super::marks::{Log, Mark, Marker, MarkingResolver, SENTINEL};
use super::resolver::Resolver;
use super::{Evaluator, Options, Place, bind, stdlib};
use crate::diagnostic::Location;
use crate::field_path::{FieldPath, Step};

/// How many fields with the right name and value are tried, one evaluation each.
const MAX_TRIALS: usize = 12;

/// An input as it is rendered. Use it inside [`super::guard::map`].
pub struct Program<'a> {
    pub options: &'a Options,
    pub place: &'a Place,
    pub transforms: &'a [Place],
}

/// The value at a path, and the fields that were evaluated on the way.
struct Forced {
    value: Val,
    earlier: Vec<(Rc<Mark>, Val)>,
    /// Those evaluated for the path's last step.
    last: Vec<(Rc<Mark>, Val)>,
}

impl Program<'_> {
    /// The field behind `path` or else behind its nearest ancestor, and with `causes` the fields that it drew on.
    pub fn locate(&self, path: &FieldPath, causes: bool) -> Vec<Location> {
        let ancestors = (1..=path.0.len()).rev().map(|length| &path.0[..length]);
        let found = ancestors.into_iter().find_map(|steps| {
            let Some(Step::Key(name)) = steps.last() else { return None };
            let forced = self.force(steps, Log::new((!causes).then(|| name.clone()), None))?;
            Some((Some(self.source_of(steps, name, &forced)?), forced.last))
        });
        // The root has no field of its own, only causes.
        let of_root = || Some((None, self.force(&[], Log::default())?.last));
        let (source, used) = if causes && path.is_empty() { of_root() } else { found }.unwrap_or_default();
        let used = used
            .into_iter()
            .filter(|(_, value)| causes && !matches!(value, Val::Obj(_)))
            .map(|(mark, _)| mark);
        let mut seen = std::collections::HashSet::new();
        let locations = source
            .into_iter()
            .chain(used)
            .filter(|mark| seen.insert(Rc::as_ptr(mark)))
            .map(|mark| mark.location());
        let mut lines = std::collections::HashSet::new();
        locations.filter(|location| lines.insert((location.file.clone(), location.line))).collect()
    }

    fn source_of(&self, steps: &[Step], name: &str, forced: &Forced) -> Option<Rc<Mark>> {
        let is_named = |mark: &Mark| mark.name.as_deref() == Some(name);
        let is_alike = |value: &Val| match (value, &forced.value) {
            (Val::Obj(_), Val::Obj(_)) | (Val::Arr(_), Val::Arr(_)) => true,
            (a, b) => primitive_equals(a, b).unwrap_or(false),
        };
        // The last mixin's field is evaluated first. A computed name there mostly copies another field.
        let first = forced.last.first().filter(|(mark, _)| is_named(mark));
        if let Some((mark, _)) =
            first.or_else(|| forced.last.iter().find(|(mark, value)| is_named(mark) && is_alike(value)))
        {
            return Some(mark.clone());
        }
        // Something such as std.prune has evaluated it already. Replacing each candidate tells which it was.
        let mut candidates: Vec<&Rc<Mark>> = Vec::new();
        for (mark, value) in &forced.earlier {
            if is_named(mark)
                && is_alike(value)
                && candidates.len() < MAX_TRIALS
                && !candidates.iter().any(|known| Rc::ptr_eq(known, mark))
            {
                candidates.push(mark);
            }
        }
        let proven = candidates.into_iter().find(|mark| {
            let trial = self.force(steps, Log::new(Some(name.into()), Some(Mark::clone(mark))));
            trial.and_then(|trial| trial.value.as_str()).is_some_and(|text| text.as_str() == SENTINEL)
        });
        let computed = || {
            forced
                .last
                .iter()
                .rfind(|(mark, value)| mark.name.is_none() && is_alike(value))
                .map(|(mark, _)| mark)
        };
        proven.or_else(computed).cloned()
    }

    fn force(&self, steps: &[Step], log: Log) -> Option<Forced> {
        let marker = Marker(log.into());
        let mut builder = State::builder();
        builder.import_resolver(MarkingResolver(Resolver::new(self.options), marker.clone()));
        builder.context_initializer((
            stdlib::Std::new(self.options, bind(&self.options.variables)),
            marker.clone(),
        ));
        let evaluator = Evaluator { state: builder.build(), arguments: bind(&self.options.arguments) };
        let _entered = evaluator.enter();
        let (mut value, mut boundary) = (evaluator.root(self.place, self.transforms).ok()?, 0);
        for step in steps {
            if let Val::Obj(object) = &value {
                object.run_assertions().ok()?;
            }
            boundary = marker.0.evaluated.borrow().len();
            value = match (step, value) {
                (Step::Key(name), Val::Obj(object)) => object.get(name.as_str().into()),
                (Step::Index(index), Val::Arr(items)) => items.get((*index).try_into().ok()?),
                _ => return None,
            }
            .ok()??;
        }
        let mut earlier = marker.0.evaluated.take();
        Some(Forced { value, last: earlier.split_off(boundary), earlier })
    }
}
