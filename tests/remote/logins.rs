//! A registry that wants a login, and Docker's ways of keeping one.

use base64::prelude::{BASE64_STANDARD, Engine};
use rstest::rstest;
use serde_json::json;

use crate::harness::{Guard, IDENTITY_TOKEN, LOGIN, Outcome, Registry, Sandbox};

const CONFIG: &str = "home/.docker/config.json";

fn push(project: &Sandbox, registry: &Registry) -> Outcome {
    project.write("app.jsonnet", "7").run_line(&format!("pack {}/web:1 app.jsonnet", registry.host))
}

fn pull(project: &Sandbox, registry: &Registry) -> Outcome {
    project.run_line(&format!("eval -o json oci://{}/web:1", registry.host))
}

fn stored_login(registry: &Registry, password: &str) -> String {
    let auth = BASE64_STANDARD.encode(format!("{}:{password}", LOGIN.0));
    json!({"auths": {&registry.host: {"auth": auth}}}).to_string()
}

#[test]
fn the_login_in_dockers_config_is_used() {
    let registry = Registry::private();
    let (author, user) = (Sandbox::bare(), Sandbox::bare());
    push(author.write(CONFIG, stored_login(&registry, LOGIN.1)), &registry).succeeds();
    user.write("elsewhere/config.json", stored_login(&registry, LOGIN.1));
    let mut command = user.command(&format!("eval -o json oci://{}/web:1", registry.host));
    assert_eq!(Outcome::from(command.env("DOCKER_CONFIG", "elsewhere").output().unwrap()).json(), 7);
}

#[test]
fn a_missing_or_wrong_login_says_how_to_log_in() {
    let registry = Registry::private();
    let project = Sandbox::bare();
    for config in ["{}".into(), stored_login(&registry, "hunter2")] {
        project.write(CONFIG, config);
        for outcome in [push(&project, &registry), pull(&project, &registry)] {
            assert!(!outcome.fails_with(&[&registry.host, "docker login"]).text().contains("hunter2"));
        }
    }
}

#[rstest]
fn a_credential_helper_is_asked_about_the_registry(#[values(true, false)] is_for_all: bool) {
    let registry = Registry::private();
    let (project, answer) = (Sandbox::bare(), json!({"Username": LOGIN.0, "Secret": LOGIN.1}));
    let config = if is_for_all {
        json!({"credsStore": "safe"})
    } else {
        json!({"credHelpers": {&registry.host: "safe"}})
    };
    project.program(
        "docker-credential-safe",
        &format!("read -r host; echo \"$1 $host\" >asked; echo '{answer}'"),
    );
    push(project.write(CONFIG, config.to_string()), &registry).succeeds();
    assert_eq!(pull(&project, &registry).json(), 7);
    assert_eq!(project.read("asked"), format!("get {}\n", registry.host));
}

