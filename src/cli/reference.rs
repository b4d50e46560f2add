//! Keeps `docs/cli.md` equal to the command line's definition. `UPDATE_DOCS=1 cargo test` rewrites it.

use clap::{Arg, Command};

use super::Cli;

fn row(flag: &Arg) -> String {
    let value =
        flag.get_value_names().map_or(flag.get_id().as_str().to_uppercase(), |names| names[0].to_string());
    let is_switch = value == "BOOL" || !flag.get_action().takes_values();
    let spelling = match (flag.get_short(), flag.get_long()) {
        (_, None) => value.clone(),
        (None, Some(long)) => format!("--{long}"),
        (Some(short), Some(long)) => format!("-{short}, --{long}"),
    };
    let spelling = match () {
        () if is_switch || flag.is_positional() => spelling,
        () if flag.is_require_equals_set() => format!("{spelling}[={value}]"),
        () => format!("{spelling} {value}"),
    };
    let mut meaning = format!("{}.", flag.get_help().unwrap_or_default());
    let choices: Vec<_> =
        flag.get_possible_values().into_iter().filter(|choice| !is_switch && !choice.is_hide_set()).collect();
    if !choices.is_empty() {
        meaning += &format!(
            " One of `{}`.",
            choices.iter().map(|choice| choice.get_name()).collect::<Vec<_>>().join("`, `")
        );
    }
    if let Some(default) = flag.get_default_values().first().filter(|default| *default != "false") {
        meaning += &format!(" Default: `{}`.", default.display());
    }
    if let Some(variable) = flag.get_env() {
        meaning += &format!(" Also `{}`.", variable.display());
    }
    format!("| `{spelling}` | {} |\n", meaning.replace('|', "\\|"))
}

fn table<'a>(flags: impl Iterator<Item = &'a Arg>) -> String {
    let rows: String = flags.filter(|flag| !flag.is_hide_set()).map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

fn page(root: &Command) -> String {
    const SHARED: [&str; 5] = ["Input", "Fleet", "Plan", "Collection", "Execution"];
    let is_under = |flag: &Arg, heading| flag.get_help_heading() == Some(heading);
    let mut page = String::from(
        "# Command line\n\nThis page is generated: `UPDATE_DOCS=1 cargo test` rewrites it.\n\n\
         Every switch also takes `=true` or `=false`. Exit codes: 0 success, 10 `diff` found a change or `status` found\ndrift or an object that is not ready, 1 failure, 2 wrong usage.\n",
    );
    let commands = root.get_subcommands().filter(|command| !command.is_hide_set()).flat_map(|command| {
        let inner = command
            .get_subcommands()
            .map(|inner| (format!("{} {}", command.get_name(), inner.get_name()), inner));
        [(command.get_name().to_owned(), command)].into_iter().chain(inner)
    });
    for (name, command) in commands {
        page += &format!("\n## kubemeld {name}\n\n{}.", command.get_about().unwrap_or_default());
        let taken =
            SHARED.into_iter().filter(|heading| command.get_arguments().any(|flag| is_under(flag, heading)));
        let links: Vec<_> =
            taken.map(|heading| format!("[{0}](#{0}-flags)", heading.to_lowercase())).collect();
        if !links.is_empty() {
            page += &format!(" Shared flags: {}.", links.join(", "));
        }
        page += "\n";
        page += &table(
            command.get_arguments().filter(|flag| !SHARED.iter().any(|heading| is_under(flag, heading))),
        );
    }
    for heading in SHARED {
        let flags = root.find_subcommand("update").unwrap().get_arguments();
        page += &format!("\n## {heading} flags\n{}", table(flags.filter(|flag| is_under(flag, heading))));
    }
    page + "\n## Flags of every command\n" + &table(root.get_arguments())
}

#[test]
fn the_reference_is_current() {
    let (file, wanted) = (concat!(env!("CARGO_MANIFEST_DIR"), "/docs/cli.md"), page(&Cli::definition()));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(file, &wanted).unwrap();
    }
    assert!(
        std::fs::read_to_string(file).unwrap() == wanted,
        "docs/cli.md is stale: run UPDATE_DOCS=1 cargo test"
    );
}
