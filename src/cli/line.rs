//! The whole command line, read as Go's flags would read it.

use std::collections::HashSet;
use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser};

use super::Command;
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
    pub fn definition() -> clap::Command {
        let root =
            Self::command().args_override_self(true).mut_args(|flag| with_boolean_value(flag).global(true));
        // `-V` sets a variable.
        let root = root
            .arg(Arg::new("version").long("version").action(ArgAction::Version).help("Print the version"));
        root.mut_subcommands(|command| command.mut_args(with_boolean_value))
    }

    /// Exits with code 2 on wrong usage.
    pub fn from_arguments(arguments: impl Iterator<Item = OsString>) -> Self {
        let mut definition = Self::definition();
        let arguments = command_first(&definition, arguments.filter_map(with_count_spelt_out).collect());
        let matches = definition.try_get_matches_from_mut(arguments);
        let matches = matches.unwrap_or_else(|error| error.exit());
        let line = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        if let Some(flag) = matches.subcommand().and_then(|(_, flags)| flag_that_needs_each(flags)) {
            definition.error(ErrorKind::MissingRequiredArgument, format!("{flag} needs --each")).exit();
        }
        if let Some((name, flags)) = matches.subcommand()
            && let Some(flag) = flag_given_twice(name, flags)
        {
            let message = format!("{flag} is given more than once, and takes one value");
            definition.error(ErrorKind::ArgumentConflict, message).exit();
        }
        if let Command::Diff(diff) = &line.command
            && let Some(flag) = diff.flag_that_needs_against()
        {
            definition
                .error(ErrorKind::MissingRequiredArgument, format!("with `diff`, {flag} needs --against"))
                .exit();
        }
        if matches!(&line.command, Command::Update(update) if update.has_several_plans()) {
            let message = "--plan takes one plan; run `update` once for each";
            definition.error(ErrorKind::ArgumentConflict, message).exit();
        }
        line
    }
}

/// A flag that would be ignored. clap's own `requires` is content with `--each=false`.
fn flag_that_needs_each(flags: &ArgMatches) -> Option<&'static str> {
    let is_given = |id: &str| flags.try_contains_id(id).unwrap_or(false);
    let is_alone = matches!(flags.try_get_one("each"), Ok(Some(false))) && !is_given("saved_plan");
    let needing =
        [("selector", "--selector"), ("changed_since", "--changed-since"), ("order_by", "--order-by")];
    needing.into_iter().find(|(id, _)| is_alone && is_given(id)).map(|(_, flag)| flag)
}

/// A flag with two values, of which the first would be dropped with what it names.
fn flag_given_twice(command: &str, flags: &ArgMatches) -> Option<String> {
    let mut single = vec!["exec", "overlay_code", "overlay_code_file", "name", "save_plan"];
    if command == "patch" {
        single.push("filename");
    }
    let has_several = |id: &&str| {
        let values = flags.try_get_raw(id).ok().flatten();
        values.is_some_and(|values| values.collect::<HashSet<_>>().len() > 1)
    };
    single.into_iter().find(has_several).map(|id| format!("--{}", id.replace('_', "-")))
}

/// `-v=2` and `--verbose=2` as `-vv`, which is all that clap's counters take.
fn with_count_spelt_out(word: OsString) -> Option<OsString> {
    let count = word
        .to_str()
        .and_then(|word| word.strip_prefix("-v=").or(word.strip_prefix("--verbose="))?.parse::<u8>().ok());
    count.map_or(Some(word), |count| (count > 0).then(|| format!("-{}", "v".repeat(count.into())).into()))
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
    let takes_next_word = |word: &str| {
        let is_spelt = |flag: &&Arg| {
            flag.get_long().is_some_and(|long| word == format!("--{long}"))
                || flag.get_short().is_some_and(|short| word == format!("-{short}"))
        };
        let mut flags = definition
            .get_arguments()
            .chain(definition.get_subcommands().flat_map(|command| command.get_arguments()));
        flags
            .find(is_spelt)
            .is_some_and(|flag| flag.get_action().takes_values() && !flag.is_require_equals_set())
    };
    let mut position = 1;
    while let Some(flag) =
        arguments.get(position).and_then(|word| word.to_str()).filter(|word| word.starts_with('-'))
    {
        position += if takes_next_word(flag) { 2 } else { 1 };
    }
    if arguments.get(position).is_some_and(|word| definition.find_subcommand(word).is_some()) {
        arguments[1..=position].rotate_right(1);
    }
    arguments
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