#[test]
fn a_helper_with_no_login_leaves_an_open_registry_usable() {
    let registry = Registry::open();
    let project = Sandbox::bare();
    project.program(
        "docker-credential-safe",
        "read -r _; echo credentials not found in native keychain; exit 1",
    );
    push(project.write(CONFIG, r#"{"credsStore": "safe"}"#), &registry).succeeds();
}

#[rstest]
#[case(r#"{"credsStore": "absent"}"#, "", "cannot run the credential helper")]
#[case(r#"{"credsStore": "safe"}"#, "exit 1", "docker-credential-safe failed")]
#[case(r#"{"credsStore": "safe"}"#, "echo hunter2", "gave no login")]
#[case(r#"{"auths": "#, "", "config.json is malformed")]
fn a_broken_set_up_is_named(#[case] config: &str, #[case] helper: &str, #[case] cause: &str) {
    let registry = Registry::private();
    let project = Sandbox::bare();
    project.write(CONFIG, config).program("docker-credential-safe", &format!("read -r _; {helper}"));
    assert!(!pull(&project, &registry).fails_with(&[cause]).text().contains("hunter2"));
}

#[rstest]
fn the_login_reaches_a_registry_however_it_asks(
    #[values(Guard::BasicUnannounced, Guard::Bearer, Guard::BearerUnannounced, Guard::BearerShortLived)]
    guard: Guard,
) {
    let (project, registry) = (Sandbox::bare(), Registry::behind(guard));
    push(project.write(CONFIG, stored_login(&registry, LOGIN.1)), &registry).succeeds();
    assert_eq!(pull(&project, &registry).json(), 7);
    let wrong = pull(project.write(CONFIG, stored_login(&registry, "hunter2")), &registry);
    assert!(!wrong.fails_with(&[&registry.host]).text().contains("hunter2"));
}

#[test]
fn one_token_serves_a_whole_pull_and_needs_no_login_where_the_registry_is_public() {
    let (author, registry) = (Sandbox::bare(), Registry::behind(Guard::BearerPublic));
    push(&author, &registry).fails_with(&["docker login"]);
    push(author.write(CONFIG, stored_login(&registry, LOGIN.1)), &registry).succeeds();
    assert_eq!(pull(&Sandbox::bare(), &registry).json(), 7);
    assert_eq!(registry.gate.requests("/token"), 3);
}

#[rstest]
fn an_identity_token_is_exchanged(
    #[values(Guard::Bearer, Guard::BearerWithoutOauth)] guard: Guard,
    #[values(true, false)] is_from_helper: bool,
) {
    let (project, registry) = (Sandbox::bare(), Registry::behind(guard));
    let log_in = |token: &str| {
        let answer = json!({"Username": "<token>", "Secret": token});
        let config = json!({
            "credsStore": if is_from_helper { "safe" } else { "" },
            "auths": {&registry.host: {"identitytoken": if is_from_helper { "stale" } else { token }}},
        });
        project
            .write(CONFIG, config.to_string())
            .program("docker-credential-safe", &format!("echo '{answer}'"))
    };
    push(log_in(IDENTITY_TOKEN), &registry).succeeds();
    assert_eq!(pull(&project, &registry).json(), 7);
    assert!(!pull(log_in("hunter2"), &registry).fails_with(&["docker login"]).text().contains("hunter2"));
}

#[test]
fn the_file_serves_after_no_login_where_the_store_has_none() {
    let (project, registry) = (Sandbox::bare(), Registry::behind(Guard::BearerPublic));
    let with_store =
        |password| stored_login(&registry, password).replacen('{', r#"{"credsStore": "safe", "#, 1);
    project.program("docker-credential-safe", "echo credentials not found in native keychain; exit 1");
    push(project.write(CONFIG, with_store(LOGIN.1)), &registry).succeeds();
    assert_eq!(pull(project.write(CONFIG, with_store("stale")), &registry).json(), 7);
}

#[test]
fn a_stale_login_leaves_an_open_registry_usable() {
    let (project, registry) = (Sandbox::bare(), Registry::behind(Guard::OpenButStrict));
    push(project.write(CONFIG, stored_login(&registry, "stale")), &registry).succeeds();
}

#[test]
fn the_variable_holds_a_login_too_and_an_empty_folder_is_the_default() {
    let (project, registry) = (Sandbox::bare(), Registry::private());
    let push_with = |name: &str, value: &str| {
        let mut command =
            project.write("app.jsonnet", "7").command(&format!("pack {}/web:1 app.jsonnet", registry.host));
        Outcome::from(command.env(name, value).output().unwrap())
    };
    push_with("DOCKER_AUTH_CONFIG", &stored_login(&registry, LOGIN.1)).succeeds();
    project.write(CONFIG, stored_login(&registry, LOGIN.1));
    push_with("DOCKER_AUTH_CONFIG", &stored_login(&registry, "stale")).succeeds();
    push_with("DOCKER_CONFIG", "").succeeds();
}
