//! On a terminal: `update --confirm`, colours and progress.

use rstest::rstest;

use crate::harness::objects::{config_map, deployment};
use crate::harness::secrets::{assert_no_password, login};
use crate::harness::{ControlPlane, Edit, Scenario, Terminal};

fn with_a_change() -> Scenario {
    let s = Scenario::new();
    s.update([config_map("web")]).succeeds();
    s.sandbox.config([config_map("web").with("/data/colour", "blue"), login("")]);
    s
}

const CONFIRM: [&str; 3] = ["update", "app.jsonnet", "--confirm"];

#[rstest]
#[case::yes("y\n", 0, "blue")]
#[case::no("n\n", 1, "red")]
#[case::enter("\n", 1, "red")]
#[case::end_of_input("\x04", 1, "red")]
fn confirm_shows_the_diff_and_obeys(#[case] keys: &str, #[case] code: i32, #[case] colour: &str) {
    let s = with_a_change();
    let mut terminal = Terminal::start(&s, &CONFIRM, &[("NO_COLOR", "1")]);
    let shown = terminal.await_question();
    assert!(shown.contains("+  colour: blue") && shown.contains("1 to create, 1 to update"), "{shown}");
    assert!(shown.contains(&format!("Cluster {}, context admin", ControlPlane::shared().url())), "{shown}");
    assert!(!s.exists(&login("")));
    terminal.press(keys);
    assert_no_password(&terminal.exits(code));
    assert_eq!(s.field(&config_map("web"), "/data/colour"), colour);
    assert_eq!(s.exists(&login("")), code == 0);
}

#[rstest]
#[case::the_shown_field("/data/colour", 1, "green")]
#[case::another_field("/data/shade", 0, "blue")]
fn an_edit_during_the_question_is_never_overwritten(
    #[case] field: &str,
    #[case] code: i32,
    #[case] colour: &str,
) {
    let (s, web) = (with_a_change(), config_map("web"));
    let mut terminal = Terminal::start(&s, &CONFIRM, &[]);
    terminal.await_question();
    s.set(&web, field, "green");
    terminal.press("yes\n");
    assert_eq!(terminal.exits(code).contains("stale"), code == 1);
    assert_eq!([s.field(&web, field), s.field(&web, "/data/colour")], ["green", colour]);
}

#[test]
fn confirm_asks_nothing_without_a_change() {
    let s = Scenario::new();
    s.update([config_map("web")]).succeeds();
    assert!(!Terminal::start(&s, &CONFIRM, &[]).exits(0).contains("[y/N]"));
}

#[test]
fn confirm_refuses_a_pipe() {
    let s = with_a_change();
    s.without_writing(|| s.kubemeld(&CONFIRM).stdin("y\n").run()).fails_with(&["--confirm", "terminal"]);
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let s = with_a_change();
    let diff =
        |format, variables| Terminal::start(&s, &["diff", "app.jsonnet", "-o", format], variables).exits(10);
    let text = diff("text", &[]);
    for marked in
        ["\x1b[31m-  colour: \x1b[0m\x1b[7m\x1b[31mred", "\x1b[32m+  colour: \x1b[0m\x1b[7m\x1b[32mblue"]
    {
        assert!(text.contains(marked), "{text:?}");
    }
    assert!(diff("summary", &[]).contains("\x1b[32mcreate"));
    for plain in
        [diff("text", &[("NO_COLOR", "1")]), diff("text", &[("TERM", "dumb")]), diff("markdown", &[])]
    {
        assert!(plain.contains("-  colour: red\r\n") && !plain.contains("\x1b[0m"), "{plain:?}");
    }
    assert!(!s.run(&["diff", "app.jsonnet"]).differs().text().contains('\x1b'));
}

#[test]
fn progress_names_what_is_pending() {
    let s = Scenario::new();
    let args = ["update", s.sandbox.config([deployment("slow")]), "--wait", "--timeout", "2s"];
    let shown = Terminal::start(&s, &args, &[]).exits(1);
    assert!(shown.contains(&format!("0/1 deployments {}.slow", s.namespace)), "{shown:?}");
}
