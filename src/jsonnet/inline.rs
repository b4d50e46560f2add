//! Finds Tanka's inline environments in a value, and never computes their `data`.

use jrsonnet_evaluator::{ObjValue, Val};
use serde_json::{Map, Value};

use super::ImportSource;
use super::convert::{self, ErrorAtPath};
use crate::base::diagnostic::Diagnostic;
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;

/// An Environment object that was found in a program's value.
pub struct InlineEnvironment {
    /// Where the object is in the program's value.
    pub path: FieldPath,
    /// The object, with null for its `data`.
    pub head: Value,
    /// Whether the object could not be evaluated, so that `head` has at most its name.
    pub has_failed: bool,
}

impl InlineEnvironment {
    pub fn name(&self) -> &str {
        json::text(&self.head["metadata"]["name"])
    }
}

/// Whether `object` is Tanka's Environment, and not another project's kind of that name.
pub fn is_environment(object: &ObjValue) -> jrsonnet_evaluator::Result<bool> {
    let has = |name: &str| object.has_field(name.into());
    let text =
        |name: &str| object.get_or_bail(name.into()).map(|value| value.as_str().unwrap_or_else(|| "".into()));
    if !has("apiVersion") || !has("kind") || text("kind")?.as_str() != "Environment" {
        return Ok(false);
    }
    Ok(text("apiVersion")?.starts_with("tanka.dev/") || has("spec") && has("data"))
}

/// Gives the error for a program that was taken for a plain config, and holds inline environments.
pub fn not_a_plain_config(entry: &ImportSource) -> Diagnostic {
    Diagnostic::new(format!("{entry} holds inline environments, but is no file of a Tanka project"))
        .hint("it must be a local file, with a jsonnetfile.json or tkrc.yaml at or above it")
}

/// Lists the inline environments in `root`. An error in one counts unless `may_fail` is true of its name.
pub fn within(root: &Val, may_fail: &dyn Fn(&str) -> bool) -> Result<Vec<InlineEnvironment>, ErrorAtPath> {
    let mut search = InlineSearch { found: Vec::new(), path: FieldPath::default(), may_fail };
    match search.visit(root) {
        Ok(()) => Ok(search.found),
        Err(ErrorAtPath { error, path }) => {
            Err(ErrorAtPath { error, path: FieldPath([search.path.0, path.0].concat()) })
        }
    }
}

/// The name of an Environment, if that can be evaluated.
fn name_of(object: &ObjValue) -> Option<String> {
    let metadata = object.get("metadata".into()).ok()??.as_obj()?;
    Some(metadata.get("name".into()).ok()??.as_str()?.to_string())
}

struct InlineSearch<'a> {
    found: Vec<InlineEnvironment>,
    path: FieldPath,
    may_fail: &'a dyn Fn(&str) -> bool,
}

impl InlineSearch<'_> {
    fn visit(&mut self, value: &Val) -> Result<(), ErrorAtPath> {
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

    /// Notes an object that has an `apiVersion` and a `kind`, if it is an Environment.
    fn visit_typed(&mut self, object: &ObjValue) -> Result<(), ErrorAtPath> {
        if !is_environment(object)? {
            return Ok(());
        }
        let path = self.path.clone();
        let (head, has_failed) = match self.head_of(object) {
            Ok(head) => (head, false),
            Err(error) => {
                let name = name_of(object).unwrap_or_default();
                if !(self.may_fail)(&name) {
                    return Err(error);
                }
                self.path = path.clone();
                (serde_json::json!({"metadata": {"name": name}}), true)
            }
        };
        self.found.push(InlineEnvironment { path, head, has_failed });
        Ok(())
    }

    fn head_of(&mut self, object: &ObjValue) -> Result<Value, ErrorAtPath> {
        let mut head = Map::new();
        for name in object.fields().into_iter().filter(|name| name.as_str() != "data") {
            let value =
                self.descend(name.as_str().into(), |_| convert::to_json(&object.get_or_bail(name.clone())?))?;
            head.insert(name.as_str().into(), value);
        }
        if object.has_field("data".into()) {
            head.insert("data".into(), Value::Null);
        }
        Ok(head.into())
    }

    /// Runs `work` one step deeper. After an error, `self.path` leads to where it arose.
    fn descend<T>(
        &mut self,
        step: Segment,
        work: impl FnOnce(&mut Self) -> Result<T, ErrorAtPath>,
    ) -> Result<T, ErrorAtPath> {
        self.path.0.push(step);
        let result = work(self)?;
        self.path.0.pop();
        Ok(result)
    }
}
