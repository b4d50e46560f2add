//! A chart's `lookup` reads the cluster through the relay, as the run's user.

use std::process::Command;

use rstest::rstest;
use serde_json::{Value, json};

use super::chart::Chart;
use crate::harness::gc::is_deleted;
use crate::harness::objects::*;
use crate::harness::programs::program;
use crate::harness::sops::shows_no_value;
use crate::harness::tools::tool;
use crate::harness::{Edit, Outcome};

/// Sets `$word` to the password of the Secret `login`, or to a new one.
const PASSWORD: &str = "{{ $word := dig `data` `pw` (randAlphaNum 20 | b64enc) (lookup `v1` `Secret` .Release.Namespace `login`) | b64dec }}";

fn login(password: &str) -> Value {
    object("v1", "Secret", "login").with("/stringData/pw", password)
}

fn settings(text: &str) -> Value {
    config_map("settings").with("/data/text", text)
}

#[rstest]
#[case::by_name(
    "dig `data` `region` `none` (lookup `v1` `ConfigMap` .Release.Namespace `platform`)",
    "north"
)]
#[case::missing("len (lookup `v1` `ConfigMap` .Release.Namespace `absent`)", "0")]
#[case::list("(first (lookup `v1` `ConfigMap` .Release.Namespace ``).items).data.region", "north")]
#[case::cluster_wide("(lookup `v1` `Namespace` `` .Release.Namespace).status.phase", "Active")]
#[case::of_a_group("len (lookup `apps/v1` `Deployment` .Release.Namespace ``).items", "0")]
fn a_look_up_gives_what_the_cluster_has(
    #[values("helm", "helm-3")] helm: &'static str,
    #[case] action: &str,
    #[case] wanted: &str,
) {
    let chart = Chart::new(helm);
    chart.s.create(&config_map("platform").with("/data/region", "north"));
    chart.template("a", settings(&format!("{{{{ {action} }}}}")));

    chart.deploy("main.jsonnet");

    assert_eq!(chart.s.field(&settings(""), "/data/text"), wanted);
}

#[rstest]
fn a_denied_look_up_is_an_error_and_nothing_is_written(#[values("helm", "helm-3")] helm: &'static str) {
    let chart = Chart::new(helm);
    chart.s.create(&role("writer", &["configmaps"], &["get", "list", "create", "update"]));
    chart.s.create(&role_binding("writer", "writer", "nobody"));
    chart.template("a", format!("{PASSWORD}\n{}", settings("{{ $word }}")));

    let outcome = chart.s.without_writing(|| chart.run("update main.jsonnet --context nobody"));

    outcome.fails_with(&["look-up", "secrets", "login", "forbidden"]);
}

#[test]
fn helm_sends_the_cluster_nothing_but_its_look_ups() {
    let chart = Chart::new("helm");
    chart.template("a", format!("{PASSWORD}\n{}", settings("{{ len $word }}")));

    let (shown, requests) =
        chart.s.requests_during(|| chart.run("show main.jsonnet --chart-capabilities cluster"));

    shown.succeeds();
    let for_objects = requests.iter().filter(|request| !request.resource.is_empty());
    assert_eq!(
        Vec::from_iter(for_objects.map(|request| (&*request.verb, &*request.resource))),
        [("get", "secrets")]
    );
}

#[test]
fn a_looked_up_value_is_masked_wherever_it_lands_and_after_it_has_changed() {
    let chart = Chart::new("helm");
    chart.s.create(&login("hunter-one"));
    chart.template("a", format!("{PASSWORD}\n{}", settings("db://shop:{{ $word }}@db")));
    shows_no_value(chart.run("diff main.jsonnet").differs());
    chart.deploy("main.jsonnet");

    chart.s.edit(&login(""), json!({"stringData": {"pw": "hunter-two"}}));

    for flag in ["", " -o json", " -o markdown"] {
        shows_no_value(chart.run(&format!("diff main.jsonnet -vv{flag}")).differs());
    }
    chart.template("a", settings("plain"));
    shows_no_value(chart.run("diff main.jsonnet").differs());
    chart.template("a", format!("{PASSWORD}{{{{ fail $word }}}}"));
    shows_no_value(chart.run("diff main.jsonnet").exits(1));
    program(&chart.s.sandbox, "grep", "-rq hunter home").exits(1);
}

#[test]
fn a_password_that_the_chart_has_made_is_found_in_silence_and_by_a_saved_plan() {
    let chart = Chart::new("helm");
    let secret = login("{{ $word }}").with("/stringData/user", "admin");
    chart.template("a", format!("{PASSWORD}\n{secret}\n---\n{}", settings("admin:{{ $word }}")));
    chart.deploy("main.jsonnet");
    let before = chart.s.live(&settings(""));

    chart.template("b", config_map("other").with("/data/user", "admin"));
    let diff = chart.run("diff main.jsonnet --save-plan app.plan");

    assert!(diff.differs().stdout.contains("user: admin"), "{diff}");
    assert_eq!(chart.run("update --plan app.plan").succeeds().changes().len(), 1);
    assert_eq!(chart.s.live(&settings("")), before);
}

