//! A registry that wants a login, and Docker's ways of keeping one.

use base64::prelude::{BASE64_STANDARD, Engine};
use rstest::rstest;
use serde_json::json;

use crate::harness::{LOGIN, Outcome, Project, Registry};

const CONFIG: &str = "home/.docker/config.json";

fn push(project: &Project, registry: &Registry) -> Outcome {
    project.file("app.jsonnet", "7").run(&format!("pack {}/web:1 app.jsonnet", registry.host))
}

fn pull(project: &Project, registry: &Registry) -> Outcome {
    project.run(&format!("eval -o json oci://{}/web:1", registry.host))
}

fn stored_login(registry: &Registry, password: &str) -> String {
    let auth = BASE64_STANDARD.encode(format!("{}:{password}", LOGIN.0));
    json!({"auths": {&registry.host: {"auth": auth}}}).to_string()
}

#[test]
fn the_login_in_dockers_config_is_used() {
    let registry = Registry::private();
    let (author, user) = (Project::new(), Project::new());
    push(author.file(CONFIG, stored_login(&registry, LOGIN.1)), &registry).succeeds();
    user.file("elsewhere/config.json", stored_login(&registry, LOGIN.1));
    let mut command = user.command(&format!("eval -o json oci://{}/web:1", registry.host));
    assert_eq!(Outcome::from(command.env("DOCKER_CONFIG", "elsewhere").output().unwrap()).json(), 7);
}

#[test]
fn a_missing_or_wrong_login_says_how_to_log_in() {
    let registry = Registry::private();
    let project = Project::new();
    for config in ["{}".into(), stored_login(&registry, "hunter2")] {
        project.file(CONFIG, config);
        for outcome in [push(&project, &registry), pull(&project, &registry)] {
            assert!(!outcome.fails_with(&[&registry.host, "docker login"]).text().contains("hunter2"));
        }
    }
}

#[rstest]
fn a_credential_helper_is_asked_about_the_registry(#[values(true, false)] is_for_all: bool) {
    let registry = Registry::private();
    let (project, answer) = (Project::new(), json!({"Username": LOGIN.0, "Secret": LOGIN.1}));
    let config = if is_for_all {
        json!({"credsStore": "safe"})
    } else {
        json!({"credHelpers": {&registry.host: "safe"}})
    };
    project.program(
        "docker-credential-safe",
        &format!("read -r host; echo \"$1 $host\" >asked; echo '{answer}'"),
    );
    push(project.file(CONFIG, config.to_string()), &registry).succeeds();
    assert_eq!(pull(&project, &registry).json(), 7);
    assert_eq!(project.read("asked"), format!("get {}\n", registry.host));
}

#[test]
fn a_helper_with_no_login_leaves_an_open_registry_usable() {
    let registry = Registry::open();
    let project = Project::new();
    project.program(
        "docker-credential-safe",
        "read -r _; echo credentials not found in native keychain; exit 1",
    );
    push(project.file(CONFIG, r#"{"credsStore": "safe"}"#), &registry).succeeds();
}

#[rstest]
#[case(r#"{"credsStore": "absent"}"#, "", "cannot run the credential helper")]
#[case(r#"{"credsStore": "safe"}"#, "exit 1", "docker-credential-safe failed")]
#[case(r#"{"credsStore": "safe"}"#, "echo hunter2", "gave no login")]
#[case(r#"{"auths": "#, "", "config.json is malformed")]
fn a_broken_set_up_is_named(#[case] config: &str, #[case] helper: &str, #[case] cause: &str) {
    let registry = Registry::private();
    let project = Project::new();
    project.file(CONFIG, config).program("docker-credential-safe", &format!("read -r _; {helper}"));
    assert!(!pull(&project, &registry).fails_with(&[cause]).text().contains("hunter2"));
}
