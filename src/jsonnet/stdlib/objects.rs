//! Object functions that leave fields unevaluated until they are used, and know when those are a Secret's.

use jrsonnet_evaluator::function::{NativeFn, builtin};
use jrsonnet_evaluator::val::ArrValue;
use jrsonnet_evaluator::{IStr, ObjValue, ObjValueBuilder, Result, Thunk, Val};

use crate::jsonnet::runtime::field;
use crate::jsonnet::secrecy::{self, read_lazily};
use crate::jsonnet::syntax::SETTINGS;

pub fn install(std: &mut ObjValueBuilder) {
    std.method("get", get {});
    std.method("mapWithKey", map_with_key {});
    std.method("objectKeysValues", object_keys_values {});
    std.method("objectKeysValuesAll", object_keys_values_all {});
    std.method("objectValues", object_values {});
    std.method("objectValuesAll", object_values_all {});
    std.method("objectRemoveKey", object_remove_key {});
    std.method("mergePatch", merge_patch {});
    std.method("prune", prune {});
}

#[builtin]
fn get(o: ObjValue, f: IStr, default: Option<Thunk<Val>>, inc_hidden: Option<bool>) -> Result<Val> {
    if o.has_field_ex(f.clone(), inc_hidden.unwrap_or(true)) {
        return field(&o, &f, true);
    }
    default.map_or(Ok(Val::Null), |default| default.evaluate())
}

#[builtin]
fn map_with_key(func: NativeFn!((IStr, Thunk<Val>) -> Val), obj: ObjValue) -> ObjValue {
    let mut mapped = ObjValue::builder();
    for key in obj.fields() {
        let func = func.clone();
        let value = read_lazily(&obj, key.clone());
        mapped.field(key.clone()).thunk(Thunk!(move || func.call(key, value)));
    }
    mapped.build()
}

#[builtin]
fn object_keys_values(o: ObjValue) -> ArrValue {
    entries(&o, false)
}

#[builtin]
fn object_keys_values_all(o: ObjValue) -> ArrValue {
    entries(&o, true)
}

#[builtin]
fn object_values(o: ObjValue) -> ArrValue {
    o.fields().into_iter().map(|key| read_lazily(&o, key)).collect()
}

#[builtin]
fn object_values_all(o: ObjValue) -> ArrValue {
    o.fields_ex(true).into_iter().map(|key| read_lazily(&o, key)).collect()
}

#[builtin]
fn object_remove_key(obj: ObjValue, key: IStr) -> ObjValue {
    let rest = jrsonnet_stdlib::builtin_object_remove_key(obj.clone(), key);
    secrecy::derive(&rest, &[&obj]);
    rest
}

fn entries(object: &ObjValue, with_hidden: bool) -> ArrValue {
    let entry = |key: IStr| {
        let mut entry = ObjValue::builder_with_capacity(2);
        entry.field("value").thunk(read_lazily(object, key.clone()));
        entry.field("key").value(key);
        Val::Obj(entry.build())
    };
    object.fields_ex(with_hidden).into_iter().map(entry).collect()
}

#[builtin]
fn merge_patch(target: Thunk<Val>, patch: Val) -> Result<Val> {
    let Val::Obj(patch) = patch else { return Ok(patch) };
    let target = target.evaluate()?.as_obj().unwrap_or_else(ObjValue::empty);
    let mut merged = ObjValue::builder();
    for key in target.fields().into_iter().filter(|key| !patch.has_field(key.clone())) {
        merged.field(key.clone()).thunk(read_lazily(&target, key));
    }
    for key in patch.fields() {
        let change = field(&patch, &key, true)?;
        if !matches!(change, Val::Null) {
            let old = target.has_field(key.clone()).then(|| read_lazily(&target, key.clone()));
            let old = old.unwrap_or_else(|| Thunk::evaluated(Val::Null));
            merged.field(key).thunk(Thunk!(move || merge_patch(old, change)));
        }
    }
    Ok(Val::Obj(merged.build()))
}

/// Overrides `std.prune` only so that it knows when it computes a Secret: it is often applied to a whole
/// config.
#[builtin]
fn prune(a: Val) -> Result<Val> {
    let content = |value: Result<Val>| {
        Ok(match prune(value?)? {
            Val::Null => None,
            Val::Arr(items) if items.is_empty() => None,
            Val::Obj(object) if object.is_empty() => None,
            kept => Some(kept),
        })
    };
    match a {
        Val::Arr(items) => {
            Ok(Val::Arr(items.iter().map(content).filter_map(Result::transpose).collect::<Result<_>>()?))
        }
        Val::Obj(object) => secrecy::of_whole(&object, || {
            // An assertion notes the settings that are dropped here, and none runs if no field is read.
            if object.has_field_include_hidden(SETTINGS.into()) {
                object.run_assertions()?;
            }
            let mut pruned = ObjValue::builder();
            for (name, value) in object.iter() {
                if let Some(kept) = content(value)? {
                    pruned.field(name).value(kept);
                }
            }
            Ok(Val::Obj(pruned.build()))
        }),
        other => Ok(other),
    }
}
