//! Each validation rule is held against the server's dry run, in both directions.

use serde_json::Value;

use super::{errors_of, evaluated, install_things, rejection};
use crate::harness::{Edit, Scenario, minor_version};

#[test]
fn each_rule_rejects_what_the_server_does_and_nothing_near_it() {
    let s = Scenario::new();
    install_things(&s);
    let table = evaluated(&s, "import 'rules.jsonnet'");
    let mut cases = Vec::new();
    for (rule, sides) in table.as_object().unwrap() {
        for side in ["accepted", "refused"] {
            let objects = sides[side].as_array().unwrap();
            assert!(!objects.is_empty(), "{rule} has no {side} case");
            cases.extend(
                objects.iter().enumerate().map(|(index, object)| (rule, side, index, object.clone())),
            );
        }
    }
    let objects = Vec::from_iter(cases.iter().map(|(.., object)| object.clone()));

    let (is_tabled, mut wrong) = (minor_version() == 34, Vec::new());
    for ((rule, side, index, object), errors) in cases.iter().zip(errors_of(&s, &objects)) {
        let (rejection, is_refused) = (rejection(&s, object), *side == "refused");
        let problem = match &rejection {
            None if !errors.is_empty() => "a false alarm",
            _ if is_tabled && rejection.is_some() != is_refused => "the server disagrees with the table",
            Some(_) if is_refused && errors.is_empty() && minor_version() >= 33 => "it is missed",
            Some(_) if is_tabled && errors.iter().all(|error| error["rule"] != **rule) => {
                "the rule misses it"
            }
            _ => continue,
        };
        let (theirs, ours) =
            (rejection.unwrap_or_default()["message"].to_string(), Value::from(errors).column("message"));
        wrong.push(format!("{rule}, {side} {index}: {problem}: {theirs:.300} against {ours}"));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
