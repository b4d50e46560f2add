//! Client-side validation: finds what the server would reject, without asking it. Each rule is small and has
//! a name. Tests check that the real server rejects what the rule rejects, and accepts what it accepts. Where
//! the server's answer is uncertain, there is no rule.

mod access;
mod autoscalers;
mod containers;
mod cron;
mod custom;
mod data;
mod extensions;
mod field;
mod ingresses;
mod jobs;
mod metadata;
mod network_policies;
mod pods;
mod probes;
mod published;
mod quotas;
mod resources;
mod scheduling;
mod security;
mod services;
mod storage;
pub mod syntax;
mod variables;
mod volumes;
mod workloads;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use field::{Field, Inspection};
use serde_json::Value;

use crate::base::diagnostic::Diagnostic;
use crate::format::field_path::FieldPath;
use crate::object::{Object, Rendered};
use crate::schema::{Form, Schema, Shape};

/// A reason why the server would reject an object. It never quotes one of the object's values.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub rule: &'static str,
    pub field: FieldPath,
    pub cause: String,
    /// Whether a key or a type is wrong, whatever the value.
    pub is_about_shape: bool,
    /// Whether the violation is an error. It is false for a warning, such as of a rule that could not be
    /// evaluated.
    pub is_certain: bool,
    /// The minor versions of Kubernetes that have the rule.
    pub versions: RangeInclusive<u32>,
}

impl Violation {
    /// Turns the violation into a diagnostic that points into `rendered`.
    pub fn about(&self, rendered: &Rendered) -> Diagnostic {
        let mut error = rendered.error(self.field.clone(), &self.cause);
        if let Some(field_ref) = &mut error.field_ref {
            field_ref.rule = Some(self.rule);
            field_ref.is_about_shape = self.is_about_shape;
        }
        error
    }
}

/// One of the server's validation rules for built-in types.
struct Rule {
    name: &'static str,
    /// The built-in types that the rule checks, as [`Shape::type_name`] names them.
    types: &'static [&'static str],
    check: fn(&Field),
    /// The first minor version of Kubernetes that has the rule.
    since: u32,
    /// The last minor version of Kubernetes that has the rule.
    until: u32,
}

/// The type name that stands for the root of any object.
const ANY_OBJECT: &str = "object";

const fn rule(name: &'static str, types: &'static [&'static str], check: fn(&Field)) -> Rule {
    Rule { name, types, check, since: 0, until: u32::MAX }
}

impl Rule {
    const fn since(self, minor: u32) -> Self {
        Self { since: minor, ..self }
    }

    const fn until(self, minor: u32) -> Self {
        Self { until: minor, ..self }
    }
}

const RULES: [&[Rule]; 20] = [
    access::RULES,
    autoscalers::RULES,
    containers::RULES,
    data::RULES,
    extensions::RULES,
    ingresses::RULES,
    jobs::RULES,
    metadata::RULES,
    network_policies::RULES,
    pods::RULES,
    probes::RULES,
    quotas::RULES,
    resources::RULES,
    scheduling::RULES,
    security::RULES,
    services::RULES,
    storage::RULES,
    variables::RULES,
    volumes::RULES,
    workloads::RULES,
];

/// The fields whose content the server does not validate at first: the type, the field, and the minor version
/// from which it does. `u32::MAX` means never.
const UNVALIDATED: [(&str, &str, u32); 7] = [
    ("apiextensions.CustomResourceValidation", "openAPIV3Schema", u32::MAX),
    ("apps.StatefulSetSpec", "template", 34),
    ("apps.StatefulSetSpec", "volumeClaimTemplates", 34),
    ("autoscaling.MetricIdentifier", "selector", u32::MAX),
    ("core.PersistentVolumeClaim", "status", u32::MAX),
    ("core.PodSpec", "ephemeralContainers", u32::MAX),
    ("core.VolumeProjection", "clusterTrustBundle", u32::MAX),
];

/// Lists the violations of an object that is to be created. `schema` is `None` if its kind is unknown. Call
/// this inside `jsonnet::guard::on_large_stack`, since a CRD's rules are programs.
pub fn violations(object: &Object, schema: Option<&Schema>) -> Vec<Violation> {
    let inspection = Inspection::new(object, schema.is_some_and(|schema| schema.source().is_some()));
    let top = inspection.top();
    apply(ANY_OBJECT, &top, 0);
    if let Some(schema) = schema.filter(|schema| schema.root().is_built_in()) {
        visit(schema.root(), &top, 0);
    }
    let mut violations = inspection.violations.take();
    violations.extend(
        schema.and_then(Schema::source).into_iter().flat_map(|source| custom::violations(object, source)),
    );
    violations
}

/// Applies the rules to a value and all that is within it. None counts before the minor version `since`.
fn visit(shape: Shape, at: &Field, since: u32) {
    apply(shape.type_name(), at, since);
    match (shape.form(), at.value) {
        (Form::Struct { .. } | Form::Map(_), Value::Object(_)) => {
            published::check(shape, at, since);
            for (name, child) in at.entries() {
                let later = UNVALIDATED.iter().find(|row| (row.0, row.1) == (shape.type_name(), name));
                let since = later.map_or(since, |row| row.2.max(since));
                if since < u32::MAX && child.is_set() {
                    visit(shape.child(name), &child, since);
                }
            }
        }
        (Form::List(..), _) if shape.item().type_name() == "core.Volume" => {
            volumes::in_force(at).for_each(|volume| visit(shape.item(), &volume, since));
        }
        (Form::List(..), _) => at.items().for_each(|item| visit(shape.item(), &item, since)),
        _ => {}
    }
}

/// Applies the rules of one type to a value of that type.
fn apply(type_name: &str, at: &Field, since: u32) {
    static BY_TYPE: LazyLock<HashMap<&str, Vec<&Rule>>> = LazyLock::new(|| {
        let mut by_type = HashMap::<_, Vec<_>>::new();
        for rule in RULES.into_iter().flatten() {
            rule.types.iter().for_each(|name| by_type.entry(*name).or_default().push(rule));
        }
        by_type
    });
    if !at.value.is_object() {
        return;
    }
    for rule in BY_TYPE.get(type_name).into_iter().flatten() {
        at.with_rule(rule.name, rule.since.max(since)..=rule.until, rule.check);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn each_rule_has_its_own_name_and_cases_for_the_server() {
        let cases = include_str!("../../tests/e2e/validate/rules.jsonnet");
        let mut names = HashSet::new();
        for rule in super::RULES.into_iter().flatten() {
            assert!(names.insert(rule.name), "{}", rule.name);
            assert!(cases.contains(&format!("\n  '{}': ", rule.name)), "{}", rule.name);
        }
    }
}
