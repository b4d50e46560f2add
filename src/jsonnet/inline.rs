//! Finds Tanka's inline environments in a value, and never computes their `data`.

use jrsonnet_evaluator::{ObjValue, Val};
use serde_json::{Map, Value};

use super::convert::{self, PlacedError};
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;

/// An Environment object without its `data`, and where it is.
pub struct InlineEnvironment {
    pub path: FieldPath,
    pub head: Value,
}

pub fn within(root: &Val) -> Result<Vec<InlineEnvironment>, PlacedError> {
    let mut search = InlineSearch::default();
    match search.visit(root) {
        Ok(()) => Ok(search.found),
        Err(PlacedError { error, path }) => {
            Err(PlacedError { error, path: FieldPath([search.path.0, path.0].concat()) })
        }
    }
}

#[derive(Default)]
struct InlineSearch {
    found: Vec<InlineEnvironment>,
    path: FieldPath,
}

impl InlineSearch {
    fn visit(&mut self, value: &Val) -> Result<(), PlacedError> {
        match value {
            _ if self.path.0.len() > json::MAX_DEPTH => Ok(()),
            Val::Arr(items) => items.iter_lazy().enumerate().try_for_each(|(index, item)| {
                self.descend(index.into(), |search| search.visit(&item.evaluate()?))
            }),
            Val::Obj(object)
                if ["apiVersion", "kind"].iter().all(|name| object.has_field((*name).into())) =>
            {
                self.visit_typed(object)
            }
            Val::Obj(object) => object.fields().into_iter().try_for_each(|name| {
                self.descend(name.as_str().into(), |search| search.visit(&object.get_or_bail(name)?))
            }),
            _ => Ok(()),
        }
    }

    fn visit_typed(&mut self, object: &ObjValue) -> Result<(), PlacedError> {
        if object.get_or_bail("kind".into())?.as_str().is_none_or(|kind| kind.as_str() != "Environment") {
            return Ok(());
        }
        let mut head = Map::new();
        for name in object.fields().into_iter().filter(|name| name.as_str() != "data") {
            let value =
                self.descend(name.as_str().into(), |_| convert::to_json(&object.get_or_bail(name.clone())?))?;
            head.insert(name.as_str().into(), value);
        }
        self.found.push(InlineEnvironment { path: self.path.clone(), head: head.into() });
        Ok(())
    }

    /// After an error, the path leads to it.
    fn descend<T>(
        &mut self,
        step: Segment,
        work: impl FnOnce(&mut Self) -> Result<T, PlacedError>,
    ) -> Result<T, PlacedError> {
        self.path.0.push(step);
        let result = work(self)?;
        self.path.0.pop();
        Ok(result)
    }
}
