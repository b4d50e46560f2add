//! Checks the annotations by which an object gives kubemeld instructions. One that would have no effect is an error.

use serde_json::Value;

use super::desired::RECREATE;
use super::{Desired, Mode, waves};
use crate::base::diagnostic::{Errors, Result, did_you_mean};
use crate::format::field_path::{FieldPath, Segment};
use crate::merge::{CREATE_ONLY, IGNORE_DRIFT};
use crate::object::{self, Object, Rendered};
use crate::readiness::{Criterion, READY_WHEN};
use crate::schema::{Form, Shape};

const KNOWN: [&str; 5] = [CREATE_ONLY, IGNORE_DRIFT, READY_WHEN, RECREATE, waves::ANNOTATION];
/// kubemeld writes these itself, so a config that was copied from a cluster has them.
const NOTES: [&str; 3] = [object::origin::ANNOTATION, object::secret::marks::ANNOTATION, object::REVISION];

/// An error for each annotation that is unknown, has a misspelt prefix, or stands in the wrong place.
pub fn check_names(config: &Rendered) -> Errors {
    let keys = |map| config.object["metadata"][map].as_object().into_iter().flat_map(|map| map.keys());
    let field = |map, name| FieldPath::keys(&["metadata", map, name]);
    let mut errors = Errors::default();
    for name in keys("annotations").filter(|name| is_misspelt(name)) {
        let error = config.error(field("annotations", name), "kubemeld has no such annotation");
        errors.add(error.maybe_hint(did_you_mean(name, KNOWN)));
    }
    for name in keys("labels").filter(|name| KNOWN.contains(&name.as_str())) {
        errors.add(
            config.error(field("labels", name), "it has no effect as a label").hint("make it an annotation"),
        );
    }
    // A chart's common annotations go on the object and on its pod template alike.
    let of_pods = &config.object["spec"]["template"]["metadata"]["annotations"];
    for name in
        KNOWN.iter().filter(|name| of_pods.get(name).is_some() && config.object.annotation(name).is_none())
    {
        let field = FieldPath::keys(&["spec", "template", "metadata", "annotations", name]);
        errors.add(
            config
                .error(field, "it has no effect on a template")
                .hint("move it to the object's own annotations"),
        );
    }
    if config.object.annotation(RECREATE).is_some_and(|value| !["true", "false"].contains(&value)) {
        errors.add(config.error(field("annotations", RECREATE), "it must be \"true\" or \"false\""));
    }
    errors
}

fn is_misspelt(name: &str) -> bool {
    if KNOWN.contains(&name) || NOTES.contains(&name) {
        return false;
    }
    let lower_case = name.to_lowercase();
    let Some((prefix, rest)) = lower_case.split_once('/') else { return false };
    let first_word = prefix.split('.').next().unwrap_or(prefix);
    let has_a_known_name = KNOWN.contains(&format!("kubemeld/{rest}").as_str());
    prefix == "kubemeld" || has_a_known_name && strsim::damerau_levenshtein(first_word, "kubemeld") <= 2
}

impl Desired {
    /// Fails if a path in an annotation names nothing in the config, the live object or the schema.
    pub fn check_paths(&self, live: Option<&Object>) -> Result<()> {
        if self.mode == Mode::Patch {
            return Ok(());
        }
        let live = live.map_or(&Value::Null, |live| live);
        let mut unknown = self.ignored_fields.unknown_paths(&self.schema, self.object(), live);
        if let Some(Criterion::Field(path, _)) = &self.ready_when
            && !may_exist(self.schema.root(), &path.0)
        {
            unknown.push((READY_WHEN, path));
        }
        let errors = unknown.into_iter().map(|(annotation, path)| {
            let written = path.to_string().replace("[\"*\"]", "[*]");
            let field = FieldPath::keys(&["metadata", "annotations", annotation]);
            self.config
                .error(field, &format!("`{written}` names no field"))
                .hint("mend that path, or take it out")
        });
        Errors(errors.collect()).unless_failed(())
    }
}

/// Whether the schema allows a field at `path`.
fn may_exist(shape: Shape, path: &[Segment]) -> bool {
    let Some((step, rest)) = path.split_first() else { return true };
    match (shape.form(), step) {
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
