//! Random mutations of valid objects, checked by the server and by `validate`. `docs/reference/validation.md` has the
//! method.

use std::collections::HashMap;
use std::env;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{errors_of, evaluated, install, install_things, rejection};
use crate::harness::{API, Edit, Scenario};

/// Each value's JSON pointer, but for what says where an object is sent.
fn pointers(value: &Value, pointer: &str, found: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.replace('~', "~0").replace('/', "~1"), field)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        _ => Vec::new(),
    };
    for (step, child) in children {
        let pointer = format!("{pointer}/{step}");
        let is_prose = step == "description" && child.is_string();
        if !["/apiVersion", "/kind", "/metadata"].contains(&pointer.as_str()) && !is_prose {
            found.push(pointer.clone());
        }
        pointers(child, &pointer, found);
    }
}

fn other_value(value: &Value, object: &Value, places: &[String], rng: &mut Rng) -> Value {
    let choices = match value {
        Value::String(text) => {
            let texts = Vec::from_iter(places.iter().filter_map(|place| object.pointer(place)?.as_str()));
            let typos = ["", "_1", " x", ".", "/x", "-", ":80", "%"].map(|end| format!("{text}{end}"));
            json!([
                "",
                text.to_uppercase(),
                text.to_lowercase(),
                rng.choice(typos),
                text.repeat(2),
                format!("{text}{}", "x".repeat(60)),
                String::from_iter(text.chars().skip(1)),
                rng.choice(&texts),
                rng.choice(&texts),
                "8080",
                "../x",
            ])
        }
        Value::Number(number) => {
            json!([-1, 0, 1, 644, 70_000, 3_000_000_000_u64, number.as_i64().unwrap_or(1).saturating_mul(10)])
        }
        Value::Bool(flag) => json!([!flag]),
        Value::Array(items) => json!([
            [],
            items.iter().chain(rng.choice(items)).collect::<Vec<_>>(),
            items.iter().skip(1).collect::<Vec<_>>()
        ]),
        _ => json!([{}]),
    };
    rng.choice(choices.as_array().unwrap()).unwrap().clone()
}

/// Gives the object, and whether only its values were changed, which no check of shapes would notice.
fn mutated(corpus: &[Value], rng: &mut Rng) -> (Value, bool) {
    let (original, mut places) = (rng.choice(corpus).unwrap(), Vec::new());
    pointers(original, "", &mut places);
    let (mut object, place) = (original.clone(), rng.choice(&places).unwrap());
    let ((parent, key), value) = (place.rsplit_once('/').unwrap(), original.pointer(place).unwrap());
    let key = key.replace("~1", "/").replace("~0", "~");
    let same_field_elsewhere = |rng: &mut Rng| {
        (0..20).find_map(|_| rng.choice(corpus)?.pointer(place).filter(|other| *other != value))
    };
    let kind = rng.u8(0..10);
    match (kind, object.pointer_mut(parent).unwrap()) {
        (0, Value::Object(fields)) => {
            let typo = rng.choice([format!("{key}s"), key.to_lowercase(), format!("{key} 1")]).unwrap();
            let moved = fields.remove(&key).unwrap();
            fields.insert(typo, moved);
        }
        (1, _) => *object.pointer_mut(place).unwrap() = if value.is_string() { json!(1) } else { json!("1") },
        (2 | 3, Value::Object(fields)) => _ = fields.remove(&key),
        (4, _) => *object.pointer_mut(place).unwrap() = same_field_elsewhere(rng).unwrap_or(value).clone(),
        _ => *object.pointer_mut(place).unwrap() = other_value(value, original, &places, rng),
    }
    (object, kind > 1)
}

/// By default the accepted cases of the rules. `MUTATION_CORPUS` names a folder of real manifests instead.
fn corpus(s: &Scenario) -> Vec<Value> {
    let Ok(folder) = env::var("MUTATION_CORPUS") else {
        install_things(s);
        let code = "[one for sides in std.objectValues(import 'rules.jsonnet') for one in sides.accepted if std.length('' + one) < 9999]";
        return evaluated(s, code).as_array().unwrap().clone();
    };
    let mut objects = s
        .sandbox
        .show(&["-R", "--each"])
        .args(std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()))
        .objects();
    objects.retain(|object| object["metadata"]["name"].is_string());
    for object in &mut objects {
        object.as_object_mut().unwrap().remove("status");
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .retain(|key, _| ["annotations", "labels", "name"].contains(&key.as_str()));
    }
    let crds = objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition");
    install(
        s,
        &Vec::from_iter(
            crds.map(|one| (one.text("/metadata/name"), one.clone()))
                .collect::<HashMap<_, _>>()
                .into_values(),
        ),
    );
    objects
}

#[test]
fn validate_finds_nine_in_ten_rejections_and_no_alarm_is_false() {
    let s = Scenario::new();
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (mut corpus, mut rng) = (corpus(&s), Rng::with_seed(number("MUTATION_SEED", 1)));
    corpus.retain(|object| API.list_url(object, &s.namespace).is_some() && rejection(&s, object).is_none());
    let (objects, are_of_values): (Vec<_>, Vec<_>) =
        (0..number("MUTATIONS", 2000)).map(|_| mutated(&corpus, &mut rng)).unzip();

    let (mut false_alarms, mut missed, mut tally) = (Vec::new(), Vec::new(), [[0; 2]; 2]);
    for ((object, is_of_values), errors) in objects.iter().zip(are_of_values).zip(errors_of(&s, &objects)) {
        match (rejection(&s, object), errors.first()) {
            // The server makes up a name for a LimitRange, which kubemeld could not find again.
            (None, error)
                if error.is_none() || object["metadata"]["name"].as_str().is_none_or(str::is_empty) => {}
            (None, _) => false_alarms.push(format!("{}: {:.600}", errors[0]["message"], object.to_string())),
            (Some(rejection), error) => {
                tally[usize::from(is_of_values)][usize::from(error.is_some())] += 1;
                missed
                    .extend(error.is_none().then(|| format!("missed: {:.400}", rejection.text("/message"))));
            }
        }
    }

    let (caught, [missed_values, caught_values]) = (tally[0][1] + tally[1][1], tally[1]);
    println!("{}", missed.join("\n"));
    println!("{} objects, {} mutations, {} false alarms", corpus.len(), objects.len(), false_alarms.len());
    println!(
        "caught {caught} of {}; of values alone, {caught_values} of {}",
        caught + missed.len(),
        caught_values + missed_values
    );
    assert!(false_alarms.is_empty(), "{}", false_alarms.join("\n"));
    assert!(caught >= 9 * missed.len() && caught > objects.len() / 5);
}
