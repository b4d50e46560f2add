//! Finds out which of the published `required` and `enum` the server enforces, by what it says of a breach of each.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::rejection;
use crate::harness::{Edit, Scenario, minor_version, project_file};

const TABLE: &str = "src/validation/enforced.txt";
/// To make the table anew, run this test with `UPDATE_TABLES=1` on each of these, in this order.
const VERSIONS: [u32; 4] = [34, 33, 29, 25];
const UNHEARD: &str = "Unheard";
/// The server does not look into these, or not in every version.
const SKIPPED: [&str; 5] =
    ["ephemeralContainers", "metadata", "openAPIV3Schema", "status", "volumeClaimTemplates"];

/// By type, field and demand, the first minor version that is known to enforce it.
type Table = BTreeMap<(String, String, String), u32>;

struct Prober<'a> {
    s: &'a Scenario,
    definitions: &'a Value,
    /// By type and field, the demands that have held in every place so far.
    held: BTreeMap<(String, String), BTreeSet<&'static str>>,
    has_seen_a_pod: bool,
}

fn reference(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str())?.rsplit('/').next()
}

fn plausible(schema: &Value) -> Value {
    match (schema["enum"].as_array(), schema["type"].as_str().unwrap_or_default()) {
        (Some(choices), _) => choices.last().unwrap().clone(),
        (_, "string") if schema["format"] == "byte" => json!("YQ=="),
        (_, "string") => json!("a"),
        (_, "integer") => json!(1),
        (_, "boolean") => json!(true),
        (_, "array") => json!([plausible(&schema["items"])]),
        _ if reference(schema)
            .is_some_and(|name| name.ends_with("IntOrString") || name.ends_with("Quantity")) =>
        {
            json!(1)
        }
        _ => json!({}),
    }
}

impl Prober<'_> {
    fn as_table(&self) -> Table {
        let each = self.held.iter().flat_map(|((name, field), held)| {
            let is_telling = |demand: &&&str| match **demand {
                "present" => !held.contains("filled"),
                "filled" => held.contains("present"),
                _ => true,
            };
            held.iter()
                .filter(is_telling)
                .map(|demand| ((name.clone(), field.clone(), demand.to_string()), 0))
        });
        each.collect()
    }

    /// What the server says about `field`.
    fn causes(&self, object: &Value, field: &str) -> BTreeSet<String> {
        let status = rejection(self.s, object).unwrap_or_default();
        let causes = status["details"]["causes"].as_array().into_iter().flatten();
        let is_about_it = |cause: &&Value| {
            let last = cause["field"].as_str().unwrap_or_default().rsplit('.').next().unwrap_or_default();
            last.split('[').next().is_some_and(|name| name.eq_ignore_ascii_case(field))
                || cause.to_string().contains(UNHEARD)
        };
        causes.filter(is_about_it).map(Value::to_string).collect()
    }

    /// `wrap` makes a whole object of a value of the type.
    fn probe(&mut self, name: &str, wrap: &dyn Fn(Value) -> Value) {
        if name.ends_with(".PodSpec") && std::mem::replace(&mut self.has_seen_a_pod, true) {
            return;
        }
        let schema = &self.definitions[name];
        let short = Vec::from_iter(name.rsplit('.'));
        let properties = schema["properties"].as_object().into_iter().flatten();
        for (field, property) in properties.filter(|(field, _)| !SKIPPED.contains(&field.as_str())) {
            let with = |value: Value| wrap(json!({field: value}));
            let as_its = |item: Value| if property["type"] == "array" { json!([item]) } else { item };
            let mut breaches = Vec::new();
            if schema["required"].as_array().is_some_and(|all| all.contains(&json!(field))) {
                breaches.push(("present", Value::Null));
                breaches.extend(
                    [("string", json!("")), ("array", json!([]))]
                        .into_iter()
                        .filter(|(kind, _)| property["type"] == *kind)
                        .map(|(_, empty)| ("filled", empty)),
                );
            }
            if property["enum"].is_array() || property["items"]["enum"].is_array() {
                breaches.push(("choice", as_its(json!(UNHEARD))));
            }
            if !breaches.is_empty() {
                let usual = self.causes(&with(plausible(property)), field);
                breaches.retain(|(_, breach)| !self.causes(&with(breach.clone()), field).is_subset(&usual));
                let seen = BTreeSet::from_iter(breaches.into_iter().map(|(demand, _)| demand));
                let key = (format!("{}.{}", short[2], short[0]), field.clone());
                self.held.entry(key).and_modify(|held| *held = &*held & &seen).or_insert(seen);
            }
            if let Some(inner) = reference(property).or(reference(&property["items"])) {
                self.probe(inner, &|value| with(as_its(value)));
            }
        }
    }
}

#[test]
fn the_server_enforces_each_demand_that_we_take_from_its_schema() {
    let s = Scenario::new();
    let snapshot: Value = s.run(&["schemas"]).succeeds().stdout.parse().unwrap();
    let mut prober =
        Prober { s: &s, definitions: &snapshot["definitions"], held: BTreeMap::new(), has_seen_a_pod: false };
    for kind in snapshot["kinds"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|kind| kind["definition"].as_str().is_some_and(|name| name.starts_with("io.k8s.")))
    {
        let head = crate::harness::objects::object(
            kind.text("/resource/apiVersion"),
            kind.text("/resource/kind"),
            "probe",
        );
        prober.probe(kind.text("/definition"), &|fields| head.with_fields("", fields));
    }

    let (minor, is_rewriting) = (minor_version(), std::env::var_os("UPDATE_TABLES").is_some());
    let mut table = if is_rewriting && minor == VERSIONS[0] { prober.as_table() } else { read_table() };
    let (mut confirmed, mut unfounded) = (0, Vec::new());
    for ((name, field, demand), since) in table.iter_mut().filter(|(_, since)| **since <= minor) {
        // An older server may lack the field.
        match prober.held.get(&(name.clone(), field.clone())).map(|held| held.contains(demand.as_str())) {
            Some(true) => confirmed += 1,
            Some(false) if is_rewriting => {
                *since = VERSIONS.into_iter().rfind(|later| *later > minor).unwrap()
            }
            Some(false) => unfounded.push(format!("{name} {field}:{demand}")),
            None => {}
        }
    }
    if is_rewriting {
        write_table(&table);
    }
    assert_eq!((unfounded, confirmed > 100), (vec![], true));
}

fn read_table() -> Table {
    let text = std::fs::read_to_string(project_file(TABLE)).unwrap();
    let marks = text
        .lines()
        .map(|line| line.split_once(' ').unwrap())
        .flat_map(|(name, marks)| marks.split(' ').map(move |mark| (name, mark)));
    let entries = marks.map(|(name, mark)| {
        let parts = Vec::from_iter(mark.split(':'));
        (
            (name.into(), parts[0].into(), parts[1].into()),
            parts.get(2).map_or(0, |since| since.parse().unwrap()),
        )
    });
    entries.collect()
}

fn write_table(table: &Table) {
    let mut lines = BTreeMap::<_, String>::new();
    for ((name, field, demand), since) in table {
        let since = if *since > 0 { format!(":{since}") } else { String::new() };
        *lines.entry(name).or_default() += &format!(" {field}:{demand}{since}");
    }
    std::fs::write(
        project_file(TABLE),
        String::from_iter(lines.iter().map(|(name, marks)| format!("{name}{marks}\n"))),
    )
    .unwrap();
}
