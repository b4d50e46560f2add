//! The whole command line, read as Go's flags would read it.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser};

use super::{Command, habits, help};
use crate::cli::flags::Global;

/// Renders Jsonnet into Kubernetes objects and makes a cluster match them
#[derive(Parser)]
#[command(name = "kubemeld", version, disable_version_flag = true, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

impl Cli {
    /// The commands and flags as clap takes them, for parsing, completion and the manual.
    pub fn definition() -> clap::Command {
        Self::definition_with(with_boolean_value)
    }

    /// The same, but a switch takes a value only if it is on by default.
    pub fn definition_for_help() -> clap::Command {
        Self::definition_with(|flag| {
            if flag.get_default_values().is_empty() { flag } else { with_boolean_value(flag) }
        })
    }

    fn definition_with(adjust: fn(Arg) -> Arg) -> clap::Command {
        let root = Self::command().args_override_self(true).mut_args(|flag| adjust(flag).global(true));
        // `-V` sets a variable.
        let version =
            Arg::new("version").long("version").action(ArgAction::Version).help("Print the version");
        let adjust_all = |command: clap::Command| command.mut_args(adjust);
        root.arg(version).mut_subcommands(|command| adjust_all(command).mut_subcommands(adjust_all))
    }

    /// Parses the command line. On wrong usage it exits with code 2.
    pub fn from_arguments(arguments: impl Iterator<Item = OsString>) -> Self {
        let mut definition = Self::definition();
        let arguments = command_first(&definition, arguments.filter_map(with_count_spelt_out).collect());
        let matches = definition.try_get_matches_from_mut(&arguments);
        let matches = matches.unwrap_or_else(|error| reworded(error, &arguments).exit());
        if let Some(message) = habits::message_for_dry_run(&arguments) {
            clap::Error::raw(ErrorKind::InvalidValue, message).exit();
        }
        let line = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        if let Err(error) = line.check_usage(&matches, &mut definition) {
            error.exit();
        }
        line
    }

    /// Makes the checks on the flags that clap cannot make by itself.
    fn check_usage(&self, matches: &ArgMatches, definition: &mut clap::Command) -> Result<(), clap::Error> {
        if let Some((command, flags)) = matches.subcommand() {
            if let Some(flag) = flag_that_needs_each(flags) {
                let message = format!("{flag} needs --each");
                return Err(definition.error(ErrorKind::MissingRequiredArgument, message));
            }
            if let Some(flag) = flag_that_needs_an_input(flags) {
                let message = format!("{flag} needs a file or a folder");
                return Err(definition.error(ErrorKind::MissingRequiredArgument, message));
            }
            if let Some(flag) = flag_given_twice(command, flags) {
                let message = format!("{flag} is given more than once, and takes one value");
                return Err(definition.error(ErrorKind::ArgumentConflict, message));
            }
        }
        if let Command::Diff(diff) = &self.command
            && let Some(flag) = diff.flag_that_needs_against()
        {
            let message = format!("with `diff`, {flag} needs --against");
            return Err(definition.error(ErrorKind::MissingRequiredArgument, message));
        }
        if let Command::Update(update) = &self.command
            && update.has_several_plans()
        {
            let message = "--plan takes one plan; run `update` once for each";
            return Err(definition.error(ErrorKind::ArgumentConflict, message));
        }
        Ok(())
    }
}

/// Puts our own help in place of clap's, and a pointer in place of the error for another tool's word.
fn reworded(error: clap::Error, arguments: &[OsString]) -> clap::Error {
    if help::is_help(&error) {
        return help::for_arguments(arguments).unwrap_or(error);
    }
    let has_a_command =
        arguments.get(1).is_some_and(|word| Cli::definition().find_subcommand(word).is_some());
    match habits::message_for(&error, has_a_command) {
        Some(message) => clap::Error::raw(error.kind(), message),
        None => error,
    }
}

/// A flag that is given without `--each`, and would be ignored. clap's own `requires` is content with `--each=false`.
fn flag_that_needs_each(flags: &ArgMatches) -> Option<&'static str> {
    let is_given = |id: &str| flags.try_contains_id(id).unwrap_or(false);
    let lacks_each = matches!(flags.try_get_one("each"), Ok(Some(false)));
    if !lacks_each || is_given("saved_plan") {
        return None;
    }
    let needing = [
        ("selector", "--selector"),
        ("changed_since", "--changed-since"),
        ("order_by", "--order-by"),
        ("environments", "a file or a folder"),
    ];
    if is_on(flags, "retire") {
        return Some("--retire");
    }
    let (_, flag) = needing.into_iter().find(|(id, _)| is_given(id))?;
    Some(flag)
}

