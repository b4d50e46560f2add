//! Keeps `docs/reference/cli.md` equal to the command line's definition. `UPDATE_DOCS=1 cargo test` rewrites it.

use clap::{Arg, Command};

use super::Cli;

/// The help headings of the flags that several commands take, which the page lists once.
const SHARED_HEADINGS: [&str; 5] = ["Input", "Fleet", "Plan", "Garbage collection", "Execution"];

fn value_name(flag: &Arg) -> String {
    match flag.get_value_names() {
        Some(names) => names[0].to_string(),
        None => flag.get_id().as_str().to_uppercase(),
    }
}

fn is_switch(flag: &Arg) -> bool {
    value_name(flag) == "BOOL" || !flag.get_action().takes_values()
}

fn is_under(flag: &Arg, heading: &str) -> bool {
    flag.get_help_heading() == Some(heading)
}

/// How a flag is written on the command line, with its value.
fn usage(flag: &Arg) -> String {
    let value = value_name(flag);
    let spelling = match (flag.get_short(), flag.get_long()) {
        (_, None) => value.clone(),
        (None, Some(long)) => format!("--{long}"),
        (Some(short), Some(long)) => format!("-{short}, --{long}"),
    };
    if is_switch(flag) || flag.is_positional() {
        spelling
    } else if flag.is_require_equals_set() {
        format!("{spelling}[={value}]")
    } else {
        format!("{spelling} {value}")
    }
}

/// A flag's help, with its choices, its default and its environment variable.
fn meaning(flag: &Arg) -> String {
    let mut meaning = format!("{}.", flag.get_help().unwrap_or_default());
    let choices = flag.get_possible_values();
    let visible = choices.iter().filter(|choice| !choice.is_hide_set());
    let names = Vec::from_iter(visible.map(|choice| choice.get_name()));
    if !is_switch(flag) && !names.is_empty() {
        meaning += &format!(" One of `{}`.", names.join("`, `"));
    }
    if let Some(default) = flag.get_default_values().first()
        && default != "false"
    {
        meaning += &format!(" Default: `{}`.", default.display());
    }
    if let Some(variable) = flag.get_env() {
        meaning += &format!(" Also `{}`.", variable.display());
    }
    meaning
}

/// A Markdown table of those `flags` that are not hidden, or nothing if there are none.
fn table<'a>(flags: impl Iterator<Item = &'a Arg>) -> String {
    let mut rows = String::new();
    for flag in flags.filter(|flag| !flag.is_hide_set()) {
        rows += &format!("| `{}` | {} |\n", usage(flag), meaning(flag).replace('|', "\\|"));
    }
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

/// The section of one command, with its own flags and links to the shared ones.
fn section(name: &str, command: &Command) -> String {
    let mut section = format!("\n## kubemeld {name}\n\n{}.", command.get_about().unwrap_or_default());
    let mut links = Vec::new();
    for heading in SHARED_HEADINGS {
        if command.get_arguments().any(|flag| is_under(flag, heading)) {
            let text = heading.to_lowercase();
            links.push(format!("[{text}](#{}-flags)", text.replace(' ', "-")));
        }
    }
    if !links.is_empty() {
        section += &format!(" Shared flags: {}.", links.join(", "));
    }
    let is_shared = |flag: &Arg| SHARED_HEADINGS.iter().any(|heading| is_under(flag, heading));
    section + "\n" + &table(command.get_arguments().filter(|flag| !is_shared(flag)))
}

fn page(root: &Command) -> String {
    let mut page = String::from(
        "# Command line\n\nThis page is generated: `UPDATE_DOCS=1 cargo test` rewrites it.\n\n\
         Every switch also takes `=true` or `=false`. Exit codes: 0 success, 10 `diff` found a change or `status` found\ndrift or an object that is not ready, 1 failure, 2 wrong usage.\n",
    );
    for command in root.get_subcommands().filter(|command| !command.is_hide_set()) {
        page += &section(command.get_name(), command);
        for inner in command.get_subcommands() {
            page += &section(&format!("{} {}", command.get_name(), inner.get_name()), inner);
        }
    }
    for heading in SHARED_HEADINGS {
        let flags = root.find_subcommand("update").unwrap().get_arguments();
        page += &format!("\n## {heading} flags\n{}", table(flags.filter(|flag| is_under(flag, heading))));
    }
    page + "\n## Flags of every command\n" + &table(root.get_arguments())
}

#[test]
fn the_reference_is_current() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/cli.md");
    let wanted = page(&Cli::definition());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(file, &wanted).unwrap();
    }
    assert!(
        std::fs::read_to_string(file).unwrap() == wanted,
        "docs/reference/cli.md is stale: run UPDATE_DOCS=1 cargo test"
    );
}
