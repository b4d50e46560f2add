//! Finds the hidden fields `kubemeld`, in which a config names its cluster.

use jrsonnet_evaluator::{IStr, ObjValue, Result, Thunk, Val};
use serde_json::{Map, Value};

use super::convert::{self, ErrorAtPath};
use super::runtime::Runtime;
use super::source::Position;
use super::syntax::{SETTINGS, resembles_settings};
use super::{inline, secrecy};
use crate::base::diagnostic::SourcePosition;
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;

/// The keys of the field `kubemeld`.
pub const SETTING_NAMES: [&str; 6] = ["server", "context", "namespace", "gcTag", "name", "labels"];

/// How many values are searched for settings. A value that shares its parts can be endless to search, and yet
/// never meet the limit of memory. A setting beyond this many values is refused as not in force.
const MAX_VISITED: usize = 1 << 20;

/// The value of one field `kubemeld`, and where it was found.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub depth: Depth,
    pub value: Value,
}

/// Where a field `kubemeld` was found.
#[derive(Clone, Debug, PartialEq)]
pub enum Depth {
    /// The field is at the top of the program's value.
    TopLevel,
    /// The field is at this path, on the way to the objects or on one of them.
    Nested(FieldPath),
    /// The field is at this position, in an object that was used. It may not have reached the result.
    Used(SourcePosition),
    /// The settings were inherited, and are replaced by the field at this position, which has no `+`.
    Replaced(SourcePosition),
    /// The field is written nearly as `kubemeld::`.
    Misspelt { position: SourcePosition, written: String },
}

/// An object that has been used, and that is written with a hidden field named `kubemeld` or nearly so.
pub struct Declarer {
    pub position: Position,
    pub field: String,
    pub object: ObjValue,
    /// The inherited value that the field replaces, or null.
    pub replaced: Thunk<Val>,
}

impl Declarer {
    fn declarations(self) -> Vec<Declaration> {
        let position = self.position.in_source();
        if self.field != SETTINGS {
            let written = format!("{}::", self.field);
            let value = misspelt(&self.object, &self.field);
            return Vec::from_iter(
                value.map(|value| Declaration { depth: Depth::Misspelt { position, written }, value }),
            );
        }
        let own = computable(field_of(&self.object).unwrap_or_default());
        let mut replaced = computable(self.replaced.evaluate().ok());
        replaced.retain(|name, _| !own.contains_key(name));
        vec![
            Declaration { depth: Depth::Used(position.clone()), value: own.into() },
            Declaration { depth: Depth::Replaced(position), value: replaced.into() },
        ]
    }
}

/// Evaluates the field `kubemeld` of `object`, if it has one and that is hidden.
fn field_of(object: &ObjValue) -> Result<Option<Val>> {
    if object.has_field(SETTINGS.into()) || !object.has_field_include_hidden(SETTINGS.into()) {
        return Ok(None);
    }
    object.get(SETTINGS.into())
}

/// Evaluates the entries of a field `kubemeld`. Elsewhere than at the top, the name may be in use for
/// something else, so only strings, nulls and labels count.
fn entries(field: Option<Val>) -> Vec<Result<(String, Value)>> {
    let Some(Val::Obj(settings)) = field else { return Vec::new() };
    let entry = |name: IStr| {
        let value = settings.get_or_bail(name.clone())?;
        if !matches!(value, Val::Str(_) | Val::Null) && name.as_str() != "labels" {
            return Ok(None);
        }
        Ok(Some((name.as_str().into(), convert::to_json(&value).map_err(|failed| failed.error)?)))
    };
    settings.fields().into_iter().filter_map(|name| entry(name).transpose()).collect()
}

/// Gives the entries of a field `kubemeld` that do not fail. A library may leave one as an `error`, for its
/// users to override.
fn computable(field: Option<Val>) -> Map<String, Value> {
    entries(field).into_iter().flatten().collect()
}

