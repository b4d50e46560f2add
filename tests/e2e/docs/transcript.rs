//! Reads a guide as the steps that its reader takes. `docs/contributing/testing.md` has the form of the blocks.

use regex::Regex;
use rstest::rstest;

pub struct Step {
    pub command: String,
    /// What the guide says that it prints.
    pub output: String,
}

impl Step {
    /// Whether a run that has printed `output` and ended with `code` is what the guide says.
    pub fn allows(&self, output: &str, code: i32) -> bool {
        let shows_an_error = self.output.starts_with("error:");
        let has_a_change = self.command.starts_with("kubemeld diff") && !self.output.is_empty();
        let expected_code = match (shows_an_error, has_a_change) {
            (true, _) => 1,
            (false, true) => 10,
            (false, false) => 0,
        };
        code == expected_code && pattern_of(&self.output).is_match(output)
    }
}

fn pattern_of(output: &str) -> Regex {
    let mut pattern = String::new();
    for line in output.lines() {
        if line == "…" {
            pattern += "(?:.*\n)*";
        } else {
            pattern += &regex::escape(line).replace('…', ".*");
            pattern += "\n";
        }
    }
    Regex::new(&format!("^{pattern}\n*$")).unwrap()
}

pub fn steps_of(guide: &str) -> Vec<Step> {
    let path_comment = Regex::new(r"^(?://|#) (\S+\.\w+)\n").unwrap();
    let mut steps = Vec::<Step>::new();
    for block in guide.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        assert_ne!(language, "sh", "a guide's commands go into `console` blocks, which are run");
        if language == "console" {
            for line in text.split_inclusive('\n') {
                match line.strip_prefix("$ ") {
                    Some(command) => steps.push(Step { command: command.into(), output: String::new() }),
                    None => steps.last_mut().unwrap().output += line,
                }
            }
        } else if let Some(found) = path_comment.captures(text) {
            let path = &found[1];
            let command = format!("mkdir -p \"$(dirname {path})\" && cat >{path} <<'END'\n{text}END\n");
            steps.push(Step { command, output: String::new() });
        }
    }
    steps
}

#[rstest]
#[case::nothing("", "", true)]
#[case::an_extra_line("a\n", "a\nb\n", false)]
#[case::a_missing_line("a\nb\n", "a\n", false)]
#[case::any_lines("…\nc\n…\n", "a\nb\nc\n", true)]
#[case::any_text("a … d\n", "a b c d\n", true)]
#[case::text_stays_in_its_line("a…d\n", "a\nd\n", false)]
#[case::a_dot_is_a_dot("1.0\n", "100\n", false)]
fn an_output_must_match_whole(#[case] shown: &str, #[case] printed: &str, #[case] matches: bool) {
    assert_eq!(pattern_of(shown).is_match(printed), matches);
}
