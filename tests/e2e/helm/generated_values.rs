//! A value that a chart makes up is made once. The charts run in the real helm.

use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::faults::{Effect, Proxy};
use crate::harness::objects::*;
use crate::harness::programs::commit;
use crate::harness::tools::path_with;
use crate::harness::{Edit, Outcome, Scenario};

const CHECKSUM: &str = "/spec/template/metadata/annotations/checksum~1secret";
const PASSWORD: &str = "{{ $word := .Values.word | default (randAlphaNum 20) }}";
const CERTIFICATE: &str = "{{ $ca := genCA `shop-ca` 30 }}{{ $cert := genSignedCert `shop` nil (list (.Values.host | default `a.test`)) 30 $ca }}";

/// A scenario whose `main.jsonnet` renders one template.
struct Chart(Scenario);

impl Chart {
    fn new(variables: &str, objects: &[&Value]) -> Self {
        let chart = Self(Scenario::new());
        chart.0.sandbox.file("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
        chart.set_template(variables, objects);
        chart.set_values(json!({}));
        chart
    }

    fn set_template(&self, variables: &str, objects: &[&Value]) {
        let documents = Vec::from_iter(objects.iter().map(ToString::to_string));
        self.0.sandbox.file("shop/templates/all.yaml", format!("{variables}\n{}", documents.join("\n---\n")));
    }

    fn set_values(&self, values: Value) {
        let options = format!("{{ calledFrom: std.thisFile, values: {values} }}");
        self.0.sandbox.file("main.jsonnet", format!("std.native('helmTemplate')('shop', 'shop', {options})"));
    }

    fn run(&self, line: &str) -> Outcome {
        self.0.kubemeld(&Vec::from_iter(line.split(' '))).env("PATH", path_with("helm")).run()
    }

    /// Updates, and asserts that a second run is silent. Gives the number of changes.
    #[track_caller]
    fn deploy(&self) -> usize {
        let update = self.run("update main.jsonnet");
        assert!(!update.succeeds().stderr.contains("warning"), "{update}");
        self.0.without_writing(|| self.run("diff main.jsonnet")).is_silent();
        self.0.without_writing(|| self.run("update main.jsonnet")).is_silent();
        update.changes().len()
    }

    #[track_caller]
    fn stored(&self, secret: &Value, key: &str) -> String {
        decode(&self.0.field(secret, &format!("/data/{key}")))
    }
}

fn decode(encoded: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
}

fn login() -> Value {
    secret("login")
        .with("/stringData", json!({"password": "{{ $word }}", "user": "{{ .Values.user | default `a` }}"}))
}

fn web(checksum: &str) -> Value {
    let uses_login = json!([{"secretRef": {"name": "login"}}]);
    deployment("web").with(CHECKSUM, checksum).with(&format!("{CONTAINER}/envFrom"), uses_login)
}

#[rstest]
fn a_password_stays_until_one_is_given(#[values(false, true)] is_hook: bool) {
    let mut login = login();
    if is_hook {
        login = login.with("/metadata/annotations/helm.sh~1hook", "pre-install,pre-upgrade");
    }
    let settings = config_map("settings").with("/data/step", "{{ .Values.step }}");
    let chart = Chart::new(PASSWORD, &[&login, &settings]);
    chart.deploy();
    let first = chart.stored(&login, "password");

    chart.set_values(json!({"step": 1, "user": "b"}));
    chart.deploy();
    assert_eq!([chart.stored(&login, "password"), chart.stored(&login, "user")], [first, "b".into()]);

    for values in [json!({"step": 2, "word": "given"}), json!({"step": 3})] {
        chart.set_values(values);
        chart.deploy();
        assert_eq!(chart.stored(&login, "password"), "given");
    }
    chart.run("validate main.jsonnet").is_silent();
}

#[rstest]
#[case::punctuation("{{ randAscii 24 | b64enc }}")]
#[case::bytes("{{ randBytes 32 }}")]
#[case::encoded_twice("{{ randAlphaNum 16 | b64enc | b64enc }}")]
#[case::uuid("{{ uuidv4 | b64enc }}")]
#[case::digits("{{ randNumeric 12 | b64enc }}")]
#[case::private_key("{{ genPrivateKey `ecdsa` | b64enc }}")]
#[case::time("{{ now | date `2006-01-02T15:04:05Z` | b64enc }}")]
fn each_of_helms_generators_is_silent_the_second_time(#[case] template: &str) {
    assert_eq!(Chart::new("", &[&secret("login").with("/data/value", template)]).deploy(), 1);
}

#[test]
fn a_change_beside_a_value_is_applied_and_one_in_its_line_is_refused() {
    let text = "level: {{ .Values.level }}\nurl: db://app:{{ randAlphaNum 20 }}@{{ .Values.host }}";
    let settings = secret("settings").with("/stringData/file", text);
    let chart = Chart::new("", &[&settings]);
    chart.set_values(json!({"level": "info", "host": "one"}));
    chart.deploy();
    let first = chart.stored(&settings, "file");

    chart.set_values(json!({"level": "debug", "host": "one"}));
    chart.deploy();
    assert_eq!(chart.stored(&settings, "file"), first.replace("level: info", "level: debug"));

    chart.set_values(json!({"level": "debug", "host": "two"}));
    for command in ["diff main.jsonnet", "update main.jsonnet"] {
        chart
            .0
            .without_writing(|| chart.run(command))
            .fails_with(&["data.file", "give the chart that value"]);
    }
}

#[test]
fn new_and_changed_fields_that_use_a_value_get_the_live_one() {
    let url = |host: &str| secret("url").with("/stringData/url", format!("db://app:{{{{ $word }}}}@{host}"));
    let chart = Chart::new(PASSWORD, &[&login(), &url("one")]);
    chart.deploy();
    let password = chart.stored(&login(), "password");

    let web = web("{{ sha256sum $word }}").with(ENV, json!([{"name": "WORD", "value": "{{ $word }}"}]));
    chart.set_template(PASSWORD, &[&login(), &url("two"), &web]);
    assert_eq!(chart.deploy(), 2);

    assert_eq!(chart.stored(&url("two"), "url"), format!("db://app:{password}@two"));
    assert_eq!(chart.0.field(&web, &format!("{ENV}/0/value")), password);
    let digest = <sha2::Sha256 as sha2::Digest>::digest(&password);
    assert_eq!(
        chart.0.field(&web, CHECKSUM),
        String::from_iter(digest.iter().map(|byte| format!("{byte:02x}")))
    );
}

#[test]
fn a_checksum_changes_with_a_real_change_and_only_then() {
    let web = web("{{ print (randAlphaNum 9) .Values.user | sha256sum }}")
        .with(IMAGE, "web:{{ .Values.tag | default 1 }}");
    let chart = Chart::new(PASSWORD, &[&login(), &web]);
    chart.deploy();
    let first = chart.0.field(&web, CHECKSUM);

    chart.set_values(json!({"tag": 2}));
    assert_eq!(chart.deploy(), 1);
    assert_eq!(chart.0.field(&web, CHECKSUM), first);

    // As after a kill, the Secret is written and the workload is not.
    chart.set_values(json!({"tag": 2, "user": "b"}));
    chart.run("update main.jsonnet -t secret/login").succeeds();
    assert_eq!(chart.deploy(), 1);
    assert_ne!(chart.0.field(&web, CHECKSUM), first);
}

#[test]
fn a_comparison_with_a_revision_shows_only_real_changes() {
    let chart =
        Chart::new(PASSWORD, &[&login(), &web("{{ print (randAlphaNum 20) .Values.user | sha256sum }}")]);
    commit(&chart.0.sandbox);

    let compare = || chart.run("diff main.jsonnet --against HEAD");
    compare().is_silent();

    chart.set_values(json!({"user": "b"}));

    let diff = compare();
    assert!(diff.differs().stdout.contains("# config change: data.user, metadata"), "{diff}");
    assert!(diff.stdout.contains("its pods will restart"), "{diff}");
}

#[test]
fn a_saved_plan_keeps_the_live_values() {
    let chart = Chart::new(PASSWORD, &[&login(), &web("{{ randAlphaNum 9 | sha256sum }}")]);
    chart.deploy();
    let password = chart.stored(&login(), "password");
    chart.set_values(json!({"user": "b"}));

    chart.run("diff main.jsonnet --save-plan app.plan").differs();
    chart.run("update --plan app.plan").succeeds();

    assert_eq!([chart.stored(&login(), "password"), chart.stored(&login(), "user")], [password, "b".into()]);
    assert_eq!(chart.deploy(), 0);
}

#[rstest]
#[case::its_names_change(false)]
#[case::its_secret_is_lost(true)]
fn a_certificate_is_replaced_with_its_key_and_its_authority(#[case] loses_the_secret: bool) {
    let pair = secret("pair")
        .with("/data", json!({"crt": "{{ b64enc $cert.Cert }}", "key": "{{ b64enc $cert.Key }}"}));
    let trust = config_map("trust").with("/data/ca", "{{ b64enc $ca.Cert }}");
    let signing = secret("signing").with("/data/key", "{{ genPrivateKey `ecdsa` | b64enc }}");
    let chart = Chart::new(CERTIFICATE, &[&pair, &trust, &signing]);
    let values = || {
        let authority = decode(&chart.0.field(&trust, "/data/ca"));
        [chart.stored(&pair, "crt"), chart.stored(&pair, "key"), authority, chart.stored(&signing, "key")]
    };
    chart.deploy();
    let before = values();

    if loses_the_secret {
        chart.0.delete(&pair);
    } else {
        chart.set_values(json!({"host": "b.test"}));
    }
    chart.run("update main.jsonnet").succeeds();

    let after = values();
    assert_eq!(
        Vec::from_iter(before.iter().zip(&after).map(|(old, new)| old == new)),
        [false, false, false, true]
    );
    chart.0.sandbox.write("crt.pem", &after[0]).write("ca.pem", &after[2]);
    let verified =
        chart.0.sandbox.isolated("openssl").args(["verify", "-CAfile", "ca.pem", "crt.pem"]).output();
    Outcome::from(verified.unwrap()).succeeds();
}

#[test]
fn a_salted_hash_follows_its_password() {
    let users = secret("users").with("/stringData/htpasswd", "{{ htpasswd `admin` $word }}");
    let chart = Chart::new(PASSWORD, &[&login(), &users]);
    let is_hash_of = |word: &str| {
        bcrypt::verify(word, chart.stored(&users, "htpasswd").trim_start_matches("admin:")).unwrap()
    };
    chart.deploy();
    assert!(is_hash_of(&chart.stored(&login(), "password")));

    for word in ["first", "second"] {
        chart.set_values(json!({"word": word}));
        chart.deploy();
        assert!(is_hash_of(word));
    }
}

#[test]
fn what_refers_to_a_generated_name_follows_it() {
    let named = config_map("settings-{{ $id }}");
    let user = config_map("user").with("/data/uses", "settings-{{ $id }}");
    let chart = Chart::new("{{ $id := randAlpha 10 | lower }}", &[&named, &user]);
    let update = format!("update main.jsonnet --gc-tag {}", chart.0.namespace);
    for _ in 0..2 {
        chart.run(&update).succeeds();
        assert!(chart.0.exists(&config_map(chart.0.field(&user, "/data/uses").as_str().unwrap())));
    }
}

#[test]
fn a_generated_value_that_is_create_only_gets_no_warning() {
    let login = login().with("/metadata/annotations/kubemeld~1create-only", "data.password");
    assert_eq!(Chart::new(PASSWORD, &[&login]).deploy(), 1);
}

#[test]
fn each_user_keeps_their_own_password() {
    let text =
        "users:\n{{ range .Values.users }}- name: {{ . }}\n  password: {{ randAlphaNum 12 }}\n{{ end }}";

    let accounts = secret("accounts").with("/stringData/file", text);
    let chart = Chart::new("", &[&accounts]);
    let deploy = |users: Value| {
        chart.set_values(json!({"users": users}));
        chart.deploy();
        let stored = chart.stored(&accounts, "file");
        Vec::from_iter(stored.lines().filter(|line| line.contains("password")).map(String::from))
    };
    let first = deploy(json!(["bob", "carol"]));

    let more = deploy(json!(["alice", "bob", "carol"]));
    assert_eq!(more[1..], first);
    assert!(!first.contains(&more[0]));

    assert_eq!(deploy(json!(["carol"])), first[1..]);
}

#[rstest]
fn a_list_of_passwords_in_one_line_cannot_change_its_length(#[values(1, 3)] count: u32) {
    let list = "{{ $first }}{{ range until (sub .Values.count 1 | int) }},{{ randAlphaNum 10 }}{{ end }}";
    let passwords = secret("passwords").with("/stringData", json!({"first": "{{ $first }}", "all": list}));
    let chart = Chart::new("{{ $first := randAlphaNum 10 }}", &[&passwords]);
    chart.set_values(json!({"count": 2}));
    chart.deploy();

    chart.set_values(json!({"count": count}));

    chart.run("update main.jsonnet").fails_with(&["data.all", "give the chart that value"]);
}

#[test]
fn a_generated_argument_is_known_by_its_flag() {
    let arguments = |all: Value| deployment("web").with(&format!("{CONTAINER}/args"), all);
    let token = "{{ randAlphaNum 16 }}";
    let first = arguments(json!(["--log-level=info", "--token", token, "--key={{ randAlphaNum 12 }}"]));
    let chart = Chart::new("", &[&first]);
    let live = || chart.0.field(&first, &format!("{CONTAINER}/args"));
    chart.deploy();
    let before = live();

    let moved = json!([
        "--key={{ randAlphaNum 12 }}",
        "--log-level=warn",
        "--salt",
        "{{ randAlphaNum 9 }}",
        "--token",
        token
    ]);
    chart.set_template("", &[&arguments(moved)]);
    chart.run("update main.jsonnet").succeeds();

    let after = live();
    assert_eq!([&after[0], &after[1], &after[5]], [&before[3], &json!("--log-level=warn"), &before[2]]);
}

#[test]
fn what_a_filter_makes_anew_is_not_kept() {
    let chart = Chart::new(PASSWORD, &[&login(), &config_map("sealed").with("/data/colour", "SEAL")]);
    let update = || {
        let arguments = ["update", "main.jsonnet", "--filter", "sed s/SEAL/$$/"];
        chart.0.kubemeld(&arguments).env("PATH", path_with("helm")).run()
    };
    update().succeeds();

    assert_eq!(update().succeeds().changes(), [format!("Updating configmaps {}.sealed", chart.0.namespace)]);
}

#[test]
fn of_two_first_installs_the_later_does_not_replace_the_password() {
    let chart = Chart::new(PASSWORD, &[&login()]);
    let other = Chart(chart.0.clone());
    let first = Arc::new(OnceLock::new());
    let noted = first.clone();
    let proxy = Proxy::start(move |call| {
        if call.method == "POST" {
            other.deploy();
            noted.get_or_init(|| other.stored(&login(), "password"));
        }
        Effect::Pass
    });

    Chart(proxy.before(&chart.0)).run("update main.jsonnet").fails_with(&["created meanwhile", "run again"]);

    assert_eq!(Some(&chart.stored(&login(), "password")), first.get());
    assert_eq!(chart.deploy(), 0);
}
