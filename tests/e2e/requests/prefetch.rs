//! The kinds of a large config are listed in advance, if most of their objects are the config's own.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::{config_map, crd, instance, namespace};
use crate::harness::{Edit, Scenario};

/// A kind that no other test has, so that the whole cluster's are known.
struct Widgets {
    scenario: Scenario,
    crd: Value,
    namespaces: [String; 3],
}

impl Widgets {
    fn new() -> Self {
        let scenario = Scenario::new();
        let crd = crd(&scenario.namespace, "Widget", json!({"properties": {"size": {"type": "integer"}}}));
        let namespaces = ["a", "b", "c"].map(|suffix| format!("{}-{suffix}", scenario.namespace));
        let foundations = namespaces.iter().map(|name| namespace(name)).chain([crd.clone()]);
        scenario.update(foundations).succeeds();
        Self { scenario, crd, namespaces }
    }

    /// Each name is in the first two namespaces.
    fn many(&self, count: usize) -> Vec<Value> {
        (0..count).map(|n| self.one(n % 2, &format!("w-{}", n / 2))).collect()
    }

    fn one(&self, namespace: usize, name: &str) -> Value {
        instance(&self.crd, name, json!({"size": 1}))
            .with("/metadata/namespace", &*self.namespaces[namespace])
    }

    /// The changes of an `update`, and its reads of widgets from their API version on.
    fn update(&self, scenario: &Scenario, objects: &[Value]) -> (Vec<String>, Vec<String>) {
        let (outcome, requests) = scenario.requests_during(|| scenario.update(objects));
        let prefix = format!("/apis/{}.example.com/v1", self.scenario.namespace);
        let reads = requests.iter().filter(|request| request.resource == "widgets" && !request.is_write());
        let reads = reads.filter_map(|request| request.uri.strip_prefix(&prefix)?.split("&continue").next());
        let changes = outcome.succeeds().changes().into_iter().map(String::from);
        let (mut changes, mut reads) = (Vec::from_iter(changes), Vec::from_iter(reads.map(String::from)));
        changes.sort();
        reads.sort();
        (changes, reads)
    }
}

#[rstest]
#[case::one_page(140, &["/widgets?limit=1", "/widgets?limit=500"])]
#[case::two_pages(520, &["/widgets?limit=1", "/widgets?limit=500", "/widgets?limit=500"])]
fn one_list_shows_drift_absence_and_garbage_in_every_namespace(#[case] count: usize, #[case] reads: &[&str]) {
    let widgets = Widgets::new();
    let (scenario, objects) = (&widgets.scenario, widgets.many(count));
    let tagged = scenario.with_flags(&["--gc-tag", &scenario.namespace]);
    tagged.update([objects.clone(), vec![widgets.one(2, "w-0")]].concat()).succeeds();
    let theirs = widgets.one(2, "w-1");
    scenario.create(&theirs);
    scenario.set(&objects[199 % count], "/spec/size", 2);
    scenario.delete(&objects[8]);

    let (changes, _) = widgets.update(&tagged, &objects);

    let ([a, b, c], drifted) = (&widgets.namespaces, 199 % count / 2);
    let expected = [
        format!("Creating widgets {a}.w-4"),
        format!("Garbage collecting widgets {c}.w-0"),
        format!("Updating widgets {b}.w-{drifted}"),
    ];
    assert_eq!(changes, expected);
    assert!(scenario.exists(&theirs));
    let (changes, found) = widgets.update(&tagged, &objects);
    assert_eq!((changes.len(), found), (0, Vec::from_iter(reads.iter().map(|read| read.to_string()))));
}

#[rstest]
#[case::a_quarter(12, true)]
#[case::less(13, false)]
fn a_kind_that_is_mostly_others_is_only_counted(#[case] others: usize, #[case] is_listed: bool) {
    let widgets = Widgets::new();
    let filling = (0..130).map(|n| config_map(&format!("ours-{n}")));
    let (scenario, objects) = (&widgets.scenario, Vec::from_iter(widgets.many(4).into_iter().chain(filling)));
    scenario.update(&objects).succeeds();
    for n in 0..others {
        scenario.create(&widgets.one(2, &format!("theirs-{n}")));
    }

    let (changes, reads) = widgets.update(scenario, &objects);

    let gets = reads.iter().filter(|read| read.starts_with("/namespaces/")).count();
    assert_eq!(
        (changes.len(), gets, reads.len()),
        if is_listed { (0, 0, 2) } else { (0, 4, 5) },
        "{reads:?}"
    );
}

#[test]
fn what_another_namespace_holds_is_not_taken_for_absent() {
    let widgets = Widgets::new();
    let (scenario, objects) = (&widgets.scenario, widgets.many(280));
    scenario.update(&objects).succeeds();
    // The renderer sees only the first namespace's.
    let [first, second] = [0, 1].map(|side| Value::from_iter(objects.iter().skip(side).step_by(2).cloned()));
    let files = [
        scenario.sandbox.file("first.jsonnet", first.to_string()),
        scenario.sandbox.file("second.json", second.to_string()),
    ];

    scenario.run(&["update", files[0], files[1]]).is_silent();
}

#[test]
fn a_target_reads_only_what_it_selects() {
    let widgets = Widgets::new();
    let (scenario, objects) = (&widgets.scenario, widgets.many(140));
    let (_, reads) = widgets.update(&scenario.with_flags(&["-t", "widget/w-0"]), &objects);
    assert!(reads.len() == 2 && reads.iter().all(|read| read.ends_with("/w-0")), "{reads:?}");
}

#[test]
fn environments_share_one_list_and_each_still_finds_its_own_garbage() {
    let widgets = Widgets::new();
    let (scenario, objects) = (&widgets.scenario, widgets.many(140));
    let (old, tag) = (widgets.one(0, "old"), |side| format!("{}-{side}", scenario.namespace));
    let update = |extra: &[Value]| {
        for side in [0, 1] {
            let own = objects.iter().skip(side).step_by(2).chain(extra.iter().filter(|_| side == 0));
            let config = format!(
                "{{ kubemeld:: {{ gcTag: '{}' }}, all: {} }}",
                tag(side),
                Value::from_iter(own.cloned())
            );
            scenario.sandbox.file(&format!("{side}.jsonnet"), config);
        }
        scenario.run(&["update", "--each", "0.jsonnet", "1.jsonnet"])
    };
    update(std::slice::from_ref(&old)).succeeds();
    scenario.set(&objects[3], "/spec/size", 2);
    scenario.delete(&objects[8]);

    update(&[]).succeeds();

    assert!(!scenario.exists(&old) && scenario.exists(&objects[8]));
    assert_eq!(scenario.field(&objects[3], "/spec/size"), 1);
    let (outcome, requests) = scenario.requests_during(|| update(&[]));
    outcome.is_silent();
    let reads = requests.iter().filter(|one| one.resource == "widgets" && !one.uri.contains("labelSelector"));
    assert_eq!(
        Vec::from_iter(reads.filter_map(|one| one.uri.rsplit('/').next())),
        ["widgets?limit=1", "widgets?limit=500"]
    );
}
