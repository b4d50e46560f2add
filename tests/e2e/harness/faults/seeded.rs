//! Fails one request in five, the same ones on every run.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{Effect, Proxy};
use crate::harness::Scenario;

/// The ways to fail. Each is as likely as the others, however many forms it has.
pub const FAULTS: [&[Effect]; 6] = [
    &[Effect::Throttle],
    &[Effect::Fail(500), Effect::Fail(502), Effect::Fail(503), Effect::Fail(504)],
    &[Effect::Reset],
    &[Effect::ResetAfter],
    &[Effect::FailAfter(500), Effect::FailAfter(504)],
    &[Effect::Hang, Effect::HangAfter],
];

/// The ways in which the server has acted, and kubemeld cannot know.
pub const LOST_REPLIES: [&[Effect]; 2] =
    [&[Effect::ResetAfter], &[Effect::FailAfter(500), Effect::FailAfter(504)]];

/// Gives the proxy, and the effects that it has had on writes.
pub fn one_in_five(
    scenario: &Scenario,
    seed: u64,
    faults: Vec<&'static [Effect]>,
) -> (Proxy, Arc<Mutex<Vec<Effect>>>) {
    let injected = Arc::<Mutex<Vec<Effect>>>::default();
    let (log, namespace, attempts) =
        (injected.clone(), scenario.namespace.clone(), Mutex::new(HashMap::new()));
    let proxy = Proxy::start(move |call| {
        // Requests come in any order, so an effect depends only on what is asked, and how often it was
        // before.
        let body: Value = call.body.parse().unwrap_or_default();
        let path = call.uri.split('?').next().unwrap().replace(&namespace, "");
        let key = format!("{} {path} {}", call.method, body["metadata"]["name"]);
        let attempt = *attempts.lock().unwrap().entry(key.clone()).and_modify(|n| *n += 1).or_insert(0_u32);
        let mut hasher = DefaultHasher::new();
        (seed, key, attempt).hash(&mut hasher);
        let mut random = fastrand::Rng::with_seed(hasher.finish());
        let effect = match random.u8(..5) {
            0 => random.choice(&faults).and_then(|effects| random.choice(*effects)).copied().unwrap(),
            _ => Effect::Pass,
        };
        log.lock().unwrap().extend(call.is_write().then_some(effect));
        effect
    });
    (proxy, injected)
}