#[rstest]
fn a_checksum_of_a_new_password_is_the_one_that_the_next_run_renders(
    #[values("helm", "helm-3")] helm: &'static str,
) {
    const CHECKSUM: &str = "/spec/template/metadata/annotations/checksum~1secret";
    let chart = Chart::new(helm);
    let checksum = "{{ include (print .Template.BasePath `/a.yaml`) . | sha256sum }}";
    chart.template("a", format!("{PASSWORD}\n{}", login("{{ $word }}")));
    chart.template(
        "b",
        deployment("web")
            .with(CHECKSUM, checksum)
            .with("/spec/template/spec/imagePullSecrets", json!([{"name": "login"}])),
    );
    chart.deploy("main.jsonnet");
    let first = chart.s.field(&deployment("web"), CHECKSUM);

    chart.s.edit(&login(""), json!({"data": {"pw": null}}));
    chart.deploy("main.jsonnet");

    assert_ne!(chart.s.field(&deployment("web"), CHECKSUM), first);
}

#[test]
fn a_field_that_a_chart_copies_from_its_own_object_is_no_change() {
    let chart = Chart::new("helm");
    let address =
        "{{ with lookup `v1` `Service` .Release.Namespace `web` }}clusterIP: {{ .spec.clusterIP }}{{ end }}";
    let template = |port| {
        format!(
            "apiVersion: v1\nkind: Service\nmetadata: {{name: web}}\nspec:\n  ports: [{{port: {port}}}]\n  {address}"
        )
    };
    chart.template("a", template(80));
    chart.deploy("main.jsonnet");

    chart.template("b", settings("plain"));
    chart.run("diff main.jsonnet --save-plan app.plan").differs();
    assert_eq!(chart.run("update --plan app.plan --wait").succeeds().changes().len(), 1);

    chart.template("a", template(81)).deploy("main.jsonnet");
    assert_eq!(chart.s.field(&service("web"), "/spec/ports/0/port"), 81);
}

#[test]
fn what_a_chart_leaves_out_once_it_finds_it_is_not_collected() {
    let chart = Chart::new("helm");
    chart.template("a", settings("plain"));
    chart.template_if(
        "b",
        "not (lookup `v1` `Secret` .Release.Namespace `login`)",
        &login("{{ randAlphaNum 20 }}"),
    );

    chart.deploy("main.jsonnet --gc-tag TAG");
    assert!(!is_deleted(&chart.s, &login("")));

    chart.template("b", "");
    chart.deploy("main.jsonnet --gc-tag TAG");
    assert!(is_deleted(&chart.s, &login("")));
}

/// Writes a program that stands in front of the real helm, and runs `code` in the shell before each rendering.
fn wrap_helm(chart: &Chart, code: &str) -> std::path::PathBuf {
    let script = format!(
        "#!/bin/sh\nif [ \"$1\" = template ]; then {code}; fi\nexec '{}' \"$@\"",
        tool("helm").display()
    );
    let path = chart.s.sandbox.path("wrapper");
    // Were this process to write the file, another test's fork could hold it open: "text file busy".
    let mut write = Command::new("sh");
    write.args(["-c", r#"printf '%s\n' "$1" >"$0" && chmod +x "$0""#]).arg(&path).arg(script);
    Outcome::from(write.output().unwrap()).succeeds();
    path
}

#[test]
fn the_relay_only_reads_and_only_for_its_token_and_helm_gets_no_login() {
    let chart = Chart::new("helm");
    chart.s.create(&login("hunter-one"));
    chart.template("a", settings("plain"));
    let path = format!("api/v1/namespaces/{}/secrets/login", chart.s.namespace);
    let status = "curl --noproxy '*' -s -o /dev/null -w '%{http_code} '";
    let requests = [
        format!("$HELM_KUBEAPISERVER/{path}"),
        format!("${{HELM_KUBEAPISERVER%/*}}/{path}"),
        format!("-X DELETE $HELM_KUBEAPISERVER/{path}"),
        format!("$HELM_KUBEAPISERVER/{}", path.replace("secrets/login", "pods/a/log")),
    ];
    let code = requests.map(|request| format!("{status} {request} >>statuses")).join("; ");
    let wrapper = wrap_helm(&chart, &format!("{code}; {{ env; echo \"$@\"; }} >seen"));

    chart.kubemeld("diff main.jsonnet").env("TANKA_HELM_PATH", wrapper).run().differs();

    assert!(
        chart.s.sandbox.read("statuses").starts_with("200 401 405 400 "),
        "{}",
        chart.s.sandbox.read("statuses")
    );
    let seen = chart.s.sandbox.read("seen");
    assert!(seen.contains("KUBECONFIG=/dev/null") && !seen.contains(&chart.s.token("admin")), "{seen}");
}

#[test]
fn the_cache_hides_no_change_of_the_cluster() {
    let chart = Chart::new("helm");
    let text = || {
        let show = chart.kubemeld("show -o json main.jsonnet --chart-capabilities cluster");
        show.objects()[0].text("/data/text").to_owned()
    };
    let version = format!("{}.example.com/v1", chart.s.namespace);
    chart.template("a", settings(&format!("{{{{ .Capabilities.APIVersions.Has `{version}` }}}}")));
    assert_eq!(text(), "false");
    let kind = crd(&chart.s.namespace, "Monitor", json!({}));
    chart.s.update([&kind, &instance(&kind, "one", json!({}))]).succeeds();
    assert_eq!(text(), "true");

    chart.template("a", settings("{{ empty (lookup `v1` `ConfigMap` .Release.Namespace `platform`) }}"));
    assert_eq!(text(), "true");
    chart.s.create(&config_map("platform"));
    assert_eq!(text(), "false");
}
