//! Checks the annotations by which an object gives kubemeld instructions. One that would have no effect is an error.

use serde_json::Value;

use super::recreation::RECREATE;
use super::restart::{self, RESTART_ON_CHANGE};
use super::{Desired, Mode, waves};
use crate::base::diagnostic::{Errors, Result, did_you_mean};
use crate::format::field_path::{FieldPath, Segment};
use crate::merge::{CREATE_ONLY, IGNORE_DRIFT};
use crate::object::{self, Object, Rendered};
use crate::readiness::{Criterion, FAIL_EARLY, READY_WHEN};
use crate::schema::{Form, Shape};

/// The annotations that users write for kubemeld.
const INSTRUCTIONS: [&str; 7] =
    [CREATE_ONLY, FAIL_EARLY, IGNORE_DRIFT, READY_WHEN, RECREATE, RESTART_ON_CHANGE, waves::ANNOTATION];
/// The annotations that kubemeld writes itself. A config that was copied from a cluster has them.
const WRITTEN_BY_KUBEMELD: [&str; 4] =
    [object::origin::ANNOTATION, object::secret::marks::ANNOTATION, object::REVISION, restart::USED_DATA];

/// Gives an error for each annotation that is unknown, has a misspelt prefix, or stands where it has no effect.
pub(super) fn check_names(config: &Rendered) -> Errors {
    let object = &config.object;
    let mut errors = Errors::default();
    for name in keys(&object["metadata"]["annotations"]) {
        if is_misspelt(name) {
            let error = config.error(annotation_path(name), "kubemeld has no such annotation");
            errors.add(error.maybe_hint(did_you_mean(name, INSTRUCTIONS)));
        }
    }
    for name in keys(&object["metadata"]["labels"]) {
        if INSTRUCTIONS.contains(&name.as_str()) {
            let field = FieldPath::keys(&["metadata", "labels", name]);
            let error = config.error(field, "it has no effect as a label");
            errors.add(error.hint("make it an annotation"));
        }
    }
    // A chart's common annotations go on the object and on its pod template alike, which is no error.
    let template_annotations = &object["spec"]["template"]["metadata"]["annotations"];
    for name in INSTRUCTIONS {
        if template_annotations.get(name).is_some() && object.annotation(name).is_none() {
            let field = FieldPath::keys(&["spec", "template", "metadata", "annotations", name]);
            let error = config.error(field, "it has no effect on a template");
            errors.add(error.hint("move it to the object's own annotations"));
        }
    }
    if object.annotation(RESTART_ON_CHANGE) == Some("true") && !restart::is_possible_for(object) {
        let error = config.error(annotation_path(RESTART_ON_CHANGE), "it has no effect on this kind");
        errors.add(error.hint("put it on the Deployment, StatefulSet or DaemonSet that is to restart"));
    }
    for name in [FAIL_EARLY, RECREATE, RESTART_ON_CHANGE] {
        if object.annotation(name).is_some_and(|value| !["true", "false"].contains(&value)) {
            errors.add(config.error(annotation_path(name), "it must be \"true\" or \"false\""));
        }
    }
    errors
}

/// Fails if a path in an annotation names nothing in the config, the live object or the schema.
pub(super) fn check_paths(desired: &Desired, live: Option<&Object>) -> Result<()> {
    if desired.mode == Mode::Patch {
        return Ok(());
    }
    let live = live.map_or(&Value::Null, |live| &live.0);
    let mut unknown = desired.ignored_fields.unknown_paths(&desired.schema, desired.object(), live);
    if let Some(Criterion::Field(path, _)) = &desired.ready_when
        && !may_exist(desired.schema.root(), &path.0)
    {
        unknown.push((READY_WHEN, path));
    }
    let mut errors = Errors::default();
    for (annotation, path) in unknown {
        let written = path.to_string().replace("[\"*\"]", "[*]");
        let error = desired.config.error(annotation_path(annotation), &format!("`{written}` names no field"));
        errors.add(error.hint("mend that path, or take it out"));
    }
    errors.into_result(())
}

fn annotation_path(name: &str) -> FieldPath {
    FieldPath::keys(&["metadata", "annotations", name])
}

/// Gives the keys of a map, or none for any other value.
fn keys(map: &Value) -> impl Iterator<Item = &String> {
    map.as_object().into_iter().flat_map(|map| map.keys())
}

/// Whether an annotation looks meant for kubemeld, which does not know it.
fn is_misspelt(name: &str) -> bool {
    if INSTRUCTIONS.contains(&name) || WRITTEN_BY_KUBEMELD.contains(&name) {
        return false;
    }
    let lower_case = name.to_lowercase();
    let Some((prefix, rest)) = lower_case.split_once('/') else { return false };
    if prefix == "kubemeld" {
        return true;
    }
    let first_word = prefix.split('.').next().unwrap_or(prefix);
    let has_a_known_name = INSTRUCTIONS.contains(&format!("kubemeld/{rest}").as_str());
    has_a_known_name && strsim::damerau_levenshtein(first_word, "kubemeld") <= 2
}

/// Whether the schema allows a field at `path`.
fn may_exist(shape: Shape, path: &[Segment]) -> bool {
    let Some((segment, rest)) = path.split_first() else { return true };
    match (shape.form(), segment) {
        (Form::Struct { open: false, .. }, Segment::Key(name)) => {
            shape.field(name).is_some() && may_exist(shape.child(name), rest)
        }
        (Form::List(..), _) => may_exist(shape.item(), rest),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("kubemeld/create-only", false)]
    #[case("kubemeld/origin", false)]
    #[case("kubemeld/create-onyl", true)]
    #[case("Kubemeld/wave", true)]
    #[case("kubmeld/create-only", true)]
    #[case("kubemeld.io/recreate", true)]
    #[case("kubemeld.example.com/team", false)]
    #[case("example.com/wave", false)]
    fn a_misspelt_annotation_is_found(#[case] name: &str, #[case] expected: bool) {
        assert_eq!(super::is_misspelt(name), expected);
    }
}
