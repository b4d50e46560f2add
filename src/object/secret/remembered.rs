//! The secret values of every object that this process has rendered or read, so that no message quotes one.
//!
//! A Secret also holds plain words, such as a user's name. So these values are masked in messages, which may come from
//! a server, a controller or a program, and not in the fields of other objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::{Values, finder, marks, names, values};
use crate::object::Object;

/// A shorter value is masked only where it is a whole word.
const MASKED_ANYWHERE: usize = 8;

struct Remembered {
    values: BTreeSet<String>,
    /// Made from `values` when the first message needs it.
    spellings: Option<Arc<Values>>,
}

static REMEMBERED: Mutex<Remembered> = Mutex::new(Remembered { values: BTreeSet::new(), spellings: None });

fn seen() -> MutexGuard<'static, Remembered> {
    REMEMBERED.lock()
}

/// Notes what a message may say of a configured or live object, and what it may not.
pub fn remember(object: &Object) {
    names::add(object);
    remember_values(values::of_secret(object));
    remember_values(marks::annotated_values(object));
}

pub fn remember_values(values: Vec<String>) {
    let mut seen = seen();
    for value in values {
        if !["true", "false"].contains(&value.as_str()) && seen.values.insert(value) {
            seen.spellings = None;
        }
    }
}

fn spellings() -> Arc<Values> {
    let Remembered { values, spellings } = &mut *seen();
    spellings.get_or_insert_with(|| Values::spelt(values.iter()).into()).clone()
}

/// `message` without any value that has been remembered.
pub fn scrub_message(message: &str) -> String {
    let mut found = spellings().find(message);
    found.retain(|range| range.len() >= MASKED_ANYWHERE || finder::is_word(message, range));
    found.retain(|range| !names::cover(message, range));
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
