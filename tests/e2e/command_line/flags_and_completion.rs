//! Spellings that scripts rely on, `version` and `completion`.

use std::process::Command;

use rstest::rstest;

use crate::harness::objects::*;
use crate::harness::{Edit, Outcome, Sandbox, Scenario};

#[rstest]
fn the_version_is_printed(#[values("version", "--version")] word: &str) {
    let outcome = Sandbox::new().run(&[word]);
    let line = outcome.succeeds().stdout.lines().next().unwrap();
    assert!(line.starts_with("kubemeld") && line.ends_with(env!("CARGO_PKG_VERSION")), "{outcome}");
}

#[rstest]
#[case::bash("bash", "complete -F")]
#[case::zsh("zsh", "#compdef kubemeld")]
#[case::fish("fish", "complete -c kubemeld")]
#[case::powershell("powershell", "Register-ArgumentCompleter")]
fn completion_takes_the_shell_from_a_word_a_flag_or_the_environment(#[case] shell: &str, #[case] mark: &str) {
    let sandbox = Sandbox::new();
    let script = sandbox.run(&["completion", shell]).succeeds().stdout.clone();
    assert!(script.contains(mark) && script.contains("export-dir"));
    assert!(sandbox.run(&["completion", "--shell", shell]).stdout == script);
    assert!(sandbox.kubemeld(&["completion"]).env("SHELL", format!("/bin/{shell}5")).run().stdout == script);
}

#[test]
fn completion_asks_for_a_shell_that_it_cannot_tell() {
    Sandbox::new().run(&["completion"]).fails_with(&["completion bash"]);
}

#[test]
fn bash_completes_a_flag() {
    let sandbox = Sandbox::new();
    let script = sandbox.run(&["completion", "bash"]).stdout;
    let ask = "source $0; COMP_WORDS=(kubemeld show --reo); COMP_CWORD=2; _kubemeld kubemeld --reo show; \
               echo $COMPREPLY";
    let bash =
        Command::new("bash").args(["-c", ask]).arg(sandbox.path(sandbox.file("script", script))).output();
    assert_eq!(Outcome::from(bash.unwrap()).succeeds().stdout, "--reorder\n");
}

#[test]
fn flags_before_the_command_add_to_those_after_it() {
    let sandbox = Sandbox::new();
    let code = "std.extVar('a') + std.extVar('b')";
    let args = ["--alpha", "-V", "a=show", "-o", "json", "eval", "-Vb=n", "--exec", code];
    assert_eq!(sandbox.run(&args).succeeds().stdout, "\"shown\"\n");
}

#[test]
fn a_switch_takes_a_value_and_the_last_one_wins() {
    let (scenario, map) = (Scenario::new(), config_map("settings"));
    for flags in [&["--dry-run=true"][..], &["--dry-run=false", "--dry-run"]] {
        scenario.without_writing(|| scenario.with_flags(flags).update([&map])).succeeds();
    }
    scenario.with_flags(&["--dry-run=perhaps"]).update([&map]).exits(2);
    scenario.with_flags(&["--dry-run", "--dry-run=false", "--alpha=false"]).update([&map]).succeeds();
    assert!(scenario.exists(&map));
}

#[rstest]
fn omit_secrets_is_accepted_and_cannot_unmask(
    #[values("--omit-secrets", "--omit-secrets=false")] flag: &str,
) {
    let outcome =
        Scenario::new().with_flags(&[flag]).diff([secret("login").with("/stringData/pin", "hunter2")]);
    let text = outcome.differs().text();
    assert!(
        text.contains("pin") && !text.contains("hunter2") && !text.contains(&base64("hunter2")),
        "{text}"
    );
}
