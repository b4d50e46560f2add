//! Fails one request in five, the same ones on every run.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{Fate, Proxy};
use crate::harness::Scenario;

/// The ways to fail. Each is as likely as the others, however many forms it has.
pub const FAULTS: [&[Fate]; 6] = [
    &[Fate::Throttle],
    &[Fate::Fail(500), Fate::Fail(502), Fate::Fail(503), Fate::Fail(504)],
    &[Fate::Reset],
    &[Fate::ResetAfter],
    &[Fate::FailAfter(500), Fate::FailAfter(504)],
    &[Fate::Hang, Fate::HangAfter],
];

/// The ways in which the server has acted, and kubemeld cannot know.
pub const LOST_REPLIES: [&[Fate]; 2] = [&[Fate::ResetAfter], &[Fate::FailAfter(500), Fate::FailAfter(504)]];

/// The proxy, and the fates that it has dealt to writes.
pub fn one_in_five(
    scenario: &Scenario,
    seed: u64,
    faults: Vec<&'static [Fate]>,
) -> (Proxy, Arc<Mutex<Vec<Fate>>>) {
    let dealt = Arc::<Mutex<Vec<Fate>>>::default();
    let (log, namespace, attempts) = (dealt.clone(), scenario.namespace.clone(), Mutex::new(HashMap::new()));
    let proxy = Proxy::start(move |call| {
        // Requests come in any order, so a fate depends only on what is asked, and how often it was before.
        let body: Value = call.body.parse().unwrap_or_default();
        let path = call.uri.split('?').next().unwrap().replace(&namespace, "");
        let key = format!("{} {path} {}", call.method, body["metadata"]["name"]);
        let attempt = *attempts.lock().unwrap().entry(key.clone()).and_modify(|n| *n += 1).or_insert(0_u32);
        let mut hasher = DefaultHasher::new();
        (seed, key, attempt).hash(&mut hasher);
        let mut random = fastrand::Rng::with_seed(hasher.finish());
        let fate = match random.u8(..5) {
            0 => random.choice(&faults).and_then(|fates| random.choice(*fates)).copied().unwrap(),
            _ => Fate::Pass,
        };
        log.lock().unwrap().extend(call.is_write().then_some(fate));
        fate
    });
    (proxy, dealt)
}
