//! An `apiServer` or `contextNames` that fits several clusters chooses none.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::environment;
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::{ClosedPort, Edit, Scenario};

#[rstest]
#[case(json!({"apiServer": "127.0.0.1:[0-9]+"}))]
#[case(json!({"contextNames": ["admin.*"]}))]
fn the_user_must_choose(#[case] spec: Value) {
    let s = Scenario::new();
    let closed = ClosedPort::reserve();
    let usual = s.kubeconfig();
    let cluster = json!({"name": "zone", "cluster": {"server": format!("https://{}", closed.address())}});
    let context = json!({"name": "admin-2", "context": {"cluster": "zone", "user": "admin"}});
    let kubeconfig = usual
        .with("/clusters", json!([usual["clusters"][0], cluster]))
        .with("/contexts", json!([usual["contexts"][0], context]));
    s.sandbox.file("kubeconfig", kubeconfig.to_string());
    environment(
        &s.sandbox,
        "prod",
        config_map("app"),
        json!({"spec": spec.with("/namespace", s.namespace.as_str())}),
    );

    let (outcome, requests) = s.requests_during(|| run(&s, "update environments/prod"));

    outcome.fails_with(&["matches several servers", "admin-2", "--context"]);
    assert!(requests.is_empty(), "{requests:#?}");
    run(&s, "update environments/prod --context admin").succeeds();
    assert!(s.exists(&config_map("app")));
}
