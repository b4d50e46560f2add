//! An immutable field that admission has filled in is no change.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::*;

const CLASS: &str = "/spec/loadBalancerClass";

fn balancer() -> Value {
    service("web").with("/spec/type", "LoadBalancer")
}

#[rstest]
fn it_survives_replace_and_a_null(
    #[values("update", "replace")] command: &str,
    #[values(balancer(), balancer().with(CLASS, Value::Null))] config: Value,
) {
    let s = Scenario::new().with_flags(&["--force"]);
    s.add_webhook("Mutating", &["CREATE"], |_| {
        let patch = json!([{"op": "add", "path": CLASS, "value": "example.com/balancer"}]);
        json!({"allowed": true, "patchType": "JSONPatch", "patch": base64(patch.to_string())})
    });
    eventually("the webhook", || s.as_created(&balancer()).pointer(CLASS).map(drop));
    s.update([&config]).succeeds();
    let uid = s.field(&config, UID);
    let changed = config.with("/spec/ports/0/port", 81);

    s.run(&[command, s.sandbox.config([&changed])]).succeeds();

    assert_eq!((s.field(&config, CLASS), s.field(&config, UID)), (json!("example.com/balancer"), uid));
    s.assert_settled([changed]);
}

#[test]
fn one_that_the_config_has_set_and_now_drops_is_still_refused() {
    let s = Scenario::new();
    s.update([balancer().with(CLASS, "example.com/balancer")]).succeeds();
    for command in ["update", "replace"] {
        s.run(&[command, s.sandbox.config([balancer()])]).fails_with(&["loadBalancerClass", "--force"]);
    }
}
