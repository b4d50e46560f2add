//! A container's requests and limits.

use super::containers::CONTAINER;
use super::field::Field;
use super::syntax::{QUALIFIED_NAME, Syntax};
use super::{Rule, rule};

/// The quantity 1, in billionths.
const UNIT: i128 = 1_000_000_000;
/// The server rounds a request or limit up to a multiple of this.
const MILLI: i128 = UNIT / 1000;

const RESOURCE: Syntax = Syntax {
    accepts: |name| {
        let is_standard =
            ["cpu", "ephemeral-storage", "memory"].contains(&name) || name.starts_with("hugepages-");
        (QUALIFIED_NAME.accepts)(name) && (is_standard || name.contains('/'))
    },
    description: "cpu, memory, ephemeral-storage, hugepages-SIZE or DOMAIN/NAME",
};

fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

/// Reads an amount in a list of resources, in thousandths, rounded up as on the server.
pub fn millis(amount: &Field) -> Option<i128> {
    Some(amount.quantity()?.checked_add(MILLI - 1)?.div_euclid(MILLI))
}

pub fn none_is_negative(list: &Field) {
    list.entries().for_each(|(_, amount)| {
        amount.reject_if(amount.quantity().unwrap_or(0) < 0, "it may not be negative")
    });
}

/// Gives a container's requests and its limits.
fn lists<'a>(container: &Field<'a>) -> [Field<'a>; 2] {
    [container.at("resources.requests"), container.at("resources.limits")]
}

pub const RULES: &[Rule] = &[
    rule("resource-name", CONTAINER, |at| lists(at).iter().for_each(|list| list.keys_are(RESOURCE))),
    rule("resource-amount", CONTAINER, |at| {
        for list in lists(at) {
            none_is_negative(&list);
            for (_, amount) in list.entries().filter(|(name, _)| is_extended(name)) {
                amount.reject_if(millis(&amount).unwrap_or(0) % 1000 != 0, "it must be a whole number");
            }
        }
    }),
    rule("huge-pages", CONTAINER, |at| {
        let names = || lists(at).into_iter().flat_map(|list| list.entries()).map(|(name, _)| name);
        let is_alone = names().any(|name| name.starts_with("hugepages-"))
            && !names().any(|name| ["cpu", "memory"].contains(&name));
        at.at("resources").reject_if(is_alone, "huge pages need cpu or memory too");
    }),
    rule("request-above-limit", CONTAINER, |at| {
        let [requests, limits] = lists(at);
        for (name, request) in requests.entries() {
            let is_above = millis(&request)
                .zip(millis(&limits.key(name)))
                .is_some_and(|(request, limit)| request > limit);
            request.reject_if(is_above, "it may not be above the limit");
        }
    }),
    rule("request-without-limit", CONTAINER, |at| {
        let [requests, limits] = lists(at);
        for (name, request) in
            requests.entries().filter(|(name, _)| is_extended(name) || name.starts_with("hugepages-"))
        {
            let [asked, limit] = [&request, &limits.key(name)].map(millis);
            request.reject_if(
                asked.is_some_and(|asked| asked > 0) && asked != limit,
                "this resource needs an equal limit",
            );
        }
    }),
];
