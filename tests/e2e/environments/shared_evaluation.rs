//! Environments share what they evaluate, and none may see another's values.

use rstest::rstest;
use serde_json::json;

use crate::harness::environments::environment;
use crate::harness::objects::*;
use crate::harness::programs::offline;
use crate::harness::{Edit, Sandbox};

const COUNT: usize = 14;
const LIBRARIES: usize = 6;

/// What a library may compute its fields from. `NEXT` is a later library.
const TERMS: [&str; 13] = [
    "'constant'",
    "(import 'tk').env.metadata.name",
    "std.extVar('tanka.dev/' + 'environment').spec.namespace",
    "(local own = std; own.extVar)('tanka.dev/environment').metadata.name",
    "import 'overridden.libsonnet'",
    "importstr 'overridden.libsonnet'",
    "import 'vendored.libsonnet'",
    "std.extVar('code')",
    "(import 'NEXT').a",
    "(import 'NEXT').b",
    "(import 'NEXT').call()",
    "(import 'NEXT').apply(function() (import 'tk').env.metadata.name)",
    "(import '../environments/0/own.libsonnet')",
];

fn random_project(seed: u64) -> Sandbox {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
    for n in 0..LIBRARIES {
        let usable = if n + 1 == LIBRARIES { &TERMS[..8] } else { &TERMS[..] };
        let [a, b, call] =
            [(); 3].map(|()| random.choice(usable).unwrap().replace("NEXT", &format!("{}.libsonnet", n + 1)));
        sandbox.file(
            &format!("lib/{n}.libsonnet"),
            format!("local b = {b}; {{ a: {a}, b: b, call():: {call}, apply(f):: f() }}"),
        );
    }
    sandbox.file("lib/overridden.libsonnet", "'lib'");
    sandbox.file("vendor/vendored.libsonnet", "'vendor'");
    sandbox.file("environments/0/own.libsonnet", "(import 'tk').env.metadata.name");
    for name in (0..COUNT).map(|n| n.to_string()) {
        let mut read = || {
            format!(
                "(import '{}.libsonnet').{}",
                random.usize(..LIBRARIES),
                random.choice(["a", "b", "call()"]).unwrap()
            )
        };
        let source =
            format!("{} + {{ data: {{ x: {}, y: {}, z: {} }} }}", config_map(&name), read(), read(), read());
        environment(&sandbox, &name, source, json!({"spec": {"namespace": format!("space-{name}")}}));
        for file in
            ["overridden.libsonnet", "vendor/vendored.libsonnet"].into_iter().filter(|_| random.u8(..3) == 0)
        {
            sandbox.file(&format!("environments/{name}/{file}"), format!("'own {name}'"));
        }
    }
    sandbox
}

#[rstest]
fn each_renders_as_it_does_alone(#[values(1, 2, 3, 4, 5, 6)] seed: u64) {
    let sandbox = random_project(seed);
    let show = |input: &[&str]| {
        sandbox.show(input).args(["--ext-code", "code=import 'overridden.libsonnet'"]).objects()
    };
    let together = show(&["--each", "environments"]);
    assert_eq!(together.len(), COUNT);
    for object in together {
        assert_eq!(show(&[&format!("environments/{}", object.text("/metadata/name"))]), [object]);
    }
}

#[test]
fn a_library_is_evaluated_once_a_thread_though_its_importer_reads_the_environment() {
    let sandbox = Sandbox::new();
    sandbox.file("vendor/large.libsonnet", "std.trace('large', 'red')");
    let app = "{ data: { colour: import 'large.libsonnet', name: std.trace('app', (import 'tk').env.metadata.name) } }";
    sandbox.file("lib/app.libsonnet", format!("{} + {app}", config_map("x")));
    for n in 0..40 {
        environment(&sandbox, &n.to_string(), "import 'app.libsonnet'", json!({}));
    }
    let traces = offline(&sandbox, "show --each environments").succeeds().stderr.clone();
    assert!((1..=4).contains(&traces.matches("TRACE: large").count()), "{traces}");
    assert!((0..40).all(|n| traces.contains(&format!("[environments/{n}] TRACE: app"))), "{traces}");
}

#[test]
fn one_environments_failure_in_a_library_is_not_the_next_ones() {
    let sandbox = Sandbox::new();
    sandbox.file("lib/app.libsonnet", format!("{} + {{ data: import 'needed.libsonnet' }}", config_map("x")));
    for n in 10..30 {
        environment(&sandbox, &n.to_string(), "import 'app.libsonnet'", json!({}));
        if n % 3 > 0 {
            sandbox.file(&format!("environments/{n}/needed.libsonnet"), "{}");
        }
    }
    let show = offline(&sandbox, "show --each environments");
    let failed: Vec<_> = show
        .exits(1)
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("error: [environments/")?.get(..2))
        .collect();
    assert_eq!((failed, show.stdout.as_str()), (vec!["12", "15", "18", "21", "24", "27"], ""));
}
