//! The secret values of every object that this process has rendered or read, so that no message quotes one.
//!
//! A Secret also holds plain words, such as a user's name. So these values are masked in messages, which may come from
//! a server, a controller or a program, and not in the fields of other objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Values, finder, marks, names, values};
use crate::object::Object;

/// A value of at least this length is masked anywhere. A shorter value is masked only where it is a whole word.
const SHORTEST_MASKED_ANYWHERE: usize = 8;

struct Remembered {
    values: BTreeSet<String>,
    /// Every spelling of `values`. This is made when the first message needs it.
    spellings: Option<Arc<Values>>,
}

static REMEMBERED: Mutex<Remembered> = Mutex::new(Remembered { values: BTreeSet::new(), spellings: None });

/// Remembers the secret values of a configured or live object, which no message may show, and its names, which any may.
pub fn remember(object: &Object) {
    names::add(object);
    remember_values(values::of_secret(object));
    remember_values(marks::annotated_values(object));
}

/// Has `values` masked in every later message. `true` and `false` are never masked.
pub fn remember_values(values: Vec<String>) {
    let mut remembered = REMEMBERED.lock();
    for value in values {
        if value == "true" || value == "false" {
            continue;
        }
        let is_new = remembered.values.insert(value);
        if is_new {
            remembered.spellings = None;
        }
    }
}

fn spellings() -> Arc<Values> {
    let Remembered { values, spellings } = &mut *REMEMBERED.lock();
    spellings.get_or_insert_with(|| Values::in_each_spelling(values.iter()).into()).clone()
}

/// Gives `message` with a mask in place of each remembered value.
pub fn scrub_message(message: &str) -> String {
    let mut found = spellings().find(message);
    found.retain(|range| range.len() >= SHORTEST_MASKED_ANYWHERE || finder::is_word(message, range));
    found.retain(|range| !names::is_within_a_name(message, range));
    finder::hide(message, found)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("cannot reach db://app:zebra p@ss@db", "cannot reach db://app:***@db")]
    #[case("cannot reach db://app:zebra%20p%40ss@db", "cannot reach db://app:***@db")]
    #[case("got zebra p…", "got ***…")]
    #[case("the password yak-9 is wrong", "the password *** is wrong")]
    #[case("okapi is no okapis", "*** is no okapis")]
    #[case("Deployment okapi-db: not ready", "Deployment okapi-db: not ready")]
    fn a_message_keeps_names_and_loses_values(#[case] message: &str, #[case] shown: &str) {
        let data = json!({"password": "zebra p@ss", "user": "okapi", "url": "db://app:yak-9@db"});
        let metadata = json!({"name": "okapi-db"});
        remember(&Object(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}),
        ));
        assert_eq!(scrub_message(message), shown);
    }
}
