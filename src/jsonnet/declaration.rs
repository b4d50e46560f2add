//! Finds the hidden fields `kubemeld`, in which a config names its cluster.

use jrsonnet_evaluator::{ObjValue, Result, Val};
use serde_json::Value;

use super::convert::{self, PlacedError};
use super::runtime::Runtime;
use super::secrecy;
use super::source::Position;
use super::syntax::SETTINGS;
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;

#[derive(Clone, Debug)]
pub struct Declaration {
    pub standing: Depth,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Depth {
    TopLevel,
    /// On the way to the objects, or on one of them.
    Nested(FieldPath),
    /// In an object that was used, at this position. It may not have reached the result.
    Used(String),
}

fn field_of(object: &ObjValue) -> Result<Option<Val>> {
    if object.has_field(SETTINGS.into()) || !object.has_field_include_hidden(SETTINGS.into()) {
        return Ok(None);
    }
    object.get(SETTINGS.into())
}

/// Elsewhere than at the top, the name may be in use for something else. So only strings count.
fn lenient(object: &ObjValue) -> Result<Option<Value>> {
    let Some(Val::Obj(settings)) = field_of(object)? else { return Ok(None) };
    let mut strings = serde_json::Map::new();
    for name in settings.fields() {
        if let Some(text) = settings.get_or_bail(name.clone())?.as_str() {
            strings.insert(name.as_str().into(), text.as_str().into());
        }
    }
    Ok(Some(strings.into()))
}

/// That of `root`, and with `nested` those within it. No Kubernetes object is computed beyond its kind.
pub fn within(root: &Val, nested: bool) -> Result<Vec<Declaration>, PlacedError> {
    let mut search = DeclarationSearch::default();
    if let Some(settings) = root.as_obj().map(|object| field_of(&object)).transpose()?.flatten() {
        search.found.push(Declaration { standing: Depth::TopLevel, value: convert::to_json(&settings)? });
    }
    if nested && let Err(error) = search.visit(root) {
        return Err(PlacedError { error, path: search.path });
    }
    Ok(search.found)
}

/// Those of all objects that have been used so far.
pub fn used() -> Vec<Declaration> {
    let declaration = |(position, object): (Position, ObjValue)| {
        Some(Declaration { standing: Depth::Used(position.to_string()), value: lenient(&object).ok()?? })
    };
    Runtime::current().declarers.take().into_iter().filter_map(declaration).collect()
}

#[derive(Default)]
struct DeclarationSearch {
    found: Vec<Declaration>,
    path: FieldPath,
}

impl DeclarationSearch {
    fn visit(&mut self, value: &Val) -> Result<()> {
        match value {
            // Rendering will refuse it.
            _ if self.path.0.len() > json::MAX_DEPTH => Ok(()),
            Val::Arr(items) => items
                .iter_lazy()
                .enumerate()
                .try_for_each(|(index, item)| self.descend(index.into(), || item.evaluate())),
            Val::Obj(object) => secrecy::of_whole(object, || self.visit_object(object)),
            _ => Ok(()),
        }
    }

    fn visit_object(&mut self, object: &ObjValue) -> Result<()> {
        if !self.path.is_empty()
            && let Some(value) = lenient(object)?
        {
            self.found.push(Declaration { standing: Depth::Nested(self.path.clone()), value });
        }
        let kind =
            if object.has_field("kind".into()) { object.get_or_bail("kind".into())?.as_str() } else { None };
        let names = match kind {
            Some(kind) if kind.ends_with("List") && object.has_field("items".into()) => vec!["items".into()],
            Some(_) => Vec::new(),
            None => object.fields(),
        };
        names.into_iter().try_for_each(|name| self.descend(name.as_str().into(), || object.get_or_bail(name)))
    }

    /// After an error, the path leads to it.
    fn descend(&mut self, step: Segment, child: impl FnOnce() -> Result<Val>) -> Result<()> {
        self.path.0.push(step);
        self.visit(&child()?)?;
        self.path.0.pop();
        Ok(())
    }
}
