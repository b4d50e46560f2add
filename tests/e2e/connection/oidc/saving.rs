//! Keeping the login alive: no refresh token is spent and then lost.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;

use super::{Login, SETTINGS, expired_token};
use crate::harness::objects::*;
use crate::harness::{Edit, Outcome};

/// Long enough for a process that does not wait for the provider to have ended.
const SLOW_REPLY: Duration = Duration::from_secs(1);

#[test]
fn only_the_tokens_change_in_the_file_that_defines_the_user() {
    let login = Login::new();
    let (sandbox, kubeconfig) = (&login.scenario.sandbox, login.kubeconfig());
    let setting = |name| kubeconfig.text(&format!("{SETTINGS}/{name}")).to_owned();
    let users = format!(
        "# Ask Zoë before editing\nfuture-field: on\nusers:\n- name: other\n  user: {{token: refresh-0}}\n\
         - name: admin\n  user:\n    auth-provider:\n      name: oidc\n      config:\n        \
         refresh-token: refresh-0 # rotates\n        id-token: {}\n        client-id: app\n        \
         client-secret: 's3 cr:t'\n        idp-issuer-url: {}\n        idp-certificate-authority: {}\n",
        expired_token(),
        setting("idp-issuer-url"),
        setting("idp-certificate-authority"),
    );
    let (first, last) = (kubeconfig.with("/users", Value::Null).to_string(), kubeconfig.to_string());
    sandbox.file("first", &first);
    sandbox.file("last", &last);
    let real = sandbox.path(sandbox.file("dotfiles/users", &users));
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    symlink(&real, sandbox.path("link")).unwrap();

    let diff = sandbox.kubemeld(&["diff", sandbox.config([config_map("a")])]);
    diff.env("KUBECONFIG", "absent:first:link:last").run().differs();

    let expected = users.replace("refresh-0 #", "refresh-1 #").replace(&expired_token(), &login.id_token);
    assert_eq!(sandbox.read("dotfiles/users"), expected);
    assert_eq!([sandbox.read("first"), sandbox.read("last")], [first, last]);
    assert_eq!(real.metadata().unwrap().mode() & 0o777, 0o640);
    assert!(sandbox.path("link").is_symlink() && !sandbox.path("link.lock").exists());
}

#[test]
fn a_file_that_shrinks_keeps_no_tail() {
    let login = Login::new();
    login.configure(serde_json::json!({"id-token": "x".repeat(5000)}));
    login.update().succeeds();
    assert_eq!(login.saved("id-token"), login.id_token);
    assert!(login.scenario.sandbox.read("kubeconfig").ends_with('}'));
}

#[test]
fn runs_at_the_same_time_spend_one_token_between_them() {
    let login = Login::new();
    login.provider.state().meanwhile = Some(Box::new(|| std::thread::sleep(SLOW_REPLY)));
    let config = login.scenario.sandbox.config([config_map("a")]);
    let runs: Vec<_> = (0..4).map(|_| login.scenario.kubemeld(&["diff", config]).spawn()).collect();
    for run in runs {
        assert_eq!(Outcome::from(run.wait_with_output().unwrap()).differs().stderr, "");
    }
    assert_eq!((login.refreshes(), login.saved("refresh-token")), (1, "refresh-1".into()));
}

#[test]
fn another_writers_lock_is_awaited_and_its_change_is_kept() {
    let login = Login::new();
    let (sandbox, changed) =
        (login.scenario.sandbox.clone(), login.kubeconfig().with("/preferences/colors", true));
    login.provider.state().meanwhile = Some(Box::new(move || {
        fs::File::create_new(sandbox.path("kubeconfig.lock")).unwrap();
        std::thread::spawn(move || {
            std::thread::sleep(SLOW_REPLY);
            sandbox.file("kubeconfig", changed.to_string());
            fs::remove_file(sandbox.path("kubeconfig.lock")).unwrap();
        });
    }));
    login.update().succeeds();
    assert_eq!(login.saved("refresh-token"), "refresh-1");
    assert!(login.scenario.sandbox.read("kubeconfig").contains("colors"));
}

#[test]
fn a_lock_that_was_left_behind_is_named_and_no_token_is_spent() {
    let login = Login::new();
    login.scenario.sandbox.file("kubeconfig.lock", "");
    login.update().fails_with(&["kubeconfig.lock", "not spent"]);
    assert_eq!(login.refreshes(), 0);
    assert!(login.scenario.sandbox.path("kubeconfig.lock").exists());
}

#[test]
fn no_token_is_spent_from_a_kubeconfig_that_cannot_be_written() {
    let login = Login::new();
    let config = login.scenario.sandbox.config([config_map("a")]);
    let diff = login.scenario.kubemeld(&["diff", config, "--kubeconfig", "/dev/stdin"]);
    diff.stdin(login.kubeconfig().to_string()).run().fails_with(&["/dev/stdin", "not spent"]);
    assert_eq!(login.refreshes(), 0);
}

#[test]
fn a_late_failure_to_save_is_a_warning_and_the_run_keeps_its_tokens() {
    let login = Login::new();
    let file = login.scenario.sandbox.path("kubeconfig");
    login.provider.state().meanwhile = Some(Box::new(move || fs::write(file, "users: []").unwrap()));
    let outcome = login.update();
    assert_eq!(outcome.warns_of(&["cannot save", "kubeconfig", "log in again"]).changes().len(), 8);
    assert!(!outcome.text().contains("refresh-1"), "{outcome}");
    assert_eq!(login.scenario.sandbox.read("kubeconfig"), "users: []");
}

#[test]
fn a_new_refresh_token_is_saved_even_without_an_id_token() {
    let login = Login::new();
    login.provider.state().id_tokens.clear();
    login.update().fails_with(&["no ID token"]);
    assert_eq!(login.saved("refresh-token"), "refresh-1");
}

#[test]
fn a_config_that_fails_during_the_refresh_does_not_lose_the_token() {
    let login = Login::new();
    let spent = login.scenario.sandbox.path("spent");
    login.provider.state().meanwhile = Some(Box::new(move || {
        fs::write(spent, "").unwrap();
        std::thread::sleep(SLOW_REPLY);
    }));
    let filter = "until [ -e spent ]; do sleep 0.05; done; exit 3";
    login.scenario.with_flags(&["--filter", filter]).update([config_map("a")]).fails_with(&["the filter"]);
    assert_eq!(login.saved("refresh-token"), "refresh-1");
}

#[test]
fn an_interruption_during_the_refresh_does_not_lose_the_token() {
    let (login, (sender, receiver)) = (Login::new(), mpsc::channel::<u32>());
    login.provider.state().meanwhile = Some(Box::new(move || {
        Command::new("sh")
            .args(["-c", "kill -TERM $0", &receiver.recv().unwrap().to_string()])
            .status()
            .unwrap();
        std::thread::sleep(SLOW_REPLY);
    }));
    let run = login.scenario.kubemeld(&["diff", login.scenario.sandbox.config([config_map("a")])]).spawn();
    sender.send(run.id()).unwrap();
    Outcome::from(run.wait_with_output().unwrap()).fails_with(&["interrupted"]);
    assert_eq!(login.saved("refresh-token"), "refresh-1");
}