/// A flag that is about a config, and is given beside a `--name` that stands in place of one.
fn flag_that_needs_an_input(flags: &ArgMatches) -> Option<String> {
    let is_given = |id: &str| flags.try_contains_id(id).unwrap_or(false);
    if !is_given("name") || ["files", "filename", "exec", "saved_plan"].into_iter().any(is_given) {
        return None;
    }
    let switch = ["each", "recursive"].into_iter().find(|id| is_on(flags, id));
    let id =
        switch.or(["overlay_code", "overlay_code_file", "filter"].into_iter().find(|id| is_given(id)))?;
    Some(format!("--{}", id.replace('_', "-")))
}

fn is_on(flags: &ArgMatches, id: &str) -> bool {
    matches!(flags.try_get_one(id), Ok(Some(true)))
}

/// A flag that is given with two different values, of which the first would be dropped with what it names.
fn flag_given_twice(command: &str, flags: &ArgMatches) -> Option<String> {
    let mut single = vec!["exec", "overlay_code", "overlay_code_file", "name", "save_plan"];
    if command == "patch" {
        single.push("filename");
    }
    for id in single {
        let Ok(Some(values)) = flags.try_get_raw(id) else { continue };
        let distinct: HashSet<_> = values.collect();
        if distinct.len() > 1 {
            return Some(format!("--{}", id.replace('_', "-")));
        }
    }
    None
}

/// Rewrites `-v=2` and `--verbose=2` as `-vv`, which is all that clap's counters take. A count of 0 gives no word.
fn with_count_spelt_out(word: OsString) -> Option<OsString> {
    match verbosity_count(&word) {
        None => Some(word),
        Some(0) => None,
        Some(count) => Some(format!("-{}", "v".repeat(count.into())).into()),
    }
}

/// The count in a `word` such as `-v=2` or `--verbose=2`.
fn verbosity_count(word: &OsStr) -> Option<u8> {
    let word = word.to_str()?;
    let count = word.strip_prefix("-v=").or(word.strip_prefix("--verbose="))?;
    count.parse().ok()
}

/// Lets a switch take `=true` or `=false`, as Go's flags do.
fn with_boolean_value(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let on_by_default = !flag.get_default_values().is_empty();
    flag.action(ArgAction::Set)
        .required(false)
        .num_args(0..=1)
        .require_equals(true)
        .value_name("BOOL")
        .value_parser(clap::builder::BoolishValueParser::new())
        .hide_possible_values(true)
        .default_missing_value("true")
        .default_value(if on_by_default { "true" } else { "false" })
        .hide_default_value(!on_by_default)
}

/// Moves the command's name before the flags: clap would let a `-J` after it discard those before it.
fn command_first(definition: &clap::Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut position = 1;
    while let Some(word) = arguments.get(position).and_then(|word| word.to_str())
        && word.starts_with('-')
    {
        position += if takes_next_word(definition, word) { 2 } else { 1 };
    }
    if arguments.get(position).is_some_and(|word| definition.find_subcommand(word).is_some()) {
        arguments[1..=position].rotate_right(1);
    }
    arguments
}

/// Whether `word` is a flag, of any command, whose value is the next word.
fn takes_next_word(definition: &clap::Command, word: &str) -> bool {
    let of_commands = definition.get_subcommands().flat_map(|command| command.get_arguments());
    for flag in definition.get_arguments().chain(of_commands) {
        let is_long = flag.get_long().is_some_and(|long| word == format!("--{long}"));
        let is_short = flag.get_short().is_some_and(|short| word == format!("-{short}"));
        if is_long || is_short {
            return flag.get_action().takes_values() && !flag.is_require_equals_set();
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn the_definition_is_consistent() {
        Cli::definition().debug_assert();
    }

    #[rstest]
    #[case("k -J a -v show -J b f", "k show -J a -v -J b f")]
    #[case("k -n diff update f", "k update -n diff f")]
    #[case("k --dry-run update show", "k update --dry-run show")]
    #[case("k help show", "k help show")]
    fn flags_may_precede_the_command(#[case] given: &str, #[case] parsed: &str) {
        let words = |line: &str| line.split(' ').map(OsString::from).collect::<Vec<_>>();
        assert_eq!(command_first(&Cli::definition(), words(given)), words(parsed));
    }
}