/// Gives the value of `field`, if that looks like settings. The less its name resembles `kubemeld`, the more
/// its keys must.
fn misspelt(object: &ObjValue, field: &str) -> Option<Value> {
    let value = object.get(field.into()).ok()??;
    let keys = value.as_obj()?.fields();
    let known = keys.iter().filter(|key| SETTING_NAMES.contains(&key.as_str())).count();
    if known < keys.len() && !resembles_settings(field, 1) {
        return None;
    }
    Some(computable(Some(value)).into())
}

/// What a program's value says about where it is to be deployed.
#[derive(Default)]
pub struct Declared {
    pub settings: Vec<Declaration>,
    pub has_inline_environment: bool,
}

/// Finds the settings at the top of `root`, and with `nested` those within it. No Kubernetes object is
/// computed beyond its kind.
pub fn within(root: &Val, nested: bool) -> Result<Declared, ErrorAtPath> {
    let mut search = DeclarationSearch::default();
    if let Some(settings) = root.as_obj().map(|object| field_of(&object)).transpose()?.flatten() {
        let value = convert::to_json(&settings)?;
        search.found.settings.push(Declaration { depth: Depth::TopLevel, value });
    }
    if nested && let Err(error) = search.visit(root) {
        return Err(ErrorAtPath { error, path: search.path });
    }
    Ok(search.found)
}

/// Finds the settings in a top-level field `kubemeld` that is written with one colon.
pub fn visible(root: &Val, input: String) -> Option<Declaration> {
    let object = root.as_obj().filter(|object| object.has_field(SETTINGS.into()))?;
    let position = SourcePosition::Input(input);
    let depth = Depth::Misspelt { position, written: format!("{SETTINGS}:") };
    Some(Declaration { depth, value: misspelt(&object, SETTINGS)? })
}

/// Takes the settings of all objects that have been used so far.
pub fn used() -> Vec<Declaration> {
    Runtime::current().declarers.take().into_iter().flat_map(Declarer::declarations).collect()
}

#[derive(Default)]
struct DeclarationSearch {
    found: Declared,
    visited: usize,
    path: FieldPath,
}

impl DeclarationSearch {
    fn visit(&mut self, value: &Val) -> Result<()> {
        self.visited += 1;
        match value {
            // Rendering will refuse it.
            _ if self.path.0.len() > json::MAX_DEPTH => Ok(()),
            _ if self.visited > MAX_VISITED => Ok(()),
            Val::Arr(items) => items
                .iter_lazy()
                .enumerate()
                .try_for_each(|(index, item)| self.descend(index.into(), || item.evaluate())),
            Val::Obj(object) => secrecy::of_whole(object, || self.visit_object(object)),
            _ => Ok(()),
        }
    }

    fn visit_object(&mut self, object: &ObjValue) -> Result<()> {
        object.run_assertions()?;
        if !self.path.is_empty()
            && let field @ Some(Val::Obj(_)) = field_of(object)?
        {
            let depth = Depth::Nested(self.path.clone());
            let value = entries(field).into_iter().collect::<Result<_>>()?;
            self.found.settings.push(Declaration { depth, value });
        }
        self.found.has_inline_environment |= inline::is_environment(object)?;
        let kind =
            if object.has_field("kind".into()) { object.get_or_bail("kind".into())?.as_str() } else { None };
        let names = match kind {
            Some(kind) if kind.ends_with("List") && object.has_field("items".into()) => vec!["items".into()],
            Some(_) => Vec::new(),
            None => object.fields(),
        };
        names.into_iter().try_for_each(|name| self.descend(name.as_str().into(), || object.get_or_bail(name)))
    }

    /// Visits a child, one step deeper. After an error, `self.path` leads to where it arose.
    fn descend(&mut self, step: Segment, child: impl FnOnce() -> Result<Val>) -> Result<()> {
        let depth = self.path.0.len();
        self.path.0.push(step);
        let visited = child().and_then(|child| self.visit(&child));
        // While the charts are only being listed, the search goes on to the other charts and settings.
        if visited.is_err() && !Runtime::current().lacks_charts() {
            return visited;
        }
        self.path.0.truncate(depth);
        Ok(())
    }
}
